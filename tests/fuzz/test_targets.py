"""Each target on a fixed run of inputs, and on each input that has ever broken it."""

import random

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from tests.fuzz.found import FOUND
from tests.fuzz.mutations import mutated
from tests.fuzz.target import all_targets, as_bytes

pytestmark = pytest.mark.slow


@st.composite
def inputs(draw, seeds):
    """Mostly a seed with a few changes, some of them Hypothesis's own bytes and text."""
    data = draw(st.sampled_from(seeds))
    for change in draw(st.lists(st.integers(0, 2**32), min_size=1, max_size=3)):
        data = mutated(data, random.Random(change), seeds)[:8192]
    if draw(st.integers(0, 4)) == 4:
        at, more = draw(st.integers(0, len(data))), draw(st.binary() | st.text().map(str.encode))
        data = data[:at] + more + data[at:]
    return data


@pytest.mark.parametrize("name", all_targets())
def test_no_input_breaks(rig, name):
    target = all_targets()[name]
    target.prepare(rig)

    @settings(
        max_examples=target.examples,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],  # A change is a seed, and a smaller seed is no simpler.
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    @given(inputs(target.seeds))
    def check(data):
        target.check(rig, data)

    check()


@pytest.mark.parametrize(("name", "data"), FOUND, ids=[name for name, _ in FOUND])
def test_what_once_broke_it_does_not(rig, name, data):
    all_targets()[name].check(rig, as_bytes(data))
