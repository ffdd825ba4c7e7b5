"""Rates an agent's request by the built-in rules and the owner's settings on this machine."""

import logging
import os
from functools import partial

from ringback_local.machine.installation import Installation
from ringback_local.sandbox.availability import sandbox_problem
from ringback_runtime.errors import RingbackError
from ringback_runtime.policy.places import Places
from ringback_runtime.policy.policy_file import Entry, read_policy
from ringback_runtime.policy.request import Level, Rating, Request
from ringback_runtime.policy.rules import rate, rate_without_policy

log = logging.getLogger(__name__)


def rating_of(
    installation: Installation, request: Request, places: Places, project: str, *, is_owners: bool
) -> Rating:
    """Rates a request by the built-in rules, the project's settings and the policy file.

    A project's `trusted` setting and the owner's allow rules apply only if `is_owners`, which means
    that the task is the owner's alone. The allow rules also need a working sandbox.
    """
    try:
        entries = owners_policy(installation)
    except RingbackError as error:
        log.error("the policy file is refused: %s", error)
        return rate_without_policy(request, places, str(error))
    settings = installation.context().settings
    known = settings.projects.get(project)
    rated = partial(
        rate,
        request,
        places,
        settings.ask_commands_for(project),
        domains=known.domains if known else (),
        trusted=bool(known and known.trusted and is_owners),
    )
    rules = [entry.as_rule(name) for name, entry in entries.items() if entry.applies_to(project)]
    rating = rated(owners_rules=rules)
    is_allowed_by_owner = rating.level is Level.ALLOW and rating.rule in entries
    if is_allowed_by_owner and not (is_owners and _has_sandbox(installation, places)):
        return rated()  # No stricter rule of theirs matched, or it would have won.
    return rating


def owners_policy(installation: Installation) -> dict[str, Entry]:
    """Reads the owner's policy file, and returns its entries by name.

    It is read afresh each time, since who can write the file may change though its text does not.
    """
    projects = installation.context().settings.projects
    return read_policy(installation.home.policy_file, projects, installation.owners_home)


def _has_sandbox(installation: Installation, places: Places) -> bool:
    """Returns whether the sandbox works on this machine.

    The request cannot be relied on for this, since only a command's request says so.
    """
    search_path = places.trusted_path(installation.environment.get("PATH", os.defpath))
    return sandbox_problem(search_path) is None
