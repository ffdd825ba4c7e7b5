"""How a scripted model asks one agent for the same few things. `agents/` has one for each."""

import json
from importlib import import_module
from pathlib import Path

from tests.support.scripted_model import tool_results

AGENTS = sorted(path.stem for path in Path(__file__).with_name("agents").glob("*.py"))


def dialect_of(name, live, stack):
    return import_module(f"tests.support.agents.{name}").Agent(live, stack, name)


class Dialect:
    """Each adds `command`, `read`, `create`, `edit`, `to_dos` and `lose_sessions`."""

    service = None
    """What the owner is told has a usage limit."""
    gives_price = False

    def __init__(self, live, stack, name):
        """`stack` ends with the test, for a server of its own."""
        self.live, self.model, self.name = live, live.model, name
        live.environment["RINGBACK_AGENT"] = name

    def script(self, cue, *replies):
        self.model.agent(cue, *replies)

    def run(self, *replies, cue="do the work"):
        self.script(cue, *replies)
        return self.live.perform("dispatch_task", description=cue, project="orchard")["task_id"]

    @property
    def requests(self):
        return self.model.agent_requests

    @property
    def last_request(self):
        return json.dumps(self.requests[-1])

    @property
    def results(self):
        """What its tools have given the model."""
        return tool_results(self.requests[-1])
