"""What the redactor changes in the installed packages' source, and whether its time is linear.

It is given every text file whole, and then each line by itself. It may change only the files in
`EXPECTED`, whose labels are model-written. Given folders, it lists the changes in those instead.
"""

import sys
import sysconfig
import time
from collections import Counter
from fnmatch import fnmatch
from multiprocessing import Pool
from pathlib import Path

from ringback_runtime.text.credentials import find_credentials
from tests.bench.figures import Target, judge, table

EXPECTED = {
    "botocore/data/iam/*/examples-1.json": "generated passwords",
    "botocore/data/kms/*/examples-1.json": "a grant token",
    "botocore/data/storagegateway/*/examples-1.json": "a password",
    "joserfc-*/METADATA": "a JSON web token",
    "moto/moto_proxy/*.key": "a private key",
    "moto/ses/*.py": "a verification token",
    "pyjwt-*/METADATA": "a JSON web token",
    "pyotp-*/METADATA": "an authenticator's secret",
    "twilio/rest/*/credential.py": "part of a private key",
}
# Each is repeated, alone and after each opening, to make a text that could be slow to search.
REPEATED = (
    "token=",
    "token=a1",
    "://a:",
    "://a:b/@",
    "eyJaaaaaaaaa.",
    "sk-",
    "1",
    "-----BEGIN PRIVATE KEY-----",
)
OPENINGS = ("", 'password="1', "-----BEGIN PRIVATE KEY-----\n")
SHORT, LONG = 50_000, 400_000


def changes_in(file):
    """A file's count of lines, and the numbers of those where something to hide begins."""
    try:
        text = file.read_bytes().decode()
    except UnicodeDecodeError:
        return None
    if "\0" in text:
        return None
    lines = text.split("\n")
    whole = {text.count("\n", 0, start) + 1 for start, _ in find_credentials(text)}
    changed = set(filter(find_credentials, set(lines)))
    return len(lines), whole | {number for number, line in enumerate(lines, 1) if line in changed}


def unexpected_in(folder):
    files = sorted(each for each in folder.rglob("*") if each.is_file() and each.suffix != ".pyc")
    with Pool() as pool:
        found = zip(files, pool.map(changes_in, files, chunksize=50), strict=True)
    rows, counts = [], Counter()
    for file, (lines, changed) in (each for each in found if each[1]):
        counts.update(files=1, lines=lines, changed=len(changed))
        if changed:
            name = str(file.relative_to(folder))
            kind = next((kind for each, kind in EXPECTED.items() if fnmatch(name, each)), None)
            counts.update(unexpected=0 if kind else len(changed))
            rows.append((name, ", ".join(map(str, sorted(changed))), kind or "UNEXPECTED"))
    table(("File", "Lines", "Holds"), rows)
    print(f"{counts['changed']} of {counts['lines']:,} lines, in {counts['files']:,} files\n")
    return counts["unexpected"]


def seconds_for(opening, repeated, length):
    text = opening + repeated * (length // len(repeated))
    began = time.process_time()
    find_credentials(text)
    return time.process_time() - began


def main():
    if folders := sys.argv[1:]:
        for each in folders:
            unexpected_in(Path(each))
        return
    unexpected = unexpected_in(Path(sysconfig.get_path("purelib")))
    times = [
        (seconds_for(opening, each, SHORT), seconds_for(opening, each, LONG))
        for opening in OPENINGS
        for each in REPEATED
    ]
    print(f"The slowest text of {LONG:,} characters took {max(long for _, long in times):.2f} s")
    growth = max(long / short for short, long in times) * SHORT / LONG
    judge(
        Target("Changed, with no credential", unexpected, 0, "lines"),
        Target("Time for each character, in a text eight times as long", growth, 2, "times"),
    )


if __name__ == "__main__":
    main()
