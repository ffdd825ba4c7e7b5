"""Turns a `Sandbox` into bubblewrap's options, for Linux."""

from collections.abc import Iterator
from pathlib import Path

from ringback_local.copies.trees import make_way, remove
from ringback_local.sandbox.spec import Mount, Sandbox
from ringback_runtime.settings.private_files import make_directory

_APART = ("--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL")


def options(sandbox: Sandbox, *, overlays: bool = False) -> list[str]:
    """Returns the `bwrap` options that create the sandbox.

    It also prepares the sandbox's root folder on disk, so nothing may be running in it.
    """
    _prepare(sandbox)
    words = [*_APART, "--bind", str(sandbox.root), "/", "--proc", "/proc", "--dev", "/dev"]
    # Files in memory would count against no limit.
    words += ["--bind", str(make_directory(sandbox.root.with_suffix(".shm"))), "/dev/shm"]
    for folder in _holders(sandbox):
        words += ["--ro-bind", str(folder), str(folder)]
    emptied = ["/dev"]
    for mount in sandbox.in_order:
        if mount.kind == "hidden" and mount.path.is_dir():
            emptied.append(str(mount.path))
            words += ["--tmpfs", str(mount.path)]
        else:
            words += _binding(mount, overlays=overlays)
    return words + [word for path in emptied for word in ("--remount-ro", path)]


def _binding(mount: Mount, *, overlays: bool) -> list[str]:
    """Returns the `bwrap` options for one mount, using an overlay for a seeded one if allowed."""
    path, source = str(mount.path), str(mount.source or mount.path)
    if mount.kind == "hidden":
        return ["--ro-bind", "/dev/null", path]
    if mount.seed and overlays:
        layers = (str(make_directory(Path(f"{source}.{name}"))) for name in ("upper", "work"))
        return ["--overlay-src", str(mount.seed), "--overlay", *layers, path]
    return ["--bind" if mount.kind == "writable" else "--ro-bind-try", source, path]


def _holders(sandbox: Sandbox) -> list[Path]:
    """Lists the writable folders that must be mount points, so that they cannot be renamed.

    These are the copy's folders above a hidden or read-only path, which renaming one would expose.
    The writable mount then covers those mounts, so files can still be moved in and out. The copy's
    top comes first, to hold the rest.
    """
    writable = {m.path for m in sandbox.mounts if m.kind == "writable" and not m.source}
    folders = {folder for m in sandbox.mounts if m.kind != "writable" for folder in m.path.parents}
    inner = {folder for folder in folders if not writable.isdisjoint(folder.parents)}
    return sorted(inner | {top for top in writable for each in inner if top in each.parents})


def _prepare(sandbox: Sandbox) -> None:
    """Creates the sandbox's root folder and links, and clears the way for its mount points.

    An earlier command may have left a link where bubblewrap is about to make a mount point.
    """
    make_directory(sandbox.root)
    for path in (*map(Path, ("/proc", "/dev", "/tmp", "/var/tmp")), sandbox.home):
        _make_way(sandbox.root, path.parts[1:]).mkdir(exist_ok=True)
    for mount in sandbox.in_order:
        if mount.source and not mount.source.exists():
            make_directory(mount.source)
        for place in _places_of(mount.path, sandbox):
            if place.exists() and place.is_dir() != (mount.source or mount.path).is_dir():
                remove(place)
    for path, target in sandbox.links.items():
        if sandbox.mount_at(path) is None:
            remove(place := _make_way(sandbox.root, path.parts[1:]))
            place.symlink_to(target)


def _places_of(path: Path, sandbox: Sandbox) -> Iterator[Path]:
    """Yields where a mount point is on disk, if that is in the run's own root or in a cache.

    Any link on the way to it is removed.
    """
    if (around := sandbox.mount_at(path.parent)) is None:
        yield _make_way(sandbox.root, path.parts[1:])
    elif around.source:
        yield _make_way(around.source, path.relative_to(around.path).parts)


def _make_way(folder: Path, steps: tuple[str, ...]) -> Path:
    """Returns the path at `steps` below `folder`, after clearing links from the way to it.

    Afterwards all but the last step are real folders, and the last is not a link.
    """
    place = make_way(folder, "/".join(steps[:-1])).joinpath(*steps[-1:])
    if steps and place.is_symlink():
        place.unlink()
    return place
