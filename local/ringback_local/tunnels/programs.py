"""Lists the tunnel programs: how each is started, and how it prints its address."""

import math
import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Program:
    """How to start one tunnel program, and find its public address in its output."""

    arguments: str
    """The program's arguments, in which `{origin}` stands for the web server's address."""
    announcement: str
    """A pattern for a line of the program's output, with the public address as its one group."""
    install_hint: str
    variables: tuple[str, ...] = ()
    """The environment variables that are passed on to the program."""
    lapses_after: float = math.inf
    """Seconds without an answer after which the address counts as gone, though the program runs."""

    def address_in(self, line: str) -> str | None:
        """Returns the public address that a line of output announces, or None."""
        found = re.search(self.announcement, line)
        return found[1] if found else None


PROGRAMS = {
    "cloudflared": Program(
        "tunnel --no-autoupdate --url {origin}",
        r"\|\s+(https://[a-z0-9-]+\.trycloudflare\.com)\s",
        "brew install cloudflared, or see https://github.com/cloudflare/cloudflared/releases",
        lapses_after=120,
    ),
    "ngrok": Program(
        # Its inspector would show request bodies, PINs included, to any user of the machine.
        "http {origin} --inspect=false --log=stdout --log-format=logfmt",
        r'msg="started tunnel".* url=(https://[a-z0-9.-]+)\s',
        "see https://ngrok.com/download, and then run: ngrok config add-authtoken",
        ("NGROK_AUTHTOKEN",),
    ),
    "tailscale": Program(
        "funnel {origin}",
        r"^(https://[a-z0-9.-]+\.ts\.net)/?\s",
        "see https://tailscale.com/download, and then run: tailscale up",
    ),
}
