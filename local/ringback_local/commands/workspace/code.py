"""The `workspace` commands that answer questions about the code, and test and scan it."""

from invoke.context import Context

from ringback_local.commands.base.decorator import JSON_HELP, command
from ringback_local.commands.workspace.base import here, show

_SINCE = "The commit to compare with. Default: the last."


@command(name="A name, or part of one.", json=JSON_HELP)
def find(_: Context, name: str, json: bool = False) -> None:
    """Find where something is defined."""
    from ringback_local.workspace import code_answers

    show(code_answers.find(here(), name), json)


@command(name="A function's or class's name.", json=JSON_HELP)
def callers(_: Context, name: str, json: bool = False) -> None:
    """Find the calls to something."""
    from ringback_local.workspace import code_answers

    show(code_answers.callers(here(), name), json)


@command(path="A file or folder.", json=JSON_HELP)
def affected(_: Context, path: str, json: bool = False) -> None:
    """List the files and tests that a change to it would reach."""
    from ringback_local.workspace import code_answers

    show(code_answers.affected(here(), path), json)


@command(since=_SINCE, json=JSON_HELP)
def changed(_: Context, since: str = "HEAD", json: bool = False) -> None:
    """List the files and tests that your changes reach."""
    from ringback_local.workspace import code_answers

    show(code_answers.changed(here(), since), json)


@command(json=JSON_HELP)
def cycles(_: Context, json: bool = False) -> None:
    """List the files that import each other."""
    from ringback_local.workspace import code_answers

    show(code_answers.cycles(here()), json)


@command(json=JSON_HELP)
def orphans(_: Context, json: bool = False) -> None:
    """List the files that nothing imports."""
    from ringback_local.workspace import code_answers

    show(code_answers.orphans(here()), json)


@command("map", tokens="The most that it may take up.", json=JSON_HELP)
def map_(_: Context, tokens: int = 1000, json: bool = False) -> None:
    """Show the most depended-on files, and their symbols."""
    from ringback_local.workspace import code_answers

    show(code_answers.repo_map(here(), tokens), json)


@command("test", since=_SINCE, all="Run every test.", json=JSON_HELP)
def run_tests(_: Context, since: str = "HEAD", all: bool = False, json: bool = False) -> None:
    """Run the tests that your changes reach."""
    from ringback_local.workspace import code_answers

    show(code_answers.run_tests(here(), since, all), json)


@command(json=JSON_HELP)
def health(_: Context, json: bool = False) -> None:
    """Run lint, types, tests, coverage and the audit, against the baseline."""
    from ringback_local.workspace import code_answers

    show(code_answers.health(here()), json)


@command(json=JSON_HELP)
def baseline(_: Context, json: bool = False) -> None:
    """Measure health, and keep the figures as the baseline."""
    from ringback_local.workspace import code_answers

    show(code_answers.health_report(here(), is_baseline=True), json)


@command(
    path="Only this file or folder.",
    staged="Only what is about to be committed.",
    secrets="Look only for secrets.",
    json=JSON_HELP,
)
def scan(
    _: Context, path: str = "", staged: bool = False, secrets: bool = False, json: bool = False
) -> None:
    """Look for secrets, personal data and injected instructions."""
    from ringback_local.workspace import code_answers

    show(code_answers.scan(here(), path, staged, secrets), json)
