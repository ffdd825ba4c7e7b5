"""Makes the record of what a check printed, with each failing test's own part of it."""

import re

from ringback_local.agents.shell import GAP
from ringback_local.checks.launch import failing_tests
from ringback_runtime.tasks.diffs import CheckOutput, Failure
from ringback_runtime.text.literal import encodable
from ringback_runtime.text.redactor import Redactor
from ringback_runtime.text.wording import shortened

# At six bytes a character, all of these together still fit in one record.
_LONGEST_OUTPUT = 24_000
_LONGEST_EXCERPT = 3000
_ALL_EXCERPTS = 18_000
_MOST_FAILURES = 100
_LONGEST_NAME = 160

_ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\r(?=\n)")
_HEADING = re.compile(
    r"""^(?:
        _+[ ](?:ERROR[ ](?:at[ ]\w+[ ]of|collecting)[ ])?([^\s_].*?)[ ]_+$  # pytest
      | (?:FAIL|ERROR):[ ](\S+)[ ]\(.*                             # unittest
      | ----[ ](.+)[ ]stdout[ ]----$                               # cargo
      | ---[ ]FAIL:[ ](\S+).*                                      # Go
      | ===[ ](?:RUN|CONT|NAME)[ ]+([^\s/]+).*                     # Go with -v, which prints first
      | [ ]+\N{BLACK CIRCLE}[ ](.+)                                # Jest
      | [ ]FAIL[ ]+\S+[ ]>[ ](.+)                                  # Vitest
      | [ ]FAIL[ ]+(\S+)[ ]\[[ ].*                                 # Vitest, for a whole file
      | [ ]*not[ ]ok[ ]\d+[ ]-?[ ]?([^#\n]+)$                      # TAP
      | [ ]*\N{HEAVY MULTIPLICATION X}[ ](.+)[ ]\([\d.]+ms\)       # node --test
      | ={3,}.* | -{70}\nRan[ ].* | failures:$ | FAIL\b.* | ---[ ](?:PASS|SKIP).*
      | Test[ ]Suites:.* | [ ]Test[ ]Files[ ].* | [ ]*ok[ ]\d.* | 1\.\.\d+$  # What ends one.
    )""",
    re.M | re.X,
)


def output_of(task: str, command: str, printed: str, redact: Redactor) -> CheckOutput:
    """Returns the record of a check's output. It is redacted before anything is cut from it."""
    text = redact(encodable(_ESCAPE.sub("", printed))).strip("\n")
    excerpts, room, failures = _excerpts(text), _ALL_EXCERPTS, []
    for name in failing_tests(text)[:_MOST_FAILURES]:
        excerpt = _ends(excerpts.get(name.replace("::", "."), ""), _LONGEST_EXCERPT)
        room -= len(excerpt)
        name = shortened(name, _LONGEST_NAME)
        failures.append(Failure(name=name, output=excerpt if room >= 0 else ""))
    output = _ends(text, _LONGEST_OUTPUT)
    command = shortened(redact(command), 1000)
    return CheckOutput(
        key=task, command=command, output=output, failures=failures, is_cut=GAP in output
    )


def _excerpts(text: str) -> dict[str, str]:
    """Returns what follows each test's heading, up to the next. Tests can share a name."""
    headings = list(_HEADING.finditer(text))
    ends = [*(each.start() for each in headings[1:]), len(text)]
    found: dict[str, dict[str, None]] = {}
    for heading, end in zip(headings, ends, strict=False):
        if heading.lastindex:
            name = heading[heading.lastindex].strip().replace("::", ".")
            excerpt = text[heading.end() : end].removeprefix(f"\n{'-' * 70}").strip("\n").rstrip()
            found.setdefault(name, {})[excerpt] = None  # Some runners print each twice.
    return {name: "\n\n".join(filter(None, excerpts)) for name, excerpts in found.items()}


def _ends(text: str, most: int) -> str:
    """Returns a text, or its start and its end if it is too long. The end says the most."""
    return text if len(text) <= most else f"{text[: most // 4]}{GAP}{text[-most * 3 // 4 :]}"
