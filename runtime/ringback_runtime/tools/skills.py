"""The skills that each machine has, as the briefing names them."""

from pydantic import BaseModel

from ringback_runtime.store.records import Prose, Record
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tools.by_machine import KEY, current, renewed, stored

MOST_SKILLS = 40


class Skill(BaseModel):
    name: Prose
    description: Prose


class Skills(Record):
    kind = "skills"

    key: str = KEY
    by_machine: dict[str, list[Skill]] = {}


def skills_of(tx: Transaction) -> dict[str, str]:
    lists = current(tx, stored(tx, Skills).by_machine).values()
    return {each.name: each.description for skills in lists for each in skills}


def publish_skills(tx: Transaction, machine: str | None, skills: list[Skill]) -> None:
    before = stored(tx, Skills).by_machine
    if (after := renewed(tx, before, machine, skills)) != before:
        tx.put(Skills(by_machine=after))
