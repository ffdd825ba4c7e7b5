import pytest

from tests.support.telegram_api import TelegramApi


@pytest.fixture
def world(make_world):
    return make_world()


@pytest.fixture
def chat(world, stand_in):
    return world.add_chat(stand_in(TelegramApi())).pair()


@pytest.fixture
def talk(world):
    """One whole call, in which the caller says these things."""

    def talk(*sentences, call=None):
        call = call or world.call_with_pin()
        for each in sentences:
            call.say(each)
            call.hear("Okay")
        call.hang_up()
        world.sleep(1)
        return call

    return talk
