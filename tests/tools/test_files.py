"""Which files are tools, and how their processes are run."""

import os

import psutil
import pytest

from ringback_local.demo.fakes.twilio_api import AUTH_TOKEN
from ringback_local.tools.folder import Folder
from ringback_runtime.settings.private_files import replace_file
from ringback_runtime.settings.schema import Project
from tests.support.toolbench import source_of


def problem_of(bench, name="count"):
    bench.publish()
    assert name not in str(bench.world.stored("toolbox"))
    return Folder(bench.installation).survey()[name]


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        (source_of("count", "return ("), "line 7 is not valid Python"),
        (source_of("weigh"), "named count like the file"),
        (source_of("count", marking=""), "one function marked @tool"),
        (source_of("count") + source_of("weigh"), "one function marked @tool"),
        (source_of("count").replace('"""Counts the fruit."""', ""), "needs a docstring"),
        (source_of("count").replace("fruit", "fruit " * 600), "too long"),
        (source_of("count", marking="@tool(needs_pin=0)"), "each True or False"),
        (source_of("count", marking="@tool(pin=False)"), "each True or False"),
        (source_of("count", parameters="tree"), "tree needs a type"),
        (source_of("count", parameters="trees: list[str]"), "trees needs a type"),
        (source_of("count", parameters="n: Literal[1, 2]"), "n needs a type"),
        (source_of("count", parameters="**more: str"), "given by name"),
        (source_of("count", parameters="Tree: str"), "small letters"),
        (source_of("count") + "#" * 200_000, "over 200 kB"),
        (source_of("count") + "\0", "not UTF-8 text"),
        (source_of("count", "return 'é'").encode("latin-1"), "not UTF-8"),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_a_file_that_declares_no_usable_tool_says_why(bench, source, problem):
    replace_file(bench.folder / "count.py", source)
    assert problem in problem_of(bench)


@pytest.mark.parametrize("name", ["dispatch_task", "end_session", "check_email"])
def test_a_tool_cannot_take_a_built_ins_name(bench, name):
    bench.save(name)
    assert "name of a built-in" in problem_of(bench, name)


@pytest.mark.parametrize(
    ("path", "mode"),
    [("count.py", 0o620), ("count.py", 0o602), (".", 0o770), (".", 0o1777), ("..", 0o707)],
)
def test_a_file_that_others_could_write_is_refused_unread(bench, path, mode):
    bench.save("count", "return (")
    (bench.folder / path).chmod(mode)
    assert "chmod go-w" in problem_of(bench)


def test_a_link_into_a_project_is_refused(bench, tmp_path):
    replace_file(planted := tmp_path / "orchard/count.py", source_of("count"))
    bench.save("count").unlink()
    (bench.folder / "count.py").symlink_to(planted)
    assert "tasks can write" in problem_of(bench)


def test_custody_is_checked_again_at_each_use(world, bench, tmp_path):
    file = bench.save("count", f"open('{tmp_path}/ran', 'w')")
    call = world.call_with_pin()
    file.chmod(0o666)
    assert "cannot be used" in bench.use("count", call)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_works_as_windows_saves_it(bench, encoding):
    source = source_of("count", "return 'Prünes'", "n: Optional[int] = 1, *, m: bool | None = None")
    replace_file(bench.folder / "count.py", source.replace("\n", "\r\n").encode(encoding))
    (bench.folder / "._count.py").write_bytes(b"\0")
    assert "Prünes" in bench.use("count")
    assert list(Folder(bench.installation).survey()) == ["count"]


def test_a_coding_comment_cannot_turn_a_comment_into_code(bench):
    source = source_of("count", "pass  # +AAo-    return 'Smuggled.'")
    replace_file(bench.folder / "count.py", f"# coding: utf-7\n{source}")
    assert "gave no answer" in bench.use("count")


def test_publishing_runs_nothing_and_writes_only_a_change(world, bench, tmp_path):
    file = bench.save("count")
    file.write_text(f"{file.read_text()}open('{tmp_path}/ran', 'w')")
    bench.publish()
    before = world.stored("toolbox")
    bench.publish()
    assert (world.stored("toolbox"), (tmp_path / "ran").exists()) == (before, False)
    assert "Counts the fruit" in str(before)


def test_only_so_many_are_offered(bench):
    for number in range(31):
        bench.save(f"count_{number:02}")
    assert "only 30 tools" in problem_of(bench, "count_30")


def test_its_environment_has_no_secret_and_no_folder_of_a_project(world, bench, tmp_path):
    world.home.set_project("lantern", Project(path=tmp_path / "lantern"))
    planted = [f"{tmp_path}/{project}/bin" for project in ("orchard", "lantern")]
    world.installation.environment["PATH"] += f":{os.pathsep.join(planted)}"
    bench.save("count", "import os; return [*os.environ, os.environ['PATH']]")
    answer = bench.use("count")
    assert "STARTED_BY_RINGBACK" in answer
    assert [each for each in ("RINGBACK_", "AWS_", *planted) if each in answer] == []


@pytest.mark.parametrize(
    ("ending", "told"),
    [
        pytest.param("time.sleep(600)", "stopped after 5 seconds", marks=pytest.mark.slow),
        ("return 'Done.'", "Done."),
        ("os._exit(3)", "ended without an answer"),
    ],
)
def test_all_that_a_tool_started_ends_with_it(make_world, bench_for, tmp_path, ending, told):
    bench = bench_for(make_world(tool_timeout_seconds=5 if "sleep" in ending else 50))
    orphan = f"sh -c 'sleep 600 & echo $! >{tmp_path}/pid'"
    starting = f'subprocess.run("{orphan}", shell=True, start_new_session=True)'
    bench.save("count", f"import os, subprocess, time; {starting}; {ending}")
    assert told in bench.use("count")
    assert not psutil.pid_exists(int((tmp_path / "pid").read_text()))


@pytest.mark.parametrize(
    ("body", "told"),
    [
        ("print('noise' * 99999); return 'Quiet.'", "answered:\nQuiet.\n"),
        ("return input()", "EOFError at line 7"),
        ("raise SystemExit('No.')", "SystemExit at line 7: No."),
        ("return 'a\\u202e\\ud800'", "a<U+202E>?"),
        ("return 'plum ' * 999999", "\n[Cut here.]"),
        (f"return 'x' * 2890 + '{AUTH_TOKEN}'", "x[redacted]"),
    ],
)
def test_an_answer_is_plain_bounded_and_redacted(bench, body, told):
    bench.save("count", body)
    assert told in (answer := bench.use("count"))
    assert len(answer) < 3300


def test_a_tool_may_be_async(bench):
    replace_file(bench.folder / "count.py", source_of("count").replace("def ", "async def "))
    assert "Nine plums." in bench.use("count")


def test_a_tool_gets_its_settings_and_cannot_tell_their_secrets(bench):
    bench.save("count", "raise ValueError(settings)", "settings: dict")
    bench.configure("count", tree="damson", login={"api_key": "open sesame"})
    answer = bench.use("count")
    assert ("damson" in answer, "sesame" in answer) == (True, False)
    (bench.folder / "count.toml").chmod(0o644)
    assert "chmod 600" in problem_of(bench)


def test_the_terminal_lists_what_each_declares_and_doctor_finds_what_is_broken(bench, terminal):
    assert str(bench.folder) in terminal.output("tools").replace("\n", "")
    bench.save("count", parameters="tree: str, n: int = 1", marking="@tool(needs_pin=False)")
    assert terminal.checks()["tools"] == ("ok", "count")
    bench.save("loose").chmod(0o666)
    file = bench.save("lacking")
    file.write_text(f"import no_such_module\n{file.read_text()}")

    count, lacking, loose = terminal.json("tools")
    assert (count["needs_pin"], lacking["needs_pin"], count["problem"]) == (False, True, None)
    assert [(p["name"], p["type"], p["is_required"]) for p in count["parameters"]] == [
        ("tree", "str", True),
        ("n", "int", False),
    ]
    assert "chmod go-w" in loose["problem"]
    assert "count tree=str [n=int]" in terminal.output("tools")
    status, detail = terminal.checks()["tools"]
    assert (status, "no_such_module" in detail, "chmod go-w" in detail) == ("fail", True, True)
