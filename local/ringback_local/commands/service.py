"""The `service` commands, which keep Ringback running in the background and show its log."""

import os

from invoke.context import Context

from ringback_local.autostart.service import Service
from ringback_local.commands.base.actions import task_number, whole_number
from ringback_local.commands.base.decorator import JSON_HELP, command
from ringback_local.commands.doctor.features import check_service
from ringback_local.commands.status import NOW_HELP, require_quiet
from ringback_local.machine import log_files
from ringback_local.machine.console import print_json, say
from ringback_local.machine.installation import Installation
from ringback_runtime.text.logs import Line


@command(now=NOW_HELP)
def install(_: Context, now: bool = False) -> None:
    """Start Ringback now and at each login, under systemd or launchd. Run it again to update it."""
    service = Service(installation := Installation(os.environ))
    if not now:
        require_quiet(installation)
    service.install()
    say(f"Wrote {service.manager.file}, and started it. To see how it is: ringback status")
    say(service.manager.advice)
    if names := service.left_behind:
        say(f"The service is not given these, as they may be secret: {', '.join(names)}", "yellow")


@command(now=NOW_HELP)
def uninstall(_: Context, now: bool = False) -> None:
    """Stop the service and remove it. Your settings and data stay."""
    installation = Installation(os.environ)
    if not now:
        require_quiet(installation)
    Service(installation).uninstall()
    say("The service is stopped and removed.")


@command(json=JSON_HELP)
def status(_: Context, json: bool = False) -> None:
    """Say whether the service is installed and running."""
    service = Service(Installation(os.environ))
    if not json:
        say(f"The service is {check_service(service)[1]}")
        return
    manager, is_installed = service.manager, service.is_installed
    print_json(
        {
            "manager": manager.name,
            "file": str(manager.file),
            "is_installed": is_installed,
            "is_running": is_installed and manager.is_running(),
        }
    )


@command(
    lines="How many of the latest to show.",
    follow="Go on showing new ones.",
    task="Only those about this task.",
    call="Only those about this call.",
    json="Print each as a line of JSON.",
)
def logs(
    _: Context,
    lines: str = "100",
    follow: bool = False,
    task: str = "",
    call: str = "",
    json: bool = False,
) -> None:
    """Show the log of serve or worker, whether or not a service ran it."""
    count = whole_number(lines, "--lines needs a whole number")
    number = task_number(task) if task else None
    installation = Installation(os.environ)

    def is_wanted(line: Line) -> bool:
        return number in (None, line.task) and call.strip() in ("", line.call)

    for line in log_files.read(installation.data_dir, is_wanted, count, follow=follow):
        line.message = installation.latest.redact(line.message)
        if json:
            print(line.model_dump_json(ensure_ascii=True), flush=True)
        else:
            about = ""
            if line.task:
                about = f"task {line.task}: "
            elif line.call:
                about = f"call {line.call}: "
            say(f"{line.at.astimezone():%Y-%m-%d %H:%M:%S} {line.level:7} {about}{line.message}")
