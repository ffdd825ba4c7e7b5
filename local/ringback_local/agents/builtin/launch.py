"""Prepares a run of the built-in agent."""

from pathlib import Path

from ringback_local.agents.adapter import Setup
from ringback_local.agents.builtin.history import History
from ringback_local.agents.instructions import full_instructions, text_of
from ringback_local.agents.models import model_named
from ringback_local.agents.protocol import Launch, Start
from ringback_runtime.errors import RingbackError
from ringback_runtime.policy.places import Places

_RETRIES = 5


def places(setup: Setup, places: Places, run_folder: Path) -> Places:
    """Returns `places` unchanged, since the built-in agent's tools need no folder of their own."""
    return places  # Its history is among Ringback's own files, out of its tools' reach.


def launch(setup: Setup, start: Start, environment: dict[str, str]) -> Launch:
    """Returns what is needed to start the built-in agent's driver, with its model and key."""
    retries = setup.inherited.get("CLAUDE_CODE_MAX_RETRIES", "")
    options = {
        "url": setup.settings.anthropic_api_url,
        "retries": int(retries) if retries.isdecimal() else _RETRIES,
        "histories": str(setup.state.absolute()),
        "usual_model": setup.settings.builtin_model,
    }
    changes = {
        "options": options,
        "key": _key(setup),
        "instructions": full_instructions(start, text_of("plan") if start.plans else ""),
    }
    return Launch(f"{__package__}.driver", environment, start.model_copy(update=changes))


def deny_rules(setup: Setup, start: Start, environment: dict[str, str]) -> list[str]:
    """Lists no rules, since Ringback reads no settings of this agent's."""
    return []


def terminal_command(setup: Setup, session: str) -> list[str]:
    """Always raises, since the built-in agent has no terminal program."""
    raise RingbackError(
        "the built-in agent has no terminal program;"
        " read its conversation with task.export, or continue it with task.followup"
    )


def erase(setup: Setup, session: str) -> None:
    """Deletes a session's history."""
    History.erase(setup.state, session)


def describe(setup: Setup) -> str:
    """Checks that there is an API key, and names the agent and its model for `doctor`."""
    _key(setup)
    return f"the built-in agent, with {model_named(setup.settings.builtin_model)}"


def _key(setup: Setup) -> str:
    """Returns the Anthropic API key, or raises with how to set one."""
    if not setup.settings.anthropic_api_key:
        raise RingbackError("the built-in agent needs anthropic_api_key; run: ringback setup")
    return setup.settings.anthropic_api_key.get_secret_value()
