import pytest

from ringback_local.listeners.runner import ListenerRunner
from ringback_local.listeners.table import LISTENERS
from ringback_runtime.channels.bot_state import Health
from tests.support.providers import TRANSPORTS
from tests.support.telegram_api import TelegramApi


@pytest.fixture
def world(make_world):
    return make_world()


@pytest.fixture
def unpaired(world, stand_in):
    return world.add_chat(stand_in(TelegramApi()))


@pytest.fixture
def chat(unpaired):
    """The core is the same for every provider, so most tests use just one."""
    return unpaired.pair()


@pytest.fixture(
    params=[
        pytest.param(name, marks=() if name == "telegram-webhook" else pytest.mark.slow)
        for name in TRANSPORTS
    ]
)
def service(request, stand_in):
    return stand_in(TRANSPORTS[request.param]())


@pytest.fixture
def any_chat(world, service):
    return world.add_chat(service).pair()


@pytest.fixture
def start(world):
    """Starts a listener that may never get as far as listening."""
    runners = []

    def start(chat, listen=None):
        chat.service.wire, bot = world, world.context.settings.bots[chat.name]
        world.context.transact(lambda tx: tx.delete(Health, chat.name))
        chat.runner = ListenerRunner(world.installation, bot, listen or LISTENERS[bot.provider])
        runners.append(chat.runner)
        return chat

    yield start
    for runner in runners:
        runner.close()
