"""Hours and secrets are taken as they were meant, or refused with the reason."""

import pytest

from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.home import Home
from ringback_runtime.settings.hours import ends_of
from ringback_runtime.settings.schema import Settings, is_secret

KEY = "plum-0123456789_abcdefABCDEF=="
SECRETS = [*filter(is_secret, Settings.model_fields), "instances.work.slack_token"]


@pytest.fixture
def home(tmp_path):
    return Home({"RINGBACK_HOME": str(tmp_path)})


@pytest.mark.parametrize(
    ("meant", "forms"),
    [
        ("22:00-07:00", ["22:00-07:00", "22-7", "2200-0700", " 22.00 \u2013 7.00 ", "22h-7h"]),
        ("22:00-07:00", ["10pm-7am", "10:00 P.M. to 7 a.m.", "10pm-7", "from 10p until 7a"]),
        ("22:30-06:30", ["10.30pm\u20146.30am", "10:30pm-06:30", "22h30-6h30"]),
        ("23:00-00:00", ["11pm-12", "11pm to midnight", "23:00-24:00", "11pm-12 midnight"]),
        ("00:00-07:00", ["midnight-7am", "Midnight to 7", "12am-7", "24:00-07:00", "0-7"]),
        ("12:00-14:00", ["noon-2", "12 noon till 2pm", "12-14", "between midday and 2pm"]),
        ("09:00-17:00", ["9am-5", "9-17", "09:00-5pm"]),
        ("09:00-12:00", ["9am-12", "9am-noon", "09:00-12:00"]),
        ("20:00-09:00", ["8pm-09:00", "8pm-9am"]),
        ("11:00-00:00", ["11am-midnight", "11:00-24:00"]),
        ("10:30am-06:30am", ["10:30am-6:30am"]),
        (None, ["off", "None", "never", "OFF."]),
    ],
)
def test_quiet_hours_are_read_as_people_write_them(home, meant, forms):
    for typed in forms:
        home.set("quiet_hours", "1am-2am")
        assert home.set("quiet_hours", typed) == meant
        assert home.settings().quiet_hours == meant
        assert (
            Home(home.environment | {"RINGBACK_QUIET_HOURS": typed}).settings().quiet_hours == meant
        )


@pytest.mark.parametrize(
    ("name", "typed", "cause"),
    [
        ("quiet_hours", "10-7", "in the morning or the evening"),
        ("quiet_hours", "10:00-7am", "in the morning or the evening"),
        ("quiet_hours", "10:30-06:30", "in the morning or the evening"),
        ("quiet_hours", "12:00-07:00", "in the morning or the evening"),
        ("quiet_hours", "11-12", "in the morning or the evening"),
        ("quiet_hours", "10-midnight", "in the morning or the evening"),
        ("quiet_hours", "8pm-9", "that evening or the next morning"),
        ("quiet_hours", "22:00", "a start and an end"),
        ("quiet_hours", "25:00-07:00", "not on the clock"),
        ("quiet_hours", "22:00-22:00", "same time"),
        ("time_zone", "EST", "America/New_York"),
        ("time_zone", "../../etc/passwd", "America/New_York"),
    ],
)
def test_unclear_hours_and_zones_are_refused_with_the_cause(home, name, typed, cause):
    with pytest.raises(RingbackError, match=cause):
        home.set(name, typed)
    assert getattr(home.settings(), name) is None


def test_any_hours_that_were_saved_in_figures_still_load():
    times = [f"{hour:02}:{minute}" for hour in range(24) for minute in ("00", "30")]
    for saved in (f"{start}-{end}" for start in times for end in times if start != end):
        read = Settings(quiet_hours=saved).quiet_hours
        assert Settings(quiet_hours=read).quiet_hours == read
        assert f"{ends_of(read)[1]:%H:%M}" == saved[-5:]
    assert Settings(quiet_hours="10:30-06:30").quiet_hours == "22:30-06:30"


@pytest.mark.parametrize(
    "pasted",
    [
        *("{}", "ANTHROPIC_API_KEY={}", 'export X="{}"', "export X={}  # mine", "X='{}';"),
        *('"{}"', "`{}`", "\u201c{}\u201d", "Bearer {}", "Bot {}", "Authorization: Bearer {}"),
        *("\ufeff \u200b{}\u00a0\r\n", 'api_key = "{}"', '"token": "{}",', "x-api-key: {}"),
        *('$env:X = "{}"', 'DISCORD_TOKEN="Bot {}"', '"OPENAI_API_KEY={}"'),
        *("--api-key={}", "--token {}", "--api-key='{}'", "Key:{}", "x-api-key:{}", "<{}>"),
        *("Bearer <{}>", "Bearer:{}", "password:{}", "'key' => '{}',", "KEY := {}"),
    ],
)
def test_a_pasted_secret_is_saved_without_what_came_with_it(home, pasted):
    for name in SECRETS:
        assert home.set(name, pasted.format(KEY)) == KEY
    assert home.settings().secrets == [KEY] * len(SECRETS)


@pytest.mark.parametrize(
    ("pasted", "cause"),
    [
        (f"X={KEY}", "starts with a name"),
        *((each + KEY, "starts with a name") for each in ("--x=", "?key=", "Value:", "$KEY=")),
        *(
            (each.format(KEY), "around it")
            for each in ("[{}]", "({})", "{{{}}}", "**{}**", "<{}", "{},", "{};", "{}.")
        ),
        ("<your-anthropic-api-key>", "a placeholder"),
        ("ANTHROPIC_API_KEY=", "starts with a name"),
        ("ANTHROPIC_API_KEY=$MY_KEY", "a placeholder"),
        ("sk-ant-api03-R2D...igAA", "partly hidden"),
        (f"{KEY}\n{KEY}", "paste just the value"),
        ("\u200b", "paste just the value"),
    ],
)
def test_any_other_paste_is_refused_without_being_shown(home, pasted, cause):
    with pytest.raises(RingbackError, match=cause) as refusal:
        home.set("anthropic_api_key", pasted)
    assert KEY not in str(refusal.value)
    assert home.settings().secrets == []


def test_a_secret_that_was_saved_with_its_name_is_read_without(home):
    home.secrets_file.write_text(f'anthropic_api_key = "ANTHROPIC_API_KEY={KEY}"')
    assert home.settings().secrets == [KEY]


def test_a_telegram_token_keeps_its_colon_and_loses_the_prefix_from_a_url(home):
    assert home.set("telegram_token", "bot123456:plum-key") == "123456:plum-key"
