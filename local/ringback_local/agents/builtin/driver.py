"""Carries out one run of the built-in agent."""

from pathlib import Path

from ringback_local.agents import endings
from ringback_local.agents.builtin.api import Model
from ringback_local.agents.builtin.budget import Budget, StoppedShort
from ringback_local.agents.builtin.history import History
from ringback_local.agents.builtin.loop import Agent, Run
from ringback_local.agents.denials import hide_from_git
from ringback_local.agents.driver_io import DriverIO, drive
from ringback_local.agents.models import model_named
from ringback_local.agents.protocol import Answered, Ended, Session
from ringback_local.agents.shell import Shell
from ringback_runtime.settings.agents import DEFAULT_MODEL


async def work(io: DriverIO) -> Ended:
    """Runs the built-in agent to its end, and returns how the run ended."""
    try:
        return await _converse(io)
    except StoppedShort as stop:
        return stop.ended
    except OSError as error:  # Such as a full disk, under its history.
        return endings.error("The built-in agent", str(error))


async def _converse(io: DriverIO) -> Ended:
    """Opens the run's history, and has the agent answer the prompt and then each follow-up."""
    start, run = io.start, run_of(io)
    await io.prompted.wait()
    if start.session is None:
        history = History.new(run.histories)
    elif found := History.find(run.histories, start.session):
        history = found.fork() if start.forks else found
    else:
        return endings.SESSION_MISSING
    await hide_from_git(run.shell, start)
    agent = Agent(run, history)
    agent.tell(start.prompt)
    io.send(Session(id=history.id))
    while True:
        account = await agent.answer(io.waiting_followups)
        if not (followups := io.waiting_followups()):
            return io.done(account)
        io.send(Answered(account=account))
        for text in followups:
            agent.tell(text)


def run_of(io: DriverIO) -> Run:
    """Builds the shell, model client and budget for the run that `io.start` describes."""
    start, options = io.start, io.start.options
    assert start.key
    usual = options["usual_model"]
    model = Model(
        lambda: model_named(usual if io.model in (None, DEFAULT_MODEL) else str(io.model)),
        Budget(start.budget_usd, io.send),
        key=start.key,
        url=options["url"],
        retries=options["retries"],
    )
    return Run(io, Shell(io), model, Path(options["histories"]))


if __name__ == "__main__":
    drive(lambda io: io.until_stopped(work(io)))
