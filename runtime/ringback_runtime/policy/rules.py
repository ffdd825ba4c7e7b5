"""Rates a request. The strictest matching rule wins, and one that matches none is `confirm`.

`deny` rules read a command's words, so they catch the honest mistake and the obvious attempt. A
disguised attempt is stopped by the sandbox, and outside the sandbox the owner is told the whole
command first.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import pairwise

from ringback_runtime.policy import git, shell
from ringback_runtime.policy.footprint import Footprint, footprint_of
from ringback_runtime.policy.owners_rules import OwnersRule
from ringback_runtime.policy.places import Places
from ringback_runtime.policy.request import AT_PRIVATE_ADDRESS, Level, Rating, Request

_LONGEST_COMMAND = 100_000
_RINGBACK_LAUNCHES = {("run", "ringback"), ("uvx", "ringback"), ("-m", "ringback_local")}
_ELEVATORS = {"sudo", "sudoedit", "su", "doas", "pkexec", "run0"}
# The last label rules out addresses, which a phone call cannot tell from a machine at home.
_PUBLIC_DOMAIN = re.compile(r"(?:[a-z0-9-]{1,63}\.)+(?!(?:local|localhost|internal)$)[a-z]{2,63}")


@dataclass(frozen=True)
class Rule:
    """A built-in rule: a test of a request, and the level and reason given when it matches."""

    level: Level
    name: str
    reason: str
    matches: Callable[[Footprint], bool]

    @property
    def rating(self) -> Rating:
        return Rating(level=self.level, rule=self.name, reason=self.reason)


def _touches_credentials(it: Footprint) -> bool:
    """Returns whether a request names a credential file or a store of credentials.

    The owner can list a file that is merely named like one as readable, but never a store.
    """
    places = it.places
    listed = places.copy.listed if places.copy else ()
    return any(
        places.is_credential_store(path) if path in listed else places.is_credential(path)
        for path in it.guarded(it.named)
    )


def _touches_ringback(it: Footprint) -> bool:
    """Returns whether a request names Ringback's data, writes its code or runs its commands.

    Its `workspace` commands are allowed inside the sandbox.
    """
    return (
        any(map(it.places.is_private, it.guarded(it.named)))
        or any(map(it.places.is_installed, it.written))
        or not all(
            it.request.sandboxed and name.partition(".")[0] == "workspace"
            for words in it.script.commands
            for name in _ringback_commands(words)
        )
    )


def _ringback_commands(words: shell.Words) -> list[str]:
    """Returns the subcommand of each launch of Ringback in a command's words."""
    positions = [n + 2 for n, pair in enumerate(pairwise(words)) if pair in _RINGBACK_LAUNCHES]
    if words[0] == "ringback":
        positions.append(1)
    return ["".join(words[n : n + 1]) for n in positions]


def _changes_workspace(it: Footprint) -> bool:
    """Returns whether a request may write in the project's `.metaproject` folder.

    The sandbox stops such a write by itself, so a sandboxed command may name the folder freely.
    """
    paths = it.written if it.request.sandboxed else it.maybe_written
    return any(map(it.places.is_inside_workspace, it.guarded(paths)))


def _changes_git_controls(it: Footprint) -> bool:
    """Returns whether a request may change git's hooks or settings outside a task's own copy."""
    edits = [words for words in it.script.commands if git.edits_config(words)]
    if it.places.copy:
        edits = [words for words in edits if {"--global", "--system"} & {*words}]
    return (
        any(map(it.places.is_git_control, it.guarded(it.maybe_written)))
        or any(map(it.places.is_inside_git, it.guarded(it.written)))
        or (bool(edits) and not (it.places.copy and it.request.sandboxed))
    )


def _touches_agent_settings(it: Footprint) -> bool:
    """Returns whether a request names an agent's settings file, or may write in its folder.

    A task's sandbox stops such a write by itself, so a command there may run a skill's script.
    """
    paths = it.written if it.request.sandboxed and it.places.copy else it.maybe_written
    return any(map(it.places.is_agent_settings, it.guarded(it.named))) or any(
        map(it.places.is_inside_agent_folder, it.guarded(paths))
    )


def _opens_owners_folder(it: Footprint) -> bool:
    """Returns whether a read or write goes to the owner's folder instead of the task's copy.

    Only a task whose copy is at another path can name that folder. Readable files may be read.
    """
    copy, target = it.places.copy, it.target
    if not (copy and target) or it.places.is_tasks_own(target):
        return False
    return target.is_relative_to(copy.original) and bool(
        it.written or not it.places.is_readable(target)
    )


def _reads_one_outside_file(it: Footprint) -> bool:
    """Returns whether a task with a copy reads one file, not a folder, beyond what it may read."""
    if not (it.places.copy and it.target and it.request.kind == "read"):
        return False
    return not (_stays_in_project(it) or it.places.reach(it.target).is_dir())


def _stays_in_project(it: Footprint) -> bool:
    """Returns whether a request opens one of the task's own files, or reads a readable one."""
    if (target := it.target) is None:
        return False
    return it.places.is_tasks_own(target) or (not it.written and it.places.is_readable(target))


def _unsandboxed_words(it: Footprint) -> shell.Words:
    """Returns the words of a plain command that runs outside the sandbox, and otherwise none."""
    return () if it.request.sandboxed else it.script.plain or ()


def _push_words(it: Footprint) -> shell.Words:
    """Returns an unsandboxed plain command's words, ready to be tested as a push.

    It drops the `-C FOLDER` by which Ringback names a submodule that it pushes for a task.
    """
    words = _unsandboxed_words(it)
    return words[:1] + words[3:] if it.places.copy and words[1:2] == ("-C",) else words


def _runs_project_files(it: Footprint) -> bool:
    """Returns whether an unsandboxed push or commit could run files that the task can change."""
    if not (words := _unsandboxed_words(it)):
        return False
    match git.subcommand(it.script.commands[0]):
        case ("push" | "commit" as action, *_):
            if it.places.copy:
                # Ringback makes a push itself, after the copy's hooks have run in the sandbox.
                is_ringbacks = _push_words(it)[1] == "push" and not it.request.lacks_sandbox
                return not is_ringbacks or it.repository.has_settings_that_run_project_files()
            # An option before the action can choose another repository, or other hooks.
            return words[1] != action or it.repository.may_run_project_files(action)
    return False


RULES = (
    Rule(Level.DENY, "credentials", "it touches credentials", _touches_credentials),
    Rule(Level.DENY, "ringback", "it touches Ringback's own files or controls", _touches_ringback),
    Rule(
        Level.DENY,
        "sudo",
        "it runs as another user",
        lambda it: any(words[0] in _ELEVATORS for words in it.script.commands),
    ),
    Rule(Level.DENY, "git-controls", "it changes git's hooks or settings", _changes_git_controls),
    Rule(Level.DENY, "agent-settings", "it touches an agent's settings", _touches_agent_settings),
    Rule(Level.DENY, "workspace", "it changes the project's workspace", _changes_workspace),
    Rule(
        Level.DENY,
        "owners-folder",
        "it is in the owner's folder, and the task's copy of that is its working folder",
        _opens_owners_folder,
    ),
    Rule(
        Level.CONFIRM,
        "git-hooks",
        "git would run hooks or other files that the task could have changed",
        _runs_project_files,
    ),
    Rule(
        Level.CONFIRM,
        "new-tool",
        "a tool runs outside the sandbox whenever it is used",
        lambda it: it.request.kind == "install",
    ),
    Rule(
        Level.CONFIRM,
        "guarded-files",
        "agents, editors and git run or obey such files as you, unasked",
        lambda it: it.request.kind == "apply" and not it.request.detail,
    ),
    Rule(
        Level.ASK,
        "git-push",
        "it pushes to a named remote, without force, deletion or tags",
        lambda it: it.repository.is_plain_push(_push_words(it)),
    ),
    Rule(
        Level.ASK,
        "git-commit",
        "it makes a plain commit outside the sandbox",
        lambda it: not it.places.copy and git.is_plain_commit(_unsandboxed_words(it)),
    ),
    Rule(
        Level.ASK,
        "withheld",
        "it reads a credential file of the project's, which its commands then have too",
        lambda it: it.request.kind == "read" and any(map(it.places.is_withheld, it.named)),
    ),
    Rule(Level.ASK, "outside-file", "it reads a file outside the project", _reads_one_outside_file),
    Rule(
        Level.ASK,
        "domain",
        "it reaches one domain",
        lambda it: it.request.kind == "network" and is_public_name(it.request.subject),
    ),
    Rule(
        Level.ASK,
        "question",
        "the agent wants the owner's opinion",
        lambda it: it.request.kind in ("question", "plan"),
    ),
    Rule(Level.ALLOW, "project-files", "it stays inside the project", _stays_in_project),
    Rule(
        Level.ALLOW,
        "sandboxed",
        "it runs inside the sandbox",
        lambda it: it.request.kind == "command" and it.request.sandboxed,
    ),
)

_LISTED_DOMAIN = Rating(level=Level.ALLOW, rule="listed-domain", reason="the project lists it")
_TRUSTED = Rating(level=Level.ALLOW, rule="trusted", reason="the project is trusted")
_UNMATCHED = Rating(level=Level.CONFIRM, rule="default", reason="no rule covers it")
_UNSANDBOXED = Rating(
    level=Level.CONFIRM,
    rule="default",
    reason="it runs as you, outside the sandbox, where it can reach all your files and keys",
)
_PRIVATE = Rating(
    level=Level.CONFIRM,
    rule="default",
    reason="it leads into your home or office network, and the project's domains do not name it",
)
_BESIDE_PROJECT = Rating(
    level=Level.CONFIRM, rule="default", reason="a group is held to its project"
)
_MCP_TOOL = Rating(level=Level.ASK, rule="mcp-tool", reason="it uses one of your MCP tools")
_TOO_LONG = Rating(level=Level.DENY, rule="too-long", reason="it is over 100,000 characters long")
_UNRATED = Rating(level=Level.DENY, rule="unrated", reason="Ringback could not tell what it does")


def rate(
    request: Request,
    places: Places,
    ask_commands: Sequence[str] = (),
    *,
    domains: Sequence[str] = (),
    trusted: bool = False,
    owners_rules: Sequence[OwnersRule] = (),
) -> Rating:
    """Rates a request by the built-in rules, the owner's rules and the project's settings.

    What the owner set for the project can spare them a question, but never lifts `deny`. A request
    that cannot be analysed is denied.
    """
    if request.kind == "command" and len(request.subject) > _LONGEST_COMMAND:
        return _TOO_LONG
    try:
        it = footprint_of(request, places)
        matching = [
            rule.rating
            for rule in (*RULES, _listed_commands_rule(ask_commands))
            if rule.matches(it)
        ]
        matching += [rule.rating for rule in owners_rules if rule.loosens(it)]
        floors = [floor for rule in owners_rules if (floor := rule.floor(it))]
    except Exception:
        return _UNRATED
    rating = strictest([*floors, *(matching or [_default_for(request, places)])])
    if floors or rating.level in (Level.ALLOW, Level.DENY):
        return rating
    if request.kind == "network" and _is_listed(request.subject, domains):
        return _LISTED_DOMAIN
    # A question has no answer but the owner's, and trust was given to work in a sandbox.
    is_owners_to_say = request.kind in ("question", "install", "apply")
    if trusted and not is_owners_to_say and not request.lacks_sandbox:
        return _TRUSTED
    return rating


def _default_for(request: Request, places: Places) -> Rating:
    """Returns the rating of a request that no rule matches: `confirm`, but for an MCP tool."""
    if request.kind == "network" and request.subject.endswith(AT_PRIVATE_ADDRESS):
        return _PRIVATE
    if request.kind == "mcp":  # Not a rule, which would outrank the owner's `allow`.
        return _MCP_TOOL
    if request.kind == "apply":
        return _BESIDE_PROJECT
    return _UNSANDBOXED if request.kind == "command" and places.copy else _UNMATCHED


def rate_without_policy(request: Request, places: Places, cause: str) -> Rating:
    """Rates a request when policy.toml cannot be read: all but questions and plans are denied.

    Any of the owner's rules might have denied the request.
    """
    if request.kind in ("question", "plan"):  # These do nothing, and can tell the owner.
        return rate(request, places)
    reason = f"tasks can do nothing until the owner repairs the policy file: {cause}"
    return Rating(level=Level.DENY, rule="policy-file", reason=reason)


def is_public_name(host: str) -> bool:
    """Returns whether a host is named as one on the internet is, so that one tap can allow it."""
    return bool(_PUBLIC_DOMAIN.fullmatch(host))


def _is_listed(subject: str, domains: Sequence[str]) -> bool:
    """Returns whether a host is among a project's domains. Wildcards match only public names.

    At a private address, one as wide as `*` or `*.com` does not match.
    """
    if (host := subject.removesuffix(AT_PRIVATE_ADDRESS)) != subject:
        domains = [each for each in domains if each.removeprefix("*.").count(".")]
    return host in domains or (is_public_name(host) and any(fnmatchcase(host, d) for d in domains))


def strictest(ratings: Iterable[Rating]) -> Rating:
    """Returns the strictest of the ratings, or the default `confirm` if there are none."""
    return max(ratings, key=lambda rating: list(Level).index(rating.level), default=_UNMATCHED)


def pushes(command: str) -> bool:
    """Returns whether a shell command runs `git push` anywhere in it."""
    commands = shell.parse(command[:_LONGEST_COMMAND]).commands
    return any(git.subcommand(words)[:1] == ("push",) for words in commands)


def _listed_commands_rule(commands: Sequence[str]) -> Rule:
    """Returns the rule that rates exactly these commands `ask` outside the sandbox."""
    listed = {shell.parse(command).plain for command in commands}
    return Rule(
        Level.ASK,
        "listed",
        "the owner listed this exact command",
        lambda it: _unsandboxed_words(it) in listed,
    )
