"""Files to and from the real Claude Code, and what else passes between it and a chat."""

import json
import os
import re
from pathlib import Path

import pytest

from ringback_local.agents.attachments import collect
from ringback_local.demo.fakes.scripted_model import Use, bash
from ringback_local.demo.fakes.twilio_api import AUTH_TOKEN
from ringback_runtime.store.files import LARGEST_FILE, FolderFiles, file_key, file_name
from ringback_runtime.tasks.wording import findings
from tests.support.live import COMMIT_AND_PUSH
from tests.support.pictures import png
from tests.support.telegram_api import TelegramApi


@pytest.fixture
def live_chat(either_host, stand_in):
    chat = either_host.add_chat(stand_in(TelegramApi()))
    either_host.start(chat_batch_seconds=0.2)
    either_host.await_listener(chat)
    return chat.pair()


def attached(request):
    said = json.dumps(request["messages"], ensure_ascii=False)
    return re.search(r'kind=\\"file\\">\\n(.+?)\\n', said)[1]


@pytest.mark.sandbox
def test_the_agent_reads_what_was_sent_and_sends_a_file_back(either_host, live_chat):
    live = either_host
    live.model.agent(
        "tally these",
        lambda request: Use("Read", {"file_path": attached(request)}),
        lambda request: bash(f"sort '{attached(request)}' > 'नई सूची.txt'"),
        "Sorted.\n\nAttach: नई सूची.txt",
    )
    live_chat.say("tally these", files={"बगीचे के फल.txt": b"plum\npear\n"})
    assert "Attached: नई सूची.txt" in live_chat.wait_for("is done|wants to|failed").text
    assert "plum" in live.tool_results()[0]
    assert live_chat.wait_for("^$").file == ("नई सूची.txt", b"pear\nplum\n")


@pytest.mark.sandbox
@pytest.mark.parametrize("either_host", ["live"], indirect=True)
def test_a_follow_up_says_that_an_earlier_file_has_expired(either_host, live_chat):
    live = either_host
    live.model.agent("tally these", "Two.")
    live.model.agent("and again", "I cannot.")
    live_chat.say("tally these", files={"fruit.txt": b"plum"})
    live_chat.wait_for("is done")
    live.installation.files.delete(live.task().files[0])
    live.perform("send_followup", task_id=1, message="and again")
    assert "It ran without fruit.txt, which had expired." in findings(live.task_once("done"))
    assert "have expired" in json.dumps(live.model.agent_requests[-1])


def test_a_denials_reason_and_a_chosen_option_reach_the_agent(either_host, live_chat):
    live = either_host
    options = [{"label": name, "description": "A tree"} for name in ("Plum", "Pear")]
    question = {"question": "Which?", "header": "Tree", "options": options, "multiSelect": False}
    live.model.agent(
        "prune", Use("AskUserQuestion", {"questions": [question]}), bash(COMMIT_AND_PUSH)
    )
    live_chat.say("prune")
    live_chat.tap(live_chat.wait_for("has a question"), "Pear")
    live_chat.say("no use a branch", reply_to=live_chat.wait_for("wants to run"))
    live_chat.wait_for("is done")
    chosen, refused = live.tool_results()
    assert ("Pear" in chosen, "The owner said no, and added: use a branch" in refused) == (
        True,
        True,
    )


@pytest.mark.parametrize(
    ("named", "why"),
    [
        *((path, "outside the project") for path in ("../outside", "link", "folder/outside")),
        ("~/ringback-data/ringback.db", "outside the project"),
        *((path, "private") for path in (".env", "innocent", ".git/config")),
        *((path, "not an ordinary file") for path in ("hard", "pipe")),
        ("notes.txt", "holds a credential"),
        ("chart.png", "holds a credential"),
        ("large", "over 20 MB"),
        ("missing", "not a file"),
    ],
)
def test_only_an_ordinary_file_of_the_project_is_sent(world, tmp_path, named, why):
    (project := tmp_path / "orchard").mkdir()
    (project / ".git").mkdir()
    for path in ("../outside", "../linked", ".env", ".git/config"):
        (project / path).write_text("private")
    for link, target in (("link", "../outside"), ("folder", ".."), ("innocent", ".env")):
        (project / link).symlink_to(target)
    (project / "hard").hardlink_to(tmp_path / "linked")
    os.mkfifo(project / "pipe")
    (project / "notes.txt").write_text(f"the token is {AUTH_TOKEN}")
    (project / "chart.png").write_bytes(png() + AUTH_TOKEN.encode())
    (project / "large").write_bytes(bytes(LARGEST_FILE + 1 if named == "large" else 0))
    places = world.installation.places(project)
    answer = collect(
        world.context, world.task(world.running_task().task), f"Attach: {named}", places
    )
    assert (answer.files, why in answer.text) == ((), True)


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ("../../etc/passwd", "passwd"),
        ("C:\\Users\\a\\b.txt", "b.txt"),
        ('a"\r\n$(rm) ;.txt', "a_(rm) _.txt"),
        ("..", "file"),
        ("-rf", "rf"),
        ("prüne\u202egnp.exe", "prüne_gnp.exe"),
        ("x" * 500 + ".png", "x" * 196 + ".png"),
        ("बगीचे की सूची.txt", "बगीचे की सूची.txt"),
        *((name, name) for name in ("Fern's list (2).pdf", "logo@2x.png", "[id].tsx", ".npmrc")),
        ("a `b` & c|d>e!.txt", "a _b_ _ c_d_e_.txt"),
        ("Shot at 9.41\u202fAM.png", "Shot at 9.41 AM.png"),
        ("plan " + "x" * 300 + ".tar.gz", "plan " + "x" * 188 + ".tar.gz"),
        ("คำสั่ง.pdf", "คำสั่ง.pdf"),
        ("「梅」の木・一覧.csv", "「梅」の木・一覧.csv"),
        ("درخت\u200cها.md", "درخت\u200cها.md"),  # noqa: RUF001
        ("pru\u0308ne\u00a0\N{PEAR}.png", "prüne \N{PEAR}.png"),
        ("\N{PEAR}" * 500 + ".png", "\N{PEAR}" * 49 + ".png"),
    ],
)
def test_a_files_name_is_made_safe(tmp_path, given, kept):
    key = file_key(given)
    assert file_name(key) == kept
    assert Path(key).name == key
    (files := FolderFiles(tmp_path)).put(key, b"plum")
    assert files.get(key) == b"plum"


@pytest.mark.parametrize(
    ("line", "name", "said"),
    [
        ("Attach: chart", "chart.png", "Attached: `chart`"),
        ("Attach\uff1achart", "chart.png", "Attached: `chart`"),
        ("![Plums by year](chart)", "chart.png", "Attached: `chart` (Plums by year)"),
        ("- **Attach:** `chart`", "chart.png", "- Attached: `chart`"),
        ('1. ![Plums](chart "By year")', "chart.png", "1. Attached: `chart` (Plums)"),
        ("![](my%20chart)", "my chart.png", "Attached: `my chart`"),
        ("- Attach: joins a session", None, "- Attach: joins a session"),
        ("![Plums](https://x.test/chart)", None, "![Plums](https://x.test/chart)"),
        ("```\n![Plums](chart)\n```", None, "```\n![Plums](chart)\n```"),
    ],
)
def test_a_picture_is_attached_however_the_agent_names_it(world, tmp_path, line, name, said):
    (project := tmp_path / "orchard").mkdir()
    for each in ("chart", "my chart"):
        (project / each).write_bytes(png())
    task, places = world.task(world.running_task().task), world.installation.places(project)
    answer = collect(world.context, task, line, places)
    assert [*map(file_name, answer.files)] == ([name] if name else [])
    assert answer.text == said


def test_ringbacks_own_files_are_not_sent_even_from_a_project_that_holds_them(world, tmp_path):
    task, places = world.task(world.running_task().task), world.installation.places(tmp_path)
    answer = collect(world.context, task, f"Attach: {world.home.config_file}", places)
    assert (answer.files, "it is private" in answer.text) == ((), True)
