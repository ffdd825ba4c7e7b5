"""Applies one of the owner's own policy rules to a request.

`allow` loosens, `confirm` and `deny` tighten, and `ask` does both: it is less than the `confirm`
that an unknown command gets, and more than the `allow` that a sandboxed one does.
"""

from dataclasses import dataclass

from ringback_runtime.policy import git
from ringback_runtime.policy.footprint import Footprint
from ringback_runtime.policy.patterns import CommandPattern, PathPattern, ToolPattern
from ringback_runtime.policy.request import Level, Rating


@dataclass(frozen=True)
class OwnersRule:
    """A rule from policy.toml: a command, path or tool pattern, and the rating for what fits."""

    rating: Rating
    pattern: CommandPattern | PathPattern | ToolPattern

    def matches(self, it: Footprint) -> bool:
        """Returns whether the rule gives this request its own level. Its examples are tested so."""
        is_tightening = self.rating.level in (Level.CONFIRM, Level.DENY)
        return self.pattern.catches(it) if is_tightening else self.loosens(it)

    def loosens(self, it: Footprint) -> bool:
        """Returns whether this is an `allow` or `ask` rule that may lower the request's rating."""
        match self.rating.level:
            case Level.ALLOW:
                return self.pattern.covers(it) and not _is_always_asked(it)
            case Level.ASK:
                return self.pattern.covers(it)
        return False

    def floor(self, it: Footprint) -> Rating | None:
        """Returns the lowest rating that this rule lets the request have, or None if it sets none.

        The floor holds whatever else would allow the request.
        """
        if self.rating.level is Level.ALLOW or not (self.loosens(it) or self.pattern.catches(it)):
            return None
        if self.rating.level is Level.ASK and it.request.kind == "command" and not it.script.plain:
            return self.rating.model_copy(update={"level": Level.CONFIRM})
        return self.rating


def _is_always_asked(it: Footprint) -> bool:
    """Returns whether no `allow` rule may free a request: it pushes, commits or lacks a sandbox."""
    # A plain push is `ask` and the strictest rule wins, so `allow` would free only the riskier.
    actions = {git.subcommand(words)[:1] for words in it.script.commands}
    return it.request.lacks_sandbox or not actions.isdisjoint({("push",), ("commit",)})
