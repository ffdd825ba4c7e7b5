"""Makes desk sessions: by running the real programs, or by writing files as they do."""

import json
import os
import subprocess
import uuid
from pathlib import Path

import claude_agent_sdk
from codex_cli_bin import bundled_codex_path

from ringback_local.demo.fakes.scripted_model import API_KEY
from tests.support.desks import _CODEX_CONFIG


def start_at_desk(live, agent, folder, request, *, home=None):
    """Starts the plain program on one request, with no terminal, and returns its process."""
    environment = {name: live.environment[name] for name in ("PATH", "LANG")}
    environment["HOME"] = str(home := Path(home or live.environment["HOME"]))
    if agent.name == "claude":
        command = [Path(claude_agent_sdk.__file__).with_name("_bundled") / "claude", "-p", request]
        command += ["--permission-mode=acceptEdits"]
        environment |= {"ANTHROPIC_BASE_URL": agent.model.url, "ANTHROPIC_API_KEY": API_KEY}
        environment |= {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    else:
        (home / ".codex").mkdir(exist_ok=True)
        config = _CODEX_CONFIG.format(url=agent.model.url, project=folder)
        (home / ".codex/config.toml").write_text(config)
        command = [bundled_codex_path(), "exec", "--sandbox=danger-full-access", request]
        environment["SCRIPTED_KEY"] = API_KEY
    return subprocess.Popen(command, cwd=folder, env=environment, stdin=subprocess.DEVNULL)


def save_claudes(home, folder, request, at, *more):
    """Writes a session that was last used at `at`, and returns its file."""
    name = "".join(each if each.isalnum() else "-" for each in str(folder))
    asked = {"type": "user", "cwd": str(folder), "message": {"role": "user", "content": request}}
    return _save(Path(home, ".claude/projects", name, f"{uuid.uuid4()}.jsonl"), at, asked, *more)


def save_codexs(home, folder, request, at, *more, **about):
    about = {"id": str(uuid.uuid4()), "cwd": str(folder), "source": "cli", **about}
    file = Path(home, f".codex/sessions/2027/01/02/rollout-2027-01-02T09-00-00-{about['id']}.jsonl")
    opening = {"type": "session_meta", "payload": about}
    return _save(
        file, at, opening, said_to_codex("<environment_context>"), said_to_codex(request), *more
    )


def said_to_codex(text):
    message = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]}
    return {"type": "response_item", "payload": message}


def _save(file, at, *entries):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join(f"{json.dumps(each)}\n" for each in entries))
    os.utime(file, (at, at))
    return file
