"""Stands in for as much of GitHub as the real `gh` needs to open a pull request or an issue."""

import json

from ringback_local.demo.fakes.loopback import LoopbackServer
from tests.support.github_rest import GitHubRest

HOST, TOKEN = "github.localhost", "rehearsal-github-token"
_REPOSITORY = {
    "id": "R1",
    "name": "orchard",
    "owner": {"login": "me"},
    "hasIssuesEnabled": True,
    "viewerPermission": "WRITE",
    "defaultBranchRef": {"name": "main"},
}


class GitHubApi(LoopbackServer):
    def __init__(self):
        super().__init__()
        self.pull_requests, self.issues = [], []
        self.rest = GitHubRest(self.pull_requests)

    def host(self, orchard):
        """Makes origin a repository here. Returns what `gh` needs, to talk plain HTTP to it."""
        self.rest.orchard = orchard
        address = f"git@{HOST}:me/orchard.git"
        orchard.git("config", "--global", f"url.{orchard.remote}.insteadOf", address)
        orchard.git("remote", "set-url", "origin", address)
        proxies = {"HTTP_PROXY": self.url, "HTTPS_PROXY": self.url}
        return proxies | {"GH_HOST": HOST, "RINGBACK_AGENT_ENVIRONMENT": ",".join(proxies)}

    def answer(self, exchange):
        if TOKEN not in exchange.headers.get("Authorization", ""):
            exchange.reply(401, {"message": "Bad credentials"})
            return
        if not exchange.path.endswith("/graphql"):
            self.rest.answer(exchange)
            return
        asked = json.loads(exchange.body)
        if "createPullRequest" in asked["query"]:
            link = f"http://{HOST}/me/orchard/pull/{len(self.pull_requests) + 7}"
            made = asked["variables"]["input"] | {"id": "P1", "url": link, "state": "OPEN"}
            self.pull_requests.append(made)
            exchange.reply(200, {"data": {"createPullRequest": {"pullRequest": _shown(made)}}})
        elif "createIssue" in asked["query"]:
            self.issues.append(asked["variables"]["input"])
            made = {"id": "I1", "url": f"http://{HOST}/me/ringback/issues/{len(self.issues)}"}
            exchange.reply(200, {"data": {"createIssue": {"issue": made}}})
        elif "IssueRepositoryInfo" in asked["query"] or "query RepositoryInfo" in asked["query"]:
            exchange.reply(200, {"data": {"repository": _REPOSITORY}})
        else:
            given = asked.get("variables") or {}
            listed = [
                _shown(each)
                for each in self.pull_requests
                if given.get("headRefName") in (None, each["headRefName"])
                and each["state"] in (given.get("states") or [each["state"]])
            ]
            found = _REPOSITORY | {"pullRequests": {"nodes": listed}}
            exchange.reply(200, {"data": {"repository": found}})


def _shown(pull_request):
    """Leaves out what GitHub's schema has only in the input that makes one."""
    return {k: v for k, v in pull_request.items() if k not in ("draft", "repositoryId")}
