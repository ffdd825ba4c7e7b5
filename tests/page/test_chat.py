"""The page as one more chat, and as one that alerts nobody while it is closed."""

import json

import pyotp

from ringback_local.demo.fakes.twilio_api import AUTH_TOKEN
from ringback_runtime.access.origin import PAGE
from ringback_runtime.access.senders import direct_chats
from ringback_runtime.delivery.alerts import alert
from ringback_runtime.delivery.posts import post
from ringback_runtime.lockdown import lift_lockdown, lock_down
from ringback_runtime.page.feed import feed_of, lines_after
from ringback_runtime.policy.request import Level
from ringback_runtime.store.files import file_key, file_name
from tests.support.page import Browser
from tests.support.pictures import png


def test_a_message_counts_once_and_every_browser_sees_it(world, browser):
    for _ in range(2):
        browser.ask("say", id="same", text="push the plums")
    world.sleep(5)
    assert (world.task().description, world.task().followups) == ("push the plums", [])
    texts = [line["text"] for line in Browser(world).sign_in().lines()]
    assert texts == ["push the plums", "Task 1 in orchard is queued."]


def test_too_long_a_message_is_refused_whole(world, browser):
    before, reply = world.stored(), browser.request("say", {"id": "a", "text": "x" * 20_001})
    assert ("20,000" in reply.json["problem"], world.stored()) == (True, before)


def test_secrets_are_hidden_in_the_owners_own_words(world, browser):
    browser.say(f"use {AUTH_TOKEN} and go")
    world.sleep(5)
    assert browser.lines()[0]["text"].startswith("use [redacted] and")
    kept = str([json.loads(row[-1])["body"] for row in world.stored("line")])
    assert AUTH_TOKEN not in kept


def test_a_pulse_waits_for_news_and_progress_is_news(world, browser):
    claim = world.running_task()
    stamp, began = browser.ask("pulse")["stamp"], world.now
    assert browser.ask("pulse", stamp=stamp)["stamp"] == stamp
    assert 20 <= (waited := world.now - began) < 21
    world.report(claim, "Running", "make")
    assert (browser.ask("pulse", stamp=stamp)["stamp"] != stamp, world.now - began) == (
        True,
        waited,
    )
    assert browser.ask("tasks")["tasks"][0]["activity"] == "Running make"


def test_an_agents_words_are_news_and_stay_text(world, browser):
    claim = world.task_from(browser)
    stamp = browser.ask("pulse")["stamp"]
    world.report(claim, words="On to the <b>pears</b>.")
    assert browser.ask("pulse")["stamp"] != stamp
    world.sleep(5)
    assert {"text": "On to the <b>pears</b>.", "style": "italic"} in browser.lines()[-1]["body"]


def test_with_no_room_to_wait_the_page_is_told_to_pause(world, browser):
    stamp, began = browser.ask("pulse")["stamp"], world.now
    with world.lobby:
        assert (browser.ask("pulse", stamp=stamp)["pause"], world.now) == (2, began)


def test_a_request_from_anywhere_is_shown_at_once_and_closed_everywhere(world, browser, pair):
    chat = pair(world)
    code = world.ask(world.task_from(chat))
    browser.tap(browser.line("git push origin main"), "Allow")
    world.sleep(5)
    assert (world.approval(code).state, browser.line("Allowed.")["buttons"]) == ("allowed", [])
    assert not chat.wait_for("wants to run").buttons


def test_a_risky_request_needs_the_second_factor(world, browser):
    world.home.set("authenticator_secret", secret := pyotp.random_base32())
    code = world.ask(world.task_from_terminal(), level=Level.CONFIRM)
    browser.tap(browser.line("wants to run"), "Allow")
    browser.line("send the code from your authenticator")
    browser.say("000000")
    assert world.approval(code).state == "pending"
    browser.say(pyotp.TOTP(secret).at(world.now))
    assert world.approval(code).state == "allowed"


def test_the_ladder_waits_for_an_open_page_but_not_for_a_closed_one(world, browser):
    browser.lines()
    code = world.ask(world.task_from_terminal())
    assert world.next_ring(within=100) is None
    browser.say(f"no {code}")
    world.sleep(100)
    world.ask(world.task_from_terminal())
    assert world.next_ring()


def test_a_result_is_owed_until_it_has_been_on_a_screen(world, browser):
    world.finish(world.task_from(browser))
    world.sleep(100)
    line = browser.line("The plums are ripe")
    assert (line["is_unread"], bool(world.result_owed())) == (True, True)
    browser.ask("read", lines=[line["key"], "gone"])
    assert (browser.line("are ripe")["is_unread"], world.result_owed()) == (False, None)


def test_a_result_that_nobody_sees_goes_on_to_a_chat(world, browser, pair):
    chat = pair(world)
    world.finish(world.task_from(browser))
    world.sleep(5)
    chat.wait_for("The plums are ripe")


def test_the_page_neither_delays_an_alert_nor_calls_it_off(world, browser):
    world.context.transact(lambda tx: alert(tx, "test", "Security alert."))
    browser.ask("read", lines=[browser.line("Security alert")["key"]])
    assert world.next_ring()
    assert len(world.stored("notice")) == 1


def test_a_task_left_on_an_unattended_screen_is_still_owed(world, browser):
    world.finish(world.task_from(browser))
    browser.ask("task", id=1)
    assert world.result_owed()
    browser.ask("task-read", id=1, run=world.task().run)
    assert not world.result_owed()


def test_a_page_that_nobody_is_signed_in_to_is_no_chat(world, browser):
    assert direct_chats(world.context.read()) == [PAGE]
    browser.ask("sign-out")
    assert direct_chats(world.context.read()) == []


def test_only_the_latest_lines_are_kept_and_whatever_is_still_owed(world, browser):
    world.finish(world.task_from(browser))
    world.ask(world.task_from_terminal())
    browser.lines()
    for _ in range(110):
        browser.say("back")
    result, request, *rest = browser.lines()
    assert (result["is_unread"], len(request["buttons"]), len(rest)) == (True, 3, 198)


def test_progress_pushes_no_line_out(world, browser):
    claim = world.task_from(browser)
    for step in range(210):
        world.report(claim, "Step", str(step))
        world.sleep(2)
    asked, progress = browser.lines()
    assert (asked["is_owners"], progress["text"][-8:]) == (True, "Step 209")


def test_a_line_that_changes_while_being_read_hides_no_other(world, browser):
    world.task_from(browser)
    world.sleep(5)
    view = world.context.read()
    latest = feed_of(view).latest
    browser.say("stop")
    assert all(line.number <= latest for line in lines_after(view, 0))
    assert len(lines_after(world.context.read(), latest)) == 3


def test_forgetting_reaches_the_chat(world, browser, terminal):
    world.finish(world.task_from(browser))
    browser.ask("task-read", id=1, run=world.task().run)
    browser.line("plums")
    edition = browser.ask("pulse")["edition"]
    assert "of your page's chat" in terminal.output("forget", "--task", "1", "--yes")
    assert ("plums" in str(world.stored()), browser.ask("pulse")["edition"] > edition) == (
        False,
        True,
    )


def test_forgetting_words_takes_only_their_lines_from_the_chat_and_asks(world, browser, terminal):
    browser.say("help")
    browser.say("recall zanzibar")
    before = world.stored("line")
    assert terminal.output("forget", "--text", "a typo") == "Forgot nothing.\n"
    assert "of your page's chat for good" in terminal.failure("forget", "--text", "zanzibar")
    assert world.stored("line") == before
    terminal.output("forget", "--text", "zanzibar", "--yes")
    assert "zanzibar" not in str(world.stored("line"))
    assert "help" in str(world.stored("line"))


def test_retention_reaches_the_chat(world, browser):
    browser.say("help")
    world.sleep(25 * 3600)
    world.home.set("task_retention_days", "1")
    browser.say("tasks")
    assert [line["text"] for line in browser.lines()] == ["tasks", "There are no tasks yet."]


def test_a_lockdown_drops_what_was_yet_to_be_shown_as_in_any_chat(world, browser):
    def race(tx):
        post(tx, PAGE, "Just too late.")
        lock_down(tx, "test")

    world.context.transact(race)
    world.sleep(5)
    lift_lockdown(world.context, "test")
    world.context.transact(lambda tx: post(tx, PAGE, "Afterwards."))
    world.sleep(5)
    assert [line.body[0].text for line in lines_after(world.context.read(), 0)] == ["Afterwards."]


def test_a_reply_to_a_picture_gives_it_to_the_agent(world, browser):
    world.context.files.put(key := file_key("梅.png"), png())
    world.context.transact(lambda tx: post(tx, PAGE, file=key))
    [line] = browser.lines()
    browser.say("make the bars blue", line=line["key"])
    world.sleep(5)
    [copy] = world.task().files
    assert file_name(copy) == "梅.png"
    assert world.context.files.get(copy) == png()


def test_the_pages_own_buttons_work_straight_after_a_lockdown(world):
    world.context.transact(lambda tx: lock_down(tx, "test"))
    world.sleep(5)
    lift_lockdown(world.context, "test")
    world.sleep(5)
    (browser := Browser(world).sign_in()).say("/new", is_tap=True)
    assert browser.lines()[-1]["text"] == "Your next message starts a new task."
