"""Publishes a bug report about Ringback on GitHub, as a job."""

from ringback_local.machine.environment import outside_projects
from ringback_local.machine.github import gh
from ringback_local.machine.installation import Installation
from ringback_local.machine.releases import version_in_words
from ringback_runtime.actions.issues import Issue, issue_repository
from ringback_runtime.errors import RingbackError
from ringback_runtime.jobs.job import Job, JobResult


def publish_issue(installation: Installation, job: Job) -> JobResult:
    """Files the job's bug report with `gh`, if this machine's settings name the same repository."""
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
