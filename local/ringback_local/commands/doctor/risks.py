"""`doctor`'s checks of what works today, but may leak or be lost."""

import re
import shutil
import subprocess

from ringback_local.commands.doctor.result import CheckResult
from ringback_local.machine.environment import outside_projects
from ringback_local.machine.installation import Installation
from ringback_runtime.access.passkeys import HOW_TO_ADD, passkeys_of
from ringback_runtime.delivery.outbound_calls import minutes_overdue
from ringback_runtime.settings.schema import Settings
from ringback_runtime.settings.values import LOOPBACK
from ringback_runtime.store.sqlite import database_in
from ringback_runtime.store.transaction import Transaction

_NOT_IGNORED = 1
_SOUNDS_SECRET = re.compile("TOKEN|SECRET|PASSWORD|KEY", re.IGNORECASE)


def check_folders(installation: Installation) -> CheckResult:
    """Checks that git could not commit the secrets, the PIN, the push key or the database."""
    home, environment = installation.home, outside_projects(installation)
    if not (git := shutil.which("git", path=environment["PATH"])):
        return "ok", "not looked at, since git is missing"
    secrets = (home.secrets_file, home.pin_file.path, home.push_key_file)
    private = (*secrets, database_in(installation.data_dir))
    for file in (each.resolve() for each in private if each.exists()):
        asking = [git, "-c", "core.fsmonitor=false", "check-ignore", "--", file.name]
        done = subprocess.run(asking, cwd=file.parent, env=environment, capture_output=True)
        if done.returncode == _NOT_IGNORED:
            return "warn", f"git could commit {file}; ignore its folder, or move it out of the tree"
    return "ok", "git could not commit your secrets, PIN or data"


def check_outbox(view: Transaction, *, is_served: bool) -> CheckResult:
    """Checks that no call or timer is overdue. That is a failure only if a server is running."""
    if not (minutes := minutes_overdue(view)):
        return "ok", "nothing is overdue"
    overdue = f"a call or timer is {minutes} min overdue"
    if not is_served:
        return "warn", f"{overdue}; it waits for: ringback serve"
    log = (
        "the courier function's log in CloudWatch"
        if view.settings.deployment
        else "ringback service.logs"
    )
    return "fail", f"{overdue}, so sending is stuck; see {log}"


def check_passkeys(view: Transaction) -> CheckResult | None:
    """Checks that one of the owner's passkeys still works. Returns None if they have none."""
    problems = {name: each.why_unusable(view) for name, each in passkeys_of(view).enrolled.items()}
    if not problems:
        return None
    if not all(problems.values()):
        return "ok", "can be answered remotely, and a passkey confirms risky ones"
    name, why = problems.popitem()
    return "warn", (
        f"no passkey works, as {why}; run: {HOW_TO_ADD}, or to do without: ringback revoke {name}"
    )


def check_risks(settings: Settings) -> CheckResult:
    """Warns of settings that weaken security, such as listening on the whole network."""
    usual = Settings.model_fields["pin_failure_limit"].default
    passed = [name for name in settings.agent_environment if _SOUNDS_SECRET.search(name)]
    wide_open = [name for name, each in settings.projects.items() if "*" in each.domains]
    risks = {
        f"host is {settings.host}, so your network can reach Ringback, unencrypted": (
            settings.host not in LOOPBACK
        ),
        f"pin_failure_limit allows more than the usual {usual} guesses": (
            settings.pin_failure_limit > usual
        ),
        f"agent_environment gives agents {', '.join(passed)}": passed,
        f"domains lets commands send anything anywhere from {', '.join(wide_open)}": wide_open,
    }
    if found := [risk for risk, applies in risks.items() if applies]:
        return "warn", "; ".join(found)
    return "ok", "none of the usual ones is set"
