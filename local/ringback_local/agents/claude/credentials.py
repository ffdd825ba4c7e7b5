"""Gets the credentials that expire: from the owner's helper programs, from AWS and from Google.

This runs in the worker, outside any copy. A helper starts in `/`, and may name nothing that a task
could have written. Each secret that is obtained joins the redactor.
"""

import json
import math
import os
import re
import shlex
import subprocess
import sys
import time
from base64 import urlsafe_b64encode
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlencode, urlsplit

from ringback_local.agents.adapter import Setup
from ringback_local.agents.protocol import Sign
from ringback_local.machine.claude_desk import Desk
from ringback_local.machine.environment import AGENT_MARK
from ringback_local.machine.extras import require_extra
from ringback_local.processes.descendants import kill_group
from ringback_runtime.errors import RingbackError
from ringback_runtime.policy.places import has_credential_name

T = TypeVar("T")

_KEPT_SECONDS = 300  # Claude Code's own default, and less than any cloud's credential has left.
_HELPER_SECONDS = 120
_AWS_KEYS = ("AccessKeyId", "SecretAccessKey", "SessionToken")
_ASK_BOTOCORE = """\
import botocore.session, json
found = botocore.session.Session().get_credentials() or exit("it found none")
print(json.dumps({"Credentials": dict(zip(%r, found.get_frozen_credentials()))}))"""
_ASK_REGION = "import botocore.session as s; print(s.Session().get_config_variable('region') or '')"
_GOOGLES_TOKENS = "https://oauth2.googleapis.com/token"
_IN_CLAUDES_FOLDER = re.compile(r"(?<![^\s;&|(])(\./)?(?=\.claude/)")


class Credentials:
    """One run's credentials, each fetched when it is first needed and again when it is stale."""

    def __init__(self, setup: Setup, desk: Desk, project: Path | None) -> None:
        self._setup, self._desk, self._project = setup, desk, project
        self._held: Any = None
        self._stale_at, self._was_refused = 0.0, False

    def expire(self) -> bool:
        """Drops a credential that was refused, and returns whether another is worth fetching."""
        if self._held is None or self._was_refused:
            return False
        self._stale_at, self._was_refused = 0, True
        return True

    def api_key(self) -> str:
        """Returns what `apiKeyHelper` prints."""
        ttl = self._desk.variables.get("CLAUDE_CODE_API_KEY_HELPER_TTL_MS", "")
        seconds = int(ttl) / 1000 if ttl.isdecimal() else _KEPT_SECONDS
        return self._kept(
            lambda: self._secret(self._helper("apiKeyHelper"), "apiKeyHelper"), seconds
        )

    @cached_property
    def aws_region(self) -> str:
        """The region in which Bedrock is used: the variables', or else the profile's."""
        given = self._desk.variables
        region = given.get("AWS_REGION") or given.get("AWS_DEFAULT_REGION")
        with suppress(RingbackError):
            region = region or self._python(_ASK_REGION)
        return region or "us-east-1"

    def aws_headers(self, request: Sign) -> dict[str, str]:
        """Returns the headers of AWS's signature for a request to Bedrock."""
        require_extra("aws")
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest
        from botocore.credentials import Credentials as Keys

        keys = self._kept(lambda: self._refreshing(self._aws_keys, "awsAuthRefresh"))
        signed = AWSRequest(request.method, request.url, {"x-amz-content-sha256": request.digest})
        SigV4Auth(Keys(*keys), "bedrock", self.aws_region).add_auth(signed)
        return {name.lower(): value for name, value in signed.headers.items()}

    def google_project(self) -> str:
        """Returns the Google Cloud project in which Vertex is used."""
        names = ("ANTHROPIC_VERTEX_PROJECT_ID", "GCLOUD_PROJECT", "GOOGLE_CLOUD_PROJECT")
        named = next(filter(None, map(self._desk.variables.get, names)), None)
        if not (project := named or self._google_account().get("project_id")):
            raise RingbackError(f"Claude Code is set to use Vertex, but {names[0]} is not set")
        return project

    def google_headers(self) -> dict[str, str]:
        """Returns the headers that sign a request to Vertex in, as Google's default credentials."""
        token = self._kept(lambda: self._refreshing(self._google_token, "gcpAuthRefresh"))
        billed = self._google_account().get("quota_project_id")
        quota = {"x-goog-user-project": billed} if billed else {}
        return {"authorization": f"Bearer {token}", **quota}

    def _kept(self, fetch: Callable[[], T], seconds: float = _KEPT_SECONDS) -> T:
        """Returns the credential that is held, first fetching it if it is missing or stale."""
        if time.time() >= self._stale_at:
            self._was_refused = self._was_refused and not self._stale_at
            self._held, self._stale_at = fetch(), time.time() + seconds
        held: T = self._held
        return held

    def _refreshing(self, fetch: Callable[[], T], helper: str) -> T:
        """Fetches a credential, running the owner's helper if their sign-in has lapsed."""
        if helper not in self._desk.helpers:
            return fetch()
        with suppress(RingbackError):
            if (fetched := fetch()) != self._held or not self._was_refused:
                return fetched
        self._helper(helper)
        return fetch()

    def _aws_keys(self) -> tuple[str, str, str | None]:
        """Returns AWS's keys, from `awsCredentialExport` or else wherever its own tools look."""
        name = "awsCredentialExport"
        is_helped = name in self._desk.helpers
        printed = self._helper(name) if is_helped else self._python(_ASK_BOTOCORE % (_AWS_KEYS,))
        try:
            values = json.loads(printed)
            key, secret, token = map(values.get("Credentials", values).get, _AWS_KEYS)
        except (ValueError, AttributeError):
            raise RingbackError(f"{name} did not print AWS's credentials as JSON") from None
        return key, self._secret(secret, name), token and self._secret(token, name)

    def _google_account(self) -> dict[str, str]:
        """Returns Google's application default credentials, which are empty if no file has them."""
        given = self._desk.variables
        folder = given.get("CLOUDSDK_CONFIG") or self._home / ".config/gcloud"
        usual = Path(folder, "application_default_credentials.json")
        with suppress(OSError, ValueError, TypeError):
            file = Path(given.get("GOOGLE_APPLICATION_CREDENTIALS") or usual)
            return dict(json.loads(file.read_bytes()))
        return {}

    def _google_token(self) -> str:
        """Returns an access token for a user or a service account, or else asks `gcloud`."""
        account = self._google_account()
        url = account.get("token_uri", _GOOGLES_TOKENS)
        try:
            if account.get("type") == "authorized_user":
                form = {n: account[n] for n in ("client_id", "client_secret", "refresh_token")}
                self._secret(form["refresh_token"], "Google's credentials")
                form["grant_type"] = "refresh_token"
            elif account.get("type") == "service_account":
                grant = "urn:ietf:params:oauth:grant-type:jwt-bearer"
                form = {"grant_type": grant, "assertion": _assertion(account, url)}
            else:
                words = ["gcloud", "auth", "application-default", "print-access-token"]
                return self._secret(self._run("gcloud", words), "gcloud")
            status, body = self._desk.route.post_form(url, urlencode(form))
            if status != 200:
                raise RingbackError(f"Google refused its credentials ({status}); sign in again")
            return self._secret(json.loads(body)["access_token"], "Google")
        except OSError as error:
            raise RingbackError(f"{urlsplit(url).hostname} is out of reach ({error})") from None
        except (KeyError, ValueError, TypeError):
            raise RingbackError("Google's credentials are damaged; sign in again") from None

    def _secret(self, value: object, source: str) -> str:
        """Gives a secret to the redactor and returns it. Raises if it is empty."""
        if not (value and isinstance(value, str)):
            raise RingbackError(f"{source} gave no credential")
        self._setup.hide(value)
        return value

    def _helper(self, name: str) -> str:
        """Runs one of the owner's helper programs, and returns what it prints.

        A project's `.claude` may hold it, since a task's change there needs the owner's yes.
        """
        command = self._desk.helpers[name]
        if self._project:
            folder = f"{shlex.quote(str(self._project))}/"
            command = _IN_CLAUDES_FOLDER.sub(lambda _: folder, command)
        if path := next(filter(self._is_a_tasks_to_write, self._paths_in(command)), None):
            raise RingbackError(
                f"{name} names {path}, which a task can change; move that out of the project"
            )
        return self._run(name, ["/bin/sh", "-c", command])

    def _paths_in(self, command: str) -> list[Path]:
        """Returns the real path of each word in a command, and in any command that it quotes."""
        variables = self._desk.variables
        command = re.sub(r"\$\{?(\w+)\}?", lambda found: variables.get(found[1], ""), command)
        words = re.split(r"""[\s;&|()<>`=:'"]+""", command)
        with suppress(ValueError):
            words += shlex.split(command)
        rooted = (re.sub("^~(?=/)", lambda _: str(self._home), word) for word in words)
        return [Path(os.path.realpath(Path("/", word))) for word in rooted]

    def _is_a_tasks_to_write(self, path: Path) -> bool:
        """Returns whether a task could change a path without the owner being asked."""
        folders = (each.resolve() for each in self._setup.tasks_folders)
        inner = [path.relative_to(each) for each in folders if path.is_relative_to(each)]
        return any(".claude" not in each.parts for each in inner) and not has_credential_name(path)

    @property
    def _home(self) -> Path:
        return Path(self._desk.variables.get("HOME") or Path.home())

    def _python(self, program: str) -> str:
        """Runs botocore in a process of its own, since it heeds only its process's variables."""
        require_extra("aws")
        return self._run("AWS's sign-in", [sys.executable, "-I", "-c", program])

    def _run(self, name: str, words: list[str]) -> str:
        """Runs a program as the owner, outside every project, and returns what it prints."""
        given = {n: v for n, v in self._desk.variables.items() if not n.startswith("RINGBACK_")}
        folders = given.get("PATH", os.defpath).split(os.pathsep)
        real = (Path(os.path.realpath(Path("/", each))) for each in folders)
        given["PATH"] = os.pathsep.join(str(f) for f in real if not self._is_a_tasks_to_write(f))
        try:
            process = subprocess.Popen(
                words,
                cwd="/",
                env=given | {AGENT_MARK: "1"},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                errors="replace",
                start_new_session=True,
            )
        except OSError as error:
            raise RingbackError(f"{name} could not be run ({error.strerror})") from None
        with process:
            try:
                printed, complaint = process.communicate(timeout=_HELPER_SECONDS)
            except subprocess.TimeoutExpired:
                kill_group(process.pid)
                raise RingbackError(f"{name} gave no answer in two minutes") from None
        if process.returncode:
            last = complaint.strip().rpartition("\n")[2][:300] or "it gave no reason"
            raise RingbackError(f"{name} failed ({last})")
        return printed.strip()


def _assertion(account: dict[str, str], audience: str) -> str:
    """Returns the signed token with which a Google service account asks for access."""
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import padding, rsa

    key = serialization.load_pem_private_key(account["private_key"].encode(), None)
    if not isinstance(key, rsa.RSAPrivateKey):
        raise TypeError("Google's keys are RSA")
    now, scope = math.floor(time.time()), "https://www.googleapis.com/auth/cloud-platform"
    claims = {"iss": account["client_email"], "scope": scope, "aud": audience}
    parts = ({"alg": "RS256", "typ": "JWT"}, claims | {"iat": now, "exp": now + 3600})
    text = b".".join(urlsafe_b64encode(json.dumps(each).encode()).rstrip(b"=") for each in parts)
    signature = key.sign(text, padding.PKCS1v15(), hashes.SHA256())
    return b".".join([text, urlsafe_b64encode(signature).rstrip(b"=")]).decode()
