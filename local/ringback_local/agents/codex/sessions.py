"""Reads the sessions that Codex has saved, and gives one's history to a new thread.

Codex's own fork of a desk session would have none of Ringback's tools. Its app-server would also
take too long to start for a list, and cannot tell what another Codex is doing.
"""

import fcntl
import json
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from pathlib import Path

from ringback_local.agents.adapter import UUID, Setup
from ringback_local.agents.codex.app_server import AppServer
from ringback_local.agents.codex.configuration import Json
from ringback_local.agents.protocol import Start
from ringback_local.agents.saved_sessions import Activity, Topic, entries, is_in, last_lines
from ringback_local.machine.agent_folders import codex_folder
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.private_files import replace_file

_TAIL_BYTES = 1_000_000
_TURN_ENDS = ("task_complete", "turn_aborted")
_OF_HISTORY = (b'"response_item"', b'"compacted"', b'"thread_rolled_back"', b'"turn_context"')
_ADDED_BY_CODEX = ("<environment_context>", "# AGENTS.md instructions", "<user_instructions>")
_NOT_TYPED = (*_ADDED_BY_CODEX, "<skill>", "<image", "</image", "<turn_aborted>", "<user_shell")


def files(setup: Setup, projects: list[Path]) -> dict[str, Path]:
    """Returns every session. Going back in one starts another file, with a later second id."""
    saved = codex_folder(setup.inherited).glob("sessions/*/*/*/rollout-*.jsonl")
    in_order = sorted(saved, key=lambda file: file.stem.partition("_")[2])
    return {found[0]: file for file in in_order if (found := UUID.search(file.name))}


def topic(setup: Setup, file: Path, projects: list[Path]) -> Topic | None:
    """Returns a session's folder, with its name or else its first request."""
    about, home = _about(file), codex_folder(setup.inherited)
    folder = Path(str(about.get("cwd")))
    is_subagents = isinstance(about.get("source"), dict)
    if is_subagents or about.get("originator") == "ringback" or not is_in(folder, projects):
        return None
    name = None
    with suppress(FileNotFoundError), (home / "session_index.jsonl").open("rb") as lines:
        for entry in entries(lines, str(about.get("id")).encode()):
            name = entry.get("thread_name")
    requests = (_request_in(each["payload"]) for each in _records(home, file))
    text = name or next(filter(None, requests), None)
    return Topic(folder, str(text)) if text else None


def activity(setup: Setup, session: str, file: Path) -> Activity:
    """Returns whether a Codex holds the session's lock, and if so whether its turn has ended."""
    try:
        with (codex_folder(setup.inherited) / "thread-writer-locks" / f"{session}.lock").open(
            "rb"
        ) as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return "busy" if _is_in_a_turn(file) else "open"
    except FileNotFoundError:
        pass
    return "closed"


def forking(setup: Setup, start: Start, session: str, file: Path) -> Start:
    """Writes out the history that the session's model would next be sent, for `give_history`.

    Reasoning is left out, with the ids that tie calls to it: it is sealed for the desk's account.
    """
    items: list[Json] = []
    plans = False
    for record in _records(codex_folder(setup.inherited), file):
        match record["type"], record["payload"]:
            case "response_item", item:
                items.append(item)
            case "turn_context", {"collaboration_mode": {"mode": mode}}:
                plans = mode == "plan"
            case "compacted", {"replacement_history": list(replacement)}:
                items = replacement
            case "event_msg", {"type": "thread_rolled_back", "num_turns": int(turns)} if turns:
                starts = [place for place, each in enumerate(items) if _request_in(each)]
                del items[min(starts[-turns:], default=0) :]
    kept = [{k: v for k, v in each.items() if k != "id"} for each in items if _is_history(each)]
    replace_file(history := start.run_folder / "desk-history.json", json.dumps(kept))
    return start.model_copy(update={"history": history, "plans": plans or start.plans})


def cost(file: Path) -> float:
    """Returns nothing, since Codex gives no price, and its tokens are counted reply by reply."""
    return 0


async def give_history(server: AppServer, thread: str, start: Start) -> None:
    """Puts a desk session's history into a new thread, if the run takes one over."""
    if start.history and (items := json.loads(start.history.read_bytes())):
        await server.call("thread/inject_items", threadId=thread, items=items)


def _is_in_a_turn(file: Path) -> bool:
    """Returns whether a session's latest turn is going on, and is not waiting on a question."""
    lines = last_lines(file, _TAIL_BYTES)
    for entry in entries(lines, b'"task_', b'"turn_aborted"', b'"response_item"'):
        match entry.get("payload"):
            case {"type": "function_call", "name": "request_user_input"}:
                return False
            case {"type": kind} if kind in _TURN_ENDS:
                return False
            case {"type": "task_started" | "function_call_output" | "custom_tool_call_output"}:
                return True
    return file.stat().st_size > _TAIL_BYTES


def _records(home: Path, file: Path, size: int | None = None) -> Iterator[Json]:
    """Yields what bears on the history in a file's first `size` bytes, after any it extends."""
    match _about(file).get("history_base"):
        case {"thread_id": str(base), "end_byte_offset": int(end)} if UUID.fullmatch(base):
            earlier = next(home.glob(f"*sessions/**/rollout-*{base}.jsonl"), file)
            if earlier == file:
                raise RingbackError("the earlier part of that desk session is missing")
            yield from _records(home, earlier, end)
    with file.open("rb") as opened:
        lines = opened if size is None else BytesIO(opened.read(size))
        for entry in entries(lines, *_OF_HISTORY):
            if "type" in entry and isinstance(entry.get("payload"), dict):
                yield entry


def _about(file: Path) -> Json:
    """Returns what a file's first line says of its session."""
    with file.open("rb") as lines:
        about = next(entries([lines.readline()], b'"session_meta"'), {}).get("payload")
    return about if isinstance(about, dict) else {}


def _is_history(item: Json) -> bool:
    """Returns whether an item is of the conversation, rather than of the desk's instructions."""
    if item.get("type") == "reasoning" or item.get("role") in ("developer", "system"):
        return False
    return not any(text.startswith(_ADDED_BY_CODEX) for text in _users_texts(item)[:1])


def _request_in(item: Json) -> str:
    """Returns what the owner typed, if an item is a message of theirs."""
    return " ".join(text for text in _users_texts(item) if not text.startswith(_NOT_TYPED))


def _users_texts(item: Json) -> list[str]:
    match item:
        case {"role": "user", "content": list(parts)}:
            return [str(p["text"]) for p in parts if isinstance(p, dict) and "text" in p]
    return []
