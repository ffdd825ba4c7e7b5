"""Lists Claude models' short names and prices. The API gives counts of tokens, and never a cost."""

import re
from typing import NamedTuple

_SHORT_NAMES = {
    "opus": "claude-opus-5-6",
    "sonnet": "claude-sonnet-5-6",
    "haiku": "claude-haiku-5-5",
}
_CACHE_WRITE_FACTOR = 1.25
_LONG_PROMPT = 100_000


class Tokens(NamedTuple):
    """The token counts of one request. `fresh` is input that the cache had no part in."""

    fresh: int
    cache_written: int
    cache_read: int
    output: int


class Price(NamedTuple):
    """A model's prices, in dollars for a million tokens."""

    fresh: float
    cache_read: float
    output: float
    long_prompt_factor: int = 1


_DEAREST = Price(10, 1, 50)
_PRICES = {
    r"claude-opus-5-[56]": Price(4, 0.2, 20),
    r"claude-opus-(5|4-[5-8])": Price(5, 0.5, 25),
    r"claude-sonnet-5(-[56])?": Price(2, 0.2, 10),
    r"claude-sonnet-4-6": Price(3, 0.3, 15),
    r"claude-haiku-5-5": Price(0.1, 0.01, 0.5, long_prompt_factor=5),
    r"claude-haiku-4-5": Price(1, 0.1, 5),
}


def model_named(name: str) -> str:
    """Expands a short name such as `opus` to a model's id. Any other name is returned unchanged."""
    return _SHORT_NAMES.get(name.lower(), name)


def cost_of(model: str, tokens: Tokens) -> float:
    """Returns the cost of these tokens in dollars, at the highest price if the model is unknown."""
    undated = re.sub(r"-\d{8}$", "", model)
    matching = (price for family, price in _PRICES.items() if re.fullmatch(family, undated))
    price = next(matching, _DEAREST)
    millionths = (
        price.fresh * (tokens.fresh + tokens.cache_written * _CACHE_WRITE_FACTOR)
        + price.cache_read * tokens.cache_read
        + price.output * tokens.output
    )
    is_long = sum(tokens) - tokens.output > _LONG_PROMPT
    return millionths * (price.long_prompt_factor if is_long else 1) / 1e6
