"""A run's site around a plain copy of a folder, and a check's driver in it, without a worker."""

import shutil
from contextlib import ExitStack, contextmanager

from ringback_local.agents.process import AgentProcess
from ringback_local.agents.protocol import Ask, Decision, Ended
from ringback_local.agents.run_site import open_run_site
from ringback_local.checks.launch import launch_of
from ringback_local.copies.view import View, holding
from ringback_runtime.settings.schema import Project


@contextmanager
def site_around(installation, folder, *, mounted=False, withheld=(), **settings):
    """The copy and the caches are kept beside the folder, for the next site."""
    copy, caches = folder.with_suffix(".copy"), folder.with_suffix(".caches")
    if not copy.exists():
        shutil.copytree(folder, copy, symlinks=True, ignore=shutil.ignore_patterns(*withheld))
    with ExitStack() as stack:
        top, holder = copy, None
        if mounted:
            mounts = ["--bind", str(copy), str(folder)]
            top, holder = folder, stack.enter_context(holding(shutil.which("bwrap"), mounts))
        view = View(
            project=top,
            top=top,
            original=folder,
            holder=holder,
            caches=caches,
            withheld=[top / name for name in withheld],
        )
        yield stack.enter_context(
            open_run_site(installation, view, Project(path=folder, **settings))
        )


def run_in(installation, site, command, allowed=()):
    """Gives how it ended. Of hosts, only those given are allowed."""
    launch = launch_of(command, site, installation.context().settings)
    with AgentProcess(launch) as driver:
        while not isinstance(message := driver.inbox.get(), Ended):
            if isinstance(message, Ask):
                request = message.request
                allow = request.sandboxed or request.subject in allowed
                driver.send(Decision(id=message.id, allow=allow))
    assert message.how == "done", message.account
    return message
