"""The variables with which each agent would be started. None is."""

import pytest

from ringback_local.agents.protocol import Sign, Start
from ringback_local.agents.shell import command_request
from ringback_local.agents.table import agent_named
from ringback_local.machine.installation import Installation
from tests.support.sites import site_around


@pytest.fixture
def installation(environment, tmp_path):
    more = {
        "SSH_AUTH_SOCK": str(tmp_path / "agent"),
        "JAVA_HOME": str(tmp_path / "java"),
        "RINGBACK_OPENAI_API_KEY": "a-dummy-key",
        "RINGBACK_AGENT_ENVIRONMENT": "JAVA_HOME,RINGBACK_PIN",
    }
    return Installation(environment | more)


@pytest.fixture
def site(installation, orchard):
    with site_around(installation, orchard.path) as site:
        yield site


def test_ringbacks_own_variables_cannot_be_listed_for_an_agent(site):
    assert {"JAVA_HOME", "RINGBACK_PIN"} & site.environment.keys() == {"JAVA_HOME"}


def test_an_approved_command_can_find_the_ssh_agent(site, tmp_path):
    assert site.environment.get("SSH_AUTH_SOCK") == str(tmp_path / "agent")


@pytest.mark.sandbox
def test_a_sandboxed_command_can_find_neither_that_nor_a_models_key(site):
    hidden = set(site.sandbox.hidden_variables)
    assert {"SSH_AUTH_SOCK", "ANTHROPIC_API_KEY", "OPENAI_API_KEY"} <= hidden


@pytest.mark.sandbox
def test_a_push_stays_in_the_sandbox_even_if_it_asks_to_leave(site):
    start = Start(
        project=site.view.top, run_folder=site.run_folder, prompt="", sandbox=site.sandbox
    )
    commands = ("make && git push", "make")
    assert [command_request(start, each, leaves=True).sandboxed for each in commands] == [
        True,
        False,
    ]


@pytest.mark.parametrize(
    ("name", "own"),
    [
        ("claude", "anthropic_api_key"),
        ("builtin", "anthropic_api_key"),
        ("codex", "openai_api_key"),
    ],
)
def test_an_agent_is_given_its_own_key_and_no_other_secret(installation, site, name, own):
    adapter, setup = agent_named(installation, name)
    start = Start(
        project=site.places.project,
        run_folder=site.run_folder,
        prompt="",
        sandbox=None,
        view=site.view,
        places=site.places,
    )
    launch = adapter.launch(setup, start, site.environment)
    signed = launch.sign and launch.sign(Sign(method="POST", url="", digest="")).headers
    given = f"{launch.environment} {launch.start.model_dump_json()} {signed}"
    found = [each for each in setup.settings.secrets if each in given]
    assert found == [getattr(setup.settings, own).get_secret_value()]
    assert found[0] not in str(launch.environment)
