"""A task's page, and the links to it."""

import base64
import hashlib
import re
from html.parser import HTMLParser

import pytest

from ringback_local.demo.fakes.scripted_model import Use
from ringback_local.demo.fakes.wire import PUBLIC_URL, path_of
from ringback_runtime.lockdown import lift_lockdown, lock_down
from ringback_runtime.tasks import runs
from ringback_runtime.tasks.evidence import Check, Evidence, Measure
from ringback_runtime.tasks.report_links import link_to
from ringback_runtime.tasks.task import State
from tests.support.diffs import store_diff
from tests.support.telegram_api import TelegramApi

HOSTILE = '</pre><script>alert(1)</script><img src="https://a.example.test/x">\u202e'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.texts = [], set(), []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, text):
        self.texts.append((self.tags[-1], text))


def link_for(world, task=1):
    return path_of(world.context.transact(lambda tx: link_to(tx, world.task(task))))


def link_in(message):
    return re.search(r"https://\S+/reports/\w+", message.text)[0]


def finish(world, claim, account="Done."):
    evidence = Evidence(check=Check(result="failed", failing=2, total=41), measure=Measure(files=1))
    outcome = runs.Outcome(State.DONE, account, 99, evidence)
    world.context.transact(lambda tx: runs.note_changes(tx, claim.task, "applied"))
    world.context.transact(lambda tx: runs.finish(tx, claim, outcome))


@pytest.mark.sandbox
def test_a_result_links_to_its_summary_evidence_diff_and_cost(either_host, stand_in):
    live = either_host
    chat = live.add_chat(stand_in(TelegramApi()))
    live.set_project(check="true")
    writing = Use("Bash", {"command": "echo 'a < b' > notes.txt"})
    live.model.agent("write it down", writing, "I wrote it **down**.")
    live.start()
    chat.pair().say("write it down")
    link = link_in(chat.wait_for("/reports/"))
    html, headers = live.browse(link)
    texts = Page(html).texts
    found = (
        "I ran the check: it passes. It added no test, and left your test files as you wrote them."
        " One file changed. It added notes.txt."
    )
    assert {("p", found), ("b", "down"), ("b", "notes.txt"), ("code", "a < b")} <= set(texts)
    assert ("p", f"${live.task().cost_usd:.2f}, with claude.") in texts
    [style] = [text for tag, text in texts if tag == "style"]
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    policy = headers["content-security-policy"]
    assert policy.startswith(f"default-src 'none'; style-src 'sha256-{digest}';")
    assert (headers["cache-control"], headers["content-type"]) == (
        "no-store",
        "text/html; charset=utf-8",
    )


def test_an_agents_text_stays_text_and_nothing_leads_elsewhere(world):
    secret = world.context.settings.secrets[0]
    markdown = f"{HOSTILE}\n\n![x](https://a.example.test/y) [here](javascript:alert(1))"
    finish(world, world.running_task(description=HOSTILE), markdown)
    store_diff(world, HOSTILE, f"@@ -1 +1 @@\n--- {HOSTILE}\n+{secret}\n")
    html = world.client.get(link_for(world)).text
    page = Page(html)
    assert {"script", "img", "a", "link"}.isdisjoint(page.tags)
    assert page.attributes == {
        "lang",
        "charset",
        "name",
        "content",
        "class",
        "open",
        "method",
        "value",
    }
    assert [each in html for each in (secret, "\u202e", "url(", "2 of 41")] == [0, 0, 0, 1]
    assert ("code", f"-- {HOSTILE[:-1]}<U+202E>") in page.texts


def test_fetching_is_not_reading_and_the_button_is(world):
    world.finished_task()
    link = link_for(world)
    before = world.stored()
    for agent in ("TelegramBot (like TwitterBot)", "Mozilla/5.0 (iPhone)"):
        assert 'name="read" value="1"' in world.client.get(link, headers={"User-Agent": agent}).text
    world.client.head(link)
    world.client.post(link, data={"read": "0"})
    assert world.stored() == before
    assert "<button" not in world.client.post(link, data={"read": "1"}).text
    assert (world.result_owed(), world.next_ring(within=60)) == (None, None)


def test_any_change_to_a_link_breaks_it(world):
    world.finished_task()
    world.finished_task("The pears are late.")
    link, other = link_for(world), link_for(world, 2)
    start = len("/reports/")
    forged = [
        f"{link[:at]}{'a' if link[at] != 'a' else 'b'}{link[at + 1 :]}"
        for at in range(start, len(link))
    ]
    forged += [
        other[: start + 8] + link[start + 8 :],
        link[:-1],
        f"{link}a",
        "/reports/",
        "/reports",
    ]
    before = world.stored()
    for each in forged:
        assert world.client.get(each).status_code == 404
        assert world.client.post(each, data={"read": "1"}).status_code == 404
    assert (world.stored(), world.client.get(link).status_code) == (before, 200)


@pytest.mark.parametrize("ending", ["expiry", "1", "all", "lockdown"])
def test_a_link_that_has_ended_stays_ended(world, terminal, ending):
    world.finished_task(rings_back=False)
    link = link_for(world)
    world.sleep(72 * 3600 - 5)
    assert world.client.get(link).status_code == 200
    if ending == "expiry":
        world.sleep(5)
        world.home.set("report_link_hours", "999")
    elif ending == "lockdown":
        world.context.transact(lambda tx: lock_down(tx, "the test"))
        assert world.client.get(link).status_code == 404
        assert "locked down" in terminal.failure("task.link", "1")
        lift_lockdown(world.context, "the test")
    else:
        terminal.output("task.unlink", ending)
    assert world.client.get(link_for(world)).status_code == 200
    dead = world.client.get(link)
    assert (dead.status_code, "plums" in dead.text) == (404, False)


def test_a_follow_up_ends_the_old_link_and_its_result_has_a_new_one(world, chat):
    chat.say("count the plums")
    world.sleep(5)
    finish(world, world.claim("1"))
    world.sleep(5)
    old = path_of(link_in(chat.wait_for("/reports/")))
    assert world.client.get(old).status_code == 200
    chat.say("task 1: now the quinces")
    world.sleep(5)
    assert world.client.get(old).status_code == 404
    finish(world, world.claim("1"), "Nine quinces.")
    world.sleep(5)
    new = path_of(link_in(chat.wait_for("(?s)Nine quinces.*/reports/")))
    assert "Nine quinces" in world.client.get(new).text
    dead = world.client.get(old).text
    assert ("continued since" in dead, "quinces" in dead) == (True, False)


def test_a_follow_up_that_joins_a_run_ends_its_link_too(world, terminal):
    claim = world.running_task()
    link = link_for(world)
    terminal.output("task.followup", "1", "now the quinces")
    finish(world, claim)
    assert world.client.get(link).status_code == 404


def test_a_link_is_sent_on_request_but_never_to_a_group(world, chat, terminal):
    chat.add_group()
    chat.say("count the plums", group=chat.group)
    world.sleep(5)
    world.finish(world.claim("1"))
    chat.say("/report 1", group=chat.group)
    world.sleep(5)
    chat.wait_for("cannot be done from a group")
    assert [each for each in chat.texts if "/reports/" in each] == []
    _, heard = world.have_model_use(world.call_with_pin(), "send_report")
    world.sleep(1)
    assert "sending task 1's report by telegram" in heard
    assert "plums" in world.client.get(path_of(link_in(chat.wait_for("/reports/")))).text
    assert terminal.output("task.link", "1").startswith(f"{PUBLIC_URL}/reports/")
    terminal.forget("public_url")
    assert "needs public_url" in terminal.failure("task.link", "1")
