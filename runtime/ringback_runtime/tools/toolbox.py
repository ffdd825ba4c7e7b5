"""What each machine's tools declare."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from ringback_runtime.access.trust import Trust
from ringback_runtime.store.records import Prose, Record
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tools.by_machine import KEY, current, renewed, stored

NAME = r"^[a-z][a-z0-9_]{0,39}$"


class Parameter(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str = Field(pattern=NAME)
    type: Literal["str", "int", "float", "bool"]
    choices: tuple[Prose, ...] = ()
    description: Prose = ""
    is_required: bool


class Declaration(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str = Field(pattern=NAME)
    description: Prose
    needs_pin: bool
    parameters: tuple[Parameter, ...]

    @property
    def trust(self) -> Trust:
        return Trust.PAIRED if self.needs_pin else Trust.CLAIMED

    @property
    def usage(self) -> str:
        def word(each: Parameter) -> str:
            given = f"{each.name}={'|'.join(each.choices) or each.type}"
            return given if each.is_required else f"[{given}]"

        return " ".join([self.name, *map(word, self.parameters)])


class Toolbox(Record):
    model_config = ConfigDict(defer_build=True)
    kind = "toolbox"

    key: str = KEY
    by_machine: dict[str, list[Declaration]] = {}


def tools_by_machine(tx: Transaction) -> dict[str, list[Declaration]]:
    return current(tx, stored(tx, Toolbox).by_machine)


def declared(tx: Transaction) -> dict[str, Declaration]:
    return {each.name: each for tools in tools_by_machine(tx).values() for each in tools}


def publish(tx: Transaction, machine: str | None, tools: list[Declaration]) -> None:
    before = stored(tx, Toolbox).by_machine
    if (after := renewed(tx, before, machine, tools)) != before:
        tx.put(Toolbox(by_machine=after))
