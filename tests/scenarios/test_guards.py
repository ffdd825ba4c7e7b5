"""What must hold on either host, where several processes take events at once."""

import threading
from concurrent.futures import ThreadPoolExecutor

from ringback_handlers.phone import gather
from ringback_local.demo.environment import PIN
from ringback_runtime.phone import phrases
from tests.support.telegram_api import TelegramApi
from tests.support.world import stored


def test_fifty_parallel_wrong_pins_are_compared_no_more_than_the_limit(either_host):
    live = either_host
    live.start(voice_mode="gather", max_phone_sessions=50)
    calls = [live.phone.dial() for _ in range(50)]

    def guess(call):
        call.press("111111#")
        return call.hear("wrong|locked", to_the_end=False)

    with ThreadPoolExecutor(50) as pool:
        answers = list(pool.map(guess, calls))
    assert sum(phrases.PIN_WRONG in each for each in answers) == 10
    assert sum(phrases.PIN_LOCKED in each for each in answers) == 40
    calls[0].press(f"{PIN}#")
    calls[0].hear(phrases.PIN_LOCKED)


def test_parallel_calls_get_no_more_than_the_lines_there_are(either_host):
    live = either_host
    live.start(voice_mode="gather")
    with ThreadPoolExecutor(20) as pool:
        calls = list(pool.map(lambda _: live.phone.dial(), range(20)))
    assert sum(call.rejection is None for call in calls) == 2


def test_a_slow_model_holds_a_gather_call_and_then_answers_it(either_host):
    live = either_host
    live.shorten(gather, "_PATIENCE_SECONDS", 2)  # Lambda keeps the real one.
    asked_to_hold = threading.Event()
    live.model.voice("hello", lambda _: asked_to_hold.wait(20) and "Worth the wait.")
    live.start(voice_mode="gather")
    live.phone.on_speech = lambda text: text == phrases.HOLD_ON and asked_to_hold.set()
    call = live.phone.dial()
    call.say("hello")
    call.hear(f"{phrases.HOLD_ON} Worth the wait.")


def test_an_interruption_is_handled_while_the_model_is_still_streaming(either_host):
    live = either_host
    go_on = threading.Event()
    live.model.voice("hello", ["Well now, ", lambda _: go_on.wait(20) and "never said."])
    live.model.voice("stop", "Stopped.")
    live.start()
    call = live.call_with_pin()
    call.say("hello")
    call.hear("Well", to_the_end=False)
    call.say("stop")
    call.hear("Stopped")
    go_on.set()
    call.wait(1)
    assert "never" not in call.everything_said


def test_a_strangers_words_are_not_kept_and_a_redelivery_acts_once(either_host, stand_in):
    live = either_host
    live.use_fake_claude()
    chat = live.add_chat(stand_in(TelegramApi()))
    live.start(chat_batch_seconds=0.2)
    live.await_listener(chat)
    chat.pair().say("uproot the orchard", chat.stranger)
    chat.say("count the plums")
    chat.redeliver()
    chat.wait_for("Task 1 in orchard is done")
    task = live.task()
    assert (task.description, task.followups) == ("count the plums", [])
    assert (len(stored(live.installation, "task")), "uproot" in live.everything_kept()) == (
        1,
        False,
    )
