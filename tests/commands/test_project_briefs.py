"""An agent drafts project briefs, for `project.draft` and for `setup`."""

import json

import pytest

from ringback_local.demo.fakes.scripted_model import Use
from ringback_local.machine.installation import Installation
from ringback_runtime.memory.notebook import notebook_of
from ringback_runtime.settings.home import Home
from tests.support.scripted_model import Failure, tool_results

CUE = "Draft the briefs"
KEY = "-----BEGIN PRIVATE KEY-----\nhidden-key\n-----END PRIVATE KEY-----\n"


@pytest.fixture
def fruit(tmp_path):
    for name in ("code/plums", "code/pears", "code-old"):
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "README.md").write_text(f"All about {name}.")
    (tmp_path / "code/link").symlink_to(tmp_path / "code-old")
    return (tmp_path / "code").resolve()


def propose(path, brief="It counts fruit."):
    return Use("propose", {"path": str(path), "brief": brief})


def kept(terminal):
    """Each project's folder and brief, and any brief that has no project."""
    notebook = notebook_of(Installation(terminal.environment).context().read())
    paths = {
        name: each.path for name, each in Home(terminal.environment).settings().projects.items()
    }
    return {name: (paths.get(name), notebook.text_of(name)) for name in (*paths, *notebook.pages)}


def test_each_is_shown_beside_its_path_and_kept_only_if_accepted(terminal, model, fruit):
    looking = [Use("list"), Use("read", {"path": "plums/README.md"})]
    model.agent(CUE, looking, [propose("plums"), propose("pears", "It ripens pears.")], "Done.")

    def accept(_screen):
        assert kept(terminal) == {}
        return "y"

    status, screen = terminal.converse(
        ["project.draft", str(fruit)],
        [
            (rf"{fruit}/plums\S*\s+\| It counts fruit.*let tasks work", accept),
            *(("call it", "no/slash"), ("a project name is.*call it", "")),
            (rf"{fruit}/pears\S*\s+\| It ripens pears", ""),
        ],
    )
    assert (status, kept(terminal)) == (0, {"plums": (fruit / "plums", "It counts fruit.")}), screen
    listed, read, *_ = tool_results(model.agent_requests[-1])
    assert (listed, read) == ("link/\npears/\nplums/", "1\tAll about code/plums.")


def test_a_projects_own_name_is_used_and_its_old_brief_can_be_restored(terminal, model, fruit):
    terminal.output("project.add", fruit / "plums", "--name", "damsons")
    terminal.output("memory.seed", "--project", "damsons", stdin="Old words.")
    model.agent(CUE, propose("."), "Done.")
    terminal.converse(
        ["project.draft", f"{fruit}/plums/"], [("instead of the brief of damsons", "y")]
    )
    assert kept(terminal) == {"damsons": (fruit / "plums", "It counts fruit.")}
    assert "Old words" in terminal.output("memory.show", "--project", "damsons", "--version", "1")


def test_a_path_outside_the_folder_is_refused(terminal, model, fruit):
    outside = ["../code-old", f"{fruit}-old", "link", "plums/../link/", "~"]
    model.agent(CUE, [*map(propose, [*outside, "plums/README.md", "missing"])], "Done.")
    status, screen = terminal.converse(["project.draft", str(fruit)], [])
    assert (status, screen.count("Refused a brief"), kept(terminal)) == (0, 5, {}), screen
    assert "It drafted 0" in screen


def test_a_folder_that_becomes_a_link_before_it_is_accepted_is_refused(terminal, model, fruit):
    def swap(_screen):
        (fruit / "plums").rename(fruit / "was-plums")
        (fruit / "plums").symlink_to(f"{fruit}-old")
        return "y"

    model.agent(CUE, propose("plums"), "Done.")
    _, screen = terminal.converse(["project.draft", str(fruit)], [("Keep", swap), ("call it", "")])
    assert ("has become a link" in screen, kept(terminal)) == (True, {})


def test_the_agent_can_only_read_and_no_credential(terminal, model, fruit):
    (fruit / ".env").write_text("hidden-env")
    (fruit / "notes").symlink_to(fruit / ".env")
    (fruit / "server.pem").write_text(KEY)
    (fruit / "plums/diary.txt").write_text("hidden-diary")
    terminal.output("project.add", fruit / "plums")
    (policy := Home(terminal.environment).policy_file).write_text(
        '[[rule]]\nlevel = "deny"\nprojects = ["plums"]\npath = "**/diary.txt"\nreason = "mine"\n'
        'matches = ["diary.txt"]\nnot_matches = ["README.md"]\n'
    )
    policy.chmod(0o600)
    paths = [".env", "notes", "plums/diary.txt", "link/README.md", "../code-old/README.md"]
    tries = [
        *(Use("read", {"path": path}) for path in paths),
        *(Use("read", {"path": "server.pem", "first_line": line}) for line in (1, 2)),
        Use("list", {"path": "link"}),
        Use("edit", {"path": "made", "new": "x"}),
        Use("run", {"command": "touch made"}),
        Use("read", {"path": "plums/README.md"}),
    ]
    model.agent(CUE, tries, "Done.")
    terminal.converse(["project.draft", str(fruit)], [])
    last = model.agent_requests[-1]
    assert [tool["name"] for tool in last["tools"]] == ["list", "read", "propose"]
    given = json.dumps(tool_results(last))
    assert ["hidden-" in given, "code-old" in given, "code/plums" in given] == [False, False, True]
    assert not (fruit / "made").exists()


def test_a_draft_cannot_hide_text_or_pass_for_another_path(terminal, model, fruit):
    model.agent(CUE, propose("plums", "Fruit.\x1b[2K\r/etc\nKeep this? [red]"), "Done.")
    _, screen = terminal.converse(["project.draft", str(fruit)], [("let tasks work", "n")])
    assert "  | Fruit.<U+001B>[2K\r\n  | /etc\r\n  | Keep this? [red]" in screen


def test_what_was_drafted_before_the_model_failed_is_still_offered(terminal, model, fruit):
    model.agent(CUE, propose("plums"), Failure(401))
    dialogue = [("refused its sign-in or key.*Keep", "y"), ("call it", "")]
    terminal.converse(["project.draft", str(fruit)], dialogue)
    assert list(kept(terminal)) == ["plums"]
    model.agent(CUE, Failure(401))
    status, screen = terminal.converse(["project.draft", str(fruit)], [])
    assert (status, "drafted nothing" in screen) == (1, True)


def test_it_refuses_before_anything_is_read(terminal, model, fruit):
    def refusal(path):
        status, screen = terminal.converse(["project.draft", str(path)], [])
        assert status == 1
        return screen

    assert "at a terminal" in terminal.failure("project.draft", fruit, stdin="y\n")
    assert "not a folder" in refusal(fruit / "missing")
    assert "it cannot be" in refusal("~")
    terminal.forget("anthropic_api_key")
    assert "needs anthropic_api_key" in refusal(fruit)
    terminal.environment["STARTED_BY_RINGBACK"] = "1"
    assert "an agent cannot" in refusal(fruit)
    assert (model.agent_requests, kept(terminal)) == ([], {})


def test_setup_offers_it_only_after_asking_for_a_first_project(terminal, model, fruit):
    model.agent(CUE, propose("plums"), "Done.")
    opening, closing = [("first project", "")], [("a chat", "")]
    terminal.converse(["setup"], [*opening, ("draft a brief", ""), *closing])
    assert model.agent_requests == []
    drafting = [
        *(("draft a brief", "y"), ("one project or several", fruit / "missing")),
        *(("not a folder", fruit), ("Keep this", "y"), ("call it", ""), ("Saved.*or several", "")),
    ]
    status, screen = terminal.converse(["setup"], [*opening, *drafting, *closing])
    assert (status, list(kept(terminal))) == (0, ["plums"]), screen
    status, screen = terminal.converse(["setup"], closing)
    assert (status, "draft" in screen) == (0, False)
