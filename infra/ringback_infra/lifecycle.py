"""Creates or updates a deployment, publishes its settings, and takes it down."""

import hashlib
import secrets
import zipfile
from collections.abc import Callable
from pathlib import Path

from ringback_infra.aws import AwsFailure, Json
from ringback_infra.bucket import BucketFolder
from ringback_infra.deployment import Deployment
from ringback_infra.queues import machine_queue
from ringback_infra.settings_sync import (
    Published,
    authenticator_digest,
    published_in,
    without_secrets,
)
from ringback_infra.stack import Stack
from ringback_runtime import old_pin
from ringback_runtime.context import Context
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.pin import Pin
from ringback_runtime.settings.schema import Settings
from ringback_runtime.store.format import FORMAT

Tell = Callable[[str], None]


def bring_up(deployment: Deployment, bundle: Path, tell: Tell) -> dict[str, str]:
    """Uploads the bundle, creates or updates the stack, and returns the stack's outputs."""
    aws, names = deployment.aws, deployment.names
    stack, code = Stack(aws, names, tell), BucketFolder(aws, names, "code/")
    runtime, architecture = _built_for(bundle)
    if not stack.exists():
        tell("Creating the table and the bucket.")
        stack.apply(CodeKey="")
    content = bundle.read_bytes()
    key = f"{hashlib.sha256(content).hexdigest()}.zip"
    if key not in (older := code.stored()):
        tell(f"Uploading the bundle, of {len(content) / 10**6:.0f} MB.")
        code.put(key, content)
    tell(f"Updating the stack {names.stack} in {names.region}.")
    outputs = stack.apply(CodeKey=code.prefix + key, Runtime=runtime, Architecture=architecture)
    for each in set(older) - {key}:
        code.delete(each)
    return outputs


def publish(deployment: Deployment, values: Json) -> Context:
    """Saves a deployment's settings: in full to the vault, and without secrets to the store.

    The key that signs pushes is made once, and stays in the vault, since browsers are tied to it.
    Returns the context that the functions now have.
    """
    before, pin = deployment.vault.read()
    values = {name: value for name, value in values.items() if name != "push_key"}
    with_key = values | {"push_key": before.get("push_key") or secrets.token_urlsafe(32)}
    context = deployment.context(Settings.model_validate(with_key), pin)
    deployment.vault.save_settings(with_key)
    published = Published(
        revision=secrets.token_hex(8),
        data_format=FORMAT,
        settings=without_secrets(values),
        authenticator=authenticator_digest(values),
        has_pin=context.pin.source is not None,
    )
    context.transact(lambda tx: tx.put(published))
    return context


def replace_pin(deployment: Deployment, digits: str) -> str:
    """Sets a deployment's PIN, and publishes its settings again so that the functions reload.

    Returns words that say what ended with the old PIN, if anything did.
    """
    if published := published_in(deployment.context(Settings(), Pin(None)).read()):
        published.require_todays_format()
    deployment.vault.replace_pin(digits)
    return old_pin.end_what_it_earned(publish(deployment, deployment.vault.read()[0]))


def take_down(deployment: Deployment, tell: Tell, *, with_data: bool) -> None:
    """Removes a deployment's functions, queues and settings.

    With `with_data`, it also deletes the stack, the table, the bucket and the PIN.
    """
    aws, names = deployment.aws, deployment.names
    stack = Stack(aws, names, tell)
    if not stack.exists():
        if not (with_data and _has_data(deployment)):
            raise RingbackError(
                f"account {names.account} has no deployment {names.deployment} in {names.region}"
            )
    elif with_data:
        stack.delete()
    else:
        stack.apply(CodeKey="")
        publish(deployment, {})
    machines = aws.call("sqs", "ListQueues", QueueNamePrefix=names.queue(machine_queue("")))
    for url in machines.get("QueueUrls", ()):
        aws.call("sqs", "DeleteQueue", QueueUrl=url)
    deployment.vault.forget("settings", *(["pin"] if with_data else []))
    if with_data:
        _was_there(lambda: aws.call("dynamodb", "DeleteTable", TableName=names.table))
        _was_there(lambda: _delete_bucket(BucketFolder(aws, names, "")))


def _built_for(bundle: Path) -> tuple[str, str]:
    """Returns the Lambda runtime and the architecture that a bundle's zip comment records."""
    try:
        with zipfile.ZipFile(bundle) as opened:
            runtime, architecture = opened.comment.decode().split()
    except (zipfile.BadZipFile, ValueError):
        raise RingbackError(f"{bundle} is not a function.zip from a dry run") from None
    return runtime, architecture


def _delete_bucket(bucket: BucketFolder) -> None:
    """Empties the S3 bucket, and then deletes it."""
    for key in bucket.stored():
        bucket.delete(key)
    bucket.aws.call("s3", "DeleteBucket", Bucket=bucket.names.bucket)


def _has_data(deployment: Deployment) -> bool:
    """Whether a deployment's table or bucket exists.

    A teardown that was cut short can leave them without a stack.
    """
    return _was_there(lambda: deployment.store.get("any", "")) or _was_there(
        lambda: deployment.files.get("any")
    )


def _was_there(use: Callable[[], object]) -> bool:
    """Calls `use`, and returns False if it failed because the table or bucket does not exist."""
    try:
        use()
    except AwsFailure as failure:
        if failure.code not in ("ResourceNotFoundException", "NoSuchBucket"):
            raise
        return False
    return True
