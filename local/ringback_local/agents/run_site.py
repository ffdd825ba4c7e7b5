"""Prepares the folders, sandbox and environment in which one run happens."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from glob import escape
from pathlib import Path
from tempfile import TemporaryDirectory

from ringback_local.agents.attachments import folder_in
from ringback_local.agents.orphans import marking
from ringback_local.copies.view import View
from ringback_local.machine.claude_desk import desk_in
from ringback_local.machine.environment import (
    AGENT_MARK,
    MODEL_KEYS,
    ROUTES_TO_CREDENTIALS,
    bare_environment,
    passed_on,
    script_at,
)
from ringback_local.machine.installation import Installation
from ringback_local.machine.route import Route
from ringback_local.sandbox.availability import sandbox_problem
from ringback_local.sandbox.plan import sandbox_for
from ringback_local.sandbox.spec import Sandbox
from ringback_local.sandbox.toolchains import (
    MIRROR_VARIABLES,
    PATH_VARIABLES,
    refresh_caches,
    without_sign_in,
)
from ringback_runtime.policy.places import Copy, Places
from ringback_runtime.settings.private_files import make_directory
from ringback_runtime.settings.schema import Project

# A big ignored folder may be a mount point, which can be emptied but not removed.
_RM = """\
PATH=${PATH#*"${0%/*}":}
case " $* " in *" -"*[rR]*) ;; *) exec rm "$@" ;; esac
[ -t 0 ] && exec rm "$@"
{ said=$(LC_ALL=C rm "$@" 2>&1 >&3); status=$?; } 3>&1
[ -z "$said" ] && exit $status
printf '%s\\n' "$said" | grep -v ': Device or resource busy$' >&2 && exit $status
exit 0"""


@dataclass(frozen=True)
class RunSite:
    """The folders, sandbox, environment and project copy that one run uses."""

    places: Places
    run_folder: Path
    sandbox: Sandbox | None
    environment: dict[str, str] = field(repr=False)
    view: View
    route: Route


@contextmanager
def open_run_site(
    installation: Installation, view: View, project: Project, *, beside: RunSite | None = None
) -> Iterator[RunSite]:
    """Yields the temporary folder, sandbox and environment for a run in the copy `view`.

    On exit it kills the run's remaining processes and removes the folder. The sandbox is None if
    this machine cannot provide one.

    A site `beside` another is only for comparing with that one, whose processes it leaves alone.
    """
    temporary = TemporaryDirectory(prefix="ringback-", ignore_cleanup_errors=True)
    own_mark = (
        nullcontext(passed_on(beside.environment, [AGENT_MARK]))
        if beside
        else marking(installation.data_dir)
    )
    with temporary as folder, own_mark as mark:
        run_folder = Path(folder).resolve()
        scratch, attachments = make_directory(run_folder / "scratch"), folder_in(run_folder)
        root = view.reach(Path("/")) if view.holder else None
        copy = Copy(view.top, view.original, root, tuple(view.withheld))
        places = replace(
            installation.places(project.path),
            project=view.project,
            scratch=(scratch,),
            readable=(f"{escape(str(attachments))}/*",),
            copy=copy,
        )
        environment = _environment(installation, places) | mark | {"TMPDIR": str(scratch)}
        route = desk_in(installation.environment, project.path).route
        environment |= route.authorities
        sandbox = None
        if (beside and beside.sandbox) or sandbox_problem(environment["PATH"]) is None:
            if not beside:
                refresh_caches(view.caches)
            own_root = run_folder / "root"
            sandbox = sandbox_for(view, project, places, installation, own_root, environment)
            sandbox = sandbox.showing([make_directory(attachments)])
            sandbox.route = route
            sandbox.hidden_variables += [*MODEL_KEYS, *ROUTES_TO_CREDENTIALS]
            places = replace(places, copy=_with_what_is_listed(copy, sandbox))
        first = [view.programs] if view.programs else []
        if sandbox and view.holder:
            first.append(script_at(run_folder / "commands" / "rm", _RM).parent)
            sandbox = sandbox.showing(first)
        environment["PATH"] = os.pathsep.join([*map(str, first), environment["PATH"]])
        yield RunSite(places, run_folder, sandbox, environment, view, route)


def _environment(installation: Installation, places: Places) -> dict[str, str]:
    """Builds a run's environment: the allowlisted basics, toolchain paths and package mirrors."""
    inherited, settings = installation.environment, installation.context().settings
    mirrors = passed_on(inherited, MIRROR_VARIABLES)
    return (
        {name: without_sign_in(value) for name, value in mirrors.items()}
        | passed_on(inherited, PATH_VARIABLES)
        | bare_environment(inherited, settings, places)
        | {"GIT_CONFIG_GLOBAL": os.devnull}  # The copy's own settings hold what matters of them.
    )


def _with_what_is_listed(copy: Copy, sandbox: Sandbox) -> Copy:
    """Returns `copy` with the paths that the sandbox shows and hides, for the policy's use.

    A cache counts as hidden, since a file tool would find the owner's own cache at its path.
    """
    listed = tuple(m.path for m in sandbox.mounts if m.kind == "readable")
    unlisted = tuple(m.path for m in sandbox.mounts if m.kind == "hidden" or m.source)
    return replace(copy, listed=listed, unlisted=unlisted)
