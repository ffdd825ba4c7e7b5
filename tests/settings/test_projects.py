import pytest

from ringback_runtime.errors import RingbackError
from ringback_runtime.tasks.fuzzy_names import match_project

NAMES = ["orchard", "lantern", "web-app", "api-v1", "api-v2", "flux", "api"]


@pytest.mark.parametrize(
    ("heard", "meant"),
    [
        ("Orchard.", "orchard"),
        ("or chard", "orchard"),
        ("the orchard project", "orchard"),
        ("API version two", "api-v2"),
        ("web dash app", "web-app"),
        ("lanturn", "lantern"),
        ("web app", "web-app"),
        ("API V2", "api-v2"),
        ("A P I", "api"),
        ("flucks", "flux"),
    ],
)
def test_a_name_that_is_only_spelt_otherwise_is_matched(heard, meant):
    assert match_project(heard, NAMES) == meant


@pytest.mark.parametrize(
    "heard", ["api v3", "orchid", "flex", "app", "web", "lanterns", "billing", "...", None]
)
def test_an_unclear_name_is_asked_about(heard):
    with pytest.raises(RingbackError, match="say which"):
        match_project(heard, NAMES)


def test_the_only_project_needs_no_name_but_another_name_does_not_mean_it():
    assert match_project(None, ["orchard"]) == "orchard"
    with pytest.raises(RingbackError, match="say which"):
        match_project("billing", ["orchard"])
