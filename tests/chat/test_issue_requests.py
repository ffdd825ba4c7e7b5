"""Which messages ask for an issue to be resolved, and where they go. Labels are a model's."""

import pytest

from ringback_local.machine.github_issues import repository_at
from ringback_runtime.tasks.issue_requests import issues_in, says_nothing_else

LINK = "https://github.com/me/orchard/issues/212"
BARE = f"""
    fix issue 212 | Fix #212. | #212 | issue 212 | work on issue 212 | {LINK} | fix {LINK}
    can you please fix issue #212? | in orchard, fix issue number 212 | fix issue 212 in orchard
    fix issue 212 and open a PR | resolve GitHub issue 212, thanks | fix **issue 212**
    fix the bug described in #212 | have Codex implement issue 212 | orchard: fix #212
    fix this issue: {LINK}#issuecomment-5 | fix [the crash]({LINK}) | take care of issue 212 now
"""
WITH_MORE = """
    fix issue 212: the crates are counted wrongly | Add a docstring, and fix issue 212
    The crates overflow. Fix issue 212 | fix issue 212 like we did for issue 9
    fix #212 by rounding up | fix issue 212 `crates_needed(0)`
"""
MENTIONS = f"""
    round up, like we did for issue 9 | don't fix issue 9 | do not refactor and fix issue 9
    we fixed issue 9 last week | what is issue 9 about? | how would you fix issue 9?
    fix #333 to be darker | fix #333abc | fix issue 2 in your list | fix issue 9's typo
    fix issue 9 in Jira | fix 212 tests | fix the issue 3 times | fix issue 1.5 | fix issue 0
    rename it, as in {LINK} | ~~fix issue 9~~ add a test | the log says `fix issue 9`
    > fix issue 9 | fix part of issue 9 | close issue 9 | fix the test that broke in #9
    fix #9 of them | do it the way we did and fix issue 9
"""


def each_of(text):
    return [each.strip() for line in text.strip().splitlines() for each in line.split("|")]


def resolved(text):
    return [each.number for each in issues_in(text) if each.resolves]


def test_only_an_order_asks_for_an_issue_to_be_resolved():
    assert [text for text in each_of(BARE) + each_of(WITH_MORE) if resolved(text) != [212]] == []
    assert [text for text in each_of(MENTIONS) if resolved(text)] == []
    assert resolved("fix issues 3, 4 and #5, and 20 tests") == [3, 4, 5]


def test_a_request_that_says_what_is_wrong_can_do_without_its_issue():
    assert [text for text in each_of(BARE) if not says_nothing_else(text)] == []
    assert [text for text in each_of(WITH_MORE) if says_nothing_else(text)] == []


@pytest.mark.parametrize(
    ("address", "repository"),
    [
        ("git@github.com:me/orchard.git", ("github.com", "me/orchard")),
        ("https://me:word@GitHub.com/me/plum.js/", ("github.com", "me/plum.js")),
        ("ssh://git@ssh.github.com:443/me/orchard", ("github.com", "me/orchard")),
        ("github-work:me/orchard.git", ("github.com", "me/orchard")),
        ("git@github.example.test:me/orchard.git", ("github.example.test", "me/orchard")),
        ("git@gitlab.com:me/orchard.git", None),
        ("git@github.com:me/..", None),
        ("github.com/me/orchard", None),
        ("/srv/git/orchard.git", None),
    ],
)
def test_only_a_github_is_asked_for_issues(gather, address, repository):
    assert repository_at(gather.installation, address) == repository


def test_an_issue_starts_a_task_of_its_own_unless_it_is_meant_for_the_current_one(gather, pair):
    chat = pair(gather)
    gather.finish(gather.task_from(chat), "I saw these:\n\n1. A typo.\n2. A slow loop.")
    follow_ups = ["fix issue 2", "also fix issue 30", "fix #31 too", "task 1: fix issue 32"]
    for text in (*follow_ups, "fix issue 212", "fix #212 by rounding up", "#213"):
        chat.say(text)
        gather.sleep(10)
    asked = [[t.description, *(f.text for f in t.followups)] for t in map(gather.task, (1, 2, 3))]
    assert asked == [
        ["push the plums", *follow_ups[:3], "fix issue 32"],
        ["fix issue 212", "fix #212 by rounding up"],
        ["#213"],
    ]
