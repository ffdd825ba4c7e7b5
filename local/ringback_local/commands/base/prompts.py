"""Asks a question at the terminal until the answer is acceptable."""

from collections.abc import Callable

from rich.prompt import Prompt

from ringback_local.machine.console import say
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.home import Home, variable_for
from ringback_runtime.settings.schema import is_secret


def ask_for(
    home: Home, name: str, question: str, default: str = "", *, optional: bool = False
) -> bool:
    """Asks for the setting `name`, and saves the answer. False if it was optional and skipped."""
    if (variable := variable_for(name)) in home.environment:
        raise RingbackError(
            f"{variable} is empty or wrong, and overrides setup; correct or unset it"
        )
    return until_accepted(
        question,
        lambda typed: home.set(name, typed),
        secret=is_secret(name),
        default=default,
        optional=optional,
    )


def until_accepted(
    question: str,
    save: Callable[[str], object],
    *,
    secret: bool = False,
    optional: bool = False,
    default: str = "",
) -> bool:
    """Asks a question until `save` takes the answer without raising `RingbackError`.

    Returns False if the question was optional and the answer was empty.
    """
    while True:
        typed = Prompt.ask(question, password=secret, default=default, show_default=bool(default))
        try:
            if typed := typed.strip():
                save(typed)
            if typed or optional:
                return bool(typed)
        except RingbackError as error:
            say(f"{error}.", "red")
