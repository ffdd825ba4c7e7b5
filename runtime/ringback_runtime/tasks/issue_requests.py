"""Recognises the GitHub issues that a message asks to have resolved, and those that it links to.

Only an order counts as asking, such as "fix issue 212". Missing one costs little, since the agent
has `gh`. A false match would have a pull request close the wrong issue.
"""

import re
from typing import NamedTuple

from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.task import Report, Task

_NUMBER = r"[1-9][0-9]{0,8}(?![\w'\u2019%]|[.,/-][0-9])"
_LINK = rf"https?://(?:[\w.-]{{1,100}}/){{3}}issues/{_NUMBER}/?(?:[#?][\w=&-]+)?"
_NAMED = rf"(?:the )?(?:(?:github|gh) )?issues? (?:number |no\.? )?#?{_NUMBER}"
# In "fix #333 to be darker", that is a colour.
_HASHED = rf"#{_NUMBER}(?! +(?!(?:and|then|please|in|by|now|first|for me|too|thanks)\b)\w)"
_ONE = rf"(?:(?:(?:this|the)(?: issue)?:? )?<?{_LINK}>?|{_NAMED}|{_HASHED})"
_MORE = rf"(?:,? and |, )(?:{_ONE}|{_NUMBER}(?= *(?:$|[.,!?\n]|and\b|please\b|in\b)))"
_ISSUES = rf"(?P<issues>{_ONE}(?:{_MORE}){{0,9}})"
_ELSEWHERE = (
    r"(?! (?:in|of|from|on) (?:(?:the|your|my|this|that|its) (?:\w+ )?"
    r"(?:list|review|report|findings|plan|audit|notes|tracker|doc|document)"
    r"|jira|linear|sentry|gitlab|redmine|bugzilla)\b| (?:above|below|times)\b)"
)
_VERB = (
    r"(?:(?:fix|resolve|solve|implement|address|tackle|handle|do|take care of|deal with|sort out"
    r"|(?:start )?work(?:ing)? on|pick up|look into and fix|investigate and fix):? "
    r"(?:the (?:bug|crash|problem|error|feature|regression) "
    r"(?:described |reported )?(?:in|from) )?)"
)
_PROJECT = r"(?:in|for|on) (?:the |project )?[\w.-]+(?: project| repo)?"
_POLITE = (
    r"(?:(?:please|pls|ok|okay|hey|hi|now|next|just|go|go ahead and|let'?s|(?:can|could|would) you"
    rf"|i (?:want|need|would like) you to|i'd like you to|have \w+|{_PROJECT}|[\w.-]+:),? ){{0,4}}"
)
_ORDER = re.compile(
    rf"(?:^|(?<=[.!?;] )|(?P<joined>\b(?:and|then|also),? )){_POLITE}{_VERB}{_ISSUES}{_ELSEWHERE}",
    re.I | re.M,
)
_ALONE = re.compile(rf"{_POLITE}{_ISSUES}(?:,? {_PROJECT})?(?:,? please)?[.!]?", re.I)
_HEDGE = re.compile(r"(?i)\b(?:not|never|without|like|did|if|unless|how|why|later)\b|n['\u2019]t\b")
_NOT_THE_SENDERS = re.compile(r"(?ms)```.*?(?:```|\Z)|`[^`\n]*`|~~.*?~~|^>[^\n]*")
_ASIDE = re.compile(
    rf"(?i)\b(?:{_PROJECT}|(?:open|make|create|raise|send) an? (?:pr|pull request)|for (?:me|it)"
    r"|(?:push|commit|test) it|add (?:a )?tests?|with (?:a )?tests?|thank you|thanks|please|now|and"
    r"|then|push|(?:with|using) (?:claude|codex))\b"
)
_STOCK = re.compile(r"Fix GitHub issue [0-9]+\.")


class IssueRequest(NamedTuple):
    """An issue that a message names."""

    number: int
    repository: str | None
    """For a link, its "host/owner/name"."""
    resolves: bool
    """Whether the message asks to have it resolved, and does not merely link to it."""
    names_github: bool


def request_for(number: int, more: str = "") -> str:
    """Returns the request that starts a task from an issue, and fails if that cannot be read."""
    return f"Fix GitHub issue {number}. {more}".strip()


def insists(text: str) -> bool:
    """Returns whether a request is one that `request_for` made."""
    return bool(_STOCK.match(text))


def issues_in(text: str) -> list[IssueRequest]:
    """Returns the issues that a message asks to have resolved, and then those that it links to."""
    text = _own_words(text)
    asked = [each for order in _orders_in(text) for each in _named(order["issues"], resolves=True)]
    linked = [each for link in re.findall(_LINK, text) for each in _named(link, resolves=False)]
    return asked + linked


def says_nothing_else(text: str) -> bool:
    """Returns whether a message asks for an issue, and leaves an agent nothing else to go on."""
    text = _own_words(text, instead="some quoted words")
    orders = _orders_in(text)
    for order in reversed(orders):
        text = f"{text[: order.start()]} {text[order.end() :]}"
    return bool(orders) and len(re.findall(r"\w+", _ASIDE.sub("", text))) < 2


def starts_afresh(tx: Transaction, text: str, current: Task) -> bool:
    """Returns whether a message opens with an order for an issue that the current task is not on.

    It is then other work, which should not share that task's pull request.
    """
    text = _own_words(text)
    first = next(iter(_orders_in(text)), None)
    if first is None or first.start() or first.groupdict().get("joined"):
        return False
    if re.match(r"(?i),? (?:too|as well)\b", text[first.end() :]):
        return False
    asked = _named(first["issues"], resolves=True)[0]
    own = {current.issue, *(each.number for each in issues_in(current.description))}
    return asked.number not in own and not is_item_of(tx, current, asked)


def is_item_of(tx: Transaction, task: Task, asked: IssueRequest) -> bool:
    """Returns whether "issue 2" may be the second point in the task's last report or review."""
    if asked.names_github:
        return False
    for key in (task.id, *task.reviews[-1:]):
        text = report.text if (report := tx.get(Report, str(key))) else ""
        is_numbered = re.search(rf"(?im)^[#*\s]*(?:issue )?{asked.number}[.):]", text)
        has_enough = len(re.findall(r"(?m)^[-*] ", text)) >= asked.number
        is_of_faults = key != task.id or re.search(r"(?i)\b(?:issues|problems|findings)\b", text)
        if is_numbered or (has_enough and (is_of_faults or task.review)):
            return True
    return False


def _own_words(text: str, instead: str = "\N{HORIZONTAL ELLIPSIS}") -> str:
    """Returns a message without code, quotations, struck-out words, bold or runs of spaces."""
    plain = _NOT_THE_SENDERS.sub(instead, text).replace("**", "")
    plain = re.sub(rf"\[[^\]\n]{{0,300}}\]\(({_LINK})\)", r"\1", plain)
    return re.sub(r"[^\S\n]+", " ", plain).strip()


def _orders_in(text: str) -> list[re.Match[str]]:
    """Finds each order to resolve issues. One after "and" is void in a sentence with a hedge."""
    if alone := _ALONE.fullmatch(text):
        return [alone]
    return [
        order
        for order in _ORDER.finditer(text)
        if not (
            order["joined"]
            and _HEDGE.search(re.split(r"[.!?\n]\s", text[: order.start()][-300:])[-1])
        )
    ]


def _named(words: str, *, resolves: bool) -> list[IssueRequest]:
    """Returns each issue in a run of numbers and links."""
    found, names_github = [], bool(re.search(r"(?i)\b(?:github|gh) ", words))
    for each in re.findall(rf"{_LINK}|[0-9]+", words, re.I):
        if link := re.match(r"(?i)https?://(?:www\.)?(.+?)/issues/([0-9]+)", each):
            found.append(IssueRequest(int(link[2]), link[1], resolves, names_github=True))
        else:
            found.append(IssueRequest(int(each), None, resolves, names_github))
    return found
