"""Installing plugins, and the two that speak HTTP, against stand-ins."""

import json
from datetime import date, timedelta

import pytest

from ringback_local.demo.fakes.loopback import LoopbackServer
from ringback_local.machine.environment import AGENT_MARK
from ringback_runtime.tasks.spend import record_spend

HOOK = "/services/T000/B000/ripe-plums-only"


class Service(LoopbackServer):
    def __init__(self, reply):
        super().__init__()
        self.reply, self.received = (200, reply), []

    def answer(self, exchange):
        self.received.append((exchange.path, json.loads(exchange.body)))
        exchange.reply(*self.reply)


@pytest.fixture
def slack(bench):
    with Service(b"ok") as service:
        bench.configure("send_to_slack", webhook_url=service.url + HOOK)
        yield service


@pytest.fixture
def cost_explorer(world):
    month = {"Total": {"UnblendedCost": {"Amount": "12.3456", "Unit": "USD"}}}
    with Service({"ResultsByTime": [month]}) as service:
        keys = dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), "testing")
        world.installation.environment |= keys | {"AWS_ENDPOINT_URL": service.url}
        yield service


def test_a_plugin_is_installed_listed_and_removed(bench, terminal):
    listed = {each["name"]: each["needs_pin"] for each in terminal.json("plugins.list")}
    assert listed == {
        "send_to_slack": True,
        "check_email": True,
        "check_billing": False,
        "cluster_stats": False,
    }
    terminal.output("plugins.install", "Check-Billing")
    assert [e["name"] for e in terminal.json("plugins.list") if e["is_installed"]] == [
        e["name"] for e in terminal.json("tools")
    ]
    assert "Ringback's agents" in bench.use("check_billing")
    assert "already installed" in terminal.failure("plugins.install", "check_billing")
    terminal.output("plugins.remove", "check_billing")
    assert "no such action" in bench.use("check_billing")
    assert "not installed" in terminal.failure("plugins.remove", "check_billing")
    assert "no such plugin" in terminal.failure("plugins.install", "../config")


def test_install_asks_until_each_answer_will_do_and_hides_the_secret(bench, terminal):
    answers = [("server", "-x"), ("server", "imap.example.test"), ("user", "fern")]
    status, screen = terminal.converse(
        ["plugins.install", "check_email"], [*answers, ("password", "open sesame")]
    )
    file = bench.folder / "check_email.toml"
    assert (status, "no hyphen first" in screen, "sesame" in screen) == (0, True, False)
    assert ('password = "open sesame"' in file.read_text(), file.stat().st_mode & 0o777) == (
        True,
        0o600,
    )
    assert terminal.json("tools")[0]["problem"] is None


@pytest.mark.parametrize(
    ("name", "text", "problem"),
    [
        ("send_to_slack", 'webhook_url = "http://example.test/sesame"', "needs an address"),
        ("send_to_slack", 'webhook = "https://example.test/sesame"', "not one of its keys"),
        ("send_to_slack", "webhook_url = https://example.test/sesame", "not valid TOML"),
        ("check_email", 'host = "a"\npassword = "sesame"', "username is missing"),
        ("check_billing", 'aws = "perhaps"', "aws: Input should be a valid boolean"),
        ("cluster_stats", "hosts = []", "hosts is empty"),
        ("cluster_stats", 'hosts = ["-Fplum"]', "no hyphen first"),
        ("cluster_stats", 'hosts = ["fern@plum"]', "only letters"),
    ],
)
def test_bad_settings_are_refused_when_installed_and_when_edited(
    bench, terminal, tmp_path, name, text, problem
):
    (file := tmp_path / "given.toml").write_text(text)
    said = terminal.failure("plugins.install", name, "--file", file)
    assert (problem in said, "sesame" in said, bench.folder.exists()) == (True, False, False)
    bench.configure(name)
    (bench.folder / f"{name}.toml").write_text(text)
    assert problem in terminal.json("tools")[0]["problem"]


def test_an_agent_can_neither_install_nor_remove(bench, terminal):
    bench.configure("cluster_stats", hosts=["plum"])
    terminal.environment[AGENT_MARK] = "1"
    terminal.failure("plugins.install", "check_billing")
    terminal.failure("plugins.remove", "cluster_stats")
    assert [each.name for each in bench.folder.iterdir()] == ["cluster_stats.toml"]


def test_settings_can_add_the_need_for_the_pin_but_not_lift_it(world, bench, slack):
    bench.configure("check_billing", needs_pin=True)
    bench.configure("send_to_slack", webhook_url=slack.url + HOOK, needs_pin=False)
    call = world.phone.dial()
    assert "pin_required" in bench.use("check_billing", call)
    assert "pin_required" in bench.use("send_to_slack", call, text="hello")
    assert slack.received == []


def test_a_message_reaches_slack_as_plain_text(bench, slack):
    assert "Sent to Slack" in bench.use("send_to_slack", text="<!channel> n < 3 && ok")
    [(path, message)] = slack.received
    assert (path, message["text"]) == (HOOK, "&lt;!channel&gt; n &lt; 3 &amp;&amp; ok")


def test_slacks_refusal_is_told_without_the_address_and_not_tried_again(world, bench, slack):
    slack.reply = (503, f"no_service at {slack.url}{HOOK}".encode())
    assert "Slack answered 503: no_service at [redacted]" in bench.use("send_to_slack", text="hi")
    assert (len(slack.received), HOOK in str(world.stored())) == (1, False)


def test_billing_needs_no_pin_and_asks_aws_only_when_set_up(world, bench, cost_explorer):
    key, today = world.running_task().task, date.today()  # noqa: DTZ011
    for day, usd in ((today, 1.5), (today, 0.25), (today.replace(day=1) - timedelta(days=1), 90)):
        world.context.transact(lambda tx, day=day, usd=usd: record_spend(tx, key, day, 10, usd))
    bench.configure("check_billing")
    answer = bench.use("check_billing", world.phone.dial())
    assert "1.75 USD this month, 1.75 today.\nTwilio: 4.40 USD this month." in answer
    assert ("AWS" in answer, cost_explorer.received) == (False, [])


def test_cost_explorer_which_charges_for_each_request_is_asked_once(bench, cost_explorer):
    bench.configure("check_billing", aws=True)
    for _ in range(2):
        assert "AWS: 12.35 USD this month" in bench.use("check_billing")
    [(_, asked)] = cost_explorer.received
    assert asked["TimePeriod"]["Start"].endswith("-01")


def test_one_source_of_billing_that_fails_does_not_hide_the_others(bench, cost_explorer):
    bench.configure("check_billing", aws=True)
    cost_explorer.reply = (400, {"__type": "AccessDeniedException", "Message": "no"})
    answer = bench.use("check_billing")
    assert "Twilio: 4.40 USD" in answer
    assert "lack a permission for ce:GetCostAndUsage" in answer
