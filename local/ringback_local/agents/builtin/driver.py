"""Carries out one run of the built-in agent."""

from pathlib import Path

from ringback_local.agents import endings
from ringback_local.agents.builtin.api import Model
from ringback_local.agents.builtin.budget import Budget, StoppedShort
from ringback_local.agents.builtin.history import History
from ringback_local.agents.builtin.loop import Agent, Run
from ringback_local.agents.driver_io import DriverIO, drive
from ringback_local.agents.protocol import Answered, Ended, Session
from ringback_local.agents.shell import Shell


async def work(link: DriverIO) -> Ended:
    try:
        return await _converse(link)
    except StoppedShort as stop:
        return stop.ended
    except OSError as error:  # Such as a full disk, under its history.
        return endings.error("The built-in agent", str(error))


async def _converse(link: DriverIO) -> Ended:
    start, run = link.start, run_of(link)
    if start.session is None:
        history = History.new(run.histories)
    elif found := History.find(run.histories, start.session):
        history = found.fork() if start.forks else found
    else:
        return endings.SESSION_MISSING
    agent = Agent(run, history)
    agent.tell(start.prompt)
    link.send(Session(id=history.id))
    while True:
        account = await agent.answer(link.waiting_followups)
        if not (followups := link.waiting_followups()):
            return link.done(account)
        link.send(Answered(account=account))
        for text in followups:
            agent.tell(text)


def run_of(link: DriverIO) -> Run:
    start, options = link.start, link.start.options
    assert start.model
    assert start.key
    model = Model(
        start.model,
        Budget(start.budget_usd, link.send),
        key=start.key,
        url=options["url"],
        retries=options["retries"],
    )
    return Run(link, Shell(link), model, Path(options["histories"]))


if __name__ == "__main__":
    drive(lambda link: link.until_stopped(work(link)))
