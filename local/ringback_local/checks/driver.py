"""Runs a check as a driver, so that it meets the same policy and sandbox as an agent's command."""

import os

from ringback_local.agents.driver_io import DriverIO, drive
from ringback_local.agents.protocol import Ended
from ringback_local.agents.shell import Refusal, Shell

_MOST_READ = 190_000  # Nearly all that a message holds, since tests are counted and named from it.
_NICENESS = 5


async def run(io: DriverIO) -> Ended:
    """Runs the check command, and returns its exit status and output.

    A failed command is run again if the owner allowed it a new domain meanwhile.
    """
    shell, start = Shell(io), io.start
    seconds, variables = start.options["seconds"], start.options["variables"]
    if start.options["gives_way"]:
        os.nice(_NICENESS)
    while True:
        ran = await shell.run(
            start.prompt, seconds=seconds, most_bytes=_MOST_READ, variables=variables
        )
        if isinstance(ran, Refusal):
            return Ended(how="failed", account=ran.reason)
        # It may have given up on a domain before the owner allowed it.
        if ran.status == 0 or not any(ran.aftermath.verdicts.values()):
            return Ended(
                how="done",
                account="\n".join([ran.output, *ran.aftermath.kills]),
                status=ran.status,
                refused_ports=ran.aftermath.refused_ports,
                refused_hosts=sorted(shell.domains.refused),
            )


if __name__ == "__main__":
    drive(lambda io: io.until_stopped(run(io)))
