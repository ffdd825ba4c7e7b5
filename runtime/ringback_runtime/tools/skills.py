"""Stores the skills that each machine has, so that the voice model's briefing can name them."""

from pydantic import BaseModel

from ringback_runtime.store.records import Prose, Record
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tools.by_machine import KEY, current, renewed, stored

MOST_SKILLS = 40


class Skill(BaseModel):
    """The name and description of a skill that a machine's coding agents have."""

    name: Prose
    description: Prose


class Skills(Record):
    """The one record that lists every machine's skills."""

    kind = "skills"

    key: str = KEY
    by_machine: dict[str, list[Skill]] = {}


def skills_of(tx: Transaction) -> dict[str, str]:
    """Returns the description of every skill on any machine, by name."""
    lists = current(tx, stored(tx, Skills).by_machine).values()
    return {each.name: each.description for skills in lists for each in skills}


def publish_skills(tx: Transaction, machine: str | None, skills: list[Skill]) -> None:
    """Stores the list of one machine's skills, if it has changed."""
    before = stored(tx, Skills).by_machine
    if (after := renewed(tx, before, machine, skills)) != before:
        tx.put(Skills(by_machine=after))
