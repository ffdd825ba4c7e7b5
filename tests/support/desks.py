"""The real Claude Code and Codex, started by hand in the orchard, with a scripted model."""

import json
import re
from contextlib import suppress
from pathlib import Path

import claude_agent_sdk
from codex_cli_bin import bundled_codex_path

from ringback_local.demo.fakes.scripted_model import API_KEY, Use, bash
from tests.support.screen import Screen
from tests.support.scripted_codex import ScriptedCodex, tool_outputs
from tests.support.scripted_model import tool_results
from tests.support.terminal import RINGBACK
from tests.support.waiting import eventually


class Desk:
    def __init__(self, live, stack):
        self.project, self.home = live.orchard.path, Path(live.environment["HOME"])
        self._live, self._stack, self._turns = live, stack, 0

    def ask_for(self, *replies):
        """Types a request, to which the model gives these replies and then finishes."""
        self._turns += 1
        cue = f"request {self._turns}."
        self.model.agent(cue, *replies, f"Finished {self._turns}.")
        self.screen.enter(cue)
        self.screen.press_until("Enter", lambda: cue in json.dumps(self.model.agent_requests))

    def finish(self):
        """Waits for the turn to end, and returns what its last tool told the model."""
        self.screen.wait_for(rf"Finished {self._turns}\.")
        return next(filter(None, map(self.results, reversed(self.model.agent_requests))))[-1]

    @property
    def last_request(self):
        """The latest that was not for a title."""
        return next(each for each in reversed(self.model.agent_requests) if each.get("tools"))

    def tools(self, request):
        return {each.get("name") for each in request["tools"]}

    def attach(self, task):
        """Turns to a new terminal, in which a task is opened."""
        self._open(RINGBACK, "task.attach", task, **self._live.environment | self._variables)
        self.screen.wait_for(self.ready)

    def await_dialog(self):
        self.screen.wait_for(self.dialog)

    def answer_on_screen(self, key):
        self.await_dialog()
        self.screen.press_until(key, lambda: not self.screen.shows(self.dialog))

    def _open(self, *command, **variables):
        basics = {name: self._live.environment[name] for name in ("HOME", "PATH", "LANG")}
        self._variables = variables
        self.screen = Screen(command, self.project, basics | variables)
        self._stack.callback(self.screen.close)


class ClaudeDesk(Desk):
    dialog = "Do you want to proceed"
    ready = "for shortcuts|mode on"
    yes = "1"
    command, results = staticmethod(bash), staticmethod(tool_results)

    def set_rules(self, **rules):
        """Each change that Claude Code notices leaves a file behind."""
        settings = json.loads((file := self.home / ".claude/settings.json").read_text())
        note = {"type": "command", "command": "touch ~/reloaded"}
        settings["hooks"]["ConfigChange"] = [{"hooks": [note]}]
        file.write_text(json.dumps(settings | {"permissions": rules}))

    def forbid(self, command):
        self.set_rules(deny=[f"Bash({command})"])

    def forbid_and_await_reload(self, command):
        """A change is applied after its hook has run, so only a later change proves it."""
        note = self.home / "reloaded"

        def is_noticed():
            self.forbid(command)  # Again and again, since its watcher can miss a change.
            with suppress(AssertionError):
                return eventually(note.exists, seconds=10)

        for _ in range(2):
            note.unlink(missing_ok=True)
            eventually(is_noticed)

    def writing_plan(self, plan):
        def write(request):
            path = re.search(r"/[\w/.-]+/plans/[\w-]+\.md", json.dumps(request))[0]
            return Use("Write", {"file_path": path, "content": plan})

        return write

    def start(self, model=None):
        self.model = model or self._live.model
        seen_before = {
            "hasCompletedOnboarding": True,
            "projects": {str(self.project): {"hasTrustDialogAccepted": True}},
            "customApiKeyResponses": {"approved": [API_KEY[-20:]]},
        }
        (self.home / ".claude.json").write_text(json.dumps(seen_before))
        self._open(
            Path(claude_agent_sdk.__file__).with_name("_bundled") / "claude",
            "--permission-mode=default",
            ANTHROPIC_BASE_URL=self.model.url,
            ANTHROPIC_API_KEY=API_KEY,
            CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1",
            CLAUDE_CODE_MAX_RETRIES="0",
            DISABLE_AUTOUPDATER="1",
        )
        self.screen.wait_for(self.ready)


class CodexDesk(Desk):
    dialog = "Would you like to run"
    ready = "scripted default"
    yes = "y"
    results = staticmethod(tool_outputs)

    def command(self, text):
        leaves = {"sandbox_permissions": "require_escalated", "justification": "It must."}
        return Use("exec_command", {"cmd": text, **leaves})

    def forbid(self, command):
        (rules := self.home / ".codex/rules").mkdir(parents=True)
        rule = f'prefix_rule(pattern={json.dumps(command.split())}, decision="forbidden")'
        (rules / "default.rules").write_text(rule)

    def start(self, model=None):
        self.model = model or self._stack.enter_context(_UntitledCodex())
        config = _CODEX_CONFIG.format(url=self.model.url, project=self.project)
        # A task is not given the variable.
        config = re.sub("env_key.*", f'experimental_bearer_token = "{API_KEY}"', config)
        (self.home / ".codex/config.toml").write_text(config)
        self._open(bundled_codex_path(), "--no-daemon")
        self.screen.wait_for("Hooks need review")
        self.screen.press_until("2", lambda: self.screen.shows(r"\S 2\. Trust all"))
        self.screen.press_until("Enter", lambda: not self.screen.shows("Trust all"))
        self.screen.wait_for(self.ready)


class _UntitledCodex(ScriptedCodex):
    """Codex also asks for a title, with the same words and no tools. That goes unrecorded."""

    def answer(self, exchange):
        if exchange.command == "POST" and not json.loads(exchange.body).get("tools"):
            exchange.reply(400, {})
        else:
            super().answer(exchange)


_CODEX_CONFIG = """\
model = "scripted"
model_provider = "scripted"
approval_policy = "on-request"
sandbox_mode = "read-only"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features = {{ plugins = false, apps = false }}
projects."{project}".trust_level = "trusted"

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
wire_api = "responses"
env_key = "SCRIPTED_KEY"
request_max_retries = 0
stream_max_retries = 0
"""
