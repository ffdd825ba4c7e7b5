"""The errands about Ringback itself. Each goes by this machine's files, whatever the job says."""

import json

from ringback_local.machine.environment import outside_projects
from ringback_local.machine.github import gh
from ringback_local.machine.installation import Installation
from ringback_local.machine.releases import version_in_words
from ringback_runtime.actions.issues import Issue, issue_repository
from ringback_runtime.actions.service import require_own_settings
from ringback_runtime.errors import RingbackError
from ringback_runtime.jobs.job import Job, JobResult
from ringback_runtime.model.client import ModelUnavailable, check_model
from ringback_runtime.settings.remote_changes import tuned
from ringback_runtime.settings.schema import NEEDS_RESTART
from ringback_runtime.settings.values import as_text


def change_setting(installation: Installation, job: Job) -> JobResult:
    home, name, typed = installation.home, job.subject, json.loads(job.arguments)["value"]
    require_own_settings(installation.context().read())
    settings = tuned(home.settings(), name, typed)
    home.require_no_override(name)
    if name == "voice_model":  # A misheard name would take away the means to correct it.
        try:
            check_model(settings)
        except ModelUnavailable as error:
            raise RingbackError(f"{name} is unchanged, because that one failed: {error}") from None
    home.set(name, typed)
    when = " It applies once I restart." if name in NEEDS_RESTART else ""
    return JobResult(f"{name} is now {as_text(getattr(settings, name)) or 'not set'}.{when}")


def publish_issue(installation: Installation, job: Job) -> JobResult:
    issue, settings = Issue.model_validate_json(job.arguments), installation.context().settings
    if issue.repository != issue_repository(settings):
        raise RingbackError("this machine has a different issue_repository, so I filed nothing")
    # In a code block, so that it mentions nobody and links to nothing.
    body = f"    {issue.body}\n\nFiled by Ringback, {version_in_words()}.\n"
    said = gh(
        installation,
        outside_projects(installation),
        *("issue", "create", f"--repo={issue.repository}", f"--title={issue.title}"),
        "--body-file=-",
        given=body,
    )
    link = said.strip().rpartition("\n")[2]
    number = link.rpartition("/")[2]
    return JobResult(f"Issue {number} is open in {issue.repository}.", link, is_link=True)
