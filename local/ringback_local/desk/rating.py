"""Rates a desk's prompt."""

from ringback_local.desk.asking import Ask
from ringback_local.desk.whereabouts import Whereabouts
from ringback_local.installation import Installation
from ringback_local.rating import rating_of
from ringback_runtime.policy.request import Level, Rating
from ringback_runtime.policy.rules import strictest

_PROMPTED = Rating(level=Level.ASK, rule="desk", reason="the program asked")


def desk_rating(installation: Installation, ask: Ask, where: Whereabouts) -> Rating:
    """Never `allow`: the owner's own settings made the program ask, so only they may answer."""
    ratings = [
        rating_of(installation, request, where.places, where.project, is_owners=False)
        for request in ask.rated_as or [ask.request]
    ]
    return strictest([*ratings, _PROMPTED])
