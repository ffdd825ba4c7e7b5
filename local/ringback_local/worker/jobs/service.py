"""Carries out the job that changes one of Ringback's settings.

It goes by this machine's files, whatever the job says.
"""

import json

from ringback_local.machine.installation import Installation
from ringback_runtime.actions.service import require_own_settings
from ringback_runtime.errors import RingbackError
from ringback_runtime.jobs.job import Job, JobResult
from ringback_runtime.model.client import ModelUnavailable, check_model
from ringback_runtime.settings.remote_changes import tuned
from ringback_runtime.settings.schema import NEEDS_RESTART
from ringback_runtime.settings.values import as_text


def change_setting(installation: Installation, job: Job) -> JobResult:
    """Checks the new value of the setting that a job names, and saves it on this machine."""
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
