"""The commands that run Ringback on AWS."""

import os
from pathlib import Path

from invoke.context import Context

from ringback_local.commands.base.decorator import command
from ringback_local.machine.extras import install_extra
from ringback_local.machine.installation import Installation
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.home import Home

_WHICH = {
    "name": "The deployment's name. Default: the last one used, or main.",
    "region": "Its AWS region. Default: the last one used, or that of your AWS configuration.",
}
_YES = "Ask nothing."


@command(
    **_WHICH,
    dry_run="Only write template.yaml and function.zip, which needs no account.",
    out="The folder for those. Default: ringback-deploy.",
    bundle="A function.zip from a dry run, to use in place of a new one.",
    yes=_YES,
)
def deploy(
    _: Context,
    name: str = "",
    region: str = "",
    dry_run: bool = False,
    out: str = "",
    bundle: str = "",
    yes: bool = False,
) -> None:
    """Put Ringback on AWS with this machine's settings, or bring it up to date."""
    install_extra("aws")
    from ringback_local.commands import aws_deploy

    if dry_run:
        aws_deploy.dry_run_into(Path(out or "ringback-deploy").expanduser())
    elif out:
        raise RingbackError("--out goes with --dry-run")
    else:
        built = Path(bundle).expanduser() if bundle else None
        aws_deploy.deploy(_environment_for(name, region), built, is_sure=yes)


@command(**_WHICH, delete_data="Also delete its tasks, pairings, files and PIN.", yes=_YES)
def teardown(
    _: Context, name: str = "", region: str = "", delete_data: bool = False, yes: bool = False
) -> None:
    """Take the deployment down. Its data is kept, unless you say otherwise."""
    install_extra("aws")
    from ringback_local.commands import aws_deploy

    aws_deploy.tear_down(_environment_for(name, region), with_data=delete_data, is_sure=yes)


@command(**_WHICH)
def worker(_: Context, name: str = "", region: str = "") -> None:
    """Join a deployment, and run its tasks in this machine's projects, until stopped."""
    install_extra("aws")
    installation = Installation(_environment_for(name, region), is_patient=True)
    from ringback_local.server.aws_worker import work

    work(installation)


def _environment_for(name: str, region: str) -> dict[str, str]:
    """Returns this process's environment, with variables that select the deployment and region."""
    own = Home(os.environ).settings()
    chosen = {"RINGBACK_DEPLOYMENT": name or own.deployment or "main"}
    return {**os.environ, **chosen, **({"RINGBACK_AWS_REGION": region} if region else {})}
