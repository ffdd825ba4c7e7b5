"""The order of a parallel run, which would otherwise end with one process in a long test."""

LONGEST = (
    "tests/chaos/test_short_run.py::test_a_deployment",
    "tests/speech/test_calls.py",
    "tests/speech/test_models.py::test_the_demo",
    "tests/service/test_upgrade.py",
    "tests/chaos/test_short_run.py::test_serve",
    "tests/proof/test_runners.py",
    "tests/aws/test_faults.py",
    "tests/scenarios/test_story.py",
    "tests/scenarios/test_pull_requests.py",
)
"""How the ids of the longest tests begin. A name that is stale or missing costs only time."""


def longest_first(items, processes):
    """Returns the tests in an order that has each process start with some of the longest.

    `--dist=worksteal` gives each process an equal run of the list, and an idle process takes
    tests from the end of another's.
    """
    groups = [[each for each in items if each.nodeid.startswith(start)] for start in LONGEST]
    rest = [each for each in items if not each.nodeid.startswith(LONGEST)]
    ordered = []
    for number in range(processes):
        size = (len(items) - len(ordered)) // (processes - number)
        share = [each for group in groups[number::processes] for each in group]
        wanted = max(size - len(share), 0)
        ordered += share + rest[:wanted]
        del rest[:wanted]
    return ordered + rest
