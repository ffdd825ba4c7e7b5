"""Runs `doctor`'s checks. Each tries the real thing, and a complaint names its fix."""

import os
import shutil
import stat
import subprocess
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property, partial

from rich.text import Text

from ringback_local.agents.table import agent_named
from ringback_local.autostart.service import Service
from ringback_local.commands.check_trial import check_checks
from ringback_local.commands.doctor.aws import checks_of_deployment
from ringback_local.commands.doctor.chat import check_bot
from ringback_local.commands.doctor.disk import check_disk
from ringback_local.commands.doctor.features import (
    check_desk,
    check_language,
    check_policy,
    check_projects_folder,
    check_service,
    check_speech,
    check_tools,
)
from ringback_local.commands.doctor.mcp import check_mcp
from ringback_local.commands.doctor.result import CheckResult, Status
from ringback_local.commands.doctor.risks import (
    check_folders,
    check_outbox,
    check_passkeys,
    check_risks,
)
from ringback_local.commands.doctor.sign_in import check_sign_in
from ringback_local.commands.pin import describe_pin, lock_ends
from ringback_local.machine import service_variables
from ringback_local.machine.console import print_json, print_table
from ringback_local.machine.installation import Installation
from ringback_local.machine.single_instance import is_serving
from ringback_local.sandbox.availability import sandbox_problem
from ringback_local.tunnels.probe import leads_here
from ringback_runtime.access.authenticator import usable_secret
from ringback_runtime.access.guesses import locked_until
from ringback_runtime.access.lockdown_state import require_open
from ringback_runtime.access.senders import direct_chats
from ringback_runtime.approvals.approval import are_disabled
from ringback_runtime.channels import twilio
from ringback_runtime.chat.verdicts.second_factor import Factors
from ringback_runtime.delivery.outbound_calls import Outgoing
from ringback_runtime.errors import RingbackError
from ringback_runtime.model.client import check_model
from ringback_runtime.settings.address import COST_OF_CHANGING, has_lasting_address
from ringback_runtime.settings.private_files import DIRECTORY_MODE, FILE_MODE
from ringback_runtime.settings.schema import is_secret
from ringback_runtime.store.interface import Unavailable
from ringback_runtime.tasks.stalls import stuck_loops

_STYLES = {"ok": "green", "warn": "yellow", "fail": "bold red"}


@dataclass(frozen=True)
class Check:
    """The name and result of one of `doctor`'s checks, as a row of its report."""

    name: str
    status: Status
    detail: str


def report(environment: Mapping[str, str], *, fix: bool, as_json: bool) -> None:
    """Runs every check and prints the results. Raises if any failed."""
    checks = list(_checks(environment, fix=fix))
    failed = [check.name for check in checks if check.status == "fail"]
    if as_json:
        print_json({"ok": not failed, "checks": [asdict(check) for check in checks]})
    else:
        rows = (
            (Text(each.status, _STYLES[each.status]), each.name, each.detail) for each in checks
        )
        print_table(("", "check", "detail"), rows, empty="")
    if failed:
        raise RingbackError(f"these checks failed: {', '.join(failed)}")


def _checks(environment: Mapping[str, str], *, fix: bool) -> Iterator[Check]:
    """Runs each check and yields its result. An expected error counts as that check's failure."""
    try:
        installation = Installation(environment)
    except (RingbackError, OSError, Unavailable) as error:
        yield Check("settings", "fail", str(error))
        return
    doctor = _Doctor(installation, fix=fix)
    for name, check in doctor.checks().items():
        try:
            status, detail = check()
        except (RingbackError, OSError, Unavailable, subprocess.SubprocessError) as error:
            status, detail = "fail", str(error)
        yield Check(name, status, installation.latest.redact(detail))


class _Doctor:
    """Holds the basic checks, and lists all the others. With `fix`, a check mends what it can.

    The name of a checking method is shown to the owner as the name of the check.
    """

    def __init__(self, installation: Installation, *, fix: bool) -> None:
        self._installation = installation
        self._context = installation.context()
        self._settings = self._context.settings
        self._service = Service(installation)
        self._fix = fix

    @cached_property
    def _as_run(self) -> Installation:
        """The installation as the server sees it: with the service's environment, if any.

        A service has a PATH of its own, so what works at the terminal proves nothing.
        """
        is_service = self._service.is_installed
        return Installation(self._service.environment) if is_service else self._installation

    @property
    def _search_path(self) -> str:
        """The PATH on which the server looks for programs."""
        return self._as_run.environment.get("PATH", os.defpath)

    @property
    def _agents(self) -> list[str]:
        """The names of the agents that the settings choose."""
        chosen = (project.agent for project in self._settings.projects.values())
        return list(dict.fromkeys(filter(None, (self._settings.agent, *chosen))))

    def checks(self) -> dict[str, Callable[[], CheckResult]]:
        """Returns the checks that apply to these settings, by name, in the order shown."""
        phone = (self.pin, self.callers, self.twilio, self.callbacks)
        fixed = (
            *(self.settings, self.files, *(phone if self._settings.wants_phone else ())),
            *(self.server, self.address, self.model, self.agent, self.sandbox, self.projects),
            *(self.trusted, self.approvals),
        )
        is_running = not self._installation.deployment and is_serving(self._installation.data_dir)
        bot = partial(check_bot, self._context, is_serving=is_running)
        checks: dict[str, Callable[[], CheckResult]] = {check.__name__: check for check in fixed}
        if self._settings.projects_folder:
            checks["projects_folder"] = partial(check_projects_folder, self._installation.home)
        if self._settings.sms_enabled and not self._settings.can_ring:
            checks["sms"] = lambda: ("warn", "texts need the phone; run: ringback setup")
        is_served = is_running or bool(self._settings.deployment and self._settings.public_url)
        if "claude" in self._agents:
            checks["sign-in"] = lambda: check_sign_in(self._as_run)
        checks["outbox"] = partial(check_outbox, self._context.read(), is_served=is_served)
        checks["folders"] = partial(check_folders, self._installation)
        checks["disk"] = partial(check_disk, self._installation)
        checks["checks"] = lambda: check_checks(self._as_run)
        checks["risks"] = partial(check_risks, self._settings)
        checks["service"] = partial(check_service, self._service)
        checks["policy"] = partial(check_policy, self._installation)
        checks["tools"] = partial(check_tools, self._installation)
        checks["mcp"] = lambda: check_mcp(self._as_run)
        checks["language"] = partial(check_language, self._settings)
        checks["speech"] = partial(check_speech, self._settings)
        checks["desk"] = partial(check_desk, self._installation)
        checks |= {name: partial(bot, name) for name in self._settings.bots}
        return checks | checks_of_deployment(self._installation)

    def settings(self) -> CheckResult:
        """Checks that no secret is kept in config.toml."""
        home = self._installation.home
        for name, source in home.sources().items():
            if is_secret(name) and source == str(home.config_file):
                return "warn", f"{name} is in config.toml; move it to secrets.toml"
        return "ok", f"read from {home.path}"

    def files(self) -> CheckResult:
        """Checks that only the owner can open Ringback's files. `fix` tightens their modes."""
        home, data = self._installation.home, self._installation.data_dir
        paths = (home.path, *home.files, data, *data.glob("ringback.db*"), *data.glob("logs/*"))
        paths += (home.path / service_variables.FILE_NAME,)
        loose = [
            p for p in paths if p.exists() and p.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO)
        ]
        if loose and not self._fix:
            return "fail", f"others can open {loose[0]}; run: ringback doctor --fix"
        for path in loose:
            path.chmod(DIRECTORY_MODE if path.is_dir() else FILE_MODE)
        return "ok", "only you can open Ringback's files"

    def pin(self) -> CheckResult:
        """Checks that a PIN is set and undamaged, and that its entry is not locked."""
        pin, detail = self._context.pin, describe_pin(self._installation)
        if pin.source == "file" and not pin.digits:
            return "fail", detail
        return "ok" if pin.source and not lock_ends(self._installation) else "warn", detail

    def callers(self) -> CheckResult:
        """Checks that at least one phone number is allowed to call."""
        if callers := self._settings.allowed_callers:
            return "ok", ", ".join(callers)
        return "warn", "allowed_callers is empty, so every call is rejected; run: ringback setup"

    def twilio(self) -> CheckResult:
        """Checks that the Twilio number sends its calls here. `fix` points it here."""
        settings = self._settings
        if settings.awaits_tunnel:
            return "warn", f"the phone is off until serve has {settings.tunnel} up"
        if missing := settings.missing_for_phone:
            return "warn", f"the phone is off without {', '.join(missing)}; run: ringback setup"
        if not twilio.points_here(settings, twilio.own_number(settings)):
            # A deployment's address comes from its store, which others can write.
            if settings.deployment or not self._fix:
                remedy = "deploy" if settings.deployment else "doctor --fix"
                return "fail", f"{settings.twilio_number} points elsewhere; run: ringback {remedy}"
            twilio.point_number_here(settings)
        return "ok", f"{settings.twilio_number} points at {settings.public_url}"

    def server(self) -> CheckResult:
        """Checks that Ringback is running, and that its public address reaches it."""
        if not is_serving(self._installation.data_dir):
            return "warn", "not running; start it with: ringback serve"
        if stuck := stuck_loops(self._context.read()):
            return "fail", f"running, but stuck ({', '.join(stuck)}); restart it"
        if (tunnel := self._settings.tunnel) and not self._settings.public_url:
            return "warn", f"running, but {tunnel} is not up; see: ringback service.logs"
        if not (url := self._settings.public_url):
            return "ok", "running"
        if not leads_here(self._context, url):
            return "warn", f"running, but {url} does not reach it from here; check the tunnel"
        return "ok", f"running, and reachable at {url}"

    def address(self) -> CheckResult:
        """Checks that the page's address does not change."""
        settings, remedy = self._settings, "run: ringback setup --only address"
        if not has_lasting_address(settings):
            return "warn", f"it will change. {COST_OF_CHANGING} For one that lasts, {remedy}"
        if settings.public_url or settings.tunnel or settings.deployment:
            return "ok", "it lasts, so the page can be installed and can notify you"
        return "ok", f"only this machine can open the page; for your phone, {remedy}"

    def callbacks(self) -> CheckResult:
        """Checks that the last call placed to the owner went through."""
        last = next(self._context.read().scan(Outgoing, "all", descending=True), None)
        if last and last.problem:
            return "warn", f"the last call-back did not go through: {last.problem}"
        return "ok", "Twilio accepted the last one" if last else "none placed in the last month"

    def model(self) -> CheckResult:
        """Checks that there is an Anthropic key, and that the voice model answers with it."""
        if not (self._settings.anthropic_api_key or self._settings.wants_phone):
            return "ok", "no anthropic_api_key, so Claude Code needs a sign-in of its own"
        if not self._settings.anthropic_api_key:
            return "warn", "no anthropic_api_key, so calls get a keypad menu; run: ringback setup"
        check_model(self._settings)
        return "ok", f"{self._settings.voice_model} answers"

    def agent(self) -> CheckResult:
        """Checks that git, and each agent that the settings choose, can be found."""
        if not shutil.which("git", path=self._search_path):
            return "fail", "git is missing; install it"
        agents = (agent_named(self._as_run, name) for name in self._agents)
        return "ok", "; ".join(adapter.describe(setup) for adapter, setup in agents)

    def sandbox(self) -> CheckResult:
        """Checks that this machine can run commands in a sandbox."""
        if problem := sandbox_problem(self._search_path):
            cost = "without it voice notes are off, and every command needs your approval"
            return "warn", f"{cost}; {problem}"
        return "ok", "commands and checks run in a sandbox"

    def projects(self) -> CheckResult:
        """Checks that there is a project, and that each project's folder still exists."""
        projects = self._settings.projects
        for name, project in projects.items():
            if not project.path.is_dir():
                return "fail", f"{project.path} is gone; run: ringback project.remove {name}"
        if not projects:
            return "warn", "there are none; run: ringback project.add PATH"
        return "ok", ", ".join(projects)

    def trusted(self) -> CheckResult:
        """Warns of trusted projects, whose tasks leave the sandbox without asking."""
        if names := [name for name, each in self._settings.projects.items() if each.trusted]:
            return "warn", f"tasks leave the sandbox without asking in: {', '.join(names)}"
        return "ok", "every project asks before a task leaves the sandbox"

    def approvals(self) -> CheckResult:
        """Checks that requests can be answered remotely, with a second factor for chats."""
        view = self._context.read()
        require_open(view)
        if are_disabled(view):
            return "warn", "remote verdicts are off; run: ringback approvals.enable"
        if self._settings.authenticator_secret and not usable_secret(self._settings):
            return "warn", "this machine has no usable authenticator_secret to check codes with"
        if locked_until(view, "authenticator"):
            return "warn", "authenticator codes are locked; run: ringback pin.unlock"
        if passkeys := check_passkeys(view):
            return passkeys
        if direct_chats(view) and not Factors.of(self._context):
            return "warn", (
                "a second tap in chat is enough for a risky request;"
                " for a second factor, run: ringback open --passkey,"
                " or ringback setup --only authenticator"
            )
        return "ok", "can be answered remotely"
