"""Speech on this machine, for `media` calls and voice notes."""

import os

from invoke.context import Context

from ringback_local.commands.base.decorator import command
from ringback_local.commands.doctor.result import CheckResult
from ringback_local.machine.console import say
from ringback_local.speech.extra import install_extra
from ringback_local.speech.models import piper_for, whisper_for
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.home import Home
from ringback_runtime.settings.schema import Settings


@command()
def install(_: Context) -> None:
    """Install the speech extra, and download the models that the settings name."""
    settings = Home(os.environ).settings()
    install_extra()
    for model in (whisper_for(settings), piper_for(settings)):
        say(f"{model.name} is at {model.fetch()}.")
    say(f"{check_speech(settings)[1]}.", "green")


def check_speech(settings: Settings) -> CheckResult:
    models = whisper_for(settings), piper_for(settings)
    try:
        for model in models:
            model.find()
    except RingbackError as error:
        if settings.voice_mode == "media":
            raise
        return "ok", f"voice notes are off, because {error}"
    from ringback_local.speech.loaded import Speech

    Speech(*models)
    return "ok", f"{settings.whisper_model} listens, and {settings.piper_voice} speaks"
