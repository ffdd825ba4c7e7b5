import pytest

from tests.support.telegram_api import TelegramApi
from tests.support.terminal import Terminal


@pytest.fixture
def owner(deployed):
    """The terminal of the machine that deploys."""
    return Terminal(deployed.environment)


@pytest.fixture
def chat(deployed, stand_in):
    deployed.environment["RINGBACK_CHAT_BATCH_SECONDS"] = "0.2"
    return deployed.add_chat(stand_in(TelegramApi()))
