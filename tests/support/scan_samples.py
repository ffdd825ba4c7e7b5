"""Measures the scan on model-labelled samples. Run it to see the figures."""

import json
import random
import re
import string
from pathlib import Path

from ringback_local.workspace.scan.scanner import Scanner
from ringback_runtime.text.redactor import Redactor

FOLDER = Path(__file__).parents[1] / "workspace"
SETS = ("scan_samples.json", "scan_samples_unseen.json")
ALPHABETS = {
    "alnum": string.ascii_letters + string.digits,
    "hex": "0123456789abcdef",
    "upper": string.ascii_uppercase + string.digits,
    "digits": string.digits,
    "b64": string.ascii_letters + string.digits + "+/",
}


def judged(name):
    """Each sample's label, its text, and the kinds that the scan found in it."""
    chance, scanner = random.Random(1), Scanner(Redactor())

    def fill(slot):  # So that nothing shaped like a credential is stored.
        return "".join(chance.choices(ALPHABETS[slot[1]], k=int(slot[2])))

    for sample in json.loads((FOLDER / name).read_text()):
        text = re.sub(r"<<(\w+):(\d+)>>", fill, sample["text"])
        yield sample["label"], text, {hit.kind for hit in scanner.hits(text)}


def figures(name):
    """For each kind, its precision and recall."""
    results, found = list(judged(name)), {}
    for kind in ("secret", "personal", "injection"):
        right = sum(label == kind and kind in kinds for label, _, kinds in results)
        flagged = sum(kind in kinds for _, _, kinds in results)
        found[kind] = right / flagged, right / sum(label == kind for label, _, _ in results)
    return found


if __name__ == "__main__":
    for each in SETS:
        for kind, (precision, recall) in figures(each).items():
            print(f"{each:26}{kind:10} precision {precision:.2f}  recall {recall:.2f}")
