"""The `speech` command, which installs local speech for `media` calls and voice notes."""

import os

from invoke.context import Context

from ringback_local.commands.base.decorator import command
from ringback_local.commands.doctor.features import check_speech
from ringback_local.machine.console import say
from ringback_local.machine.extras import install_extra
from ringback_local.speech.models import models_for
from ringback_runtime.settings.home import Home


@command()
def install(_: Context) -> None:
    """Install the speech extra, and download the models that the settings name."""
    settings = Home(os.environ).settings()
    install_extra("speech")
    for model in models_for(settings):
        say(f"{model.name} is at {model.fetch()}.")
    say(f"{check_speech(settings)[1]}.", "green")
