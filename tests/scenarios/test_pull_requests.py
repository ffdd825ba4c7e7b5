"""A pull request goes from red to green under the real worker, on each host."""

import pytest

from ringback_local.demo.fakes.scripted_model import Use
from ringback_runtime.tasks import followings
from ringback_runtime.tasks.task import State
from tests.support.following import NUMBER, passes_unless_broken
from tests.support.telegram_api import TelegramApi
from tests.support.waiting import eventually


def run(command):
    return Use("run", {"command": command})


@pytest.fixture
def host(github, environment, request):
    """It is made after `github`, whose variables it must have."""
    environment["NO_PROXY"] = "127.0.0.1"
    environment["RINGBACK_AGENT_ENVIRONMENT"] += ",NO_PROXY"
    return request.getfixturevalue(request.param)


@pytest.mark.slow
@pytest.mark.parametrize("host", ["live", "deployed"], indirect=True)
def test_a_kill_between_rounds_loses_and_repeats_nothing(github, host, stand_in):
    rest, is_deployed = github.rest, hasattr(host, "deploy")
    chat = host.add_chat(stand_in(TelegramApi()))
    host.set_project(agent="builtin")
    host.orchard.git("config", "user.name", "Rehearsal")
    host.orchard.git("config", "user.email", "rehearsal@example.test")
    host.shorten(followings, "SHORTEST_PAUSE_SECONDS", 0.3)
    rest.ci = passes_unless_broken(rest)
    host.model.agent("Round 1 of 3", run("echo still > broken"), "I tried one thing.")
    host.model.agent("Round 2 of 3", run("rm broken"), "I found the cause.")

    def start():
        if is_deployed:
            host.start_worker(environment=host.environment)
        else:
            host.start()

    if is_deployed:
        host.deploy()
    start()
    chat.pair()
    host.run(run("touch plums broken"), "The plums are in.")
    host.task_once(State.DONE)

    def hang_after_first_round(commit, ci=rest.ci):
        ci(commit)
        if host.task().run == 2 and commit != rest.git("rev-parse", "main") and not hung:
            hung.append(commit)
            rest.is_answering.clear()

    hung, rest.ci = [], hang_after_first_round
    chat.say("pr 1")
    eventually(lambda: hung)
    if is_deployed:
        (worker := host.workers.pop("desk")).kill()
        worker.wait()
    else:
        host.kill_everything()
    rest.is_answering.set()
    start()

    news = chat.wait_for("Pull request 7 is green").text
    assert "I pushed its change. The agent says: I tried one thing.\nRound 2 was" in news
    assert [each for each in chat.texts if "I found the cause" in each] == [news]
    assert (host.task().run, set(rest.writes)) == (3, {"PATCH /repos/me/orchard/pulls/7"})
    assert rest.git("rev-list", "--count", f"main..{rest.head(NUMBER)}") == "3"
    assert str(host.model.agent_requests[-1]).count("FAILED test_plums") == 2
