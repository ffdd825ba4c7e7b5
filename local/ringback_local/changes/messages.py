"""Writes a task's commit messages, and its pull request's title and description.

The owner's words come first, then the agent's, and failing those Ringback's own, from the change.
An agent's words mention nobody, close no issue and skip no check.
"""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import PurePosixPath

from ringback_local.changes.history import History
from ringback_local.changes.ledger import Ledger
from ringback_local.changes.records import Differences, side
from ringback_local.changes.task_changes import TaskChanges
from ringback_runtime.tasks.commit_message import CommitMessage, Part, message_of, split
from ringback_runtime.tasks.evidence import Check, check_in_words
from ringback_runtime.tasks.proof import Proof
from ringback_runtime.text.literal import encodable, visible

FINDINGS = "<!-- What Ringback found -->"
"""The line that starts Ringback's own part of a description, which comes last."""
END_OF_FINDINGS = "<!-- End of what Ringback found -->"
BREAK = "\N{ZERO WIDTH SPACE}"
"""After an at sign, it keeps GitHub from seeing a mention."""

_LONGEST_SUBJECT = 72
_MOST_LISTED = 20
_LABEL = "**From Ringback, not the agent:**"
_CONVENTIONAL = re.compile(r"[a-z]+(?:\([^()]*\))?!?: ")
_KINDS = {
    "docs": ("*.md", "*.rst", "docs/*"),
    "test": ("test*/*", "*/test*/*", "test_*", "*/test_*", "*_test.*", "*.test.*", "*.spec.*"),
    "ci": (".github/workflows/*", ".gitlab-ci.yml"),
}
_TEMPLATE = re.compile(r"(?:\.github/|docs/)?pull_request_template(?:\.\w+|/[^/]+\.md)?", re.I)
_HEADING = re.compile(r"^#{1,6} +(.+?)[ \t\r]*$", re.M)
_FOR_A_SUMMARY = re.compile(r"summary|descri|what|change|overview", re.I)
_CLOSING = re.compile(
    r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)(?![^\W_])[\s:*_~`]{0,20}"
    r"(?=[\[<\\]{0,3}(?:(?:[\w.-]+/[\w.-]+)?#\d|GH-\d|https?://\S+/(?:issues|pull)/\d)"
    r"|\[[^\]]{0,200}\]\(\S+/(?:issues|pull)/\d)",
    re.I,
)
_SKIPPING = re.compile(r"\[((?:skip|no) (?:ci|actions)|(?:ci|actions) skip)\]", re.I)
_AT = re.compile(r"(?<![A-Za-z0-9])@+(?=\w)")


class Messages:
    """The words for one task's commits in one repository, and for its pull request."""

    def __init__(
        self, changes: TaskChanges, history: History, stored: CommitMessage | None = None
    ) -> None:
        self._changes, self._history = changes, history
        self._stored = stored or message_of(changes.installation.context().read(), changes.task.key)

    def first(self, change: Differences, commits: Sequence[str] = ()) -> str:
        """Returns the message for all of a task's change. `commits` are the agent's own."""
        subject, body = self._part("subject"), self._part("body")
        if not subject:
            subject, listed = split(self._from_commits(commits) or self._from_change(change))
            body = body if "body" in self._stored.owners else listed
        return f"{subject}\n\n{body}".strip()

    def further(self, change: Differences, since: int) -> str:
        """Returns the message for what a task has changed since its run `since`."""
        if not (steps := [each for each in self._stored.steps if each.run > since]):
            return self._from_change(change)
        main = next(each for each in steps if each.run == steps[-1].run)
        if main.is_owners:
            return main.text
        subject, body = split(main.text)
        others = "\n".join(f"- {split(each.text)[0]}" for each in steps if each is not main)
        return self.for_commit("\n\n".join(filter(None, (subject, body, others))))

    def leftovers(self, change: Differences) -> str:
        """Returns the message for what a run left uncommitted on a branch that it switched to."""
        run = self._changes.task.run
        return self.further(change, run - 1) if run > 1 else self.first(change)

    def description(self, message: str, base: str | None) -> str:
        """Returns the pull request's description, in the template that the commit `base` has.

        `message` is the commit message, which serves if nobody has written a description.
        """
        stored = self._stored
        if "description" in stored.owners:
            return stored.description
        subject, body = split(message)
        if "body" in stored.owners and not stored.description:
            text = body or subject
        else:
            text = _for_github(self._without_private_paths(stored.description or body or subject))
        template = self._template(base) if base else ""
        if set(_HEADING.findall(template)) & set(_HEADING.findall(text)):
            return text
        return _filled(template, text)

    def findings(self, check: Check | None, proof: Proof) -> str:
        """Returns Ringback's own part of the description, with nothing of the owner's machine."""
        if check and check.result:
            said = check_in_words(check.model_copy(update={"explanation": ""}))
            if proof.new_tests or proof.old_tests:  # It names tests, which the task may have named.
                said += f" {_for_github(self._without_private_paths(proof.for_others))}".rstrip()
        else:
            said = "I ran no tests."
        issue = self._changes.task.issue
        closing = [f"Closes #{issue}"] if issue else []
        return "\n\n".join([FINDINGS, "---", f"{_LABEL} {said}", *closing, END_OF_FINDINGS])

    def for_commit(self, text: str) -> str:
        """Returns words that a task could have written, made safe for a commit or a title."""
        text = _CLOSING.sub(_not_closing, self._without_private_paths(text))
        text = re.sub(r"(?im)^skip-checks:", "skip checks:", _SKIPPING.sub(r"(\1)", text))
        scope = re.match(r"[a-z]+\(@[\w.-]+/[\w.-]+\)!?: |", text)  # It names a package.
        assert scope
        return scope[0] + _AT.sub("", text[scope.end() :])

    def _part(self, part: Part) -> str:
        text: str = getattr(self._stored, part)
        return text if part in self._stored.owners else self.for_commit(text)

    def _without_private_paths(self, text: str) -> str:
        """Returns text with no secret, and with paths that do not show where the project lies."""
        changes = self._changes
        text = re.sub(
            rf"{re.escape(str(changes.installation.copies))}/[^/\s]+/[^/\s]+/[^/\s]+/", "", text
        )
        for folder, short in ((changes.folder.top, ""), (changes.installation.owners_home, "~/")):
            whole = rf"(?<![\w.-]){re.escape(str(folder))}"
            text = re.sub(rf"{whole}(?![\w-])", short[:1] or ".", re.sub(f"{whole}/", short, text))
        return changes.installation.context().redact(encodable(text))

    def _from_commits(self, commits: Sequence[str]) -> str:
        """Returns the message of the agent's one commit, or else the subjects of them all."""
        messages = [self._history.message(each) for each in commits[:_MOST_LISTED]]
        if len(messages) > 1:
            subjects = [split(each)[0] for each in messages]
            messages = ["\n".join([subjects[0], "", *(f"- {each}" for each in subjects[1:])])]
        return self.for_commit("".join(messages))

    def _from_change(self, change: Differences) -> str:
        """Returns a message that names the changed files, in the style of the repository's."""
        verbs = {
            visible(encodable(path)).replace("\n", " "): (
                "update" if old and new else "add" if new else "remove"
            )
            for path, (old, new) in change.items()
        }
        prefix = f"{_kind_of(list(change))}: " if self._mostly(_CONVENTIONAL) else ""
        subject, body = _naming(verbs), ""
        if len(prefix + subject) > _LONGEST_SUBJECT:
            verb = min(verbs.values()) if len(set(verbs.values())) == 1 else "update"
            subject = f"{verb} {len(verbs)} file{'s' if len(verbs) > 1 else ''}"
            listed = [f"- {verb.title()} {path}" for path, verb in verbs.items()]
            if (more := len(listed) - _MOST_LISTED) > 0:
                listed[_MOST_LISTED:] = [f"- And {more} more"]
            body = "\n".join(listed)
        if not self._mostly(
            re.compile(rf"(?:{_CONVENTIONAL.pattern}|(?!{_CONVENTIONAL.pattern}))[a-z]")
        ):
            subject = subject[:1].upper() + subject[1:]
        return self.for_commit(f"{prefix}{subject}\n\n{body}".strip())

    def _mostly(self, pattern: re.Pattern[str]) -> bool:
        """Returns whether most of the repository's recent subjects start with a pattern."""
        return 2 * sum(bool(pattern.match(each)) for each in self._subjects) > len(self._subjects)

    @cached_property
    def _subjects(self) -> list[str]:
        options = ("-30", "--no-merges", "--no-show-signature", "--format=%s")
        return (self._history.git.answer("log", *options) or "").splitlines()

    def _template(self, commit: str) -> str:
        """Returns the pull request template in a commit. Of several to choose from, none is."""
        files = self._history.files_at(commit)
        found = [p for p in files if _TEMPLATE.fullmatch(p) and files[p].startswith("100")]
        usual = [each for each in found if "template/" not in each.lower()]
        if not (usual or len(found) == 1):
            return ""
        return encodable(self._history.wide("cat-file", "blob", files[(usual or found)[0]][7:]))


def agents_commits(changes: TaskChanges, history: History, ledger: Ledger) -> list[str]:
    """Lists the commits that the task's agent made and that still stand, oldest first."""
    moves = changes.whole(ledger).repositories.get("")
    tips = side(moves.refs, 1) if moves else {}
    tips = {name: tip for name, tip in tips.items() if name.startswith(("HEAD", "refs/heads/"))}
    own = set(ledger.commits).difference(ledger.kept_commits)
    if not (tips and own):
        return []
    most = f"--max-count={len(own) + 200}"
    listed = history.wide("rev-list", "--topo-order", "--no-merges", most, *tips.values()).split()
    return [each for each in reversed(listed) if each in own]


def _not_closing(keyword: re.Match[str]) -> str:
    """Returns a keyword such as "Fixes" with a word after it, so that it only refers."""
    return f"{keyword[0]}{'' if keyword[0][-1].isspace() else ' '}issue "


def _for_github(text: str) -> str:
    """Returns an agent's Markdown so that it acts on nobody, and hides nothing that follows it."""
    text = re.sub(r"&(?:#0*64|#x0*40|commat);", "@", text, flags=re.I)
    text = re.sub(r"&(?:#0*35|#x0*23|num);", "#", text, flags=re.I)
    text = re.sub(r"<!--.*?-->", "", text, flags=re.S).replace("<!--", "&lt;!--")
    text = text.replace(_LABEL.strip("*"), "")
    text = _AT.sub(lambda at: at[0] + BREAK, _CLOSING.sub(_not_closing, text))
    fence = ""
    for marks, rest in re.findall(r"^ {0,3}(`{3,}|~{3,})(.*)$", text, re.M):
        if not fence and "`" not in rest:
            fence = marks
        elif fence and marks.startswith(fence) and not rest.strip():
            fence = ""
    unclosed = text.lower().count("<details") - text.lower().count("</details")
    return "\n".join([text.strip(), *filter(None, [fence]), *["</details>"] * unclosed])


def _filled(template: str, text: str) -> str:
    """Returns a template with text in its section for a summary. No box is ticked."""
    headings = list(_HEADING.finditer(template))
    if not headings:
        return f"{text}\n\n{template}".strip()
    at = next((each for each in headings if _FOR_A_SUMMARY.search(each[1])), headings[0]).end()
    return f"{template[:at].rstrip()}\n\n{text}\n\n{template[at:].strip()}".strip()


def _naming(verbs: dict[str, str]) -> str:
    """Returns a phrase such as "update a.py and b.py, add c.py"."""
    said = []
    for verb in ("update", "add", "remove"):
        if names := [PurePosixPath(path).name for path, each in verbs.items() if each == verb]:
            said.append(f"{verb} {' and '.join(filter(None, (', '.join(names[:-1]), names[-1])))}")
    return ", ".join(said) or "update"


def _kind_of(paths: list[str]) -> str:
    """Returns the Conventional Commits type that files' names show. They never show a fix."""
    for kind, patterns in _KINDS.items():
        if all(any(fnmatchcase(path, each) for each in patterns) for path in paths):
            return kind
    return "chore"
