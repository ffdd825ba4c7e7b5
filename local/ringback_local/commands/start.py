"""The commands that a new owner runs first."""

import os
from pathlib import Path

from invoke.context import Context

from ringback_local.commands.base.decorator import JSON_HELP, command


@command(tunnel="Also run cloudflared, ngrok or tailscale, and point your channels at it.")
def serve(_: Context, tunnel: str = "") -> None:
    """Serve your page, answer calls and chats, and run tasks, in the foreground, until stopped."""
    from ringback_local.commands.server import run_server

    run_server(tunnel)


@command(
    only="Take one step: key, project, address, phone, pin, chat or authenticator.",
    non_interactive="Ask nothing. Check the settings as they are, and point your number here.",
)
def setup(_: Context, only: str = "", non_interactive: bool = False) -> None:
    """Ask for what is missing, and check each answer."""
    from ringback_local.commands.setup.wizard import run_wizard

    run_wizard(os.environ, only=only.strip().lower(), may_ask=not non_interactive)


@command(fix="Tighten file permissions and point the Twilio number here.", json=JSON_HELP)
def doctor(_: Context, fix: bool = False, json: bool = False) -> None:
    """Check everything, and say how to fix what is wrong."""
    from ringback_local.commands.doctor.checks import report

    report(os.environ, fix=fix, as_json=json)


@command(
    live="Use the real models, with your Anthropic key.",
    audio="Hold the calls aloud, with local speech, and write them to this WAV file.",
)
def demo(_: Context, live: bool = False, audio: str = "") -> None:
    """Show the whole job, by phone and in chat, with no accounts."""
    from ringback_local.demo.main import run_demo

    run_demo(os.environ, live=live, audio=Path(audio).expanduser() if audio else None)
