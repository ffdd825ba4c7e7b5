"""Stands in for GitHub's REST API, as far as pull requests, their checks and issues need it.

Heads, conflicts and merges come from the real bare repository. An answer has only some of the
fields that GitHub's has, and none that it lacks.
"""

import itertools
import re
import subprocess
import threading
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from tests.support.specs import Sent

_REPOSITORY = "/repos/me/orchard"
_WHEN = "2026-03-02T09:00:00Z"
_RUNS = 500_000
"""What a workflow run's id is above that of its check suite."""
_ROUTES = []


class Refusal(Exception):
    """An error's status and message."""


def route(method, pattern):
    def enter(function):
        _ROUTES.append((method, re.compile(_REPOSITORY + pattern), function))
        return function

    return enter


class GitHubRest:
    """A test sets these attributes, and calls the methods that come before `answer`."""

    def __init__(self, pull_requests):
        self.pull_requests = pull_requests
        """As GraphQL gives them, with `url`, `state`, `headRefName` and `baseRefName`."""
        self.orchard = None
        self.permissions = {"me": "admin"}
        self.merge_methods = {"merge", "squash", "rebase"}
        self.needs_review = False
        self.required = []
        """The checks that the base branch's protection requires."""
        self.rules = []
        self.ci = None
        """A function that is given each commit when its checks are first asked for."""
        self.on_rerun = None
        """A function that is given a commit whose failed jobs are to be run again."""
        self.is_rate_limited = False
        self.is_answering = threading.Event()
        """While this is clear, requests hang."""
        self.is_answering.set()
        self.requests, self.answers = [], []
        self._ids, self._lock = itertools.count(1001), threading.RLock()
        self._issues, self._comments, self._reviews, self._line_comments = {}, {}, {}, {}
        self._checks, self._statuses, self._logs, self._tested = {}, {}, {}, set()
        self._suites = {}

    def add_issue(self, number, title, body, by="me", state="open"):
        link = f"http://github.localhost/me/orchard/issues/{number}"
        self._issues[number] = self._written(by, body, link) | {
            "number": number,
            "title": title,
            "state": state,
            "labels": [],
            "updated_at": _WHEN,
        }

    def comment(self, number, body, by="me"):
        """Adds to the conversation of an issue or a pull request."""
        self._comments.setdefault(number, []).append(self._written(by, body))

    def review(self, number, state, body="", by="me", lines=()):
        """Submits a review. Each of `lines` is a path, a line's number and a comment on it."""
        head = self.head(number)
        made = self._written(by, body) | {"state": state, "commit_id": head}
        made["submitted_at"] = made.pop("created_at")
        self._reviews.setdefault(number, []).append(made)
        for path, line, words in lines:
            place = {"path": path, "line": line, "pull_request_review_id": made["id"]}
            self._line_comments.setdefault(number, []).append(self._written(by, words) | place)

    def check(self, commit, name, conclusion, log="", event="pull_request", attempt=1):
        """Adds a check run, in place of any of that name. With no conclusion it is still going.

        It is a job of the workflow's run for `event`, or with no event another app's check. Each
        `attempt` is a run of its own, as when a workflow is set off twice.
        """
        suite = self._suites.setdefault((commit, event, attempt), next(self._ids))
        made = {
            "id": next(self._ids),
            "name": name,
            "head_sha": commit,
            "status": "completed" if conclusion else "in_progress",
            "conclusion": conclusion,
            "app": {"slug": "github-actions" if event else "other"},
            "check_suite": {"id": suite},
            "output": {"title": None, "summary": None, "text": None},
        }
        if event:
            stamped = (f"2026-03-02T09:00:00.0000000Z {line}\n" for line in log.splitlines())
            self._logs[made["id"]] = "".join(stamped).encode()
        else:
            made["output"]["summary"] = log
        self._checks.setdefault(commit, {})[suite, name] = made

    def status(self, commit, context, state, description=None):
        made = {"id": next(self._ids), "context": context, "state": state}
        self._statuses.setdefault(commit, {})[context] = made | {"description": description}

    def head(self, number):
        return self.git("rev-parse", self._pull(number)["headRefName"])

    def git(self, *arguments):
        return self.orchard.git("-C", str(self.orchard.remote), *arguments).strip()

    @property
    def writes(self):
        return [f"{sent.method} {sent.path}" for sent in self.requests if sent.method != "GET"]

    def answer(self, exchange):
        url = urlsplit(exchange.path)
        if found := re.fullmatch(r"/logs/(\d+)", url.path):  # GitHub keeps these on another host.
            exchange.reply(200, self._logs[int(found[1])], {"Content-Type": "text/plain"})
            return
        path = f"{url.path}?{url.query}".removesuffix("?")
        body = exchange.payload() if exchange.body else None
        sent = Sent(exchange.command, path, exchange.headers.get_content_type(), body)
        self.requests.append(sent)
        self.is_answering.wait()
        try:
            with self._lock:
                status, value, headers = self._route(sent, url)
        except Refusal as refusal:
            status, value, headers = refusal.args[0], {"message": refusal.args[1]}, {}
        self.answers.append((sent, status, value))
        exchange.reply(status, value, headers)

    def _route(self, sent, url):
        if self.is_rate_limited:
            raise Refusal(403, "API rate limit exceeded for user ID 1.")
        query = dict(parse_qsl(url.query))
        for method, pattern, function in _ROUTES:
            if method == sent.method and (found := pattern.fullmatch(url.path)):
                named = (
                    int(x) if re.fullmatch(r"\d{1,9}", x) else unquote(x) for x in found.groups()
                )
                value = function(self, *named, sent.payload or query)
                return value if isinstance(value, tuple) else _page(value, url, query)
        raise Refusal(404, "Not Found")

    @route("GET", "")
    def _repository(self, _):
        return {
            "full_name": "me/orchard",
            "default_branch": "main",
            "allow_merge_commit": "merge" in self.merge_methods,
            "allow_squash_merge": "squash" in self.merge_methods,
            "allow_rebase_merge": "rebase" in self.merge_methods,
        }

    @route("GET", "/branches/(.+)")
    def _get_branch(self, name, _):
        required = {"contexts": self.required, "checks": []}
        return {"name": name, "protection": {"required_status_checks": required}}

    @route("GET", "/rules/branches/(.+)")
    def _get_rules(self, _name, _):
        return self.rules

    @route("GET", r"/pulls/(\d+)")
    def _get_pull(self, number, _):
        pull = self._pull(number)
        head, base = self.head(number), self.git("rev-parse", pull["baseRefName"])
        is_open = pull["state"] == "OPEN"
        can_merge = bool(self._merged_tree(base, head)) if is_open else None
        return {
            "number": number,
            "html_url": pull["url"],
            "title": pull.get("title", ""),
            "body": pull.get("body"),
            "state": "open" if is_open else "closed",
            "merged": pull["state"] == "MERGED",
            "draft": bool(pull.get("draft")),
            "user": _user("me"),
            "head": {"ref": pull["headRefName"], "sha": head},
            "base": {"ref": pull["baseRefName"], "sha": base},
            "mergeable": can_merge,
            "mergeable_state": self._mergeable_state(number, can_merge),
        }

    @route("PATCH", r"/pulls/(\d+)")
    def _edit_pull(self, number, asked):
        self._pull(number).update({name: asked[name] for name in asked.keys() & {"title", "body"}})
        if "base" in asked:
            self._pull(number)["baseRefName"] = asked["base"]
        return self._get_pull(number, {})

    @route("PUT", r"/pulls/(\d+)/merge")
    def _merge(self, number, asked):
        pull, method = self._get_pull(number, {}), asked.get("merge_method", "merge")
        head, base = pull["head"]["sha"], pull["base"]["sha"]
        if asked.get("sha", head) != head:
            raise Refusal(409, "Head branch was modified. Review and try the merge again.")
        if method not in self.merge_methods:
            raise Refusal(405, f"{method.title()} merges are not allowed on this repository.")
        if pull["mergeable_state"] == "blocked" and self.permissions["me"] != "admin":
            raise Refusal(405, "At least 1 approving review is required.")
        if not pull["mergeable"]:
            raise Refusal(405, "Pull Request is not mergeable")
        parents = ["-p", base, *(["-p", head] if method == "merge" else [])]
        who = ("-c", "user.name=GitHub", "-c", "user.email=noreply@github.localhost")
        tree = self._merged_tree(base, head)
        made = self.git(*who, "commit-tree", tree, *parents, "-m", f"{pull['title']} (#{number})")
        self.git("update-ref", f"refs/heads/{pull['base']['ref']}", made, base)
        self._pull(number)["state"] = "MERGED"
        return {"sha": made, "merged": True, "message": "Pull Request successfully merged"}

    @route("GET", r"/pulls/(\d+)/reviews")
    def _get_reviews(self, number, _):
        return self._reviews.get(number, [])

    @route("GET", r"/pulls/(\d+)/comments")
    def _get_line_comments(self, number, _):
        return self._line_comments.get(number, [])

    @route("GET", r"/issues/(\d+)")
    def _get_issue(self, number, _):
        count = {"comments": len(self._comments.get(number, []))}
        if number in self._issues:
            return self._issues[number] | count
        pull = self._get_pull(number, {})  # Every pull request is an issue too.
        shared = {
            name: pull[name] for name in ("number", "html_url", "title", "body", "state", "user")
        }
        return shared | count | {"pull_request": {"html_url": pull["html_url"]}}

    @route("GET", r"/issues/(\d+)/comments")
    def _get_comments(self, number, _):
        self._get_issue(number, {})
        return self._comments.get(number, [])

    @route("GET", r"/collaborators/([^/]+)/permission")
    def _get_permission(self, login, _):
        if login.endswith("[bot]") or login == "ghost":
            raise Refusal(404, f"{login} is not a user")
        level = self.permissions.get(login, "read")  # As in any public repository.
        return {"permission": level, "role_name": level, "user": _user(login)}

    @route("GET", r"/commits/(\w+)/check-runs")
    def _get_checks(self, commit, _):
        return _counted("check_runs", self._checks_of(commit))

    @route("GET", r"/commits/(\w+)/status")
    def _get_statuses(self, commit, _):
        self._checks_of(commit)
        statuses = list(self._statuses.get(commit, {}).values())
        states = {each["state"] for each in statuses} or {"pending"}
        state = "failure" if states & {"error", "failure"} else min(states)
        return _counted("statuses", statuses) | {"state": state, "sha": commit}

    @route("GET", "/actions/runs")
    def _get_runs(self, query):
        checks, runs = self._checks_of(query["head_sha"]), []
        for (commit, event, _), suite in self._suites.items():
            if commit == query["head_sha"] and event:
                ends = {each["conclusion"] for each in checks if each["check_suite"]["id"] == suite}
                end = next((x for x in (None, "failure", "cancelled") if x in ends), "success")
                run = {"id": suite + _RUNS, "name": "CI", "workflow_id": 1, "event": event}
                run |= {"check_suite_id": suite, "head_sha": commit, "conclusion": end}
                runs.insert(0, run | {"status": "completed" if end else "in_progress"})
        return _counted("workflow_runs", runs)

    @route("POST", r"/actions/runs/(\d+)/rerun-failed-jobs")
    def _rerun(self, run, _):
        [(commit, *which)] = [key for key, suite in self._suites.items() if suite + _RUNS == run]
        for each in self._checks_of(commit):
            if each["check_suite"]["id"] + _RUNS == run and each["conclusion"] == "failure":
                self.check(commit, each["name"], None, "", *which)
        if self.on_rerun:
            self.on_rerun(commit)
        return 201, {}, {}

    @route("GET", r"/actions/jobs/(\d+)/logs")
    def _get_log(self, job, _):
        if job not in self._logs:
            raise Refusal(404, "Not Found")
        return 302, b"", {"Location": f"http://api.github.localhost/logs/{job}"}

    def _pull(self, number):
        for each in self.pull_requests:
            if each["url"].endswith(f"/{number}"):
                return each
        raise Refusal(404, "Not Found")

    def _checks_of(self, commit):
        if self.ci and commit not in self._tested:
            self._tested.add(commit)
            self.ci(commit)
        return list(self._checks.get(commit, {}).values())

    def _merged_tree(self, base, head):
        try:
            return self.git("merge-tree", "--write-tree", base, head)
        except subprocess.CalledProcessError:
            return None

    def _mergeable_state(self, number, can_merge):
        if not can_merge:
            return "unknown" if can_merge is None else "dirty"
        is_approved = any(each["state"] == "APPROVED" for each in self._reviews.get(number, []))
        checks = self._checks_of(self.head(number))
        passed = {each["name"] for each in checks if each["conclusion"] == "success"}
        if (self.needs_review and not is_approved) or not passed.issuperset(self.required):
            return "blocked"
        ends = {each["conclusion"] for each in checks}
        return "clean" if ends <= {"success", "skipped", "neutral"} else "unstable"

    def _written(self, login, body, link="http://github.localhost/me/orchard"):
        """Anyone with a role is a COLLABORATOR to GitHub, even one who may only read."""
        relation = "COLLABORATOR" if login in self.permissions else "NONE"
        return {
            "id": next(self._ids),
            "user": _user(login),
            "body": body,
            "html_url": link,
            "created_at": _WHEN,
            "author_association": "OWNER" if login == "me" else relation,
        }


def _user(login):
    return {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}


def _counted(name, items):
    return {"total_count": len(items), name: items}


def _page(value, url, query):
    """Cuts a listing to the page that was asked for, and links to the next."""
    is_counted = isinstance(value, dict) and "total_count" in value
    name = next(key for key in value if isinstance(value[key], list)) if is_counted else None
    if not isinstance(items := value[name] if name else value, list):
        return 200, value, {}
    page, size = int(query.get("page", 1)), min(int(query.get("per_page", 30)), 100)
    part = items[(page - 1) * size : page * size]
    following = url._replace(query=urlencode(query | {"page": page + 1})).geturl()
    link = {"Link": f'<{following}>; rel="next"'} if page * size < len(items) else {}
    return 200, value | {name: part} if name else part, link
