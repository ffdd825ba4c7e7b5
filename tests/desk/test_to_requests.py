"""What the owner is shown for each prompt, and what stays on the screen."""

import json

import pytest

from ringback_local.desk.approval import desk_rating
from ringback_local.desk.events import Event
from ringback_local.desk.project import location_of
from ringback_local.desk.to_requests import asks_in
from ringback_runtime.settings.schema import Project

PUSH = {"command": "git push origin main"}
QUESTION = {"question": "Which?", "options": [{"label": "Plum"}, {"label": "Pear"}]}


@pytest.fixture
def home(terminal):
    return terminal.home.resolve()


@pytest.fixture
def consider(live, home):
    """The project's name, the request and its level. None if nothing can be asked."""

    def consider(tool, given, cwd=live.orchard.path, program="claude", **variables):
        prompt = Event(
            program=program,
            environment={"HOME": str(home), **variables},
            hook_event_name="PermissionRequest",
            session_id="one",
            cwd=str(cwd),
            tool_name=tool,
            tool_input=given,
        )
        where = location_of(live.installation, prompt)
        if not (asks := asks_in(prompt, where)):
            return None
        return where.name, asks[0].request, desk_rating(live.installation, asks[0], where).level

    return consider


def writing(path):
    return {"file_path": str(path), "content": "plums"}


def patch(*lines):
    return {"command": "\n".join(["*** Begin Patch", *lines, "*** End Patch"])}


@pytest.mark.parametrize("program", ["claude", "codex"])
def test_a_command_is_shown_with_its_folder_unless_that_is_the_projects_top(
    live, consider, home, program
):
    name, request, level = consider("Bash", PUSH | {"description": "Only looks"}, program=program)
    assert (name, *filter(None, request.texts), level) == ("orchard", PUSH["command"], "ask")
    for folder, expected in ((live.orchard.path / "shed", "orchard"), (home, "home")):
        name, request, level = consider("Bash", PUSH, folder, program)
        assert (name, level) == (expected, "confirm")
        assert [*filter(None, request.texts)] == [PUSH["command"], str(folder)]


def test_an_edit_takes_one_tap_only_inside_a_project_or_repository(live, consider, tmp_path):
    _, request, level = consider("Write", writing(live.orchard.path / "a"))
    assert (request.detail, level) == ("plums", "ask")
    (loose := tmp_path / "loose").mkdir()
    assert consider("Write", writing(loose / "a"), loose)[::2] == ("loose", "confirm")
    (loose / ".git").mkdir()
    assert consider("Write", writing(loose / "a"), loose / "deep")[::2] == ("loose", "ask")


def test_the_home_folder_and_those_above_it_are_never_a_project(live, consider, home):
    for name, folder in (("home", home), ("above", home.parent)):
        (folder / ".git").mkdir()
        live.installation.home.set_project(name, Project(path=folder))
        assert consider("Write", writing(home / ".bashrc"), folder)[2] == "confirm"


def test_a_repository_does_not_pass_for_the_project_of_the_same_name(live, consider, tmp_path):
    live.set_project(ask_commands=["make"], trusted=True)
    (twin := tmp_path / "other/orchard").mkdir(parents=True)
    (twin / ".git").mkdir()
    assert consider("Bash", {"command": "make"})[::2] == ("orchard", "ask")
    assert consider("Bash", {"command": "make"}, twin)[::2] == (str(twin), "confirm")
    assert consider("Bash", {"command": "make install"})[2] == "confirm"


def test_what_a_tool_amounts_to_is_denied_under_any_name(live, consider, home):
    moved = live.orchard.path / "config"
    key = ["*** Add File: /a", "+a", f" *** Add File: {home}/.ssh/authorized_keys", "+b"]
    found = [
        consider("Bash", {"command": "cat config"}, home / ".ssh"),
        consider("Grep", {"pattern": ".", "path": ".aws"}, home),
        consider("Monitor", {"command": "sudo ls"}),
        consider("Write", writing(moved / "settings.json"), CLAUDE_CONFIG_DIR=str(moved)),
        consider("apply_patch", patch(*key), program="codex"),
    ]
    assert [level for _, _, level in found] == ["deny"] * len(found)


def test_a_fetch_and_a_patch_are_shown_whole(live, consider):
    fetch = {"url": "https://example.com/?harvest=12", "prompt": "Read it"}
    assert json.loads(consider("WebFetch", fetch)[1].detail) == fetch
    given = patch(f"*** Add File: {live.orchard.path}/a", "+plums")
    _, request, level = consider("apply_patch", given, program="codex")
    assert (request.detail, level) == (given["command"], "ask")


@pytest.mark.parametrize(
    ("program", "tool", "given"),
    [
        ("claude", "AskUserQuestion", {"questions": [QUESTION, QUESTION]}),
        ("claude", "AskUserQuestion", {"questions": [QUESTION | {"options": []}]}),
        (
            "claude",
            "AskUserQuestion",
            {"questions": [QUESTION | {"options": [{"label": "Plum", "picture": "o"}]}]},
        ),
        ("claude", "ExitPlanMode", {"plan": ""}),
        ("claude", "ExitPlanMode", {"plan": "Plant.", "allowedPrompts": [{"tool": "Bash"}]}),
        ("claude", "Write", writing("relative")),
        ("claude", "Bash", {}),
        ("claude", "Bash", {"command": ["ls"]}),
        ("codex", "Bash", PUSH | {"description": "network-access example.com"}),
        ("codex", "Bash", PUSH | {"workdir": "/"}),
        ("codex", "apply_patch", patch("*** Add File: relative", "+a")),
        ("codex", "apply_patch", patch("*** Update File: /a", "*** Move to: relative")),
        ("codex", "request_permissions", {}),
    ],
)
def test_what_cannot_be_put_faithfully_is_not_asked(consider, home, program, tool, given):
    assert consider(tool, given, home, program) is None


def test_a_folders_name_stays_one_word_in_the_command_that_is_rated(live, consider):
    assert consider("Bash", {"command": "sudo ls"}, live.orchard.path / "a #")[2] == "deny"
