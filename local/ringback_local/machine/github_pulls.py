"""Reads a pull request, its checks and its reviews through `gh api`, and acts on it.

It uses GitHub's REST API, whose answers do not vary with the version of `gh`.
"""

import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from ringback_local.machine.environment import outside_projects
from ringback_local.machine.github import run_gh
from ringback_local.machine.installation import Installation
from ringback_runtime.errors import RingbackError
from ringback_runtime.pull_requests.merges import METHODS
from ringback_runtime.pull_requests.sight import CheckRun, Comment, Outcome, Sight
from ringback_runtime.tasks.pull_request import PullRequestState
from ringback_runtime.text.literal import encodable, visible
from ringback_runtime.text.wording import shortened

_LINK = re.compile(r"https?://([\w.-]+)/([\w.-]+/[\w.-]+)/pull/(\d+)")
_PAGE_SIZE = 100
_MOST_PAGES = 10
_MOST_AUTHORS = 10
"""How many authors' permissions one look asks for."""
_LONGEST_NAME = 100
_WITH_COLOURS = "--allow-escape-sequences"
"""A new `gh` prints a coloured log only with this, and an old one does not know it."""
_SIGNED_OUT = 4
"""The exit status of a `gh` that has no sign-in."""
_OUTCOMES: dict[str | None, Outcome] = {
    **dict.fromkeys((None, "pending"), "running"),
    **dict.fromkeys(("failure", "error", "timed_out", "startup_failure"), "failed"),
    **dict.fromkeys(("skipped", "neutral"), "skipped"),
    "success": "passed",
}
_SETTINGS = {"merge": "merge_commit", "squash": "squash_merge", "rebase": "rebase_merge"}


class Refused(RingbackError):
    """Raised when GitHub says no, and would say so again. A rate limit is not one of these."""

    def __init__(self, status: int, words: str) -> None:
        super().__init__(words)
        self.status = status


class RemotePullRequest:
    """One pull request on GitHub, reached with the owner's sign-in."""

    def __init__(self, installation: Installation, url: str) -> None:
        if (link := _LINK.fullmatch(url)) is None:
            raise Refused(404, "its link is not one of GitHub's")
        self._installation, self._environment = installation, outside_projects(installation)
        self._host, self._repository, self._pull = link[1], f"repos/{link[2]}", f"/pulls/{link[3]}"

    def sight(self) -> Sight:
        """Returns the pull request and its checks, without its reviews."""
        pull = self._get(self._pull)
        head, base = pull["head"]["sha"], pull["base"]
        if pull["state"] != "open":
            return Sight(_state_of(pull), head, base["ref"])
        checks, merge_state = self._checks(head), pull["mergeable_state"]
        has_failed = any(each.outcome == "failed" for each in checks)
        return Sight(
            "open",
            head,
            base["ref"],
            can_merge=pull["mergeable"],
            merge_state=merge_state,
            is_draft=bool(pull.get("draft")),
            checks=checks,
            base_checks=self._checks(base["sha"]) if has_failed else (),
            required=self._required(base["ref"]) if merge_state in ("blocked", "behind") else (),
        )

    def is_beside(self, url: str) -> bool:
        """Returns whether a link is to a pull request of the same repository."""
        link = _LINK.fullmatch(url)
        return link is not None and (link[1], f"repos/{link[2]}") == (self._host, self._repository)

    def destination(self) -> tuple[PullRequestState, str]:
        """Returns the pull request's state, and the branch that it goes or went into."""
        pull = self._get(self._pull)
        return _state_of(pull), pull["base"]["ref"]

    def move_to(self, base: str) -> None:
        """Changes the branch that the pull request goes into."""
        self._api(self._pull, "--method=PATCH", f"--raw-field=base={base}")

    def comments(self, known: Collection[str], strangers: Collection[str]) -> tuple[Comment, ...]:
        """Returns the review comments whose marks are not `known`, with their authors' permissions.

        GitHub calls anyone who may read a private repository a collaborator, so that is not used.
        """
        found = [each for each in self._comments() if each.mark not in known]
        authors = dict.fromkeys(each.author for each in found if each.author not in strangers)
        permissions = {each: self._permission(each) for each in list(authors)[:_MOST_AUTHORS]}
        return tuple(replace(each, permission=permissions.get(each.author)) for each in found)

    def log_of(self, check: CheckRun) -> str:
        """Returns a check's log, or failing that what the check says of itself."""
        if check.job:
            with suppress(Refused):
                return self._api(f"/actions/jobs/{check.job}/logs")
        return check.output

    def run_again(self, workflow_run: int) -> None:
        """Has GitHub run the failed jobs of one run of a workflow again."""
        self._api(f"/actions/runs/{workflow_run}/rerun-failed-jobs", "--method=POST")

    def merge_method(self, base: str) -> str:
        """Returns the first way to merge that the repository and the branch's rules both allow."""
        repository = self._get("")
        methods = [each for each in METHODS if repository.get(f"allow_{_SETTINGS[each]}")]
        for rule in self._rules(base):
            allowed = rule.get("parameters", {}).get("allowed_merge_methods", METHODS)
            if rule["type"] == "required_linear_history":
                allowed = ("squash", "rebase")
            methods = [each for each in methods if each in allowed]
        if not methods:
            raise RingbackError("the repository allows your sign-in no way to merge")
        return methods[0]

    def merge(self, head: str, method: str) -> None:
        """Merges the pull request. GitHub refuses unless `head` is still its last commit."""
        fields = (f"--raw-field=sha={head}", f"--raw-field=merge_method={method}")
        self._api(f"{self._pull}/merge", "--method=PUT", *fields)

    def _checks(self, commit: str) -> tuple[CheckRun, ...]:
        """Returns a commit's checks, less those of a workflow's run that a later one replaced.

        A run counts as a check itself while it has jobs still to start, or if it started none.
        """
        runs = []
        try:
            runs = self._all("/actions/runs", "workflow_runs", f"&head_sha={commit}")
        except Refused as refused:
            if refused.status != 404:  # That is a server without Actions.
                raise
        runs.sort(key=lambda run: run["id"])
        latest = {(run["workflow_id"], run["event"]): run for run in runs}.values()
        by_suite = {run["check_suite_id"]: run for run in runs}
        checks = []
        for each in self._all(f"/commits/{commit}/check-runs", "check_runs"):
            run = by_suite.get((each["check_suite"] or {}).get("id"))
            if run is None or run in latest:
                checks.append(_check_of(each, run))
        for run in latest:
            outcome = _OUTCOMES.get(run["conclusion"], "halted")
            own = {each.outcome for each in checks if each.workflow_run == run["id"]}
            if not own or (outcome == "running" and outcome not in own):
                checks.append(CheckRun(_name(run["name"] or "of a workflow"), outcome))
        for each in self._all(f"/commits/{commit}/status", "statuses"):
            outcome = _OUTCOMES.get(each["state"], "halted")
            checks.append(CheckRun(_name(each["context"]), outcome, each["description"] or ""))
        return tuple(checks)

    def _required(self, base: str) -> tuple[str, ...]:
        """Returns the checks that a branch's protection or its rulesets require."""
        protection = self._get(f"/branches/{quote(base)}").get("protection", {})
        names = list(protection.get("required_status_checks", {}).get("contexts", []))
        for rule in self._rules(base):
            required = rule.get("parameters", {}).get("required_status_checks", [])
            names += [each["context"] for each in required]
        return tuple(map(_name, names))

    def _rules(self, base: str) -> list[Any]:
        """Returns the rules for a branch. Not every plan and server has any."""
        with suppress(Refused):
            return self._all(f"/rules/branches/{quote(base)}")
        return []

    def _comments(self) -> Iterator[Comment]:
        """Yields people's comments in reviews that stand. An approval's own text asks nothing."""
        reviews = self._all(f"{self._pull}/reviews")
        void = {each["id"] for each in reviews if each["state"] in ("PENDING", "DISMISSED")}
        asking = [each for each in reviews if each["state"] in ("CHANGES_REQUESTED", "COMMENTED")]
        on_lines = self._all(f"{self._pull}/comments") if reviews else []
        for each in (*asking, *on_lines):
            is_a_persons = each["user"] and each["user"]["type"] == "User"
            if is_a_persons and each.get("pull_request_review_id") not in void:
                # A quotation may be of anybody.
                text = re.sub(r"(?m)^\s*>.*\n?", "", each["body"] or "").strip()
                place = ":".join(str(each[name]) for name in ("path", "line") if each.get(name))
                mark = f"{'comment' if place else 'review'} {each['id']}"
                if text:
                    yield Comment(mark, each["user"]["login"], encodable(text), encodable(place))

    def _permission(self, login: str) -> str:
        try:
            return str(self._get(f"/collaborators/{quote(login)}/permission")["permission"])
        except Refused:
            return "none"

    def _all(self, path: str, name: str = "", query: str = "") -> list[Any]:
        """Returns the items of a listing, which are under `name` if it has one.

        Anybody can add comments, so those are cut short. Checks must be seen in full.
        """
        items = []
        for page in range(1, _MOST_PAGES + 1):
            answer = self._get(f"{path}?per_page={_PAGE_SIZE}&page={page}{query}")
            items += (more := answer[name] if name else answer)
            if len(more) < _PAGE_SIZE:
                return items
        if name:
            raise Refused(422, "it has more checks than I can read")
        return items

    def _get(self, path: str) -> Any:
        try:
            return json.loads(self._api(path))
        except ValueError:
            raise RingbackError("what answered was not GitHub") from None

    def _api(self, path: str, *options: str) -> str:
        """Returns the answer to one request about the repository."""
        request = ("api", f"--hostname={self._host}", *options, self._repository + path)
        done = run_gh(self._installation, self._environment, *request)
        if done.returncode and _WITH_COLOURS in done.stderr:
            done = run_gh(self._installation, self._environment, *request, _WITH_COLOURS)
        if done.returncode == 0:
            return done.stdout
        said = " ".join(done.stderr.split()).removeprefix("gh: ")[:200]
        if done.returncode == _SIGNED_OUT:
            raise Refused(401, "gh is not signed in")
        status = re.search(r"HTTP (4\d\d)", said)
        if status and status[1] not in ("408", "429") and "rate limit" not in said.lower():
            raise Refused(int(status[1]), f"GitHub said: {said}")
        raise RingbackError(f"gh failed ({said})")


def _state_of(pull: dict[str, Any]) -> PullRequestState:
    return "open" if pull["state"] == "open" else "merged" if pull["merged"] else "closed"


def _check_of(check: dict[str, Any], run: dict[str, Any] | None) -> CheckRun:
    """Reads one of GitHub's check runs. `run` is that of the workflow whose job it is, if any."""
    parts = (check["output"][name] for name in ("title", "summary", "text"))
    return CheckRun(
        _name(check["name"]),
        _OUTCOMES.get(check["conclusion"], "halted"),
        output="\n".join(filter(None, parts)),
        job=check["id"] if run else None,
        workflow_run=run["id"] if run else None,
        is_from_comment=bool(run and re.search("review|comment", run["event"])),
    )


def _name(text: str) -> str:
    """Returns a check's name, fit to be shown in a sentence."""
    return shortened(" ".join(visible(encodable(text)).split()), _LONGEST_NAME)
