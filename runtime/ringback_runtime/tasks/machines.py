"""Tracks the machines that have joined an AWS deployment, and which tasks each can run.

Under `serve` there are no such machines, and none is needed.
"""

import os

from pydantic import BaseModel

from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.schema import Settings
from ringback_runtime.store.records import Record
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.outages import holding
from ringback_runtime.tasks.task import State, Task

ONLINE_SECONDS = 90
ANNOUNCE_SECONDS = 30

_LATE_SECONDS = 10
_KEY = "all"


class Offer(BaseModel):
    """How one machine has set a project up: the agent that it uses there by default."""

    agent: str = "claude"
    takes_turns: bool = False
    """An unused field, kept because stored data has it."""


class Machine(BaseModel):
    """What one machine has announced: its projects, agents and bots, and how long it is online."""

    installation: str
    """An id that tells apart two machines that were given the same name."""
    projects: list[str]
    offers: dict[str, Offer] = {}
    agents: list[str] = ["claude"]
    bots: list[str] = []
    """The chat bots whose connection this machine holds, for as long as it is online."""
    has_projects_folder: bool = False
    gone: list[str] = []
    """The projects whose folders are missing."""
    is_stuck: bool = False
    """Whether its worker has stopped taking tasks, though the machine still answers."""
    online_until: float = 0

    def is_silent_at(self, now: float) -> bool:
        """Returns whether its next announcement is well overdue, though it may yet be online."""
        return now > self.online_until - ONLINE_SECONDS + ANNOUNCE_SECONDS + _LATE_SECONDS


class Fleet(Record):
    """All the machines that have joined the deployment, by name.

    They are one record, so that two machines cannot both take a name or a bot.
    """

    kind = "fleet"

    machines: dict[str, Machine] = {}


def fleet_of(tx: Transaction) -> Fleet:
    """Returns the record of all machines, which is empty if none has joined."""
    return tx.get(Fleet, _KEY) or Fleet(key=_KEY)


def online(tx: Transaction) -> dict[str, Machine]:
    """Returns the machines that are online now, by name."""
    return {
        name: each for name, each in fleet_of(tx).machines.items() if each.online_until > tx.now
    }


def announce(tx: Transaction, name: str, offer: Machine) -> Machine:
    """Registers a machine as online for `ONLINE_SECONDS`, and returns its entry as saved.

    The entry leaves out bots that another machine holds. It raises if the name is in use.
    """
    others = online(tx)
    if (namesake := others.pop(name, None)) and namesake.installation != offer.installation:
        raise RingbackError(f"another machine is online as {name}; set machine_name on this one")
    taken = {bot for each in others.values() for bot in each.bots}
    fleet = fleet_of(tx)
    bots = [bot for bot in offer.bots if bot not in taken]
    fleet.machines[name] = offer.model_copy(
        update={"bots": bots, "online_until": tx.now + ONLINE_SECONDS}
    )
    tx.put(fleet)
    return fleet.machines[name]


def sign_off(tx: Transaction, name: str, installation: str) -> None:
    """Marks a machine as offline now, unless another installation has since taken its name."""
    fleet = fleet_of(tx)
    if (machine := fleet.machines.get(name)) and machine.installation == installation:
        machine.online_until = tx.now
        tx.put(fleet)


def project_names(tx: Transaction) -> list[str]:
    """Returns the names of the projects on this machine and on every other.

    Offline machines count too, since work can wait for them.
    """
    announced = (name for each in fleet_of(tx).machines.values() for name in each.projects)
    return list(dict.fromkeys([*tx.settings.projects, *announced]))


def offers_in(settings: Settings) -> dict[str, Offer]:
    """Returns the default agent of each project in these settings, as an `Offer`."""
    return {
        name: Offer(agent=project.agent or settings.agent)
        for name, project in settings.projects.items()
    }


def projects_gone(settings: Settings) -> list[str]:
    """Returns the names of the projects in these settings whose folders cannot be found."""
    # Unlike a path's own method, this does not raise on a folder that cannot be entered.
    return [name for name, each in settings.projects.items() if not os.path.isdir(each.path)]  # noqa: PTH112


def offer_of(tx: Transaction, project: str) -> Offer:
    """Returns how a project is set up on this machine, or else on the first machine that has it."""
    offers = [offers_in(tx.settings), *(each.offers for each in fleet_of(tx).machines.values())]
    return next((each[project] for each in offers if project in each), Offer())


def agent_names(tx: Transaction, project: str | None = None) -> list[str]:
    """Returns the agents that the machines have, counting only those with `project` if given.

    If there are no such machines, it returns the agents in the local settings.
    """
    machines = [m for m in fleet_of(tx).machines.values() if project in (None, *m.projects)]
    announced = [name for each in machines for name in each.agents]
    return list(dict.fromkeys(announced or tx.settings.agent_names))


def machines_for(tx: Transaction, task: Task) -> list[str]:
    """Returns the names of the machines that could run a task, whether or not they are online.

    A task stays on the machine that has its work so far, while that machine is able to run it.
    """
    able = [
        name
        for name, each in fleet_of(tx).machines.items()
        if task.project in each.projects and task.agent in each.agents
    ]
    return [task.machine] if task.machine in able else able


def why_machines_offline(tx: Transaction, task: Task) -> str | None:
    """Returns words such as "laptop is offline" if every machine that could run a task is offline.

    Otherwise it returns None. A group chat is not told the machines' names.
    """
    able = machines_for(tx, task)
    if not able or not online(tx).keys().isdisjoint(able):
        return None
    if task.chat and task.chat.is_group:
        return "its machine is offline"
    return f"{' and '.join(able)} {'is' if len(able) == 1 else 'are'} offline"


def wait_in_words(tx: Transaction, task: Task) -> str:
    """Returns a sentence to append if a task's machine, desk or model holds it up."""
    if why := why_machines_offline(tx, task) if task.is_unfinished else None:
        return f" It has to wait, because {why}."
    if task.state is State.QUEUED and task.waits_for_desk:
        return " Your desk is still busy, so it starts when that turn ends."
    if task.state is State.QUEUED and (outages := holding(tx, task, machines_for(tx, task))):
        return f" It has to wait for its model. {outages[0].cause}"
    return ""


def presence(tx: Transaction) -> dict[str, str]:
    """Returns "online" or "offline" for each machine, by name."""
    return {name: "online" if name in online(tx) else "offline" for name in fleet_of(tx).machines}


def presence_in_words(states: dict[str, str]) -> str:
    return " ".join(f"Machine {name} is {state}." for name, state in states.items())
