"""The machines that have joined a deployment. Under `serve` there are none, and no need of any."""

from pydantic import BaseModel

from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.schema import Settings
from ringback_runtime.store.records import Record
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.task import State, Task

ONLINE_SECONDS = 90

_KEY = "all"


class Offer(BaseModel):
    """How one machine has set a project up."""

    agent: str = "claude"
    takes_turns: bool = False
    """No longer read. It is in stored data."""


class Machine(BaseModel):
    installation: str
    """Tells apart two machines that were given one name."""
    projects: list[str]
    offers: dict[str, Offer] = {}
    agents: list[str] = ["claude"]
    bots: list[str] = []
    """Those whose connection it holds, for as long as it is online."""
    online_until: float = 0


class Fleet(Record):
    """One record, so that two machines cannot both take a name or a bot."""

    kind = "fleet"

    machines: dict[str, Machine] = {}


def fleet_of(tx: Transaction) -> Fleet:
    return tx.get(Fleet, _KEY) or Fleet(key=_KEY)


def online(tx: Transaction) -> dict[str, Machine]:
    return {
        name: each for name, each in fleet_of(tx).machines.items() if each.online_until > tx.now
    }


def announce(tx: Transaction, name: str, offer: Machine) -> Machine:
    """Returns the offer as it was taken, without the bots that another machine holds."""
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
    fleet = fleet_of(tx)
    if (machine := fleet.machines.get(name)) and machine.installation == installation:
        machine.online_until = tx.now
        tx.put(fleet)


def project_names(tx: Transaction) -> list[str]:
    """Those of offline machines too, since their work can wait."""
    announced = (name for each in fleet_of(tx).machines.values() for name in each.projects)
    return list(dict.fromkeys([*tx.settings.projects, *announced]))


def offers_in(settings: Settings) -> dict[str, Offer]:
    return {
        name: Offer(agent=project.agent or settings.agent)
        for name, project in settings.projects.items()
    }


def offer_of(tx: Transaction, project: str) -> Offer:
    """This machine's own, or else that of the first that has the project."""
    offers = [offers_in(tx.settings), *(each.offers for each in fleet_of(tx).machines.values())]
    return next((each[project] for each in offers if project in each), Offer())


def agent_names(tx: Transaction, project: str | None = None) -> list[str]:
    machines = [m for m in fleet_of(tx).machines.values() if project in (None, *m.projects)]
    announced = [name for each in machines for name in each.agents]
    return list(dict.fromkeys(announced or tx.settings.agent_names))


def machines_for(tx: Transaction, task: Task) -> list[str]:
    """A task stays on the machine that has its work so far, while that one has the project."""
    able = [
        name
        for name, each in fleet_of(tx).machines.items()
        if task.project in each.projects and task.agent in each.agents
    ]
    return [task.machine] if task.machine in able else able


def why_stranded(tx: Transaction, task: Task) -> str | None:
    """None unless every machine that could run it is offline."""
    able = machines_for(tx, task)
    if not able or not online(tx).keys().isdisjoint(able):
        return None
    if task.chat and task.chat.is_group:
        return "its machine is offline"
    return f"{' and '.join(able)} {'is' if len(able) == 1 else 'are'} offline"


def wait_in_words(tx: Transaction, task: Task) -> str:
    """A sentence to append, or nothing."""
    why = why_stranded(tx, task) if task.state is State.QUEUED else None
    return f" It has to wait, because {why}." if why else ""


def presence(tx: Transaction) -> dict[str, str]:
    return {name: "online" if name in online(tx) else "offline" for name in fleet_of(tx).machines}


def presence_in_words(states: dict[str, str]) -> str:
    return " ".join(f"Machine {name} is {state}." for name, state in states.items())
