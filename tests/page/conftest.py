import pytest

from tests.support import downloads
from tests.support.browser import chromium
from tests.support.page import Browser

NO_PHONE = ("allowed_callers", "twilio_account_sid", "twilio_auth_token", "twilio_number")


@pytest.fixture
def world(make_world):
    return make_world()


@pytest.fixture
def browser(world):
    return Browser(world).sign_in()


@pytest.fixture
def new_tab(parents_environment):
    downloads.require("page", parents_environment)
    with chromium() as opener:
        yield opener


@pytest.fixture
def bare(live):
    """With no phone number, bot or tunnel."""
    for name in (*NO_PHONE, "public_url"):
        del live.environment[f"RINGBACK_{name.upper()}"]
    return live


@pytest.fixture
def photograph(request):
    """With --screenshots, saves what a tab shows."""

    def save(tab, name):
        if folder := request.config.getoption("--screenshots"):
            tab.wait_for_timeout(1000)
            tab.screenshot(path=folder / f"{name}-{tab.viewport_size['width']}.png")

    return save
