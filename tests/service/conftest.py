import pytest

from tests.support.telegram_api import TelegramApi


@pytest.fixture
def chat(relay, stand_in):
    return relay.add_chat(stand_in(TelegramApi())).pair()


@pytest.fixture
def ringback(in_process, tmp_path):
    def run(*arguments, as_service=False):
        """Returns the exit status, and what it printed."""
        done = in_process(*arguments, folder=tmp_path, as_service=as_service)
        return done.returncode, done.stdout + done.stderr

    return run
