"""Making, listing and removing schedules, by chat, by voice and at the terminal."""

import pytest

from ringback_local.demo.fakes.twilio_api import OWNER_NUMBER
from ringback_runtime.access.trust import Caller, Trust
from ringback_runtime.actions.table import perform
from ringback_runtime.chat.offers import TO_THE_AGENT
from ringback_runtime.errors import RingbackError
from ringback_runtime.schedules.timetable import MOST_SCHEDULES, timetable_of
from ringback_runtime.settings.schema import Project

SENTENCE = "every weekday at eight, run the checks in orchard and text me"
SAID_BACK = (
    "Schedule 1, every weekday at 8 am, in orchard: run the checks. I'll tell you each result {}."
    " It next runs on Monday 18 January at 8 am, London time."
)
BUT_SUNDAY = "every day at 9 am, except Sunday"
BY_VOICE = {"when": "every weekday at eight", "description": "run the checks", "text_me": True}


def orders(world):
    return [each.order for each in timetable_of(world.context.read()).schedules.values()]


def test_in_chat_it_is_said_back_listed_and_removed_with_no_model(world, chat):
    chat.say(SENTENCE)
    made = chat.wait_for("Schedule 1")
    assert made.text == SAID_BACK.format("in chat and by text")
    chat.say("Schedules")
    assert chat.wait_for("Schedule 1").text == made.text
    chat.tap(made, "Remove")
    chat.wait_for("removed schedule 1")
    chat.say("unschedule 1")
    chat.wait_for("There is no schedule 1")
    world.sleep(4 * 86400)
    assert (world.task(), world.model.voice_requests, world.stored("timer")) == (None, [], [])


def test_by_voice_it_is_said_back_listed_and_removed(make_londoner, mode):
    world = make_londoner(voice_mode=mode)
    call = world.call_with_pin()
    for _ in range(2):
        _, heard = world.have_model_use(call, "schedule_task", **BY_VOICE, project="or chard")
        assert SAID_BACK.format("by text") in heard
    listed, _ = world.have_model_use(call, "list_schedules")
    assert listed.count("2027-01-18T08:00:00+00:00") == 1
    _, heard = world.have_model_use(call, "remove_schedule", schedule_id=1)
    assert ("removed schedule 1" in heard, orders(world)) == (True, [])


def test_the_terminal_lists_and_removes(world, chat, terminal):
    assert terminal.json("schedule.list") == []
    chat.say(SENTENCE)
    [listed] = terminal.json("schedule.list")
    assert (listed["when"], listed["text_me"]) == ("every weekday at 8 am", True)
    assert "in orchard: run the checks" in terminal.output("schedule.list")
    assert "its number" in terminal.failure("schedule.remove", "first")
    assert "no schedule 2" in terminal.failure("schedule.remove", "2")
    assert len(orders(world)) == 1
    terminal.output("schedule.remove", "1")
    assert orders(world) == []


def test_ways_of_asking_in_chat(world, chat):
    asked = {
        "Every weekday at 8:30 run the checks": ("run the checks", ""),
        "every day at 9, test the build scripts, then ring me.": ("test the build scripts", "ring"),
        "In orchard, daily at 6 p.m.: prune and text and call me": ("prune", "text ring"),
        "every Mon, Wed and Fri at 9 - could you tidy up?": ("tidy up?", ""),
        "every 2 hours\ncount, and don't text or ring me": ("count, and don't text or ring me", ""),
        "every day at 7. Lint, and text me if red": ("Lint, and text me if red", "text"),
        "schedule every hour the usual": ("the usual", ""),
        "/schedule weekends at noon water the trees": ("water the trees", ""),
    }
    for typed in asked:
        chat.say(typed)
    assert [(each.description, each.texts, each.rings) for each in orders(world)] == [
        (work, "text" in ways, "ring" in ways) for work, ways in asked.values()
    ]


@pytest.mark.parametrize(
    ("typed", "when", "work"),
    [
        ("/schedule every day at 9am except Sunday, water it", BUT_SUNDAY, "water it"),
        ("/schedule every day at 9am, except Sunday, water it", BUT_SUNDAY, "water it"),
        ("/schedule every day at 9am (not Sundays) water it", BUT_SUNDAY, "water it"),
        ("every day at 9 in orchard except on Sundays run it", BUT_SUNDAY, "run it"),
        ("every Friday night at 1, run it", "every Saturday at 1 am", "run it"),
        ("Tomorrow at 7 a.m. please water it", "once, on Saturday 16 January at 7 am", "water it"),
        ("schedule tomorrow at 7, water it", "once, on Saturday 16 January at 7 am", "water it"),
        ("ok, tmrw at 7, run it", "once, on Saturday 16 January at 7 am", "run it"),
        ("please schedule every hour, run it", "every hour", "run it"),
        ("/schedule water it every day at 9am except Sunday", BUT_SUNDAY, "water it"),
        ("every day at ten past nine, run it", "every day at 9:10 am", "run it"),
        ("every day at nine oh five run it", "every day at 9:05 am", "run it"),
        ("every evening at quarter to five, run it", "every day at 4:45 pm", "run it"),
        *(
            (f"{when}, run it", "once, on Tuesday 23 March at 9 am", "run it")
            for when in (
                *("on the twenty-third of March at 9", "March twenty third at nine"),
                "at 9 am on March the twenty-third",
            )
        ),
        ("on the twentieth at 9, run it", "once, on Wednesday 20 January at 9 am", "run it"),
        ("in 20 minutes, check the deploy", "once, after 20 minutes", "check the deploy"),
        *(
            (f"/schedule every hour, {work}", "every hour", work)
            for work in (
                *("weekly review", "only run the unit tests", "Sunday's logs need a look"),
                *("unless the build is green, fix it", "run every test except the slow ones"),
                *('count the sales "except Sunday"', "for each project run the checks"),
                "run each test except the second",
            )
        ),
    ],
)
def test_the_time_and_the_work_each_keep_their_own_words(world, chat, typed, when, work):
    chat.say(typed)
    [order] = orders(world)
    assert order.recurrence.words == when
    assert order.description == work


def test_a_one_off_is_made_by_voice_and_at_the_terminal(world, terminal):
    call = world.call_with_pin()
    _, heard = world.have_model_use(call, "schedule_task", when="in 2 hours", description="prune")
    assert "the result by text. It runs on Friday 15 January at 2 pm, London time." in heard
    said = terminal.output("schedule.add", "every day at 9 except Sunday", "water", "--ring-me")
    assert f"Schedule 2, {BUT_SUNDAY}, in orchard: water." in said
    assert '"holidays"' in terminal.failure("schedule.add", "hourly except holidays", "water")
    assert [each.rings for each in orders(world)] == [False, True]


def test_what_only_sounds_like_one_goes_to_the_agent(world, chat):
    sentences = [
        "every test fails at startup",
        "every day at 8 the server crashes, find out why",
        "Every day at 8, the build fails on main",
        "every night at 2, nginx crashes",
        "every Monday at 9, does the report go out?",
        "Every hour, memory climbs by 200 MB. Find the leak.",
        "Every night at 2, cron kills the worker. Find out why.",
        "Every day, builds take longer. Profile them.",
        "every day at 8, build fails",
        "Schedule nightly builds in GitHub Actions",
        "nightly build failed, fix it",
        "hourly test runs are too slow",
        "make the backup run every day at 8",
        "today, fix the login bug",
        "Today at 9:15, build failed with an error",
        "at 42, add a comment",
        "in 3.12, fix the warning",
        "Friday test run is broken",
        "this time run all the tests",
        "every day at 9 on prod the server crashes, find out why",
        "update the cron to run every day at 8",
        "check why the job failed at 3am",
        "sync the cache every 5 minutes",
        "every second row, add a border",
        "on the second, add a border",
        "every day at 8 the second build times out",
        "schedule a meeting parser",
        "schedule every test in parallel",
        "schedules are parsed wrongly",
    ]
    for typed in sentences:
        chat.say(typed)
        world.sleep(10)
    task = world.task()
    assert [task.description, *(each.text for each in task.followups)] == sentences
    assert orders(world) == []


def test_a_forward_a_reply_to_a_task_and_part_of_a_paste_are_never_one(world, chat):
    chat.say(SENTENCE, is_forwarded=True)
    world.sleep(10)
    chat.say(SENTENCE, reply_to=chat.wait_for("Task 1"))
    world.sleep(10)
    chat.say("Put this in the README:")
    chat.say(SENTENCE)
    world.sleep(10)
    assert (orders(world), len(world.task().followups)) == ([], 3)


@pytest.mark.parametrize(
    ("settings", "typed", "why"),
    [
        ({"sms_enabled": False}, SENTENCE, "texts are off.*sms_enabled"),
        ({"twilio_account_sid": ""}, "every hour, prune and ring me", "phone is not set up"),
        ({}, "every 5 minutes, run the checks", "at most once an hour"),
        ({}, "every other Monday at 9, run the checks", "could not tell when"),
        ({}, "every day at 9 except holidays, run the checks", 'not understand "holidays"'),
        ({}, "every day at 9 except when I am away, run it", 'not understand "when i am away"'),
        ({}, "/schedule daily at 9 except Sunday, Diwali, run it", 'not understand "diwali"'),
        ({}, "/schedule every day at 9 Berlin time water it", 'not understand "berlin time"'),
        ({}, "/schedule every day at 9 in vineyard, water it", 'not understand "vineyard"'),
        ({}, "/schedule jeden Tag um 9, alles testen", 'not understand "jeden tag um 9"'),
        (
            {},
            "every day at 9, run it, but not on Sundays",
            '"but not on Sundays" may be about when',
        ),
        ({}, "every day at 9, run it until Friday and text me", '"until Friday" may be about when'),
        ({}, "every day at 9, run it, Monday to Friday", '"Monday to Friday" may be about when'),
        ({}, "every day at 9, run it and at 5pm too", '"and at 5pm too" may be about when'),
        ({}, "tomorrow at 7, run it, and then every day", '"every day" may be about when'),
        ({}, "tomorrow at 7pm, run it, Berlin time", '"Berlin time" may be about when'),
        ({}, "in a few minutes, run it", 'not understand "a few minutes"'),
        ({}, "twice a day, run it", 'not understand "twice a day"'),
        ({}, "on 3/2 at 9, run it", 'not understand "3/2"'),
        ({}, "deploy it tomorrow", "may be for later.*at what time"),
        ({}, "at 8, run the checks", "8 am or 8 pm"),
        ({}, "tomorrow, run the checks", "at what time"),
        ({}, "every morning, run the checks", "at what time"),
        ({}, "every day at 8, text me", "what to do"),
        ({}, "/schedule soon", "when and then what"),
        ({}, f"every hour, count {'plums ' * 400}", "at most 2000 characters"),
    ],
)
def test_a_refusal_gives_its_reason_and_starts_nothing(make_londoner, pair, settings, typed, why):
    world = make_londoner(**settings)
    chat = pair(world)
    chat.say(typed)
    chat.wait_for(why)
    world.sleep(10)
    assert world.stored("timetable", "task", "batch") == []


def test_the_project_is_the_one_named_or_the_chats_and_is_never_guessed(world, chat, tmp_path):
    world.home.set_project("lantern", Project(path=tmp_path / "lantern"))
    chat.say("every hour, trim the wick")
    chat.wait_for("Say which project")
    chat.say("every hour, compare what is in orchard with what is in lantern")
    assert list(chat.wait_for("Say which project").buttons)[:2] == ["orchard", "lantern"]
    chat.say("project lantern")
    chat.say("agent codex")
    chat.say("every hour, trim the wick")
    chat.say("every hour, count the plums in Orchard")
    made = [(each.project, each.agent) for each in orders(world)]
    assert made == [("lantern", "codex"), ("orchard", "codex")]


@pytest.fixture
def tied(world, chat, tmp_path):
    """The chat, tied to orchard, which is one of three projects."""
    for name in ("billing-v1", "docs"):
        world.home.set_project(name, Project(path=tmp_path / name))
    chat.say("project orchard")
    return chat


@pytest.mark.parametrize(
    ("typed", "project"),
    [
        ("every hour, run the tests in billing v1", "billing-v1"),
        ("every hour, run the tests in the docs repo", "docs"),
        ("billing-v1: every hour, run the tests", "billing-v1"),
        ("in the docs repo, every hour, run the tests", "docs"),
        ("every hour, lint it the way we do in billing-v1", "orchard"),
        ('every hour, check that it says "in docs"', "orchard"),
    ],
)
def test_its_project_is_read_as_any_messages_is(world, tied, typed, project):
    tied.say(typed)
    assert ([each.project for each in orders(world)], world.task()) == ([project], None)


@pytest.mark.parametrize(
    ("typed", "project"),
    [
        ("every hour, run the tests in billing v2", "billing-v1"),
        ("every hour, in billing v2, run the tests", "billing-v1"),
        ("/schedule every hour, fix the typos in docs", "docs"),
    ],
)
def test_a_project_in_doubt_is_asked_about(world, tied, typed, project):
    tied.say(typed)
    asked = tied.wait_for("Say which project")
    assert (list(asked.buttons), orders(world)) == ([project, "orchard", TO_THE_AGENT], [])
    tied.tap(asked, project)
    assert ([each.project for each in orders(world)], world.task()) == ([project], None)


@pytest.mark.parametrize(
    ("typed", "work"),
    [
        ("tomorrow at 7, migrate the database", "migrate the database"),
        ("tomorrow at 7 archive logs", "archive logs"),
        ("can you deploy to staging tomorrow at 7?", "deploy to staging"),
        ("run the tests in orchard tomorrow at 7 and text me", "run the tests"),
        ("schedule the tests to run tomorrow at 7", "the tests"),
    ],
)
def test_work_that_may_be_for_later_is_offered_and_never_run_now(world, chat, typed, work):
    chat.say(typed)
    asked = chat.wait_for("Shall I make a schedule, once, on Saturday 16 January at 7 am")
    assert (orders(world), world.task()) == ([], None)
    chat.tap(asked, "Make the schedule")
    assert [each.description for each in orders(world)] == [work]


def test_work_before_a_date_in_words_is_not_run_now(world, chat):
    chat.say("run the checks on the third of March at ten past nine")
    chat.wait_for("3 March at 9:10 am")
    world.sleep(10)
    assert world.task() is None


def test_a_reminder_is_for_its_time_and_any_other_is_for_the_agent(world, chat):
    chat.say("Remind me tomorrow at 7 to renew the certificate")
    assert [each.description for each in orders(world)] == ["remind me to renew the certificate"]
    chat.say("remind me in which file to add a route")
    world.sleep(5)
    assert world.task().description == "remind me in which file to add a route"


@pytest.mark.parametrize(
    "typed",
    ["check the logs at 3am", "every day at 9, archive logs", "on Monday, check why it failed"],
)
def test_what_was_wrongly_taken_for_one_reaches_the_agent_with_a_tap(world, chat, typed):
    chat.say(typed)
    world.sleep(5)
    chat.tap(chat.messages[-1], TO_THE_AGENT)
    assert (world.task().description, orders(world)) == (typed, [])


def test_long_work_is_scheduled_whole(world, tied):
    tied.say(f"every hour, count {'`=;|&=;` ' * 200}in billing v2")
    assert list(tied.wait_for("it is for: send it again").buttons) == [TO_THE_AGENT]
    tied.say(f"/schedule in docs, every hour, {(work := 'count ' + 'plums ' * 300)}")
    assert [(each.project, each.description) for each in orders(world)] == [("docs", work.strip())]


def test_a_group_can_neither_make_nor_see_nor_remove_one(world, chat):
    chat.say(SENTENCE)
    chat.add_group()
    before = world.stored("timetable", "task")
    for typed in ("every hour, run the checks", "schedules", "unschedule 1"):
        chat.say(typed, group=chat.group)
        chat.wait_for("cannot be done from a group")
    assert world.stored("timetable", "task") == before


@pytest.mark.parametrize(
    ("caller", "arguments", "why"),
    [
        (Caller(Trust.CLAIMED), {}, "pin_required"),
        (Caller(Trust.DIALLED), {}, "pin_required"),
        (Caller(Trust.SCOPED, schedule=1), {}, "pin_required"),
        (Caller(Trust.PIN, call="a", number="+12025550177"), {}, "your own numbers"),
        (Caller(Trust.PIN, call="a", number=OWNER_NUMBER), {"description": "[digits]"}, "hidden"),
    ],
)
def test_who_may_not_make_one(world, caller, arguments, why):
    before = world.stored()
    with pytest.raises(RingbackError, match=why):
        world.context.transact(
            lambda tx: perform(tx, caller, "schedule_task", BY_VOICE | arguments)
        )
    assert world.stored() == before


def test_their_number_is_bounded(world, chat):
    for tree in range(MOST_SCHEDULES + 1):
        chat.say(f"every Sunday at 9, prune tree {tree}")
    chat.wait_for("can be 20 schedules")
    assert len(orders(world)) == MOST_SCHEDULES
