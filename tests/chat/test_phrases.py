"""The grammar of short phrases, and the choice of messages for the model. Labels are a model's."""

import pytest

from ringback_runtime.chat.phrases import read_courtesy, read_phrase
from ringback_runtime.chat.readings.candidates import is_candidate

PROJECTS = ("orchard", "billing-v1", "api", "docs")


def each_of(text):
    return [each.strip() for line in text.strip().splitlines() for each in line.split("|")]


COMMANDS = {
    "stop": """
        stop it | cancel | Cancel. | STOP!!! | stop stop stop | stoppp | please stop | pls cancel
        abort | kill it | can you stop it? | could you cancel that please | no, stop | no stop
        wait, stop | stop, that's wrong | never mind, cancel it | stop right now | stop the task
        cancel task 3 | kill #3 | stop task three | task 3 stop | stop the orchard task | stop 🛑
        stop what you're doing | stop working on that | oops wrong project, cancel | **stop it**
        stop everything | cancel all tasks | abort the current run | ok stop... | actually stop that
        stop it, it's taking too long | hey, kill the job | cancel the last one | stop now please
        stop tasks 3 and 4 | task 3, stop it | cancel my last request | that's enough, stop
    """,
    "review": """
        have Codex review task 4 | review task 4 | get a second opinion on task 4 | review it
        second opinion? | can I get a second opinion on that? | ask claude code to review it please
        can you have another agent review the changes | review task four with codex | code review
        codex, review task 4 | get task 4 reviewed | can codex review task 4? | please review
        get a second opinion from my-coder on the last task | review task 4's changes
    """,
    "findings": "send the findings back | send those findings to task 4 | pass on the findings",
    "undo": """
        undo that | revert | revert it please | roll it back | rollback | undo the last change
        undo your changes | revert those changes | undo what you just did | put it back
        no, undo that | that's wrong, revert it | undo task 4 | discard the changes | undo it all
        roll back task 2 | I don't like it, undo | revert task 4's changes | can you undo that?
        undo the changes from task 7 | throw the changes away | nope, revert | undo that one
    """,
    "keep": """
        keep it | keep that | Keep the changes. | looks good, keep it | lgtm keep | yes keep it
        keep task 5 | accept the changes | great, keep those changes, thanks | I'll keep it
        let's keep it 👍 | apply the changes | ok keep them | perfect - keep it
    """,
    "diff": """
        show me the diff | diff please | show diff | what changed? | what did you change?
        let me see the changes | can I see the diff? | what's the diff | send me the diff for task 3
        show me what you changed | which files changed? | task 3 diff | diff for orchard
        what did task 2 change | show the changes so far | view diff | what files did you change?
    """,
    "status": """
        status please | what's the status? | how's it going? | how\u2019s it going | any progress?
        is it green yet? | is the PR green? | is the pull request merged yet?
        is it done yet? | are you done? | done yet? | any update? | still running? | progress?
        status of task 4 | is task 4 finished? | task 4 status | how is orchard going
        how's task 12 doing? | status update | did it finish? | you still working on it?
        billing v1 status | give me a status update | how far along are you? | whats happening
        where are we? | done? | what's it doing now? | how much longer? | project status
    """,
    "tasks": """
        is anything still running? | what's running | anything running right now? | list tasks
        show my tasks | what are you working on? | what tasks are running? | list all tasks please
        which tasks do I have | any tasks running? | task list | what's going on? | running tasks
    """,
    "projects": """
        list projects | list my projects | what projects do I have? | which projects are there?
        show me the projects | my projects | project list | what repos can you work on?
        what are my projects | which projects are available
    """,
    "project": "switch to orchard | which project am I in? | project billing v1",
    "schedules": "list schedules | what's scheduled? | show my schedules",
    "unschedule": "cancel schedule 2 | please delete schedule #2",
}
GUESSES = """
    never mind | forget it | scrap that | commit it | ship it | open a PR | cancel it? | pause
    stop the api | revert #12 | revert docs | keep it?
"""
WORK = """
    stop the server | stop it from crashing | stop logging passwords | cancel the order on timeout
    don't stop | do not undo that | no undo | never stop | keep going | keep it simple | no changes
    keep it under 80 columns | keep the old API | keep it in docs | undo the last migration
    revert the last commit | revert commit 3 | undo is broken | add an undo button | fix the diff
    show the diff between main and dev | diff the two configs | git status | status page | stop()
    what's the status code? | update the status | update it | list the projects in the sidebar
    cancel button | kill the process on port 3000 | task.stop | `stop it` | "cancel" | ~~stop it~~
    > stop it | stop 3 and 4 from overlapping | why did you stop? | did you undo that? | --abort
    what changed in react 19? | is the server running? | show me the logs | run it | push it | do it
    thanks, now add tests | ok do the same for orchard | great, push it | yes | no | go ahead | sure
    make it stop flickering | list tasks by due date | put it back in utils | good changes to make
    stop it and use tabs | roll back the deploy | keep task ids stable | check it | show it | 👎
    ok? | ... | progress bar | 'cancel' | apply the patch to main | thanks page | keep_changes
    is it working? | is that working now? | done | update | switch to tabs | use orchard
"""
THANKS = """
    thanks! | Thank you so much | thx | ty 🙏 | cheers mate | nice work | good job! | well done
    thanks, that worked | much appreciated | thanks for the help :) | keep it up | good night
    hi | hello there | thanks for checking | that fixed it, thanks | very helpful
"""
ASSENT = "ok | 👍 | 👍🏽 | ❤️ | sounds good | perfect, thanks | got it | ok cool | no thanks | LGTM"
FOR_THE_MODEL = """
    how's the login thing going? | is the dark mode one done yet? | did the migration task pass?
    what happened to the search fix? | any news on the refactor? | kill the login thing
    which task touched the footer? | what did the pricing task change | stop it and undo
    what are my schedules? | is anything waiting on me? | tell the login one to use tabs
    what's the status of the billing work? | ring me when it's done
"""
PLAIN_WORK = """
    fix the login bug | add a status page | how does the cache work? | why is test_login failing?
    stop the server from logging passwords | keep going | what does this function do?
    is `ready` set anywhere? | make the task queue retry twice | rename the job runner | push it
    revert the last commit | update the readme when you are done | explain the build
"""


def phrase(text):
    return read_phrase(text, lambda: PROJECTS, lambda: ("claude", "codex", "builtin", "my-coder"))


@pytest.mark.parametrize("command", COMMANDS)
def test_the_usual_ways_to_give_a_command_are_sure(command):
    read = {text: phrase(text) for text in each_of(COMMANDS[command])}
    meant = {text for text, p in read.items() if p and p.is_sure and p.commands == (command,)}
    assert read.keys() - meant == set()


def test_less_usual_ways_are_only_guesses():
    assert [text for text in each_of(GUESSES) if not phrase(text) or phrase(text).is_sure] == []


def test_work_is_neither_a_command_nor_courtesy():
    assert [text for text in each_of(WORK) if phrase(text) or read_courtesy(text)] == []


@pytest.mark.parametrize(
    ("kind", "texts"), [("thanks", THANKS), ("assent", ASSENT)], ids=["a", "b"]
)
def test_courtesy_is_told_from_what_could_be_an_answer(kind, texts):
    assert [text for text in each_of(texts) if phrase(text) or read_courtesy(text) != kind] == []


def test_a_review_names_its_agent_and_any_other_reviewing_is_work():
    named = {
        "Claude, have Codex review task 4": "codex",
        "have the built-in agent review it": "builtin",
        "get a second opinion on task 4 from my coder": "my-coder",
        "review task 4 please claude": None,
    }
    assert {text: phrase(text).agent for text in named} == named
    work = """
        review the login code | have codex review the login code | review PR 12 | review #12
        review your changes | review task 4 and fix what you find | review it for security
        get a second opinion on the schema | add a review step | send the findings to Bob
    """
    assert [text for text in each_of(work) if phrase(text)] == []


def test_a_phrase_carries_its_task_or_project():
    assert phrase("Cancel task twelve.").numbers == (12,)
    assert phrase("how's Billing V1 going?").project == "billing-v1"


def test_only_what_may_be_about_tasks_waits_for_the_model():
    def waits(text, language="en", has_tasks=True):
        return is_candidate(text, language, lambda: has_tasks)

    assert [text for text in each_of(FOR_THE_MODEL) if not waits(text)] == []
    assert [text for text in each_of(PLAIN_WORK) if waits(text)] == []
    assert not waits("how's the login thing going?", has_tasks=False)
    assert waits("Wie läuft die Sache mit dem Login?", "de")
    assert not waits("Benenne die Funktion um und schreibe Tests", "de")
