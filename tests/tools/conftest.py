import pytest

from tests.support.telegram_api import TelegramApi
from tests.support.toolbench import Toolbench


@pytest.fixture
def world(make_world):
    return make_world(briefing_before_pin="always")


@pytest.fixture
def bench_for():
    benches = []
    yield lambda world: benches.append(Toolbench(world)) or benches[-1]
    for each in benches:
        each.housekeeping.close()


@pytest.fixture
def bench(bench_for, world):
    return bench_for(world)


@pytest.fixture
def chat(world, bench, stand_in):
    return world.add_chat(stand_in(TelegramApi())).pair()
