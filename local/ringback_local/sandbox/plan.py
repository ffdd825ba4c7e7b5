"""Decides what one run's sandbox holds.

It holds the system, the toolchains, the task's copy and its caches. No list can add the owner's
home folder as a whole, a credential store, another task's copy, or Ringback's settings and data.
"""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import psutil

from ringback_local.copies.view import View
from ringback_local.machine.installation import Installation
from ringback_local.sandbox import toolchains
from ringback_local.sandbox.spec import Mount, Sandbox
from ringback_runtime.policy.places import HOME_CREDENTIALS, Places, is_within
from ringback_runtime.settings.private_files import make_directory
from ringback_runtime.settings.schema import Project

# They would lead tools to folders of the owner's that are not there.
_MOVED_FOLDERS = ("XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "GIT_CONFIG_GLOBAL")


def sandbox_for(
    view: View,
    project: Project,
    places: Places,
    installation: Installation,
    root: Path,
    environment: Mapping[str, str],
) -> Sandbox:
    """Returns the sandbox for a run in the copy `view`: its mounts, ports and limits."""
    settings = installation.context().settings
    home, gigabytes = places.home, settings.task_memory_gb
    store = toolchains.pnpm_store(home, (project.path, view.original))
    sandbox = Sandbox(
        root=root,
        home=home,
        variables={"HOME": str(home), "pnpm_config_store_dir": store},
        hidden_variables=list(_MOVED_FOLDERS),
        ports=list(project.ports),
        sockets=[view.programs] if view.programs else [],
        memory_bytes=int(gigabytes * 2**30) if gigabytes else psutil.virtual_memory().total // 2,
        processes=settings.task_process_limit,
    )
    sandbox = sandbox.showing(map(Path, toolchains.SYSTEM))
    if sandbox.mount_at(home):  # As it is under /opt or /usr.
        sandbox = sandbox.adding(Mount(path=home, kind="writable", source=sandbox.in_root(home)))
    sandbox = _with_caches_and_settings(sandbox, view, store)
    tools = [*toolchains.toolchains(home, environment), *_interpreters(view, project, home)]
    sandbox = sandbox.showing(_narrow(tools, home))
    projects = (each.path for each in settings.projects.values())
    sandbox = sandbox.hiding(path for path in projects if sandbox.mount_at(_real(path)))
    sandbox = sandbox.showing(_narrow(_readable(view, project, home), home))
    others = (installation.copies, installation.worktrees)
    sandbox = sandbox.hiding([*_secrets_in(places), *others, view.original])
    sandbox = sandbox.adding(*(Mount(path=p, kind="writable") for p in (view.top, *places.scratch)))
    sandbox = sandbox.hiding(path for path in places.private if path.is_relative_to(view.top))
    ours = [*places.installed, *toolchains.needed_by(Path(sys.executable), home)]
    sandbox = sandbox.showing(
        [*_narrow(ours, home), *view.borrowed, *filter(None, [view.programs])]
    )
    # A driver loads Ringback's code outside the sandbox, from the copy if that is where it is.
    inner = (path for path in places.installed if path.is_relative_to(view.top))
    sandbox = sandbox.adding(*(Mount(path=path, kind="readable") for path in inner))
    sandbox.mounts = [mount for mount in sandbox.mounts if _has_place(mount, sandbox)]
    return sandbox


def _with_caches_and_settings(sandbox: Sandbox, view: View, store: str) -> Sandbox:
    """Adds caches and package-registry settings to the sandbox's home folder.

    Any folder on the way to them may be a link to another disk.
    """
    home = sandbox.home
    mounts = list(toolchains.caches(home, view.caches, is_seeded=view.has_downloads))
    files = dict(toolchains.mirror_files(home)) | {".config/pnpm/rc": f"store-dir={store}\n"}
    for name, text in files.items():
        folder = make_directory(sandbox.in_root(_real((home / name).parent)))
        (folder / Path(name).name).write_text(text, "utf-8")
    ways = [*(mount.path for mount in mounts), *((home / name).parent for name in files)]
    real = (mount.model_copy(update={"path": _real(mount.path)}) for mount in mounts)
    return sandbox.leading_to(ways).adding(*real)


def _has_place(mount: Mount, sandbox: Sandbox) -> bool:
    """Returns whether a mount's mount point exists or can be made.

    None can be made for a cache in a folder that is only readable.
    """
    around = sandbox.mount_at(mount.path.parent)
    return not (mount.source and around and around.kind == "readable") or mount.path.is_dir()


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # Unlike `resolve`, it does not raise on a loop.


def _secrets_in(places: Places) -> list[Path]:
    """Lists the paths to hide: Ringback's private files, and the owner's and system's secrets."""
    at_home = (places.home / name for name in (*HOME_CREDENTIALS, ".env"))
    return [*places.private, *at_home, *map(Path, toolchains.SYSTEM_SECRETS)]


def _narrow(paths: Iterable[Path], home: Path) -> Iterator[Path]:
    """Yields the paths that are narrow enough to show in a sandbox.

    It leaves out any that holds the whole home folder, or other processes' files and sockets.
    """
    wide = (home, *map(Path, ("/proc/self", "/dev/null", "/tmp", "/run", "/var/run")))
    for path in filter(os.path.exists, paths):
        real = _real(path)
        if not (any(is_within(each, real) for each in wide) or is_within(real, Path("/proc"))):
            yield path


def _readable(view: View, project: Project, home: Path) -> Iterator[Path]:
    """Yields the paths in the project's `readable` setting that lie outside the project.

    Those inside it are put into its copy instead.
    """
    for name in project.readable:
        written = home / name[2:] if name.startswith("~/") else project.path / name
        if not (path := Path(os.path.normpath(written))).is_relative_to(view.original):
            yield path


def _interpreters(view: View, project: Project, home: Path) -> Iterator[Path]:
    """Yields the Python installations from which the owner's virtual environments were made.

    The copy's own environments are not consulted, since a task could point them anywhere.
    """
    for folder in {project.path, view.original}:
        for name in (".venv", "venv"):
            if (python := folder / name / "bin/python").is_symlink():
                target = python.parent / python.readlink()
                if _real(target).parent.name == "bin":
                    yield from toolchains.needed_by(target, home)
