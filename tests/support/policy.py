"""An owner's policy file, and the ratings that follow from it."""

import tomlkit

from ringback_local.agents.policy import rating_of
from ringback_local.machine.installation import Installation
from ringback_runtime.policy.request import Request
from ringback_runtime.settings.private_files import replace_file
from ringback_runtime.settings.schema import Project


def rule(level, command=None, **keys):
    """A `[[rule]]` table, whose example is its pattern with the wildcards filled in."""
    pattern = command or keys.get("tool") or keys["path"]
    example = pattern.removesuffix(" ...").replace("*", "x")
    table = {"level": level, "reason": "I said so", "matches": [example], "not_matches": ["/else"]}
    return table | ({"command": command} if command else {}) | keys


class Policy:
    def __init__(self, environment, orchard):
        self.installation, self.orchard = Installation(environment), orchard
        self.file = self.installation.home.policy_file
        self.set_project()

    def set_project(self, **settings):
        self.installation.home.set_project("orchard", Project(path=self.orchard.path, **settings))

    def write(self, *rules):
        replace_file(self.file, tomlkit.dumps({"rule": list(rules)}))

    def rating(self, subject, kind="command", *, project="orchard", is_owners=True, **more):
        request = Request(kind=kind, subject=str(subject), **more)
        places = self.installation.places(self.orchard.path)
        return rating_of(self.installation, request, places, project, is_owners=is_owners)

    def level(self, *request, **more):
        return self.rating(*request, **more).level
