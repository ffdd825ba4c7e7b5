"""Makes a bad input out of a good one. It knows JSON and forms, so as to get past their syntax."""

import json
import re
from urllib.parse import parse_qsl, urlencode

_TEXTS = (
    *("", " ", "\n", "\r\n", "\t", "\0", "\x1b[31m", "\x7f", "\x85", "\u2028", "\u202e", "\ufeff"),
    *("\ud800", "\udc80", "\uffff", "\U0001f34e", "\u0130", "\u0131", "\u017f", "\xdf", "e\u0301"),
    *("\u0663", "\xb2", "\uff11", "\u2460", "\ufdfa", "\xa0"),
    *("0", "-1", "00", "99", "1.5", "1e999", "nan", "inf", "9" * 12, "9" * 20, "9" * 4400),
    *("a" * 70, "a" * 1100, "\xe9" * 600, "[" * 1100, "(" * 300, "> " * 150, "*a " * 150),
    *("%", "%00", "%ff", "%s", "{}", "{0}", "\\", "\\u", "\\ud800", "&amp;", "<a>", "]]>", "```"),
    *("..", "../", "/", "~", "~nobody-at-all", *"\"'`$*?#&=:;,.|<>()[]{}@!-_+"),
)
# These have found the most, so they are chosen as often as all the rest.
_SHARPEST = ("\ud800", "\0", "9" * 4400, "a" * 1100, "[" * 1100, "f" * 30)
_LOOKALIKES = str.maketrans("isk3", "\u0131\u017f\u212a\u0663")
_NUMBERS = (0, -1, 1, 2, 3, 0.5, 2**31, 2**53, 2**63, -(2**63), 10**30, 10**1100, 1e308, 0xD800)
_OTHERS = (None, True, False, [], {}, [None], [[]], [{}], {"": None}, float("nan"), float("inf"))


def mutated(data, rng, others):
    """`others` lend their words and values."""
    head, gap, body = data.rpartition(b"\n\n") if data[:1].isupper() else (b"", b"", data)
    if rng.random() < 0.8:
        try:
            return head + gap + _in_structure(body.decode(), rng, others).encode()
        except (ValueError, RecursionError):
            pass
    return _encoded(_in_text(data.decode(errors="replace"), rng, others))


def _in_structure(text, rng, others):
    if not re.fullmatch(r"\w+=\S*", text):
        return json.dumps(_in_value(json.loads(text), rng, others))
    form = dict(parse_qsl(text, keep_blank_values=True))
    name = rng.choice(list(form))
    if form[name].startswith("{"):
        form[name] = _in_structure(form[name], rng, others)
    else:
        form[name] = _in_text(form[name], rng, others)
    return urlencode(form, safe="$", errors="surrogatepass")


def _in_value(whole, rng, others):
    places = list(_places(root := [whole]))
    leaves = [(holder, key) for holder, key in places if not isinstance(holder[key], dict | list)]
    holder, key = rng.choice(rng.choice((places, leaves or places)))
    value, way = holder[key], rng.random()
    if way < 0.7 and isinstance(value, str):
        holder[key] = _in_text(value, rng, others)
    elif way < 0.7 and isinstance(value, int | float):
        holder[key] = rng.choice(_NUMBERS)
    elif way < 0.7 and isinstance(value, list):
        holder[key] = value * rng.choice((2, 30, 120))
    elif way < 0.8 and holder is not root:
        del holder[key]
    else:
        holder[key] = rng.choice(rng.choice((_OTHERS, _NUMBERS, _TEXTS)))
    return root[0]


def _places(holder):
    for key in holder if isinstance(holder, dict) else range(len(holder)):
        yield holder, key
        if isinstance(holder[key], dict | list):
            yield from _places(holder[key])


def _in_text(text, rng, others):
    words, way = _words(text), rng.random()
    start = rng.randint(0, len(words))
    end = start + rng.choice((0, 1, 1, 3, len(words)))
    if way < 0.1:
        return _awkward_text(rng)
    if way < 0.15:
        new = ["".join(words[start:end]).translate(_LOOKALIKES)]
    elif way < 0.25 and (numbers := [at for at, word in enumerate(words) if word.isdecimal()]):
        start = rng.choice(numbers)
        end, new = start + 1, [rng.choice(("0", "\u0663", "9" * 12, "9" * 4400))]
    elif way < 0.65:
        new = [_awkward_text(rng)]
    elif way < 0.8:
        new = words[start:end] * rng.choice((0, 2, 40, 400))
    else:
        lent = _words(rng.choice(others).decode(errors="replace"))
        new = lent[(at := rng.randint(0, len(lent))) : at + rng.randint(1, 6)]
    return "".join([*words[:start], *new, *words[end:]])


def _awkward_text(rng):
    return rng.choice(rng.choice((_TEXTS, _SHARPEST)))


def _words(text):
    return re.findall(r"\$?[^\W\d]+|\d+|.", text, re.DOTALL)


def _encoded(text):
    return text.encode(errors="surrogatepass")
