"""`serve --tunnel`, with a stand-in for each tunnel's program and edge."""

import time
from dataclasses import replace

import pytest

from ringback_local.demo.fakes.scripted_model import API_KEY
from ringback_local.demo.fakes.twilio_api import AUTH_TOKEN
from ringback_local.machine.installation import Installation
from ringback_local.tunnels import keeper
from ringback_local.tunnels.programs import PROGRAMS
from ringback_runtime.settings.home import Home
from tests.support.discord_api import DiscordWithEndpoint
from tests.support.telegram_api import TelegramApi
from tests.support.terminal import Terminal
from tests.support.waiting import eventually


class SleepingClock:
    """The real clock, which also counts the time for which the machine is said to have slept."""

    asleep = 0
    sleep = staticmethod(time.sleep)

    def time(self):
        return time.time() + self.asleep


def public_url(live):
    return Home(live.environment).settings().public_url


def await_number_at(live, url):
    eventually(lambda: live.twilio.number.get("voice_url") == f"{url}/twilio/voice")


def test_each_channel_is_pointed_at_each_address_once_it_works(live, tunnel_named, stand_in):
    def await_all_at(url):
        await_number_at(live, url)
        eventually(lambda: (telegram.webhook or {}).get("url") == f"{url}/telegram")
        eventually(lambda: discord.endpoint == f"{url}/discord")

    tunnel = tunnel_named("cloudflared")
    telegram, discord = stand_in(TelegramApi()), stand_in(DiscordWithEndpoint())
    live.add_chat(telegram), live.add_chat(discord)
    live.installation.home.set("public_url", left := "https://left-over.trycloudflare.com")
    (live.installation.data_dir / "tunnel-address").write_text(left)
    first = tunnel.announce("plum", is_open=False)
    live.start(tunnel="cloudflared")
    eventually(lambda: tunnel.refused)
    assert set(tunnel.refused) == {"plum.trycloudflare.com"}
    assert (public_url(live), telegram.webhook, live.twilio.requests) == (None, None, [])
    tunnel.announce("plum")
    await_all_at(first)
    assert Terminal(live.environment).checks()["server"][0] == "ok"

    tunnel.process.kill()
    eventually(lambda: len(tunnel.runs) > 1)
    await_all_at(tunnel.announce("pear"))
    assert "cloudflared stopped, and will be started again" in live.server.log.read_text()

    assert live.server.stop() == 0
    assert (tunnel.process, public_url(live)) == (None, None)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [("ngrok", "http {} --inspect=false --log=stdout"), ("tailscale", "funnel {}")],
)
def test_the_program_has_no_secret_and_does_not_outlive_a_kill(live, tunnel_named, name, arguments):
    tunnel = tunnel_named(name)
    url = tunnel.announce("desk")
    live.start(tunnel=name)
    await_number_at(live, url)
    assert arguments.format(f"http://{live.server.wire.address}") in tunnel.runs[0]
    given = (tunnel.folder / "environment").read_text()
    assert not any(secret in given for secret in (AUTH_TOKEN, API_KEY, "RINGBACK_PIN"))
    live.server.process.kill()
    live.server.process.communicate()
    eventually(lambda: tunnel.process is None)


def test_an_address_that_lapses_is_replaced(live, tunnel_named, monkeypatch):
    tunnel = tunnel_named("cloudflared")
    for name, value in tunnel.variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setitem(PROGRAMS, "cloudflared", replace(PROGRAMS["cloudflared"], lapses_after=8))
    url = tunnel.announce("plum")
    live.start()
    with keeper.Tunnel(live.installation, tunnel.name).leading_to(
        f"http://{live.server.wire.address}"
    ):
        await_number_at(live, url)
        tunnel.open_hosts, runs = set(), len(tunnel.runs)
        eventually(lambda: len(tunnel.runs) > runs and public_url(live) is None)
        await_number_at(live, tunnel.announce("pear"))


def test_after_a_sleep_a_tunnel_is_kept_if_it_answers_and_replaced_if_not(
    live, tunnel_named, monkeypatch
):
    def sleep_an_hour():
        clock.asleep += 3600

    tunnel, clock = tunnel_named("ngrok"), SleepingClock()
    for name, value in tunnel.variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(keeper, "_WAKING_SECONDS", 3)
    url = tunnel.announce("plum")
    live.start()
    kept = keeper.Tunnel(Installation(live.environment, clock), tunnel.name)
    with kept.leading_to(f"http://{live.server.wire.address}"):
        await_number_at(live, url)
        passed = len(tunnel.passed)
        sleep_an_hour()
        eventually(lambda: len(tunnel.passed) > passed, 30)
        assert (len(tunnel.runs), public_url(live)) == (1, url)
        tunnel.open_hosts = set()
        sleep_an_hour()
        eventually(lambda: len(tunnel.runs) > 1 and public_url(live) is None, 30)


def test_a_call_that_is_owed_waits_for_the_tunnel(live, tunnel_named):
    tunnel = tunnel_named("ngrok")
    url = tunnel.announce("desk", is_open=False)
    live.installation.home.set("tunnel", "ngrok")
    Terminal(live.environment).output("notify", "The plums are ripe", "--priority", "urgent")
    live.start()
    eventually(lambda: tunnel.refused)
    assert live.twilio.ringing.empty()
    tunnel.announce("desk")
    assert live.twilio.ringing.get(timeout=90).url.startswith(url)


def test_serve_says_why_it_cannot_run_a_tunnel(terminal, tmp_path):
    def refusal(name="ngrok"):
        return terminal.failure("serve", "--tunnel", name)

    terminal.environment["PATH"] = str(tmp_path)
    assert "'cloudflared', 'ngrok' or 'tailscale'" in refusal("bore")
    assert "ngrok is not installed; see https://ngrok.com/download" in refusal("Ngrok")
    (tmp_path / "ngrok").touch(0o700)
    assert "RINGBACK_PUBLIC_URL is set" in refusal()
    terminal.forget("public_url")
    terminal.output("config.set", "public_url", "--value", own := "https://mine.ngrok-free.app")
    assert f"would replace public_url, which is {own}" in refusal()
    assert Home(terminal.environment).settings().public_url == own
    assert "cannot run: ngrok is not installed" in terminal.output("service.logs")


def test_setup_takes_a_tunnels_name(terminal, orchard):
    terminal.forget("public_url")
    terminal.output("project.add", orchard.path)
    answers = [("Its name", "bore"), ("Its name", " Cloudflared"), ("a chat", "")]
    status, screen = terminal.converse(["setup"], [*answers, ("will change.*Its name", "")])
    assert (status, Home(terminal.environment).settings().tunnel) == (0, "cloudflared")
    assert ("ringback serve" in screen, "one of those names" in screen) == (True, True)
    assert screen.index("tailscale ") < screen.index("cloudflared ")
    found = terminal.checks()
    assert "until serve has cloudflared up" in found["twilio"][1]
    assert (found["address"][0], "passkeys" in found["address"][1]) == ("warn", True)

    screen = terminal.converse(["setup", "--only", "address"], [("Its name", "tailscale")])[1]
    assert "tailscale is not installed yet" in screen
    assert terminal.checks()["address"][0] == "ok"


def test_setup_offers_a_lasting_address_to_an_owner_with_no_phone_number(terminal, orchard):
    terminal.forget("public_url", "twilio_account_sid", "twilio_auth_token", "twilio_number")
    terminal.output("project.add", orchard.path)
    answers = [("phone calls", ""), ("a chat", ""), ("lasting address.*Its name", "ngrok")]
    assert terminal.converse(["setup"], answers)[0] == 0
    assert Home(terminal.environment).settings().tunnel == "ngrok"


def test_an_address_chosen_while_a_tunnel_runs_outlasts_that_tunnel(live, tunnel_named):
    tunnel = tunnel_named("cloudflared")
    live.installation.home.set("tunnel", "cloudflared")
    url = tunnel.announce("plum")
    live.start()
    await_number_at(live, url)
    answers = [("Its name", own := "https://desk.example.test")]
    screen = Terminal(live.environment).converse(["setup", "--only", "address"], answers)[1]
    assert "Restart it" in screen
    live.server.stop()
    assert (public_url(live), Home(live.environment).settings().tunnel) == (own, None)
