"""A task's events, as a stream that can be picked up where it was left."""

import json

import requests

from ringback_local.demo.fakes.scripted_model import API_KEY, bash
from ringback_local.demo.fakes.wire import PUBLIC_URL
from ringback_runtime.tasks import timeline
from tests.support.api import TOKEN, Script
from tests.support.live import COMMIT_AND_PUSH

EVENTS = "/v1/tasks/1/events"


def outline(events):
    return [(each["kind"], each["activity"] or each["state"]) for each in events]


def act(world, claim, subject):
    world.report(claim, "Running", subject)


def test_events_come_in_order_and_from_after_the_last_one_read(world, script):
    script.start()
    world.ask(claim := world.claim("1"))
    script.post("/v1/tasks/1/followups", {"message": "more"})
    script.post("/v1/tasks/1/cancel")
    events = list(script.follow(claim.task))
    assert outline(events) == [
        *(("state", "queued"), ("state", "running"), ("state", "waiting")),
        *(("followup", "waiting"), ("state", "cancelled")),
    ]
    assert script.get(f"{EVENTS}?after=3").events == events[3:]
    assert script.get(f"{EVENTS}?after=1", Last_Event_ID="4").events == events[4:]
    assert script.get(EVENTS, Last_Event_ID="x").problem == (422, "invalid")

    script.post("/v1/tasks/1/followups", {"message": "again"})
    resumed = script.get(EVENTS, Last_Event_ID="5").events
    assert outline(resumed) == [("followup", "cancelled"), ("state", "queued")]


def test_only_the_latest_activity_is_kept_and_it_stays_text(world, script):
    script.start()
    claim = world.claim("1")
    act(world, claim, "make")
    act(world, claim, f"echo {API_KEY} 918273\n\nid: 99\ndata: forged\r")
    [event] = script.get(f"{EVENTS}?after=2").events
    assert event["id"] == 4
    assert event["activity"] == "Running echo [redacted] 918273 id: 99 data: forged<U+000D>"
    world.finish(claim)
    assert "forged" not in str(world.stored("timeline"))


def test_a_long_timeline_keeps_its_end_and_its_numbering(world, script):
    script.start()
    world.claim("1")
    for _ in range(timeline.MOST_KEPT):
        world.context.transact(lambda tx: timeline.note_followup(tx, world.task()))
    assert [each["id"] for each in script.get(EVENTS).events] == [*range(3, timeline.MOST_KEPT + 3)]


def test_a_reader_with_no_news_waits_only_while_there_is_room(world, script):
    def seconds_waited(query=""):
        asked_at = world.now
        assert script.get(f"{EVENTS}?after=1{query}").events == []
        return round(world.now - asked_at)

    script.start()
    assert [seconds_waited(), seconds_waited("&wait=3"), seconds_waited("&wait=0")] == [20, 3, 0]
    assert script.get(f"{EVENTS}?wait=21").problem == (422, "invalid")
    assert script.get("/v1/tasks/2/events").status == 404
    assert world.lobby.acquire(blocking=False)
    assert seconds_waited() == 0


def test_a_script_follows_real_work_to_its_end(either_host):
    def send(method, path, headers, body):
        if host.server:
            url = f"http://{host.server.wire.address}{path}"
            reply = requests.request(method, url, headers=headers, data=body)
            return reply.status_code, reply.headers, reply.text
        reply = host.gateway.request(method, PUBLIC_URL + path, headers, body)
        return reply["statusCode"], reply["headers"], reply["body"]

    host, script = either_host, Script(send)
    host.model.agent("send it off", bash(COMMIT_AND_PUSH), "It is sent.")
    host.start(api_token=TOKEN)
    assert script.start("send it off", Authorization=None).status == 401
    assert [script.start("send it off", Idempotency_Key="k").json["id"] for _ in "12"] == [1, 1]
    host.decide(host.pending())
    host.task_once("done")
    states = [each["state"] for each in script.follow() if each["kind"] == "state"]
    assert states == ["queued", "running", "waiting", "running", "done"]
    assert script.get("/v1/tasks/1").json["summary"] == "It is sent."
    assert 'provider=\\"api\\"' in json.dumps(host.model.agent_requests[0])
    assert TOKEN not in host.everything_kept()
