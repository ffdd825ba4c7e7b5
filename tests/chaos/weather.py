"""The faults other than kills. They are dealt from a shuffled deck, so a short run has each."""

from itertools import chain, repeat

from ringback_runtime.settings.private_files import replace_file
from tests.chaos.agent import OUTAGE
from tests.chaos.disk import filled
from tests.chaos.processes import frozen
from tests.chaos.providers import TROUBLES, later

_JUMPS = {"clock back": (-15, -2), "clock forward": (5, 60), "clock past every lease": (310, 500)}
_SLEEP_SECONDS = (100, 900)
FAULTS = (*_JUMPS, "disk full", "sleep", "model outage", *(f"provider {each}" for each in TROUBLES))


def bring_faults(trial, host, providers):
    random = trial.random("weather")
    for longest_wait in chain([1.5], repeat(14)):  # Later, work needs time between them.
        for fault in random.sample(FAULTS, len(FAULTS)):
            if trial.is_calm.wait(random.uniform(0, longest_wait)):
                return
            if trial.seen.kills.total() >= trial.kills and set(FAULTS) <= set(trial.seen.faults):
                trial.clock.jump(max(_JUMPS["clock past every lease"]))  # Those that the dead hold.
                return
            trial.note(fault)
            if fault in _JUMPS:
                trial.clock.jump(random.uniform(*_JUMPS[fault]))
                trial.seen.faults.add(fault)
            elif fault == "disk full":
                with filled(trial.disk):
                    trial.is_calm.wait(random.uniform(1, 3))
                trial.seen.faults.add(fault)
            elif fault == "sleep":
                with frozen(host):
                    trial.is_calm.wait(random.uniform(0.5, 3))
                    trial.clock.jump(random.uniform(*_SLEEP_SECONDS))
                trial.seen.faults.add(fault)
            elif fault == "model outage":
                outage = trial.folder / "bin" / OUTAGE
                replace_file(outage, random.choice(("429", "500", "529", "402")))
                later(random.uniform(3, 15), outage.unlink, True)
                trial.seen.faults.add(fault)
            else:
                for provider in random.sample(providers, 3):
                    provider.troubles.append(fault.removeprefix("provider "))
