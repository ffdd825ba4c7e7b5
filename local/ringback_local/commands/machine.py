"""The `machine` commands, which list and remove the machines that have joined a deployment."""

import os

from invoke.context import Context

from ringback_local.commands.base.decorator import JSON_HELP, command
from ringback_local.machine.console import print_json, print_table, say
from ringback_local.machine.installation import Installation
from ringback_runtime.errors import RingbackError
from ringback_runtime.store.records import Topic
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.machines import fleet_of, online, presence


@command("list", json=JSON_HELP)
def list_(_: Context, json: bool = False) -> None:
    """Show each machine, whether it is online, and its projects."""
    view = Installation(os.environ).context().read()
    states, machines = presence(view), fleet_of(view).machines.items()
    if json:
        print_json(
            [{"name": n, "state": states[n], "projects": each.projects} for n, each in machines]
        )
        return
    rows = ((name, states[name], ", ".join(each.projects)) for name, each in machines)
    print_table(("name", "state", "projects"), rows, empty="No machine has joined a deployment.")


@command(name="The machine's name, from machine.list.")
def remove(_: Context, name: str) -> None:
    """Forget a machine that has gone, so that others may take its tasks."""

    def forget(tx: Transaction) -> None:
        if wanted in online(tx):
            raise RingbackError(f"{wanted} is online; stop its worker first")
        if (fleet := fleet_of(tx)).machines.pop(wanted, None) is None:
            raise RingbackError("there is no such machine; see: ringback machine.list")
        tx.put(fleet)

    wanted, context = name.strip().lower(), Installation(os.environ).context()
    context.transact(forget)
    context.wake([Topic.WORKER])
    say(f"Removed {wanted}. It can join again until you withdraw its AWS credentials.")
