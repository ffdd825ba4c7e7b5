"""The owner in chat, who asks for work, adds to it, and answers what the chats show."""

import re
from contextlib import suppress
from copy import copy
from itertools import chain, islice

from ringback_runtime.delivery.posts import Post
from ringback_runtime.store.interface import Unavailable
from ringback_runtime.tasks.task import UNFINISHED, Task
from tests.chaos.agent import LABEL
from tests.chaos.evidence import Yes, new_job, new_label
from tests.chaos.hosts import PROJECTS
from tests.support.chat_service import Writing

_ANSWERS = ("Allow", "Allow", "Deny", "Deny", "Allow for this task")


def has_room(host, most_tasks):
    """More work than Ringback can get through would only lengthen the wait at the end."""
    with suppress(Unavailable):
        view = host.read()
        tasks = chain.from_iterable(view.scan(Task, state) for state in UNFINISHED)
        posts = chain.from_iterable(view.scan(Post, bot) for bot in view.settings.bots)
        return _are_fewer(tasks, most_tasks) and _are_fewer(posts, 2 * most_tasks)
    return False


def _are_fewer(records, limit):
    return len(list(islice(records, limit))) < limit


def ask_for_work(trial, host, bots):
    random = trial.random("chat")
    while not trial.is_calm.wait(random.uniform(0.5, 3)):
        bot = random.choice(bots)
        if len(bot.unacknowledged) > 1 or not has_room(host, most_tasks=4):
            continue
        recent = re.findall(r"^Task (\d+) in", "\n".join(m.text for m in bot.messages[-4:]), re.M)
        if recent and random.random() < 0.35:
            label, task = new_label(random, "note"), int(random.choice(recent))
            trial.seen.followups[label] = task
            bot.write(Writing(f"/task {task} mind {label}", bot.owner))
        else:
            project, (_, words) = random.choice(list(PROJECTS)), new_job(random)
            bot.write(Writing(f"/new in {project}, {words}", bot.owner))


def answer_requests(trial, bots):
    random, answered = trial.random("answers"), set()
    while not trial.is_over.wait(0.3):
        for bot in bots:
            for message in map(copy, list(bot.messages)):
                if (bot, message.id) in answered:
                    continue
                if "Allow" in message.buttons:
                    _answer(trial, bot, message, random)
                elif 'Send "approvals"' in message.text:
                    bot.write(Writing("approvals", bot.owner))
                answered.add((bot, message.id))


def _answer(trial, bot, message, random):
    answer, code = random.choice(_ANSWERS), message.buttons["Allow"].split()[1]
    if answer != "Deny":
        trial.seen.yeses.append(Yes(LABEL.search(message.text)[0], code, answer != "Allow"))
    if random.random() < 0.7:
        bot.tap(message, answer, bot.owner)
    else:
        bot.write(Writing(message.buttons[answer], bot.owner))
    trial.seen.work.add("verdicts in chat")
