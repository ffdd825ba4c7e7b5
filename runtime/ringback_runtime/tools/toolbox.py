"""Stores the declarations of the owner's tools, for each machine that has them."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from ringback_runtime.access.trust import Trust
from ringback_runtime.store.records import Prose, Record
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tools.by_machine import KEY, current, renewed, stored

NAME = r"^[a-z][a-z0-9_]{0,39}$"


class Parameter(BaseModel):
    """One parameter of an owner's tool."""

    model_config = ConfigDict(frozen=True)

    name: str = Field(pattern=NAME)
    type: Literal["str", "int", "float", "bool"]
    choices: tuple[Prose, ...] = ()
    description: Prose = ""
    is_required: bool


class Declaration(BaseModel):
    """What an owner's tool declares: its name, purpose, parameters and whether it needs the PIN."""

    model_config = ConfigDict(frozen=True)

    name: str = Field(pattern=NAME)
    description: Prose
    needs_pin: bool
    only_reads: bool = False
    """Whether it changes and sends nothing, and so needs no key on a call."""
    parameters: tuple[Parameter, ...]

    @property
    def trust(self) -> Trust:
        """The least trust that a caller needs to use the tool."""
        return Trust.PAIRED if self.needs_pin else Trust.CLAIMED

    @property
    def usage(self) -> str:
        """A one-line synopsis, such as `weather city=str [days=int]`."""

        def word(each: Parameter) -> str:
            """Returns a parameter as `name=type`, in brackets if it is optional."""
            given = f"{each.name}={'|'.join(each.choices) or each.type}"
            return given if each.is_required else f"[{given}]"

        return " ".join([self.name, *map(word, self.parameters)])


class Toolbox(Record):
    """The one record that lists every machine's tools."""

    model_config = ConfigDict(defer_build=True)
    kind = "toolbox"

    key: str = KEY
    by_machine: dict[str, list[Declaration]] = {}


def tools_by_machine(tx: Transaction) -> dict[str, list[Declaration]]:
    return current(tx, stored(tx, Toolbox).by_machine)


def declared(tx: Transaction) -> dict[str, Declaration]:
    """Returns the declaration of every tool on any machine, by name."""
    return {each.name: each for tools in tools_by_machine(tx).values() for each in tools}


def publish(tx: Transaction, machine: str | None, tools: list[Declaration]) -> None:
    """Stores the list of one machine's tools, if it has changed."""
    before = stored(tx, Toolbox).by_machine
    if (after := renewed(tx, before, machine, tools)) != before:
        tx.put(Toolbox(by_machine=after))
