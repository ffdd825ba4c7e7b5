"""Builds the zip that Lambda runs, for this machine's Python and processor.

The code is compiled here, because Lambda cannot keep what it compiles. The build is reproducible.
"""

import compileall
import gzip
import json
import platform
import py_compile
import shutil
import subprocess
import sys
import zipfile
from importlib.metadata import distribution, distributions
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ringback_runtime.errors import RingbackError

RUNTIME = f"python{sys.version_info.major}.{sys.version_info.minor}"
ARCHITECTURE = "arm64" if platform.machine() in ("arm64", "aarch64") else "x86_64"
LARGEST_BUNDLE = 50_000_000

_OURS = ("ringback_handlers", "ringback_infra", "ringback_runtime")
_LIBRARIES = (
    *("anthropic", "botocore", "cronsim", "cryptography", "jellyfish", "markdown-it-py"),
    *("phonenumbers", "pydantic", "pygments", "pyotp", "pywebpush", "requests"),
    *("snowballstemmer", "twilio", "tzdata", "unicode-rbnf", "webauthn"),
)
# These are plain Python, but are published only as source, which pip builds for no other platform.
_WITHOUT_WHEELS = ("http-ece",)
# Reading a whole service's description is much of a cold start, so only these are kept.
_OPERATIONS = {
    "apigatewaymanagementapi": ("DeleteConnection", "GetConnection", "PostToConnection"),
    "dynamodb": ("GetItem", "Query", "TransactWriteItems"),
    "s3": ("DeleteObject", "GetObject", "PutObject"),
    "sqs": ("SendMessageBatch",),
    "ssm": ("GetParameters", "PutParameter"),
}
_UNUSED = (
    *("bin", "phonenumbers/carrierdata", "phonenumbers/geodata", "phonenumbers/tzdata"),
    *("py_vapid/tests", "pywebpush/tests"),
)
_PLAIN_WHEEL = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
_GLIBC_MINOR = 26 if sys.version_info < (3, 12) else 34
# cbor2 6 needs glibc 2.28, and webauthn 3 needs cbor2 6. These are the last that do without.
_FOR_OLD_GLIBC = {"cbor2": "5.9.0", "webauthn": "2.8.0"}


def build(destination: Path) -> None:
    """Writes the Lambda zip of Ringback and its libraries, and raises if it is too large."""
    with TemporaryDirectory() as scratch:
        folder = Path(scratch) / "task"
        pip("install", "--no-compile", f"--target={folder}")
        for package in _OURS:
            ignored = shutil.ignore_patterns("__pycache__")
            shutil.copytree(str(files(package)), folder / package, ignore=ignored)
        _prune(folder)
        unchecked = py_compile.PycInvalidationMode.UNCHECKED_HASH
        compileall.compile_dir(folder, ddir="/var/task", quiet=2, invalidation_mode=unchecked)
        _zip(folder, destination)
    if destination.stat().st_size > LARGEST_BUNDLE:
        raise RingbackError(f"the bundle is over {LARGEST_BUNDLE // 10**6} MB")


def pip(command: str, *options: str) -> None:
    """Runs a pip command on Lambda's wheels of the libraries, at the versions installed here."""
    processor = "aarch64" if ARCHITECTURE == "arm64" else "x86_64"
    tags = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in range(17, _GLIBC_MINOR + 1))]
    platforms = [f"--platform={tag}_{processor}" for tag in tags]
    with TemporaryDirectory() as scratch:
        pins = {each.name: each.version for each in reversed(list(distributions()))}
        pins |= _FOR_OLD_GLIBC if _GLIBC_MINOR < 28 else {}
        constraints = Path(scratch) / "pins"
        constraints.write_text("".join(f"{name}=={version}\n" for name, version in pins.items()))
        choosing = ["--only-binary=:all:", f"--constraint={constraints}", *platforms]
        for name in _WITHOUT_WHEELS:
            _pack_as_wheel(name, Path(scratch))
        done = subprocess.run(
            [
                sys.executable,
                "-P",
                "-m",
                "pip",
                command,
                "--quiet",
                *choosing,
                *options,
                *_LIBRARIES,
                f"--find-links={scratch}",
            ],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
    if done.returncode:
        reason = (done.stderr.strip().splitlines() or ["no reason given"])[-1]
        raise RingbackError(f"pip could not fetch the libraries for Lambda: {reason}")


def _pack_as_wheel(name: str, folder: Path) -> None:
    """Packs a plain Python library that is installed here into a wheel in `folder`.

    Building it afresh would fetch a build system and run the library's own script.
    """
    installed = distribution(name)
    stem = f"{name.replace('-', '_')}-{installed.version}"
    with zipfile.ZipFile(folder / f"{stem}-py3-none-any.whl", "w") as packed:
        for path in installed.files or ():
            if path.suffix == ".py" or path.name == "METADATA" or "licenses" in path.parts:
                packed.writestr(zipfile.ZipInfo(path.as_posix()), path.read_binary())
        for part, text in {"WHEEL": _PLAIN_WHEEL, "RECORD": ""}.items():
            packed.writestr(zipfile.ZipInfo(f"{stem}.dist-info/{part}"), text)


def _prune(folder: Path) -> None:
    """Deletes the parts of the installed libraries that the Lambda functions never use."""
    data, products = folder / "botocore/data", folder / "twilio/rest"
    unused = [folder / name for name in _UNUSED]
    unused += [path for path in data.iterdir() if path.is_dir() and path.name not in _OPERATIONS]
    unused += [path for path in products.iterdir() if path.is_dir() and path.name != "api"]
    for path in unused:
        shutil.rmtree(path, ignore_errors=True)
    for service, operations in _OPERATIONS.items():
        for path in data.glob(f"{service}/*/service-2.json*"):
            _rewrite(path, _only(_read(path), operations))
    [path] = data.glob("endpoints.json*")
    endpoints = _read(path)
    for partition in endpoints["partitions"]:
        services = partition["services"]
        partition["services"] = {name: services[name] for name in _OPERATIONS if name in services}
    _rewrite(path, endpoints)


def _only(description: Any, operations: tuple[str, ...]) -> Any:
    """Cuts a botocore service description down to `operations` and the shapes that they use."""
    shapes: dict[str, Any] = {}

    def keep(value: Any) -> Any:
        """Returns `value` without documentation, and collects each shape that it refers to."""
        if isinstance(value, list):
            return list(map(keep, value))
        if not isinstance(value, dict):
            return value
        if isinstance(name := value.get("shape"), str) and name not in shapes:
            shapes[name] = None  # A shape may hold itself.
            shapes[name] = keep(description["shapes"][name])
        return {key: keep(each) for key, each in value.items() if key != "documentation"}

    kept = keep({name: description["operations"][name] for name in operations})
    return description | {"operations": kept, "shapes": shapes}


def _read(path: Path) -> Any:
    """Parses a JSON file, which may be gzipped."""
    content = path.read_bytes()
    return json.loads(gzip.decompress(content) if path.suffix == ".gz" else content)


def _rewrite(path: Path, value: object) -> None:
    """Replaces a JSON file, which may be gzipped, with an uncompressed one that holds `value`."""
    path.unlink()
    path.with_name(path.name.removesuffix(".gz")).write_text(json.dumps(value))


def _zip(folder: Path, destination: Path) -> None:
    """Zips a folder reproducibly, with the runtime and architecture in the zip's comment."""
    with zipfile.ZipFile(destination, "w") as bundle:
        for path in sorted(each for each in folder.rglob("*") if each.is_file()):
            entry = zipfile.ZipInfo(path.relative_to(folder).as_posix())
            entry.external_attr = 0o100644 << 16  # Lambda runs as someone else.
            bundle.writestr(entry, path.read_bytes(), zipfile.ZIP_DEFLATED)
        bundle.comment = f"{RUNTIME} {ARCHITECTURE}".encode()
