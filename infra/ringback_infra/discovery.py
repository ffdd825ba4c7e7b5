"""Connects a machine to its AWS deployment."""

import boto3
from botocore.exceptions import BotoCoreError

from ringback_infra.aws import Aws, AwsFailure
from ringback_infra.deployment import Deployment
from ringback_infra.names import Names
from ringback_infra.settings_sync import Published, published_in
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.pin import Pin
from ringback_runtime.settings.schema import Settings

# A worker's retries last about as long as a task's lease, so that a blip ends no task.
_ATTEMPTS, _PATIENT_ATTEMPTS = 3, 12


def find(settings: Settings, *, is_patient: bool = False) -> Deployment:
    """Returns the deployment that the settings name, using this machine's AWS credentials.

    With `is_patient`, its calls to AWS are retried for longer.
    """
    assert settings.deployment
    try:
        session = boto3.Session(profile_name=settings.aws_profile, region_name=settings.aws_region)
    except BotoCoreError as error:
        raise RingbackError(f"{error}; check aws_profile and your AWS configuration") from None
    if not session.region_name:
        raise RingbackError("no AWS region is set; give --region, as in: --region us-east-1")
    account = Aws(session.client, attempts=_ATTEMPTS).call("sts", "GetCallerIdentity")["Account"]
    aws = Aws(session.client, attempts=_PATIENT_ATTEMPTS if is_patient else _ATTEMPTS)
    return Deployment(aws, Names(settings.deployment, session.region_name, account))


def read_published(deployment: Deployment, settings: Settings) -> Published | None:
    """Returns the settings that a deployment has published, or None if it has none or no table."""
    try:
        return published_in(deployment.context(settings, Pin(None)).read())
    except AwsFailure as failure:
        if failure.code == "ResourceNotFoundException":
            return None
        raise
