"""Turns a `Sandbox` into a Seatbelt profile, for macOS.

Nothing can be mounted there. So the run's home folder has a path of its own, with links to what
Linux would mount, and the loopback is the machine's, of which only the named ports can be reached.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ringback_local.sandbox.spec import Sandbox
from ringback_runtime.settings.private_files import make_directory

SANDBOX_EXEC = "/usr/bin/sandbox-exec"

_FOR_COMMANDS = """\
(version 1)
(deny default)
(allow process-exec process-fork sysctl-read ipc-posix-sem ipc-posix-shm pseudo-tty)
(allow signal process-info* (target same-sandbox))
(allow file-read-metadata)
(allow file-read* (literal "/") (subpath "/dev") (subpath "/System/Volumes/Preboot"))
(allow file-write-data file-ioctl (literal "/dev/null") (literal "/dev/ptmx") (subpath "/dev/fd"))
(allow network-bind network-inbound (local ip "localhost:*"))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.logger")
  (global-name "com.apple.trustd.agent"))
"""
# An agent's own program needs the network, and the keychain for its sign-in.
_FOR_PROGRAMS = """\
(version 1)
(allow default)
(deny file-write* (require-not (subpath "/dev")))
(deny file-read-data (subpath (param "HOME")))
(allow file-read* file-write* (subpath (string-append (param "HOME") "/Library/Keychains")))
"""
_NO_LINKS = "deny file-read* file-read-metadata (require-all (vnode-type SYMLINK) (subpath"
_RULES = {
    "readable": ("deny file-write*", "allow file-read*"),
    "writable": ("allow file-read* file-write* network-bind network-outbound",),
    "hidden": ("deny file-read* file-write* network-outbound",),
}


def options(sandbox: Sandbox, ports: Iterable[int] | None) -> Iterator[str]:
    """Yields the `sandbox-exec` arguments that enforce the sandbox and open these loopback ports.

    If `ports` is None, the profile is the looser one for an agent's own program. A later rule wins.
    Paths go in as parameters, so that none can be read as a rule.
    """
    rules = [(f"{rule} (subpath", sandbox.root) for rule in _RULES["writable"]]
    for mount in sandbox.in_order:
        rules += [(f"{rule} (subpath", mount.source or mount.path) for rule in _RULES[mount.kind]]
    rules += [("allow network-outbound (subpath", path) for path in sandbox.sockets]
    # Rules go by name, so renaming a folder would free what it holds.
    guarded = (mount.path for mount in sandbox.mounts if mount.kind != "writable")
    holders = {folder for path in guarded for folder in path.parents}
    rules += [("deny file-write-unlink (literal", path) for path in sorted(holders)]
    # To follow a link is to read its metadata, which is named too, lest a rule for just that win.
    rules += [(_NO_LINKS, path) for path in sandbox.inert]
    profile = [_FOR_PROGRAMS if ports is None else _FOR_COMMANDS]
    profile += (f'(allow network-outbound (remote ip "localhost:{n}"))' for n in ports or ())
    for number, (rule, path) in enumerate(rules):
        end = ")))" if rule == _NO_LINKS else "))"
        profile.append(f'({rule} (param "P{number}"){end}')
        yield f"-DP{number}={path}"
    yield from (f"-DHOME={sandbox.home}", "-p", "\n".join(profile), "--")


def own_home(sandbox: Sandbox) -> Path:
    """Returns the run's own home folder, with the toolchains and caches linked into it.

    The links are made only by the run's first driver.
    """
    if not (done := sandbox.root.with_suffix(".linked")).exists():
        done.touch()
        for mount in reversed(sandbox.in_order):
            if mount.kind != "hidden" and sandbox.home in mount.path.parents:
                source = make_directory(mount.source) if mount.source else mount.path
                make_directory((link := sandbox.in_root(mount.path)).parent)
                with suppress(FileExistsError):
                    link.symlink_to(source)
    return sandbox.in_root(sandbox.home)
