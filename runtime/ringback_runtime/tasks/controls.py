"""Changes the model, plan mode, agent, issue or findings of a task that has begun."""

from ringback_runtime import audit
from ringback_runtime.channels.chat import LONGEST_SAYS, Button
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.agents import DEFAULT_MODEL
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks import outages
from ringback_runtime.tasks.chat_posts import post_remark, save_and_show
from ringback_runtime.tasks.fuzzy_names import match_agent
from ringback_runtime.tasks.machines import agent_names, machines_for
from ringback_runtime.tasks.review import Finding
from ringback_runtime.tasks.runs import Claim, held
from ringback_runtime.tasks.task import EarlierAgent, State, Task


def set_model(tx: Transaction, task: Task, model: str, *, by: str) -> None:
    """Gives a task another model, and so ends any wait for the one that it had."""
    if model != task.model:
        _stop_waiting(tx, task)
        task.earlier_model, task.model = task.model, model
    audit.record(tx, "switched", by, f"Its model is now {model}.", task=task.id)
    if task.state is State.QUEUED:
        save_and_show(tx, task)
    else:
        tx.put(task)


def drop_model(tx: Transaction, claim: Claim, refused: str) -> str:
    """Puts a task back on its earlier model, and returns the name of the one that it now has."""
    task = held(tx, claim)
    if task.model == refused:  # The owner may have named another already.
        task.model, task.earlier_model = task.earlier_model or DEFAULT_MODEL, None
        tx.put(task)
    return model_in_words(task.model)


def model_in_words(model: str | None) -> str:
    return model if model and model != DEFAULT_MODEL else "its agent's usual model"


def set_planning(tx: Transaction, task: Task, is_on: bool, *, by: str) -> None:
    """Puts a task in plan mode, or takes it out. A review has no such mode."""
    if task.review:
        raise RingbackError(f"task {task.id} is a review, which can only ever read")
    task.is_planning = is_on
    audit.record(tx, "switched", by, f"Plan mode is {'on' if is_on else 'off'}.", task=task.id)
    tx.put(task)


def agents_on_offer(tx: Transaction, task: Task) -> list[str]:
    """Returns the other agents that could take on a task that a usage limit is holding up."""
    found = outages.holding(tx, task, machines_for(tx, task))
    is_trying = task.state is State.RUNNING and any(each.trying == task.key for each in found)
    if not (is_trying or task.state is State.QUEUED):
        return []
    return list(dict.fromkeys(name for each in found for name in each.other_agents))


def switch_buttons(tx: Transaction, task: Task) -> list[Button]:
    """Returns a button for each agent that could take the task on."""
    buttons = (
        Button(label=f"Carry on with {name}"[:40], says=f"/switch {task.id} {name}")
        for name in agents_on_offer(tx, task)
    )
    return [each for each in buttons if len(each.says.encode()) <= LONGEST_SAYS]


def offered_agent(tx: Transaction, task: Task, heard: str) -> str:
    """Returns the agent that `heard` names, or raises unless it could take the task on."""
    agent = match_agent(heard, agent_names(tx, task.project))
    if agent == task.agent:
        raise RingbackError(f"task {task.id} is already with {agent}")
    if agent not in (offered := agents_on_offer(tx, task)):
        if offered:
            raise RingbackError(
                f"{agent} cannot take task {task.id} on; {' or '.join(offered)} can"
            )
        raise RingbackError(
            f"task {task.id} stays with {task.agent}, since it is not waiting at a usage limit"
            " that another agent on its machine could get it past"
        )
    return agent


def hand_over(tx: Transaction, task: Task, agent: str, *, by: str) -> None:
    """Has another agent carry a task on at once, in place of one that is at its usage limit.

    The task keeps its changes and what is left of its budget. If it is running, that is only a try
    which the model has yet to answer, and queueing it again ends that run.
    """
    _stop_waiting(tx, task)
    session = None if task.shares_session else task.session
    task.earlier_agents.append(EarlierAgent(name=task.agent, session=session))
    task.agent, task.model, task.earlier_model, task.summary = agent, None, None, ""
    task.session, task.session_usd, task.shares_session = None, 0, False
    if task.state is State.RUNNING:
        task.move(State.QUEUED)
    audit.record(tx, "switched", by, f"It carries on with {agent}.", task=task.id)
    save_and_show(tx, task)


def note_issue(tx: Transaction, claim: Claim, number: int) -> None:
    """Records the issue that a task is to resolve, unless it has one already."""
    if (task := held(tx, claim)).issue is None:
        task.issue = number
        tx.put(task)


def note_reviewer(tx: Transaction, claim: Claim, agent: str) -> None:
    """Records the agent that a review's machine has chosen for it."""
    task = held(tx, claim)
    assert task.review
    task.agent, task.review.chooses_agent = agent, False
    tx.put(task)


def note_findings(tx: Transaction, claim: Claim, findings: list[Finding], left_out: int) -> None:
    """Records a review's findings. Only a list that differs from the last can be sent again."""
    task = held(tx, claim)
    assert task.review
    if findings != task.review.findings:
        task.review.findings, task.review.left_out, task.review.is_sent = findings, left_out, False
        tx.put(task)


def remark(tx: Transaction, claim: Claim, words: str) -> bool:
    """Posts Ringback's own words about a running task, and returns False if it has no chat."""
    return post_remark(tx, held(tx, claim), words)


def _stop_waiting(tx: Transaction, task: Task) -> None:
    """Ends a task's wait for the model that it is about to leave."""
    outages.take_back_news(tx, task)
    if task.effort and task.effort.waits:
        task.effort.not_before, task.effort.waits, task.effort.outages = 0, 0, []
        task.summary = ""
