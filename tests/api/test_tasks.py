"""Starting, reading, following up and cancelling, and doing each only once."""

import codecs
import json
from concurrent.futures import ThreadPoolExecutor

from openapi_spec_validator import validate

from ringback_runtime.audit import Entry
from tests.support.api import PUBLISHED


def test_a_task_is_started_read_resumed_and_cancelled(world, script, terminal):
    started = script.start("prune the plums")
    assert (started.status, started.json["id"], started.json["state"]) == (201, 1, "queued")
    world.finish(world.claim("1"), "They are pruned.\n\nAll of them.")
    done = script.get("/v1/tasks/1").json
    assert (done["state"], done["summary"]) == ("done", "They are pruned.")
    assert done == terminal.json("task.show", "1")
    assert world.result_owed()

    resumed = script.post("/v1/tasks/1/followups", {"message": "now the pears"}).json
    assert (resumed["state"], resumed["followups"][0]["text"]) == ("queued", "now the pears")
    assert script.post("/v1/tasks/1/cancel").json["summary"] == "The API cancelled it."
    assert script.post("/v1/tasks/1/cancel").problem == (409, "conflict")
    trail = [(each.event, each.who) for each in world.context.read().scan(Entry, "all")]
    assert [event for event, who in trail if who == "the API"] == [
        "started",
        "followed_up",
        "ended",
    ]


def test_its_requests_and_result_go_to_the_owners_chat(world, script, pair):
    chat = pair(world)
    script.start()
    code = world.ask(claim := world.claim("1"))
    chat.wait_for(f"yes {code}")
    chat.say(f"yes {code}")
    world.finish(claim)
    chat.wait_for("The plums are ripe")
    assert world.twilio.ringing.empty()


def test_a_body_as_windows_saves_it_is_read(script):
    asked = {"project": " orchard", "description": "add crème", "agent": "codex", "model": "m-1"}
    body = codecs.BOM_UTF8 + json.dumps(asked, indent=1, ensure_ascii=False).encode() + b"\r\n"
    task = script.post("/v1/tasks/", body, Content_Type="Application/JSON; charset=utf-8").json
    assert (task["project"], task["description"], task["agent"]) == (
        "orchard",
        "add crème",
        "codex",
    )


def test_the_list_is_paged_from_the_newest(script):
    def page(query):
        listed = script.get(f"/v1/tasks?{query}").json
        return [each["id"] for each in listed["tasks"]], listed["next_before"]

    assert page("") == ([], None)
    for _ in range(4):
        script.start()
    assert page("") == page("before=99") == ([4, 3, 2, 1], None)
    assert page("limit=2") == ([4, 3], 3)
    assert page("limit=2&before=3") == ([2, 1], None)
    assert page("before=1") == ([], None)
    for query in ("limit=0", "limit=101", "before=x", "state=done"):
        assert script.get(f"/v1/tasks?{query}").problem == (422, "invalid")


def test_the_daily_cap_holds_but_a_repeat_is_still_answered(world, script):
    world.home.set("daily_task_cap", "1")
    script.start(Idempotency_Key="first")
    assert script.start(Idempotency_Key="second").problem == (429, "daily_cap")
    assert script.start(Idempotency_Key="first").json["id"] == 1


def test_a_repeat_with_its_key_does_nothing_more(world, script):
    for path, body in [
        ("/v1/tasks", {"project": "orchard", "description": "fix it"}),
        ("/v1/tasks/1/followups", {"message": "and more"}),
        ("/v1/tasks/1/cancel", None),
    ]:
        first, before = script.post(path, body, Idempotency_Key=path), world.stored()
        again = script.post(path, body and dict(reversed(body.items())), Idempotency_Key=path)
        assert (again.status, again.json, world.stored()) == (first.status, first.json, before)
        assert ["idempotent-replayed" in each.headers for each in (first, again)] == [False, True]


def test_repeats_at_the_same_moment_make_one_task(world, script):
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda _: script.start(Idempotency_Key="k"), range(8)))
    assert {(each.status, each.json["id"]) for each in replies} == {(201, 1)}
    assert world.task(2) is None


def test_a_key_belongs_to_one_request_for_a_day(world, script):
    script.start("plums", Idempotency_Key="k")
    script.start("figs", Idempotency_Key="other")
    assert script.start("pears", Idempotency_Key="k").problem == (422, "key_reused")
    assert script.post("/v1/tasks/1/cancel", Idempotency_Key="k").problem == (422, "key_reused")
    script.start("revert 1234567", Idempotency_Key="number")
    assert script.start("revert 7654321", Idempotency_Key="number").problem == (422, "key_reused")
    for key in ("", "k" * 256):
        assert script.start(Idempotency_Key=key).problem == (400, "bad_request")
    world.now += 24 * 3600
    assert script.start("pears", Idempotency_Key="k").json["id"] == 4
    assert len(world.stored("receipt")) == 1


def test_the_description_is_valid_and_is_the_one_in_the_docs(script):
    served = script.get("/v1/openapi.json")
    validate(served.json)
    assert served.text == PUBLISHED.read_text(), "run: python -m tests.support.references"
