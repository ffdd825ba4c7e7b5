"""Runs `node --test`, `go test` or `cargo test` so that each test is reported.

None of them has a plugin that a variable could name, so a script first on the PATH calls this with
the real program and its arguments. It needs only the standard library.
"""

import json
import os
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

Selection = dict[str, Any]

_NODE_WITHOUT_TAP = 23
_GO_STATUSES = {"pass": "passed", "fail": "failed", "skip": "skipped"}
_GO_UNBUILT = re.compile(r"^FAIL\s+(\S+) \[(?:build|setup) failed\]")
_CARGO_STATUSES = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}
_CARGO_RESULT = re.compile(r"test (.+?)(?: - should panic)? \.\.\. (ok|FAILED|ignored)\b")


def node(program: str, words: list[str], selection: Selection, report: Path) -> int:
    """Runs Node's runner with one more reporter, on the selected files if it is free to choose."""
    reporters = sum(bool(re.fullmatch("--test-reporter(=.*)?", word)) for word in words)
    ours = {str(Path(__file__).with_name("reporter.cjs")): str(report)}
    if selection["is_check"] and "--experimental-test-coverage" in words:
        ours["lcov"] = str(report.with_suffix(".lcov"))
    if not reporters:  # Naming one turns off Node's own choice, whose output the check may read.
        major = int(subprocess.check_output([program, "--version"])[1:].split(b".")[0])
        ours["spec" if major >= _NODE_WITHOUT_TAP or sys.stdout.isatty() else "tap"] = "stdout"
    options = [f"--test-reporter={name}" for name in ours]
    options += [f"--test-reporter-destination={place}" for place in ours.values()]
    if reporters and not any(word.startswith("--test-reporter-destination") for word in words):
        options.append("--test-reporter-destination=stdout")
    if files := [os.path.relpath(each) for each in selection["files"]]:
        named = [word for word in words[words.index("--test") :] if not word.startswith("-")]
        unwanted = [
            word for word in named if re.search(r"[._-]test\.\w+$", word) and "*" not in word
        ]
        unwanted = [word for word in unwanted if os.path.normpath(word) not in files]
        if not named:
            words = [*words, *files]
        elif unwanted != named:
            words = [word for word in words if word not in unwanted]
    return subprocess.call([program, *options, *words])


def go(program: str, words: list[str], selection: Selection, report: Path) -> int:
    """Runs Go's tests with `-json`, and prints what they would have printed without it."""
    at, flags = words.index("test") + 1, {word.partition("=")[0] for word in words}
    options = [] if "-json" in flags else ["-json"]
    if selection["is_check"] and "-cover" in flags and "-coverprofile" not in flags:
        options.append(f"-coverprofile={report.with_suffix('.out')}")
    if selection["names"] and "-run" not in flags:
        options.append(f"-run=^({'|'.join(selection['names'])})$")
    inside = {os.path.relpath(Path(each).parent) for each in selection["files"]}
    packages = [f"./{each}" for each in sorted(inside) if not each.startswith("..")]
    rest = [
        w for word in words[at:] for w in (packages if word == "./..." and packages else [word])
    ]
    results, said = [], defaultdict[tuple[str, str], str](str)
    with _started([program, *words[:at], *options, *rest]) as process:
        for line in process.stdout or ():
            event = json.loads(line) if line.startswith('{"') else {"Output": line}
            text, test = event.get("Output", ""), event.get("Test", "")
            key = event.get("Package", ""), test.partition("/")[0]
            said[key] += "" if text.startswith("=== ") else text
            if "-json" in flags or "-v" in flags or (not test and text != "PASS\n"):
                print(line if "-json" in flags else text, end="", flush=True)
            elif event["Action"] == "fail" and test == key[1]:
                print(said[key], end="", flush=True)
            if unbuilt := _GO_UNBUILT.match(text):
                results.append([unbuilt[1], "", "", "unloaded", "it does not compile"])
            elif test and test == key[1] and event["Action"] in _GO_STATUSES:
                why = re.search(r"^panic: .*|^\s+\S+\.go:\d+: .*", said.pop(key), re.M)
                results.append([*key, "", _GO_STATUSES[event["Action"]], why[0] if why else ""])
    _save(report, [[_folder_of(package), *rest] for package, *rest in results])
    return process.returncode


def cargo(program: str, words: list[str], selection: Selection, report: Path) -> int:
    """Runs Cargo's tests, and reads each one's result from what they print."""
    at = words.index("test") + 1
    own, rest = (
        (words[: words.index("--")], words[words.index("--") + 1 :])
        if "--" in words
        else (words, [])
    )
    own = [word for word in own if word not in ("-q", "--quiet")]  # That prints only dots.
    if not selection["is_check"] and "--no-fail-fast" not in own:
        own.insert(at, "--no-fail-fast")
    statuses, output = [], ""
    with _started([program, *own, "--", *rest, *selection["names"]]) as process:
        for line in process.stdout or ():
            print(line, end="", flush=True)
            if found := _CARGO_RESULT.match(line):
                statuses.append((found[1], _CARGO_STATUSES[found[2]]))
            else:
                output += line
    why = dict(re.findall(r"^thread '(.+?)'.* panicked at .*\n(.*\n.*\n.*)", output, re.M))
    results = [
        ["", name, "", status, why.get(name, "")]
        for name, status in statuses
        if status == "failed" or " - " not in name  # An example in a comment moves with its code.
    ]
    if process.returncode and not statuses:
        results.append(["", "", "", "unloaded", "it does not compile"])
    _save(report, results)
    return process.returncode


def _folder_of(package: str) -> str:
    """Returns the folder of a Go package in the module that this runs in, or else ""."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / "go.mod").is_file():
            module = re.search(r'^module\s+"?([^\s"]+)', (folder / "go.mod").read_text(), re.M)
            inside = os.path.relpath(package, module[1]) if module else ".."
            return "" if inside.startswith("..") else os.path.normpath(folder / inside)
    return ""


def _started(command: list[str]) -> "subprocess.Popen[str]":
    return subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8", errors="replace")


def _save(report: Path, results: list[list[str]]) -> None:
    report.write_text("".join(f"{json.dumps(each)}\n" for each in results))


if __name__ == "__main__":
    reports = Path(os.environ.pop("RINGBACK_REPORTS"))
    runner = {"node": node, "go": go, "cargo": cargo}[Path(sys.argv[1]).name]
    chosen = json.loads((reports / "selection.json").read_text())
    (own := reports / f"{os.getpid()}.jsonl").touch()
    sys.exit(runner(sys.argv[1], sys.argv[2:], chosen, own))
