"""The owner's folder of tools, and a worker for a `World` that really runs them."""

from functools import partial
from textwrap import dedent

import tomlkit

from ringback_local.tools.catalogue import publish_tools
from ringback_local.worker.jobs.table import carry_out
from ringback_runtime.jobs.job import Job, claim_job
from ringback_runtime.settings.private_files import replace_file
from ringback_runtime.store.records import Topic


def source_of(name, body="return 'Nine plums.'", parameters="", marking="@tool"):
    return dedent(f'''\
        from typing import Annotated, Literal, Optional
        from ringback_local.tools import tool

        {marking}
        def {name}({parameters}):
            """Counts the fruit."""
            {body}
        ''')


def save_tool(installation, name, *arguments, **options):
    file = installation.data_dir / "tools" / f"{name}.py"
    replace_file(file, source_of(name, *arguments, **options))
    return file


class Toolbench:
    """It acts whenever the clock is slept on, and publishes only when it has been woken to."""

    def __init__(self, world):
        self.world, self.installation = world, world.installation
        self.folder = self.installation.data_dir / "tools"
        self.save = partial(save_tool, self.installation)
        self.housekeeping = self.installation.wakeups.listen(Topic.HOUSEKEEPING)
        self.is_working = True
        self._pass_time, world.sleep = world.sleep, self._sleep

    def configure(self, name, **settings):
        replace_file(self.folder / f"{name}.toml", tomlkit.dumps(settings))

    def publish(self):
        publish_tools(self.installation, None)

    def use(self, name, call=None, **arguments):
        """What the model is told, on a call that has given the PIN unless another is named."""
        own = call or self.world.call_with_pin()
        self.world.sleep(0)
        answer, _ = self.world.have_model_use(own, name, **arguments)
        if call is None:
            own.hang_up()
        return answer

    def _sleep(self, seconds):
        context = self.world.context
        if self.housekeeping.wait(0):
            self.publish()
        for queued in list(context.read().scan(Job, "queued")) if self.is_working else ():
            if job := context.transact(partial(claim_job, key=queued.key, machine=None)):
                carry_out(self.installation, job)
        self._pass_time(seconds)
