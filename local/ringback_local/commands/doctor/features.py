"""`doctor`'s checks of the desk hook, the service, speech, tools, the policy and more."""

import os
import shlex
from pathlib import Path

from ringback_local.autostart.service import Service
from ringback_local.commands.desk import all_hook_settings
from ringback_local.commands.doctor.result import CheckResult
from ringback_local.desk.install import HookSettings, socket_path
from ringback_local.desk.programs import PROMPT
from ringback_local.machine.installation import Installation
from ringback_local.machine.project_folders import folder_for_projects
from ringback_local.speech.models import models_for, pipers_for, whisper_for
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.home import Home
from ringback_runtime.settings.schema import Settings
from ringback_runtime.text.languages import name_of

_REMEDY = "run: ringback approvals.install-hook"


def check_desk(installation: Installation) -> CheckResult:
    """Checks that the hook is installed, and can work, in the owner's Claude Code or Codex."""
    hooked = [each for each in all_hook_settings(installation) if each.commands]
    if not hooked:
        return "warn", f"prompts at your desk are not relayed; {_REMEDY}"
    for each in hooked:
        name = each.program.name
        if problem := _problem_with(each, str(socket_path(installation))):
            return "fail", f"{name}'s hook {problem}; {_REMEDY}"
        if {event for event, _ in each.file.our_hooks()} < set(each.program.events):
            return "warn", f"{name}'s hook is out of date, so it misses some news; {_REMEDY}"
        if each.file.values.get("disableAllHooks"):
            return "warn", f"{name} runs no hooks; remove disableAllHooks from {each.file.path}"
    return "ok", f"the hook is installed for {' and '.join(each.program.name for each in hooked)}"


def _problem_with(settings: HookSettings, socket: str) -> str | None:
    """Returns what is wrong with an installed hook, in words that follow "the hook", or None."""
    for line in settings.commands:
        try:
            python, _, _, script, _, path, *_ = shlex.split(line)
        except ValueError:
            return "has been edited"
        if missing := [each for each in (python, script) if not Path(each).exists()]:
            return f"runs {missing[0]}, which is gone"
        if path != socket:
            return "talks to a Ringback with another data folder"
    events = {event for event, _ in settings.file.our_hooks()}
    return None if PROMPT in events else "is incomplete"


def check_service(service: Service) -> CheckResult:
    """Checks that the background service is running, if it is installed."""
    if not service.is_installed:
        return "ok", "not installed; to start Ringback at each login: ringback service.install"
    if not service.manager.is_running():
        return "warn", "installed, but not running; to see why, run: ringback service.logs"
    if names := service.differences:
        return "warn", (
            f"running, but it and this shell differ in {', '.join(names)};"
            " to give it this shell's, run: ringback service.install"
        )
    return "ok", f"running under {service.manager.name}, from {service.manager.file}"


def check_speech(settings: Settings) -> CheckResult:
    """Checks that the speech models load. Missing ones are an error only in `media` mode."""
    try:
        for model in models_for(settings):
            model.find()
    except RingbackError as error:
        if settings.voice_mode == "media":
            raise
        return "ok", f"voice notes are off, because {error}"
    from ringback_local.speech.loaded import Speech

    whisper, pipers = whisper_for(settings), pipers_for(settings)
    Speech(whisper, pipers)
    voices = " with ".join(piper.name for piper in reversed(pipers.values()))
    return "ok", f"{whisper.name} listens, and {voices} speaks"


def check_language(settings: Settings) -> CheckResult:
    """Checks that calls can be had in the owner's language."""
    name = name_of(settings.language)
    if settings.call_language == settings.language:
        return "ok", name
    remedy = "; set piper_voice to one that does" if settings.voice_mode == "media" else ""
    return "warn", f"calls are in English, as no voice speaks {name}{remedy}"


def check_projects_folder(home: Home) -> CheckResult:
    """Checks that the folder of projects passes the test that adding one from afar applies."""
    remedy = "run: ringback project.folder PATH"
    try:
        folder = folder_for_projects(home, str(home.settings().projects_folder))
    except RingbackError as error:
        return "fail", f"{error}; {remedy}"
    if not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
        return "fail", f"{folder} cannot be read and written; mend that, or {remedy}"
    return "ok", f"your calls and chats can add projects in {folder}"


def check_tools(installation: Installation) -> CheckResult:
    """Checks that each of the owner's tools and plugins can be loaded."""
    from ringback_local.tools.folder import Folder
    from ringback_local.tools.launch import run

    problems, surveyed = [], Folder(installation).survey()
    for name, found in surveyed.items():
        try:
            if isinstance(found, str):
                raise RingbackError(found)
            run(installation, found, None)
        except RingbackError as error:
            problems.append(f"{name} cannot be used: {error}")
    if problems:
        return "fail", ". ".join(problems)
    return "ok", ", ".join(surveyed) or "none added"


def check_policy(installation: Installation) -> CheckResult:
    """Checks that the owner's policy file is valid, and counts its rules."""
    from ringback_local.agents.policy import owners_policy

    try:
        count = len(owners_policy(installation))
    except RingbackError as error:
        return "fail", f"tasks can do nothing until this is repaired: {error}"
    if not count:
        return "ok", "only the built-in rules apply"
    rules = "rules" if count > 1 else "rule"
    return "ok", f"{count} {rules} in {installation.home.policy_file}"
