"""On AWS, a tool is offered by the functions and run by the machine that has it."""

from pathlib import Path
from types import SimpleNamespace

from ringback_local.demo.fakes.scripted_model import Use
from ringback_runtime.tools.toolbox import declared
from tests.support.scripted_model import tool_results
from tests.support.terminal import Terminal
from tests.support.toolbench import save_tool
from tests.support.waiting import eventually


def test_a_tool_runs_on_its_own_machine_and_says_when_that_is_offline(deployed):
    deployed.start()
    attic = deployed.another_machine("attic")
    folder = SimpleNamespace(data_dir=Path(attic["RINGBACK_DATA_DIR"]))
    save_tool(
        folder, "count", "import os; return os.environ['HOME']", marking="@tool(only_reads=True)"
    )
    deployed.start_worker("attic", attic)
    eventually(lambda: declared(deployed.view()))
    deployed.model.voice("count", Use("count"), "Finished.")
    call = deployed.call_with_pin()

    def told():
        call.say("count")
        call.hear("Finished", 90)
        return tool_results(deployed.model.voice_requests[-1])[-1]

    assert attic["HOME"] in told()
    assert deployed.stop_worker("attic") == 0
    assert "count runs only on attic, which is offline" in told()
    Terminal(deployed.environment).output("machine.remove", "attic")
    assert declared(deployed.view()) == {}
