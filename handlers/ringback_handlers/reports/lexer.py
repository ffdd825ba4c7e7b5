"""The program that finds syntax colours with Pygments, for `colours.py`.

It reads a list of files, each a name and some texts. For each file it writes a line: every text's
runs, as a class and a length. A file that takes too long, or has no known language, gets none.
"""

import json
import signal
import sys
from contextlib import suppress
from itertools import groupby
from typing import NoReturn

_SECONDS_A_FILE = 1.0
_CLASSES = {
    "Comment.Preproc": "keyword",
    "Comment": "comment",
    "Keyword.Constant": "number",
    "Keyword.Type": "type",
    "Keyword": "keyword",
    "Operator.Word": "keyword",
    "Literal.String": "string",
    "Literal.Number": "number",
    "Name.Function": "name",
    "Name.Decorator": "name",
    "Name.Attribute": "name",
    "Name.Class": "type",
    "Name.Builtin": "type",
    "Name.Tag": "name",
    "Generic.Heading": "name",
    "Generic.Subheading": "name",
}


def _runs_of(name: str, texts: list[str]) -> list[list[tuple[str, int]]]:
    """Returns the runs of each of one file's texts."""
    from pygments.lexers import get_lexer_for_filename

    lexer, classes = get_lexer_for_filename(name), {}

    def class_of(token: tuple[int, object, str]) -> str:
        if (kind := token[1]) not in classes:
            named = str(kind).removeprefix("Token.")
            classes[kind] = next((_CLASSES[e] for e in _CLASSES if named.startswith(e)), "")
        return classes[kind]

    groups = (groupby(lexer.get_tokens_unprocessed(text), class_of) for text in texts)
    return [[(kind, sum(len(t[2]) for t in run)) for kind, run in each] for each in groups]


def _give_up(*_: object) -> NoReturn:
    raise TimeoutError


def main() -> None:
    """Answers for each file in turn. Its argument is the folder that Pygments is installed in."""
    sys.path.append(sys.argv[1])
    signal.signal(signal.SIGVTALRM, _give_up)
    for name, texts in json.load(sys.stdin):
        runs = []
        with suppress(Exception):
            try:
                signal.setitimer(signal.ITIMER_VIRTUAL, _SECONDS_A_FILE, _SECONDS_A_FILE)
                runs = _runs_of(name, texts)
            finally:
                signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        sys.stdout.write(f"{json.dumps(runs)}\n")
        sys.stdout.flush()


if __name__ == "__main__":
    main()
