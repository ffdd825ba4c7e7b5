"""The page's health screen, which says of a bot what `doctor` does."""

from ringback_runtime.access.senders import access_of
from tests.support.telegram_api import TelegramApi


def telegram_on(browser):
    [check] = (each for each in browser.ask("health")["checks"] if each["name"] == "Telegram")
    return check["status"], check["detail"]


def test_a_bot_is_well_only_while_it_would_answer_someone(world, browser, stand_in):
    def disable(tx):
        tx.put(access_of(tx, "telegram").model_copy(update={"policy": "disabled"}))

    chat = world.add_chat(stand_in(TelegramApi()))
    advice = "Nobody is paired; with Ringback running, write to the bot."
    assert telegram_on(browser) == ("warn", advice)
    chat.pair()
    assert telegram_on(browser) == ("ok", "No problem is known.")
    world.context.transact(disable)
    advice = "The bot ignores everyone; run: ringback access.policy pairing"
    assert telegram_on(browser) == ("warn", advice)
