"""Recognises the credential files that projects keep beside their code, such as `master.key`.

These names are less sure than the policy's, so they only keep an untracked file out of a copy. No
request is denied for one, and one tap lends it.
"""

import os
import re
from contextlib import suppress
from pathlib import Path

from ringback_runtime.policy.places import NOT_CREDENTIALS

INSTALLED = ("node_modules", ".venv", "venv", ".tox")
"""Folders that a package manager can fill again. They count as ignored where git is not used."""
MADE_BY_TOOLS = {"CACHEDIR.TAG", "pyvenv.cfg"}

_NOT_THE_OWNERS = {
    *(*INSTALLED, "site-packages", "vendor", "Pods", "bower_components"),
    *("fixtures", "__fixtures__", "testdata"),
}
_DATA = r"(?:json|ya?ml|toml|ini|cfg|conf|properties|xml|txt|csv)"
_ENDINGS = (
    *(".json", ".yml", ".yaml", ".toml", ".ini", ".cfg", ".conf", ".properties", ".xml", ".txt"),
    *(".csv", ".env", ".tfstate", ".backup", ".tfvars", ".pem", ".key", ".p8", ".p12", ".pfx"),
    *(".jks", ".keystore", ".ppk", "config", "config.php", "settings.py", "credentials"),
)
_SURELY = (
    r"[^/]*\.env|\.env[-_][^/]*|\.dev\.vars[^/]*|\.secrets?|\.pgpass|\.htpasswd|\.vault[-_]pass.*"
    rf"|(?:[^/]*[-_.])?(?:secrets?|credentials?)(?:[-_.][^/]*)?\.{_DATA}|credentials"
    rf"|secrets/[^/.]+(?:\.{_DATA})?|[^/]*kubeconfig|[^/]*service[-_]?account[^/]*\.json"
    r"|[^/]*\.(?:tfstate(?:\.[^/]*)?|tfvars(?:\.json)?|p12|pfx|jks|keystore|ppk)"
)
_IF_A_KEY = r"[^/]*(?:\.pem|\.key|\.p8|(?:key|[-_][0-9a-f]{10,12})\.json)|id_[^/.]*"
_IF_IT_SIGNS_IN = (
    r"\.(?:npmrc|yarnrc\.yml|pypirc|my\.cnf|s3cfg|sentryclirc|flaskenv|mcp\.json)|wp-config\.php"
    r"|(?:auth|tokens?|appsettings[^/]*)\.json|(?:database|config|settings)\.(?:ya?ml|toml|json)"
    rf"|[^/]*[-_.]local\.{_DATA}|local[._]settings\.(?:json|py)|(?:gradle|local|key)\.properties"
)
_NAMED = re.compile(f"({_SURELY})|({_IF_A_KEY})|{_IF_IT_SIGNS_IN}")
_KEY = re.compile(rb"PRIVATE KEY(?: BLOCK)?-----|\A(?:base64:)?[\w+/=-]{32,}\s*\Z")
_SIGN_IN = re.compile(
    rb"(?:token|passw(?:or)?d|secret|(?:api|access|secret|private|auth)[-_]?key(?:_base)?|_auth"
    rb"|authorization)[\"']?[ \t]*(?:[:=]|,(?= *'))[ \t]*[\"']?(?!true|false|null)"
    rb"[^\s\"'$<{\[,]{4}|://[^/:@\s]*:[^/@\s$]+@",
    re.I,
)
_MOST_READ = 1 << 16


def may_be_secret(path: str) -> bool:
    """Returns False if a path is surely no credential file, by these names or the policy's.

    It is only a quick first test, since it is asked of every file.
    """
    path = f"/{path.lower()}"
    return "/." in path or "/id_" in path or "/secrets/" in path or path.endswith(_ENDINGS)


def has_likely_name(path: str) -> bool:
    """Returns whether a path is named as a credential file often is, and not as an example."""
    return _fit_of(path) is not None


def holds_credentials(top: Path, path: str) -> bool:
    """Returns whether a file in the owner's folder holds their credentials, by name and content.

    Installed packages and test data are passed over. So is a link, whose target is judged itself.
    """
    if (named := _fit_of(path)) is None:
        return False
    file, folders = top / path, Path(path).parents[:-1]
    if file.is_symlink() or not os.path.isfile(file):  # noqa: PTH113
        return False
    marks = (top / folder / name for folder in folders for name in MADE_BY_TOOLS)
    if any(each.name in _NOT_THE_OWNERS for each in folders) or any(map(os.path.lexists, marks)):
        return False
    if named[1]:
        return True
    with suppress(OSError), file.open("rb") as opened:
        return bool((_KEY if named[2] else _SIGN_IN).search(opened.read(_MOST_READ)))
    return False


def _fit_of(path: str) -> re.Match[str] | None:
    """Matches a file's name against the likely ones, with its folder's if that is `secrets`."""
    folder, _, name = path.lower().rpartition("/")
    found = _NAMED.fullmatch(name)
    if folder.endswith(("/secrets", ".secrets")) or folder == "secrets":
        found = _NAMED.fullmatch(f"secrets/{name}") or found
    return None if found and any(each in name for each in NOT_CREDENTIALS) else found
