"""Gets the credentials that expire: from the owner's helper programs, from AWS and from Google.

This runs in the worker, outside any copy. A helper starts in `/`, and may name nothing that a task
could have written. Each secret that is obtained joins the redactor.
"""

import configparser
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar
from urllib.parse import urlencode, urlsplit

from ringback_local.agents.adapter import Setup
from ringback_local.agents.claude.cloud_signatures import (
    AwsKeys,
    googles_assertion,
    signed_for_bedrock,
)
from ringback_local.agents.protocol import Sign
from ringback_local.machine.claude_desk import Desk
from ringback_local.machine.environment import AGENT_MARK
from ringback_local.machine.extras import has_extra, require_extra
from ringback_local.processes.descendants import kill_group
from ringback_runtime.errors import RingbackError
from ringback_runtime.policy.places import has_credential_name

T = TypeVar("T")

_KEPT_SECONDS = 300  # Claude Code's own default, and less than any cloud's credential has left.
_HELPER_SECONDS = 120
_RENEWED_SECONDS = 30  # Requests that were on their way are still being refused for so long.
_AWS_KEYS = ("AccessKeyId", "SecretAccessKey", "SessionToken")
_AWS_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
_ASK_BOTOCORE = f"""\
import botocore.session, json, os
session = botocore.session.Session(profile=os.environ.get("AWS_PROFILE"))
found = session.get_credentials() or exit("it found no credentials")
print(json.dumps(dict(zip({_AWS_KEYS}, found.get_frozen_credentials()))))"""
_GOOGLES_TOKENS = "https://oauth2.googleapis.com/token"
_IN_CLAUDES_FOLDER = re.compile(r"(?<![^\s;&|(])(\./)?(?=\.claude/)")


class Credentials:
    """One run's credentials, each fetched when it is first needed and again when it is stale."""

    def __init__(self, setup: Setup, desk: Desk, project: Path | None) -> None:
        self._setup, self._desk, self._project = setup, desk, project
        self._held: Any = None
        self._stale_at = self._refused_at = 0.0

    def expire(self) -> bool:
        """Drops a credential that was refused, and returns whether it is one that is fetched."""
        if not self._was_just_refused:
            self._stale_at, self._refused_at = 0, time.time()
        return self._held is not None

    @property
    def _was_just_refused(self) -> bool:
        return time.time() < self._refused_at + _RENEWED_SECONDS

    def api_key(self) -> str:
        """Returns what `apiKeyHelper` prints."""
        ttl = self._desk.variables.get("CLAUDE_CODE_API_KEY_HELPER_TTL_MS", "")
        seconds = int(ttl) / 1000 if ttl.isdecimal() else _KEPT_SECONDS
        return self._kept(
            lambda: self._secret(self.run_helper("apiKeyHelper"), "apiKeyHelper"), seconds
        )

    @cached_property
    def aws_region(self) -> str:
        """The region in which Bedrock is used: the variables', or else the profile's."""
        given = self._desk.variables
        if region := given.get("AWS_REGION") or given.get("AWS_DEFAULT_REGION"):
            return region
        profiles, name = configparser.RawConfigParser(strict=False), given.get("AWS_PROFILE")
        with suppress(configparser.Error, ValueError):
            profiles.read(given.get("AWS_CONFIG_FILE") or self._home / ".aws/config")
        section = f"profile {name}" if name and name != "default" else "default"
        return profiles.get(section, "region", fallback="us-east-1")

    def aws_headers(self, request: Sign) -> dict[str, str]:
        """Returns the headers of AWS's signature for a request to Bedrock."""
        keys = self._kept(lambda: self._refreshing(self._aws_keys, "awsAuthRefresh"))
        return signed_for_bedrock(request, keys, self.aws_region, datetime.now(UTC))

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
            self._held, self._stale_at = fetch(), time.time() + seconds
        held: T = self._held
        return held

    def _refreshing(self, fetch: Callable[[], T], helper: str) -> T:
        """Fetches a credential, running the owner's helper if their sign-in has lapsed."""
        if helper not in self._desk.helpers:
            return fetch()
        with suppress(RingbackError):
            if (fetched := fetch()) != self._held or not self._was_just_refused:
                return fetched
        self.run_helper(helper)
        return fetch()

    def _aws_keys(self) -> AwsKeys:
        """Returns AWS's keys, from `awsCredentialExport` or else wherever its own tools look."""
        name, given = "awsCredentialExport", self._desk.variables
        if name in self._desk.helpers:
            printed = self.run_helper(name)
        elif "AWS_PROFILE" not in given and given.keys() >= set(_AWS_VARIABLES[:2]):
            return given[_AWS_VARIABLES[0]], given[_AWS_VARIABLES[1]], given.get(_AWS_VARIABLES[2])
        else:
            name, printed = "AWS's sign-in", self._ask_aws()
        try:
            values = json.loads(printed)
            key, secret, token = map(values.get("Credentials", values).get, _AWS_KEYS)
        except (ValueError, AttributeError):
            raise RingbackError(f"{name} did not print AWS's credentials as JSON") from None
        return key, self._secret(secret, name), token and self._secret(token, name)

    def _ask_aws(self) -> str:
        """Has AWS's library, or else its `aws` command, print the keys of a profile or a role."""
        words = ["aws", "configure", "export-credentials"]
        if has_extra("aws") or not shutil.which("aws", path=self._desk.variables.get("PATH")):
            require_extra("aws")
            words = [sys.executable, "-I", "-c", _ASK_BOTOCORE]
        with TemporaryDirectory() as folder:
            bundle = self._desk.route.bundle(Path(folder, "authorities.pem"))
            defaults = {"AWS_CA_BUNDLE": str(bundle)} if bundle else {}
            return self._run("AWS's sign-in", words, defaults)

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
                form = {
                    "grant_type": grant,
                    "assertion": googles_assertion(account, url, int(time.time())),
                }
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

    def run_helper(self, name: str) -> str:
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

    def _run(self, name: str, words: list[str], defaults: Mapping[str, str] = {}) -> str:
        """Runs a program as the owner, outside every project, and returns what it prints."""
        given = {n: v for n, v in self._desk.variables.items() if not n.startswith("RINGBACK_")}
        folders = given.get("PATH", os.defpath).split(os.pathsep)
        real = (Path(os.path.realpath(Path("/", each))) for each in folders)
        given["PATH"] = os.pathsep.join(str(f) for f in real if not self._is_a_tasks_to_write(f))
        try:
            process = subprocess.Popen(
                words,
                cwd="/",
                env=dict(defaults) | given | {AGENT_MARK: "1"},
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
