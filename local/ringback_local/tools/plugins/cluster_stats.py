"""A plugin that reports on Slurm clusters. It runs `sinfo` and `squeue`, and nothing else."""

import re
from collections import Counter
from typing import Annotated, Any

from ringback_local.tools import tool
from ringback_local.tools.plugins import masters
from ringback_local.tools.plugins.schema import PLAIN, Cluster
from ringback_runtime.errors import RingbackError

_MOST_JOBS = 8


@tool(needs_pin=False, only_reads=True)
def cluster_stats(
    settings: dict[str, Any],
    host: Annotated[str, "Leave it out for every cluster."] = "",
    partition: str = "",
) -> str:
    """Says how the owner's Slurm jobs are doing, and how busy each partition of a cluster is."""
    hosts = Cluster.model_validate(settings).hosts
    if not (wanted := [each for each in hosts if host.casefold() in ("", each.casefold())]):
        raise RingbackError(f"the clusters are: {', '.join(hosts)}")
    if partition and not re.fullmatch(PLAIN, partition):
        raise RingbackError("that is not a partition's name")
    only = [f"--partition={partition}"] if partition else []
    return "\n\n".join(_report(each, only) for each in wanted)


def _report(host: str, only: list[str]) -> str:
    """Describes the owner's jobs and the partitions on one cluster, or why it cannot be asked.

    `only` holds any option that limits the report to one partition.
    """
    if not ((socket := masters.socket_of(host)) and masters.is_open(socket)):
        return f"{host}: no connection is open. The owner can open one with: ssh -fNM {host}"
    try:
        jobs = masters.run(host, socket, "squeue", "--me", "--format=%T|%M|%P|%j", "-h", *only)
        nodes = masters.run(host, socket, "sinfo", "--format=%R|%a|%F", "-h", *only)
    except RingbackError as error:
        return f"{error}."
    rows = _rows(jobs, 4)
    states = Counter(state.lower() for state, *_ in rows)
    totals = ", ".join(f"{count} {state}" for state, count in states.items())
    lines = [f"{host}: the owner's jobs: {totals or 'none'}."]
    lines += [
        f"Job {name} in {partition}: {state.lower()}, time used {time}."
        for state, time, partition, name in rows[:_MOST_JOBS]
    ]
    lines += [
        f"Partition {name} is {state}. Its nodes, as busy/idle/other/total: {counts}."
        for name, state, counts in _rows(nodes, 3)
    ]
    return "\n".join(lines)


def _rows(output: str, width: int) -> list[list[str]]:
    """Splits `|`-separated output into rows of `width` fields.

    Other lines are dropped, since a login script may print some of its own.
    """
    rows = (line.strip().split("|", width - 1) for line in output.splitlines())
    return [row for row in rows if len(row) == width and row[0]]
