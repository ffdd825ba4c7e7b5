"""Lists what a command needs of this machine: the system, toolchains, caches and mirrors."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from ringback_local.copies.trees import remove, unlock
from ringback_local.sandbox.spec import Mount

SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt", "/sys"),
    *("/nix", "/gnu", "/snap", "/home/linuxbrew", "/run/current-system", "/var/lib/dpkg"),
    *("/var/lib/ca-certificates", "/var/cache/fontconfig"),
    *("/System/Library", "/Library", "/Applications", "/var/db", "/var/select"),
)
SYSTEM_SECRETS = (
    *("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-"),
    *("/etc/ssh", "/etc/ssl/private", "/Library/Keychains"),
)
_AT_HOME = (
    *(".pyenv", ".local/share/uv/python", ".local/share/uv/tools", ".local/share/pipx"),
    *(".local/pipx", ".local/bin", ".local/lib", ".local/share/pypoetry", ".rye", ".pixi"),
    *(".local/share/virtualenvs", ".virtualenvs", ".cache/pypoetry/virtualenvs"),
    *("miniconda3", "anaconda3", "miniforge3", "mambaforge", "micromamba", ".conda/envs"),
    *(".nvm", ".volta", ".fnm", ".local/share/fnm", ".bun/bin", ".deno/bin", ".npm-global"),
    *(".local/share/pnpm", ".cache/ms-playwright", ".asdf", ".tool-versions"),
    *(".local/share/mise", ".rustup", ".cargo/bin", "go/bin", "sdk", ".goenv", ".sdkman", ".jdks"),
    *(".rbenv", ".rvm", ".ghcup", ".opam", ".linuxbrew", ".nix-profile", "Library/pnpm"),
)
PATH_VARIABLES = (
    *("PYENV_ROOT", "NVM_DIR", "VOLTA_HOME", "FNM_DIR", "ASDF_DATA_DIR", "MISE_DATA_DIR"),
    *("RUSTUP_HOME", "GOROOT", "JAVA_HOME", "MAVEN_HOME", "SDKMAN_DIR", "CONDA_PREFIX"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "PIP_CERT"),
    *("CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO"),
)
"""Variables that name a toolchain or certificates. Each is passed on, and its path is shown."""
MIRROR_VARIABLES = (
    *("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "UV_INDEX_URL", "UV_DEFAULT_INDEX", "UV_NATIVE_TLS"),
    *("NPM_CONFIG_REGISTRY", "npm_config_registry", "COREPACK_NPM_REGISTRY"),
    *("GOPROXY", "GOSUMDB", "GOPRIVATE", "GONOSUMDB", "GOTOOLCHAIN"),
)
_MIRROR_FILES = (
    *(".npmrc", ".yarnrc", ".config/pip/pip.conf", ".pip/pip.conf", ".config/uv/uv.toml"),
    *(".cargo/config.toml", ".cargo/config", ".config/go/env", ".m2/settings.xml"),
)
_PNPM_STORE = "Library/pnpm/store" if sys.platform == "darwin" else ".local/share/pnpm/store"
_DOWNLOADS = (
    *(".cargo/registry", ".cargo/git", "go/pkg", ".m2/repository", ".npm/_cacache", _PNPM_STORE),
    *(".cache/pip", ".cache/uv", ".cache/pre-commit", ".cache/node/corepack"),
)
"""Download caches. Where possible, a task's own cache starts with what the owner's holds."""
_OTHER_CACHES = (".cache", ".gradle", ".m2/wrapper", ".yarn", ".bun/install", "Library/Caches")
_REMADE = {
    ".cargo/registry": ("src",),
    ".cargo/git": ("checkouts",),
    "go/pkg": ("mod/*",),
    ".gradle": ("init*", "gradle.properties"),
}
"""What each cache holds that is run as settings, or can be unpacked again without the network."""
# A folder with one of these is a whole installation. Otherwise it may be anything with a `bin`.
_MARKS_OF_INSTALLATION = ("pyvenv.cfg", "conda-meta", "go.env", "jmods", "bin/m2.conf")
_BESIDE_PROGRAMS = ("lib", "lib64", "libexec", "include")
_SIGN_IN = re.compile(r"(?<=://)[^/\s]*@")
_ADDRESS = re.compile(r"(://[^/\s]+)([/?][^\s\"'<>,]*)")
_LONG_STEP = re.compile(r"[\w~.+%-]{16,}")
_GUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.I)
_SECRET = re.compile(
    r"<(servers|proxies)>.*?</\1>"
    r"|^[^\n]*(token|passw|passphrase|secret|auth|key|credential|username)[^\n]*$",
    re.I | re.M | re.S,
)


def toolchains(home: Path, environment: Mapping[str, str]) -> Iterator[Path]:
    """Yields the paths where the owner's toolchains may be: in `home`, in variables and on PATH."""
    yield from (home / name for name in _AT_HOME)
    named = (Path(environment[name]) for name in PATH_VARIABLES if environment.get(name))
    yield from filter(Path.is_absolute, named)
    for folder in filter(Path.is_absolute, map(Path, environment["PATH"].split(os.pathsep))):
        yield from _installation_around(folder, home)


def needed_by(program: Path, home: Path) -> Iterator[Path]:
    """Yields the paths needed to run a program: itself, and the installation that it belongs to."""
    yield program
    real = Path(os.path.realpath(program))
    for folder in (program.parent, real.parent):
        if folder.name == "bin":
            yield from _installation_around(folder, home)
    yield from (folder for folder in real.parents if folder.name == "node_modules")


def _installation_around(programs: Path, home: Path) -> Iterator[Path]:
    """Yields a folder of programs and, for a `bin`, the libraries or installation around it."""
    yield programs
    if programs.name != "bin" or home.is_relative_to(prefix := programs.parent):
        return
    if any(os.path.lexists(prefix / name) for name in _MARKS_OF_INSTALLATION):
        yield prefix
    yield from (prefix / name for name in _BESIDE_PROGRAMS)


def caches(home: Path, kept_in: Path, *, is_seeded: bool) -> Iterator[Mount]:
    """Yields writable mounts for package caches, whose files are really stored in `kept_in`.

    They appear where tools expect them, but what a task writes never reaches the owner's caches.
    If `is_seeded`, they start with the owner's downloads.
    """
    for name in (*_OTHER_CACHES, *_DOWNLOADS):
        if name.startswith("Library/") and sys.platform != "darwin":
            continue
        seed = home / name if is_seeded and name in _DOWNLOADS and (home / name).is_dir() else None
        yield Mount(path=home / name, kind="writable", source=kept_in / _kept_as(name), seed=seed)


def refresh_caches(kept_in: Path) -> None:
    """Deletes the unpacked sources and settings that an earlier task left in its caches.

    It may have patched a dependency there, and a later check would pass on code that the owner does
    not have. No link is followed, and nothing may be running.
    """
    for name, patterns in _REMADE.items():
        for folder in kept_in.resolve().glob(f"{_kept_as(name)}*"):  # An overlay has several.
            unlock(folder, folder.lstat())
            for path in [path for each in patterns for path in folder.glob(each)]:
                if path.name != "cache" and path.parent.resolve() == path.parent:  # Go's downloads.
                    unlock(path.parent, path.parent.lstat())
                    remove(path)


def _kept_as(name: str) -> str:
    return name.lstrip(".").replace("/", "-")


def mirror_files(home: Path) -> Iterator[tuple[str, str]]:
    """Yields the name and text of each of the owner's settings files for package registries.

    Any line that may hold a secret is left out.
    """
    for name in _MIRROR_FILES:
        with suppress(OSError, ValueError):
            yield name, _SECRET.sub("", without_sign_in((home / name).read_text("utf-8")))


def without_sign_in(text: str) -> str:
    """Removes `user:password@` from every URL in the text, and hides a token in its path or query.

    The host stays, so a tool fails there and does not take a public package of the same name.
    """

    def without_tokens(address: re.Match[str]) -> str:
        host, rest = address.groups()
        return host + _LONG_STEP.sub(lambda s: "hidden" if _is_token(s[0], host) else s[0], rest)

    return _ADDRESS.sub(without_tokens, _SIGN_IN.sub("", text))


def _is_token(step: str, host: str) -> bool:
    """Returns whether one step of an address looks generated, by its lack of whole words."""
    if _GUID.fullmatch(step):  # Azure names its projects and feeds so.
        return not host.endswith((".azure.com", ".visualstudio.com"))
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", step)
    is_unbroken = len(re.findall(r"[_.-]", step)) * 8 <= len(step)
    return is_unbroken and len(words) * 3 > sum(map(len, words))


def pnpm_store(home: Path, owners_folders: Iterable[Path]) -> str:
    """Returns the path of the pnpm store that the owner's `node_modules` used, or the default.

    pnpm refuses to add to a `node_modules` that was made from a store with another path.
    """
    for folder in owners_folders:
        with suppress(OSError, ValueError):
            record = (folder / "node_modules/.modules.yaml").read_text("utf-8")
            if found := re.search(r"""storeDir"?: ["']?(/.*)/v\d+["',]*$""", record, re.M):
                return found[1]
    return str(home / _PNPM_STORE)
