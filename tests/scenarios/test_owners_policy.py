"""The owner's policy file, under the real `serve`."""

import pytest

from ringback_local.demo.fakes.scripted_model import bash
from tests.support.policy import Policy, rule

pytestmark = pytest.mark.sandbox


def test_rules_change_what_a_task_may_do_and_a_broken_file_frees_nothing(live):
    policy = Policy(live.environment, live.orchard)

    def files_made_by_task(key):
        attempts = (bash("touch inside"), bash("touch outside", outside_sandbox=True))
        live.run(*attempts, "Tried both.", cue=f"attempt number {key}")
        live.task_once("done", key=key)
        made = [path for path in live.orchard.path.iterdir() if path.name.endswith("side")]
        for path in made:
            path.unlink()
        return [path.name for path in made]

    live.start()
    policy.write(rule("deny", "touch inside", reason="it is mine"), rule("allow", "touch outside"))
    assert files_made_by_task(1) == ["outside"]
    assert "forbids this, because it is mine." in live.tool_results()[0]

    policy.file.write_text(policy.file.read_text() + "oops")
    assert files_made_by_task(2) == []
    live.server.stop()
    live.start()
    assert files_made_by_task(3) == []
    for told in (*live.tool_results(), live.server.log.read_text()):
        assert f"{policy.file}, line" in told
    assert live.approvals() == []
