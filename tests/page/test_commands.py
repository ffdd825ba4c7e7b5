"""`open`, and the link that `serve` prints."""

import os
import pty
import re
import subprocess
import sys

import pytest

from ringback_local.demo.fakes.loopback import free_port
from ringback_local.demo.fakes.wire import PUBLIC_URL
from tests.support.browser import link_in, sign_in_link
from tests.support.terminal import RINGBACK, Terminal, read_screen


def test_open_prints_a_link_and_its_code_but_not_for_an_agent(live, terminal):
    assert "ringback serve" in terminal.failure("open")
    live.start()
    assert "sign-in" not in live.server.log.read_text()
    owner = Terminal(live.server.environment)
    assert "\u2588" in (printed := owner.output("open"))
    assert link_in(printed).startswith(f"{PUBLIC_URL}/#")
    assert sign_in_link(owner.environment, "--local").startswith(
        f"http://{live.server.wire.address}/#"
    )
    owner.output("lockdown")
    assert "locked down" in owner.failure("open")
    assert "an agent cannot" in Terminal(owner.environment | {"STARTED_BY_RINGBACK": "1"}).failure(
        "open"
    )


def test_serve_at_a_terminal_prints_a_link_that_reaches_no_log(bare):
    environment = bare.environment | {"RINGBACK_PORT": str(free_port())}
    ours, theirs = pty.openpty()
    streams = {"stdin": subprocess.DEVNULL, "stdout": theirs, "stderr": subprocess.PIPE}
    with subprocess.Popen([RINGBACK, "serve"], env=environment, text=True, **streams) as serve:
        os.close(theirs)
        screen = ""
        while "For your phone" not in screen and (more := read_screen(ours)):
            screen += more
        serve.terminate()
        logged = serve.communicate()[1] + Terminal(environment).output("service.logs")
    os.close(ours)
    token = link_in(screen).rpartition("/")[2]
    assert ("listening on" in logged, token in logged, "\u2588" in screen) == (True, False, True)


@pytest.mark.parametrize(
    "words",
    [
        ["ringback_local", "serve"],
        ["ringback_local", "serve", "--tunnel", ""],
        ["ringback_local.commands.checkout", "serve", "--tunnel="],
    ],
)
def test_a_server_never_loads_invoke_even_at_a_terminal(bare, tmp_path, words):
    environment = bare.environment | {"RINGBACK_PORT": str(free_port())}
    ours, theirs = pty.openpty()
    command, screen = [sys.executable, "-X", "importtime", "-P", "-m", *words], ""
    with (tmp_path / "imports").open("w") as imports:
        streams = {"stdin": subprocess.DEVNULL, "stdout": theirs, "stderr": imports}
        with subprocess.Popen(command, env=environment, **streams) as serve:
            os.close(theirs)
            while "For your phone" not in screen and (more := read_screen(ours)):
                screen += more
            serve.terminate()
    os.close(ours)
    loaded = set(re.findall(r"\| +(\w+)", (tmp_path / "imports").read_text()))
    assert loaded & {"segno", "invoke"} == {"segno"}
