"""Carries out `deploy` and `teardown`, asking and telling the owner about each change in AWS."""

import io
import sys
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from rich.prompt import Confirm

from ringback_infra import bundle, lifecycle, stack
from ringback_infra.aws import Json
from ringback_infra.deployment import Deployment
from ringback_infra.discovery import find, read_published
from ringback_infra.settings_sync import Published, to_send
from ringback_local.listeners.table import INTRODUCTIONS
from ringback_local.machine.cloud import remember_deployment
from ringback_local.machine.console import say
from ringback_local.machine.single_instance import is_serving
from ringback_runtime import old_pin
from ringback_runtime.channels import twilio
from ringback_runtime.context import Context
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.home import Home, flattened
from ringback_runtime.settings.private_files import make_directory, replace_file
from ringback_runtime.settings.schema import Settings
from ringback_runtime.store.archive import write_archive
from ringback_runtime.store.backups import backups_in
from ringback_runtime.store.format import FORMAT
from ringback_runtime.store.sqlite import database_in


def dry_run_into(out: Path) -> None:
    """Writes the stack's template and the functions' bundle into `out`, and deploys nothing."""
    (make_directory(out) / "template.yaml").write_text(stack.template())
    _build(out / "function.zip")
    say(f"Wrote template.yaml and function.zip in {out}. Nothing was deployed.")


def deploy(environment: Mapping[str, str], built: Path | None, *, is_sure: bool) -> None:
    """Creates or updates the deployment, sends it the settings, and points the channels at it.

    `built` is a bundle to use in place of a new one. With `is_sure`, nothing is asked.
    """
    home = Home(environment)
    own = home.settings()
    if not (own.wants_phone or own.bots):
        raise RingbackError("neither the phone nor a chat is set up here; run: ringback setup")
    if own.voice_mode == "media":
        raise RingbackError(
            "a function cannot hold a call's sound, so set voice_mode to relay or gather"
        )
    deployment, values = find(own), to_send(own)
    published = read_published(deployment, own)
    was_up = published is not None and published.is_up
    if not was_up and is_serving(own.data_dir):
        raise RingbackError("serve is running, and would take the webhooks back; stop it first")
    if published and (lost := _settings_to_lose(published.settings, values)) and not is_sure:
        _require_yes(
            f"The deployment has {', '.join(lost)}, which this machine lacks. Remove from there?"
        )
    _back_up_if_older(deployment, own, published)
    with TemporaryDirectory() as scratch:
        if built is None:
            built = Path(scratch) / "function.zip"
            _build(built)
        outputs = lifecycle.bring_up(deployment, built, say)
    _send_pin(home, deployment)
    relay_url = "http" + outputs["SocketUrl"].removeprefix("ws")
    addresses = {"public_url": outputs["PublicUrl"], "relay_url": relay_url}
    context = lifecycle.publish(deployment, values | addresses)
    old_pin.end_what_it_earned(context)
    remember_deployment(home, deployment)
    say(f"Ringback is up at {outputs['PublicUrl']}.", "green")
    problems = _repoint(context)
    say("Start it on this machine with: ringback worker")
    say(f"For any other machine's credentials, attach this policy: {outputs['WorkerPolicy']}")
    if published and not was_up:
        say("It has the tasks and pairings that it had when it was taken down.", "yellow")
    if not was_up and database_in(own.data_dir).exists():
        say("To bring your tasks and pairings: ringback export FILE --local, then import FILE")
    if problems:
        raise RingbackError(f"deployed, but {'; '.join(problems)}; fix that, and deploy again")


def tear_down(environment: Mapping[str, str], *, with_data: bool, is_sure: bool) -> None:
    """Takes the deployment down, and with `with_data` deletes its data too.

    Unless `is_sure`, it asks first.
    """
    home = Home(environment)
    deployment = find(own := home.settings())
    names = deployment.names
    data = "with every task, pairing and the PIN, for good" if with_data else "but keep its data"
    if not is_sure:
        _require_yes(f"Take down {names.stack} in account {names.account}, {names.region}, {data}?")
    if not with_data:
        _back_up_if_older(deployment, own, read_published(deployment, own))
    lifecycle.take_down(deployment, say, with_data=with_data)
    joined = Home(_without_choices(environment)).settings()
    if with_data and (joined.deployment, joined.aws_region) == (names.deployment, names.region):
        home.set("deployment", "")
    kept = "" if with_data else " Its data is kept, for export or the next deploy."
    say(f"Ringback is down, and your number and bots go unanswered.{kept}")


def _back_up_if_older(deployment: Deployment, own: Settings, published: Published | None) -> None:
    """Saves an archive of the deployment's data on this machine, if its format is an earlier one.

    The deploy or teardown that follows marks the data as this release's, and the earlier release
    will then not open it.
    """
    if published is None or published.data_format == FORMAT:
        return
    found, archive = published.data_format, io.BytesIO()
    # After a deploy that failed halfway, only the copy made before that one is of a single format.
    when = datetime.now().astimezone().strftime("%Y%m%d-%H%M%S-%f")
    path = backups_in(own.data_dir) / f"{deployment.names.deployment}-format-{found}-{when}.zip"
    try:
        write_archive(deployment.store, deployment.files, archive, found)
        replace_file(path, archive.getvalue())
    except (RingbackError, OSError) as error:
        raise RingbackError(f"nothing was changed, since the backup failed: {error}") from None
    say(f"Its data is from an earlier Ringback, so there is now a copy in {path}.")


def _without_choices(environment: Mapping[str, str]) -> dict[str, str]:
    """Returns the environment without the variables that select a deployment and a region."""
    choices = ("RINGBACK_DEPLOYMENT", "RINGBACK_AWS_REGION")
    return {name: value for name, value in environment.items() if name not in choices}


def _build(destination: Path) -> None:
    """Builds the zip of the Lambda functions' code at `destination`, and says so."""
    say("Building the bundle, which takes about half a minute.")
    bundle.build(destination)


def _settings_to_lose(theirs: Json, ours: Json) -> list[str]:
    """Returns the names of the settings that the deployment has and this machine lacks.

    A deploy from a second machine would otherwise drop the first one's settings without asking.
    """
    return sorted(flattened(theirs).keys() - flattened(ours).keys() - {"public_url", "relay_url"})


def _require_yes(question: str) -> None:
    """Asks a question at the terminal, and raises unless the owner answers yes."""
    if not sys.stdin.isatty():
        raise RingbackError(f"{question} Answer at a terminal, or give --yes")
    if not Confirm.ask(question, default=False):
        raise RingbackError("nothing changed")


def _send_pin(home: Home, deployment: Deployment) -> None:
    """Gives this machine's PIN to a deployment that has none, or warns if it has another."""
    digits = home.pin().digits
    if (
        digits
        and not deployment.vault.enrol(digits)
        and not deployment.vault.read()[1].matches(digits)
    ):
        say("The deployment keeps a different PIN; see: ringback setup --only pin", "yellow")


def _repoint(context: Context) -> list[str]:
    """Points the Twilio number and each bot's webhook at the deployment, and returns the errors.

    One provider's failure does not stop the others from being tried.
    """
    settings, problems = context.settings, []
    if not settings.missing_for_phone:
        try:
            twilio.point_number_here(settings)
            say(f"{settings.twilio_number} now sends its calls there.")
        except RingbackError as error:
            problems.append(str(error))
        if context.pin.source is None:
            say("No PIN is set: run setup, or ring it and choose one when it rings back.", "yellow")
    for name, bot in settings.bots.items():
        try:
            if introduce := INTRODUCTIONS.get(bot.provider):
                say(f"{name} listens {introduce(context, bot)}.")
        except RingbackError as error:
            problems.append(f"{name}: {error}")
        if bot.holds_connection:
            say(f"{name} needs a worker online, on a machine that has its credential.")
        elif bot.provider == "slack":
            say(
                "Give Slack that address for events, interactivity and the slash command.", "yellow"
            )
    return problems
