"""Reads the findings in a reviewer's last message, which any kind of agent can write.

Agents decorate the form that they are asked for, so bold, code marks and numbering are allowed.
"""

import re

from ringback_runtime.tasks.review import Finding
from ringback_runtime.text.wording import shortened

_LONGEST_TEXT, _LONGEST_PATH = 1000, 300
_GAP = r"[\s:,*_`)\]\u2013\u2014-]"
_FINDING = re.compile(
    r"(?i)\s{0,3}(?:[-*+\u2022]|#*\s?[0-9]{1,3}[.)]|#+)?[\s*_`(\[]*(blocking|minor)"
    rf"(?=[*_`]*(?:[:)\]]|\s[\u2013\u2014-])|[*_`]+\s){_GAP}*(\S.*)"
)
_LINE = r"`?(?::L?|#L|,? \(?lines? )([0-9]{1,9})(?:[-:\u2013]L?[0-9]+)?"
_PLACE = re.compile(
    rf"\[?`?([^\s`:\[][^`:]{{0,{_LONGEST_PATH}}}?){_LINE}"
    r"(?:`?\]\([^)]*\))?[*`)]*[\s:,.\u2013\u2014-]*(?:\*\*\s)?(.*)"
)
_ONLY_A_FILE = re.compile(rf"([\w./@+-]{{1,{_LONGEST_PATH}}}\.\w+)[`*]*:\s+(.*)")
_NOTHING = re.compile(r"(?i)\W*(?:none|nothing|n/a|no findings)?\W*")
_NO_FINDINGS = re.compile(r"(?im)(?:^|(?<=[.!] ))[-*_`# ]*no findings[.!*_` \r]*$")


def findings_in(account: str) -> list[Finding] | None:
    """Returns the findings that a message lists.

    It returns none only if the message says so, and None if it says neither.
    """
    findings: list[Finding] = []
    is_open = is_unclear = False
    for line in account.splitlines():
        found = _FINDING.fullmatch(line[: 2 * _LONGEST_TEXT])
        if found and not _NOTHING.fullmatch(found[2]):
            findings.append(_finding(found[1], found[2]))
            is_open = True
        elif is_open and line.startswith((" ", "\t")):
            whole = f"{findings[-1].text} {line.strip()}".strip()
            findings[-1].text = shortened(whole, _LONGEST_TEXT)
        elif line.strip():
            is_open = False
            is_unclear |= bool(re.match(r"\s*(?:[-*]|[0-9]+\.) .{0,300}\w:[0-9]", line))
    return findings or ([] if _NO_FINDINGS.search(account) and not is_unclear else None)


def _finding(severity: str, words: str) -> Finding:
    """Splits what follows a finding's severity into its file, its line and its text."""
    file, line, text = None, None, words
    if found := _PLACE.fullmatch(words):
        file, line, text = found[1], int(found[2]), found[3]
    elif found := _ONLY_A_FILE.fullmatch(words):
        file, text = found[1], found[2]
    return Finding(
        severity="blocking" if severity.lower() == "blocking" else "minor",
        file=file,
        line=line,
        text=shortened(text.strip(), _LONGEST_TEXT),
    )
