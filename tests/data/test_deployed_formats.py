"""The same promises, on DynamoDB."""

import zipfile

import pytest

from ringback_infra.lifecycle import publish, replace_pin
from ringback_infra.settings_sync import published_in
from ringback_local.demo.fakes.wire import PUBLIC_URL
from ringback_local.machine.installation import Installation
from ringback_runtime.errors import RingbackError
from ringback_runtime.store.backups import backups_in
from ringback_runtime.store.format import FORMAT, NewerData
from ringback_runtime.store.interface import Write
from ringback_runtime.tasks.task import Report
from tests.data.fixture import Fixture
from tests.support.aws.account import OWNER
from tests.support.terminal import Terminal

pytestmark = pytest.mark.slow


def items_of(deployment):
    return deployment.aws.call("dynamodb", "Scan", TableName=deployment.names.table)["Items"]


def stamp(deployment, kind, data_format):
    for item in (each for each in items_of(deployment) if each["kind"]["S"] == kind):
        stamped = item | {"format": {"N": str(data_format)}}
        deployment.aws.call("dynamodb", "PutItem", TableName=deployment.names.table, Item=stamped)


def make_earlier(context):
    def mark(tx):
        tx.put(published_in(tx).model_copy(update={"data_format": FORMAT - 1}))

    context.transact(mark)


@pytest.fixture
def joined(deployment, account, environment):
    environment |= account.environment_for(OWNER) | {"RINGBACK_DEPLOYMENT": "main"}
    return publish(deployment, {"public_url": PUBLIC_URL})


def test_a_later_releases_deployment_is_refused_untouched(deployment, joined, in_process, tmp_path):
    stamp(deployment, "published", FORMAT + 1)
    before, export = items_of(deployment), Fixture(FORMAT).export
    for command in (
        "task.list",
        "worker",
        "deploy",
        "teardown --yes",
        f"import {export} --replace",
    ):
        done = in_process(*command.split(" "), folder=tmp_path)
        assert (done.returncode, "is from a later Ringback" in done.stderr) == (1, True), done
    with pytest.raises(NewerData):
        replace_pin(deployment, "123456")
    assert (items_of(deployment), deployment.vault.read()[1].source) == (before, None)


def test_a_machine_that_was_already_running_leaves_a_later_record_alone(deployment, joined):
    deployment.store.commit([Write("put", "report", "1", None, '{"key":"1","text":"","new":1}')])
    stamp(deployment, "report", FORMAT + 1)
    before = items_of(deployment)
    for change in (lambda tx: tx.put(Report(key="1", text="")), lambda tx: tx.delete(Report, "1")):
        with pytest.raises(NewerData):
            joined.transact(change)
    assert items_of(deployment) == before


def test_a_machine_does_not_join_a_deployment_that_could_not_read_its_writes(joined, environment):
    make_earlier(joined)
    with pytest.raises(RingbackError, match="earlier Ringback; run: ringback deploy"):
        Installation(environment)


def test_deploying_over_an_earlier_format_needs_a_backup(deployed, code):
    deployed.deploy()
    deployed.functions.close()
    make_earlier(deployed.installation.context())
    folder, deployment = (
        backups_in(deployed.installation.data_dir),
        deployed.installation.deployment,
    )
    before = items_of(deployment)
    folder.write_text("in the way")
    assert "backup failed" in Terminal(deployed.environment).failure("deploy", "--bundle", code.zip)
    assert items_of(deployment) == before
    folder.unlink()
    assert "there is now a copy" in deployed.deploy()
    [backup] = folder.iterdir()
    assert (backup.stat().st_mode & 0o777, zipfile.ZipFile(backup).testzip()) == (0o600, None)
    assert published_in(deployed.installation.context().read()).data_format == FORMAT
    deployed.functions.close()
    make_earlier(deployed.installation.context())  # As a deploy that failed halfway leaves it.
    first = backup.read_bytes()
    deployed.deploy()
    assert (backup.read_bytes(), len(list(folder.iterdir()))) == (first, 2)
