"""Runs each target under atheris, which follows coverage: python -m tests.fuzz.long --seconds N"""

import argparse
import hashlib
import logging
import os
import random
import re
import sys
import traceback
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import atheris

OUT = Path(__file__).parents[2] / ".fuzz"
_PACKAGES = ["ringback_handlers", "ringback_infra", "ringback_local", "ringback_runtime"]
_LONGEST_INPUT = 8192
_HUNG_SECONDS = 20


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=600, help="shared among the targets")
    parser.add_argument("--only", default="", help="a pattern for the targets' names")
    options = parser.parse_args()
    with TemporaryDirectory(prefix="ringback-") as folder:
        path = os.environ["PATH"]
        os.environ.clear()
        os.environ.update(PATH=path, HOME=folder, LANG="C.UTF-8", AWS_EC2_METADATA_DISABLED="true")
        targets = _instrumented_targets(options.only)
        from tests.fuzz.rig import Rig

        share = options.seconds / sum(each.examples for each in targets)
        with Rig(Path(folder).resolve()) as rig:
            print(f"{'target':28}{'inputs':>9}{'edges':>7}{'faults':>7}", flush=True)
            faults = sum(_run(each, rig, max(round(share * each.examples), 1)) for each in targets)
    sys.exit(f"{faults} faults; their inputs and tracebacks are in {OUT}/faults" if faults else 0)


def _instrumented_targets(pattern):
    """It lasts, since handlers are imported at their first use."""
    with open(os.devnull, "w") as quiet:  # noqa: PTH123
        stderr, sys.stderr = sys.stderr, quiet
        atheris.instrument_imports(include=_PACKAGES).__enter__()
        from ringback_handlers.routes import import_handlers
        from tests.fuzz import rig  # noqa: F401
        from tests.fuzz.target import all_targets

        import_handlers()
        targets = [each for name, each in all_targets().items() if re.search(pattern, name)]
        sys.stderr = stderr
    return targets


def _run(target, rig, seconds):
    """libFuzzer ends the process that it runs in, so each target has a child."""
    corpus, faults = OUT / "corpus" / target.name, OUT / "faults" / target.name
    for folder in (corpus, faults):
        folder.mkdir(parents=True, exist_ok=True)
    for old in faults.iterdir():
        old.unlink()
    for seed in target.seeds:
        (corpus / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
    target.prepare(rig)
    rig.reset()
    log = OUT / f"{target.name}.log"
    if (child := os.fork()) == 0:
        os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), sys.stderr.fileno())
        try:
            _fuzz(target, rig, corpus, faults, seconds)
        finally:
            os._exit(1)
    status = os.waitpid(child, 0)[1]
    rig.store.undo_all()
    inputs, edges = re.findall(
        r"#(\d+)\s+\w+\s+cov: (\d+)", f"#0 a cov: 0 {log.read_text('latin-1')}"
    )[-1]
    found = len(list(faults.glob("*.txt"))) + bool(status)  # A hang or a crash ends the child.
    print(f"{target.name:28}{int(inputs):9,}{int(edges):7,}{found:7}", flush=True)
    return found


def _fuzz(target, rig, corpus, faults, seconds):
    from tests.fuzz.mutations import mutated

    def check(data):
        """It goes on past a fault, keeping the shortest input for each place that raises."""
        try:
            target.check(rig, data)
        except BaseException as error:
            frames = traceback.extract_tb(error.__traceback__)
            ours = [each for each in frames if not each.filename.startswith(sys.prefix)]
            last = [each for each in ours if each.filename.startswith(str(OUT.parent))][-1]
            kept = faults / f"{type(error).__name__}-{Path(last.filename).stem}-{last.lineno}"
            if not kept.exists() or len(data) < kept.stat().st_size:
                kept.write_bytes(data)
                kept.with_suffix(".txt").write_text(traceback.format_exc(), errors="replace")

    def mutate(data, most, seed):
        if (way := (rng := random.Random(seed)).random()) < 0.15:
            return atheris.Mutate(data, most)
        if way < 0.6:  # Left alone, the corpus drifts to what is refused at once.
            data = rng.choice(target.seeds)
        return mutated(data, rng, target.seeds)[:most]

    logging.root.addHandler(logging.NullHandler())
    warnings.simplefilter("ignore")
    flags = {
        "max_total_time": seconds,
        "max_len": _LONGEST_INPUT,
        "len_control": 0,
        "timeout": _HUNG_SECONDS,
        "artifact_prefix": f"{faults}/",
    }
    arguments = [target.name, str(corpus), *(f"-{name}={value}" for name, value in flags.items())]
    atheris.Setup(arguments, check, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
