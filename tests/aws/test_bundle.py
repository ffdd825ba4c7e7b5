"""What `deploy --dry-run` writes. Every test that deploys runs this same zip."""

import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.support.aws.cloudformation import Template


def test_the_zip_is_small_and_holds_no_agent_program(code):
    with zipfile.ZipFile(code.zip) as bundle:
        names = bundle.namelist()
    assert code.zip.stat().st_size < 50_000_000
    assert not {"claude_agent_sdk", "ringback_local", "bin"} & {n.split("/")[0] for n in names}
    binaries = [name for name in names if (code.task / name).read_bytes()[:4] == b"\x7fELF"]
    assert binaries
    assert [name for name in binaries if ".so" not in name] == []


def test_cfn_lint_passes(code):
    linter = Path(sys.executable).with_name("cfn-lint")
    done = subprocess.run([linter, code.template], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_traffic_logs_and_failures_are_all_bounded(code):
    template = Template(code.template.read_text(), {"CodeKey": "code.zip"})
    stages = template.of_type("ApiGatewayV2::Stage").values()
    assert [each["DefaultRouteSettings"]["ThrottlingRateLimit"] for each in stages] == [10, 100]
    logs = template.of_type("Logs::LogGroup").values()
    assert {each["LogGroupName"]: each["RetentionInDays"] for each in logs} == {
        f"/aws/lambda/{each['FunctionName']}": 14
        for each in template.of_type("Lambda::Function").values()
    }
    queues = template.of_type("SQS::Queue")
    assert [name for name in queues if "RedrivePolicy" not in queues[name]] == ["DeadLetters"]


@pytest.mark.parametrize("handler", ["phone.calls", "chat.telegram"])
def test_a_webhook_starts_without_what_only_later_work_needs(code, handler):
    imports = f"import sys, ringback_infra.functions.web, ringback_handlers.{handler}"
    loaded = subprocess.check_output(
        [sys.executable, "-S", "-B", "-c", f"{imports}; print(*sys.modules)"],
        cwd=code.task,
        env={"AWS_EC2_METADATA_DISABLED": "true"},
        text=True,
    ).split()
    ours = {f"ringback_runtime.{name}" for name in ("actions.table", "channels.providers")}
    assert "ringback_runtime.context" in loaded
    assert not {"anthropic", "phonenumbers", "requests", "snowballstemmer", *ours} & set(loaded)
    assert not {"pygments", "pywebpush", "webauthn"} & set(loaded)


def test_the_pages_libraries_load_from_the_zip_alone(code):
    script = "import pygments.lexers, pywebpush, webauthn; pygments.lexers.get_lexer_by_name('go')"
    subprocess.run([sys.executable, "-S", "-B", "-c", script], cwd=code.task, env={}, check=True)
