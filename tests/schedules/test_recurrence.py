"""Times as people say them, and as clocks change."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ringback_runtime.errors import RingbackError
from ringback_runtime.schedules.when import read_recurrence
from tests.schedules.conftest import NOON


def read(words, now=NOON):
    return read_recurrence(words, now.timestamp(), now.tzinfo)


def runs(words, since, count, zone="Europe/London"):
    at, zone, found = datetime.fromisoformat(since).timestamp(), ZoneInfo(zone), []
    recurrence = read_recurrence(words, at, zone)
    while len(found) < count and (at := recurrence.next_after(at, zone)):
        found.append(f"{datetime.fromtimestamp(at, zone):%a %d %H:%M %Z}")
    return found


@pytest.mark.parametrize(
    ("typed", "understood"),
    [
        ("every weekday at eight", "every weekday at 8 am"),
        ("Every\u00a0Weekday at 8 A.M.", "every weekday at 8 am"),
        ("at 08:00 on weekdays", "every weekday at 8 am"),
        ("Mon-Fri at 8.30", "every weekday at 8:30 am"),
        ("every Monday to Friday at half past eight", "every weekday at 8:30 am"),
        ("each day at eight forty-five in the evening", "every day at 8:45 pm"),
        ("daily at 17:05", "every day at 5:05 pm"),
        ("every day 6pm", "every day at 6 pm"),
        ("every day at 12 noon", "every day at 12 pm"),
        ("every day at midnight", "every day at 12 am"),
        ("every night at 2", "every day at 2 am"),
        ("every night at eleven o\u2019clock", "every day at 11 pm"),
        ("every weekday morning at six", "every weekday at 6 am"),
        ("every week on Thurs at 9", "every Thursday at 9 am"),
        ("every fri, mon & weds at 5pm", "every Monday, Wednesday and Friday at 5 pm"),
        ("weekends at ten", "every Saturday and Sunday at 10 am"),
        ("hourly", "every hour"),
        ("every six hours on weekdays", "every 6 hours of every weekday"),
        ("every 120 minutes", "every 2 hours"),
        ("on the first of every month at 9", "every month on the 1st at 9 am"),
        ("once a week on Monday at quarter to 9 sharp", "every Monday at 8:45 am"),
        ("every day at 8 London time", "every day at 8 am"),
        ("every Friday night at 1", "every Saturday at 1 am"),
        ("Friday nights at 1 in the morning", "every Saturday at 1 am"),
        ("every Sunday night at midnight", "every Monday at 12 am"),
        ("every Friday night at 11", "every Friday at 11 pm"),
        ("every night at 2 except Sunday", "every day at 2 am, except Monday"),
        ("every day at 9am except Sunday", "every day at 9 am, except Sunday"),
        ("every day except Sunday at 9 in the evening", "every day at 9 pm, except Sunday"),
        ("daily at 9, but not on weekends", "every day at 9 am, except Saturday and Sunday"),
        ("daily at 9 apart from Dec 24-26", "every day at 9 am, except 24 December to 26 December"),
        ("hourly except Sun, August, 1st", "every hour, except August and the 1st and Sunday"),
        ("every hour from 9 to 5 on weekdays", "every hour from 9 am to 5 pm of every weekday"),
        ("every hour except between 10pm and 6am", "every hour from 6 am to 9 pm"),
        ("from Monday, every day at 9", "every day at 9 am, starting Monday 18 January 2027"),
        ("hourly until 3 May", "every hour, up to and including Monday 3 May 2027"),
        ("tomorrow at 7", "once, on Saturday 16 January at 7 am"),
        ("tomorrow night at 1", "once, on Sunday 17 January at 1 am"),
        ("tonight at midnight", "once, on Saturday 16 January at 12 am"),
        ("today at 8", "once, on Friday 15 January at 8 pm"),
        ("at 9am", "once, on Saturday 16 January at 9 am"),
        ("on Friday at 5pm", "once, on Friday 15 January at 5 pm"),
        ("Friday at 9", "once, on Friday 22 January at 9 am"),
        ("Tues at 9", "once, on Tuesday 19 January at 9 am"),
        ("next Tuesday at 9", "once, on Tuesday 19 January at 9 am"),
        ("in 3 days at 9", "once, on Monday 18 January at 9 am"),
        ("at 9 15 March", "once, on Monday 15 March at 9 am"),
        ("Jan 5 10am", "once, on Wednesday 5 January 2028 at 10 am"),
        ("2027-02-01 14:00", "once, on Monday 1 February at 2 pm"),
        *(
            (f"every day at {typed}", f"every day at {understood}")
            for typed, understood in {
                "ten past nine": "9:10 am",
                "25 past 9": "9:25 am",
                "twenty-five to ten": "9:35 am",
                "ten to five in the afternoon": "4:50 pm",
                "quarter to five pm": "4:45 pm",
                "a quarter after eight": "8:15 am",
                "half-past six in the evening": "6:30 pm",
                "seventeen minutes to eleven": "10:43 am",
                "nine oh five": "9:05 am",
                "nine ten": "9:10 am",
                "seven forty-two pm": "7:42 pm",
                "five past noon": "12:05 pm",
            }.items()
        ),
        ("every Friday at ten to midnight", "every Friday at 11:50 pm"),
        ("every hour from ten to five", "every hour from 10 am to 5 pm"),
        ("every hour from ten past nine to 5", "every hour from 9:10 am to 4:10 pm"),
        ("on the third of March at ten past nine", "once, on Wednesday 3 March at 9:10 am"),
        ("March the twenty second at 9", "once, on Monday 22 March at 9 am"),
        ("at eight thirty-first of March", "once, on Wednesday 31 March at 8 am"),
        ("on the thirtieth at noon", "once, on Saturday 30 January at 12 pm"),
        ("on the twelfth of every month at 9", "every month on the 12th at 9 am"),
        ("every first day of the month at 9", "every month on the 1st at 9 am"),
        (
            "daily at 9 except the twenty-fourth to the twenty-sixth of December",
            "every day at 9 am, except 24 December to 26 December",
        ),
        ("in twenty-two minutes", "once, after 22 minutes"),
        ("in an hour and a half", "once, after 1 hour and 30 minutes"),
    ],
)
def test_what_is_said_back_means_what_was_typed(typed, understood):
    assert read(typed).words == understood
    assert read(understood) == read(typed)


@pytest.mark.parametrize(
    ("typed", "why"),
    [
        ("every 5 minutes", "at most once an hour"),
        ("every 0 hours", "at most once an hour"),
        ("every 5 hours", "hours apart"),
        ("every day at five", "5 am or 5 pm"),
        ("every day at quarter to five", "4:45 am or 4:45 pm"),
        ("every day at half past six", "6:30 am or 6:30 pm"),
        ("every Friday at ten past midnight", "start that day or end it"),
        ("the thirty-second of March at 9", "no such date"),
        ("every day at 25", "not on the clock"),
        ("every day at 13 pm", "not on the clock"),
        ("every morning", "at what time"),
        ("every month on the 31st at 9", "not every month"),
        ("", "could not tell when"),
        ("at 8", "8 am or 8 pm"),
        ("every week at 9", "on which day"),
        ("every month at 9", "on which day"),
        ("every day at 9 and 17", "one time of day"),
        ("every Friday at midnight", "start that day or end it"),
        ("every morning at 6pm", "not in the morning"),
        ("every weekday at 9 except Monday to Friday", "no day to run on"),
        ("every day at 9 except January to December", "no time to run"),
        ("every month on the 1st at 9 except Sunday", "cannot leave out Sunday"),
        ("every hour from 10pm to 2am on Fridays", "passes midnight"),
        ("tomorrow", "at what time"),
        ("today at 9am", "has passed"),
        ("1 May 2026 at 9", "has passed"),
        ("1 May 2040 at 9", "two years away"),
        ("30 February at 9", "no such date"),
        ("Monday 3 March at 9", "has Wednesday 3 March"),
        ("next Sunday at 9", "Sunday 17 January or Sunday 24 January"),
        ("Monday and Friday at 9", 'begin with "every"'),
        *(
            (typed, f'did not understand "{part}"')
            for typed, part in {
                "every other Monday at 9": "every other monday",
                "every day at 8 UTC": "utc",
                "every day at 8:75": "8:75",
                "every day at 9-17": "17",
                "every hour at night": "night",
                "every first Monday of the month at 9": "first monday",
                "every day at 9 except bank holidays": "bank holidays",
                "every day at 9 except Sunday evening": "evening",
                "every day at 9 except Sunday at 10": "10",
                "every day at 9 except": "except",
                "every day at 9 for two weeks": "for two weeks",
                "every day until 5pm": "until",
                "every day in August at 9": "august",
                "every fourth month at 9": "every fourth month",
                "every 4th month at 9": "every 4th month",
                "every day at 10 to 5": "to 5",
                "at eight thirty first of March": "at eight thirty first",
                "3/4 at 9": "3/4",
                "in 2 hours at 9": "9",
            }.items()
        ),
    ],
)
def test_what_is_not_wholly_understood_is_refused(typed, why):
    with pytest.raises(RingbackError, match=why):
        read(typed)


WORDS = (
    "every day weekday mon fri to - at 0 8 12 24 31st 1st :30 pm night month hours noon \u0663"
    " except until from tomorrow in may next ten past quarter third twenty-first midnight"
)


@settings(deadline=None, max_examples=300, derandomize=True)
@given(st.lists(st.sampled_from(WORDS.split()), max_size=6).map(" ".join))
def test_any_words_are_refused_or_run_at_most_hourly(typed):
    try:
        recurrence = read(typed)
    except RingbackError:
        return
    first = recurrence.next_after(NOON.timestamp(), NOON.tzinfo)
    second = recurrence.next_after(first, NOON.tzinfo)
    assert second is None or second >= first + 3600


def test_the_hour_on_the_wall_is_kept_across_a_clock_change():
    assert runs("every weekday at 8", "2027-03-25T12:00Z", 2) == [
        "Fri 26 08:00 GMT",
        "Mon 29 08:00 BST",
    ]
    assert runs("every month on the 14th at 8", "2027-02-01T12:00Z", 2, "America/New_York") == [
        "Sun 14 08:00 EST",
        "Sun 14 08:00 EDT",
    ]


def test_a_skipped_time_runs_when_the_gap_ends():
    assert runs("every day at 1:30 am", "2027-03-27T12:00Z", 2) == [
        "Sun 28 02:00 BST",
        "Mon 29 01:30 BST",
    ]


def test_a_repeated_time_runs_once():
    nightly, monday = "every day at 1:30 am", "Mon 01 01:30 GMT"
    assert runs(nightly, "2027-10-30T12:00Z", 2) == ["Sun 31 01:30 BST", monday]
    assert runs(nightly, "2027-10-31T01:10Z", 1) == [monday]
    assert runs("every hour", "2027-10-30T23:30Z", 2) == ["Sun 31 01:00 BST", "Sun 31 01:00 GMT"]


def test_exceptions_and_ends_decide_the_runs():
    assert runs("every day at 9 except Sunday and the 19th until Wed", "2027-01-15T12:00Z", 9) == [
        "Sat 16 09:00 GMT",
        "Mon 18 09:00 GMT",
        "Wed 20 09:00 GMT",
    ]
    assert runs("every 12 hours except 24 Dec to 2 Jan", "2027-12-23T06:00Z", 2) == [
        "Thu 23 12:00 GMT",
        "Mon 03 00:00 GMT",
    ]


def test_the_dates_of_a_night_are_those_of_its_evening():
    assert runs("every night at 2 except the 16th until Sunday", "2027-01-15T12:00Z", 9) == [
        "Sat 16 02:00 GMT",
        "Mon 18 02:00 GMT",
    ]


def test_tonight_is_the_night_that_has_begun():
    assert runs("tonight at 2", "2027-01-16T00:30Z", 2) == ["Sat 16 02:00 GMT"]
    assert runs("tonight at 11", "2027-01-16T00:30Z", 2) == ["Sat 16 23:00 GMT"]


def test_a_one_off_runs_once_across_a_clock_change():
    assert runs("tomorrow at 1:30 am", "2027-03-27T12:00Z", 2) == ["Sun 28 02:00 BST"]
    assert runs("tomorrow at 1:30 am", "2027-10-30T12:00Z", 2) == ["Sun 31 01:30 BST"]
    assert runs("in an hour", "2027-10-31T00:30Z", 2) == ["Sun 31 01:30 GMT"]
