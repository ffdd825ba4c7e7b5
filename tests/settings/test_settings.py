"""Settings as people really type and save them."""

import stat

import pytest

from ringback_local.machine.installation import Installation
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.home import Home

CONFIG = (
    '# Mine\nport = 8000\nallowed_callers = ["+1 202 555 0143"]\n[projects."café"]\npath = "/a"\n'
)


@pytest.fixture
def home(tmp_path):
    return Home({"RINGBACK_HOME": str(tmp_path)})


@pytest.mark.parametrize(
    "saved",
    [
        CONFIG.encode(),
        CONFIG.encode("utf-8-sig"),
        CONFIG.replace("\n", "\r\n").encode("utf-16"),
        CONFIG.replace("\n", "\r\n").encode("utf-8-sig"),
        CONFIG.replace(" = ", "\t=\t").replace("8000", '" 8000 "').rstrip().encode(),
    ],
)
def test_a_file_from_any_common_editor_loads_and_can_be_edited(home, saved):
    home.config_file.write_bytes(saved)
    home.set("voice_mode", " Gather ")
    settings = home.settings()
    assert (settings.port, settings.allowed_callers) == (8000, ("+12025550143",))
    assert (settings.voice_mode, list(settings.projects)) == ("gather", ["café"])
    assert home.config_file.read_text().startswith("# Mine")


@pytest.mark.parametrize(
    ("saved", "complaint"),
    [
        (b'port = "high"', "port: Input should be a valid integer"),
        (b"port = true", "port: cannot be true or false"),
        (b"task_budget_usd = nan", "task_budget_usd"),
        (b"prot = 1", "prot is not a setting; did you mean port"),
        (b'pin = "047729"', "pin is not a setting; set the PIN with"),
        (b"owner_number = 12025550143", "owner_number: write the number in quotes"),
        (b"allowed_callers = [+12025550143]", "allowed_callers: write the number in quotes"),
        (b'owner_number = "202 555 0143"', "owner_number: needs a phone number with +"),
        (b'owner_number = "+1 555 0143"', "owner_number: has too few"),
        (b'public_url = "http://desk.example.test"', "public_url: needs an https"),
        (b'data_dir = "data"', "data_dir: needs a full path"),
        (b'[projects.a]\npath = "/a"\nport = 1', "projects.a.port is under the [projects] heading"),
        (b"[projects.a]\n", "projects.a.path: Field required"),
        (b"\nport = 1\nport = 2", 'Key "port" already exists'),
        ("\ntwilio_auth_token = \u201chush\u201d".encode(), "line 2: twilio_auth_token is not"),
        (b"twilio_auth_token = hush", "line 1: twilio_auth_token is not valid TOML"),
        (b'twilio_auth_token = ["hush"]', "twilio_auth_token"),
        (CONFIG.encode("cp1252"), "save it again as UTF-8"),
        (
            'twilio_auth_token = "\u201chush now\u201d"'.encode(),
            "twilio_auth_token: holds a space, quote",
        ),
    ],
)
def test_a_bad_file_is_named_with_its_key_and_never_its_value(home, saved, complaint):
    home.config_file.write_bytes(saved)
    with pytest.raises(RingbackError) as raised:
        home.settings()
    assert str(home.config_file) in str(raised.value)
    assert complaint in str(raised.value)
    assert "hush" not in str(raised.value)


@pytest.mark.parametrize(
    ("typed", "number"),
    [
        ("+1 (202) 555-0143", "+12025550143"),
        ("tel:+1-202-555-0143", "+12025550143"),
        ("\u202a+1\u00a0202\u2011555\u20110143\u202c", "+12025550143"),
        ("+1.202.555.0143", "+12025550143"),
        ("+44 (0)20 7946 0958", "+442079460958"),
        ("0044 20 7946 0958", "+442079460958"),
    ],
)
def test_a_number_may_be_typed_any_usual_way(tmp_path, typed, number):
    home = Home({"RINGBACK_HOME": str(tmp_path), "RINGBACK_ALLOWED_CALLERS": f"{typed}, {typed},"})
    assert home.settings().allowed_callers == (number, number)


@pytest.mark.parametrize("typed", ["Desk.example.test", "https://desk.example.test/twilio/voice/"])
def test_the_public_url_is_made_canonical(home, typed):
    home.set("public_url", typed)
    assert home.settings().public_url == "https://desk.example.test"


def test_the_environment_beats_secrets_which_beat_config(tmp_path):
    (tmp_path / "config.toml").write_text('port = 1\nhost = "a"\nvoice_model = "a"')
    (tmp_path / "secrets.toml").write_text('port = 2\nhost = "b"')
    settings = Home({"RINGBACK_HOME": str(tmp_path), "RINGBACK_PORT": "3"}).settings()
    assert (settings.port, settings.host, settings.voice_model) == (3, "b", "a")


def test_secrets_are_kept_apart_and_all_files_are_private(tmp_path):
    home = Home({"RINGBACK_HOME": str(tmp_path / "a" / "b")})
    home.set("twilio_auth_token", "hush-hush\n")
    home.set("port", "1")
    home.pin_file.replace("047729")
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*")}
    assert modes == {
        "a": 0o700,
        "b": 0o700,
        "config.toml": 0o600,
        "secrets.toml": 0o600,
        "pin": 0o600,
    }
    assert home.secrets_file.read_text() == 'twilio_auth_token = "hush-hush"\n'
    assert "hush" not in home.config_file.read_text() + repr(home.settings())
    assert "047729" not in repr(home.pin())


def test_a_file_that_anyone_can_write_is_refused(home):
    home.set("port", "1")
    home.config_file.chmod(0o666)
    with pytest.raises(RingbackError, match="chmod 600"):
        home.settings()


def test_a_relative_home_is_refused_rather_than_read_from_the_working_directory():
    with pytest.raises(RingbackError, match="RINGBACK_HOME"):
        Home({"RINGBACK_HOME": "."})


def test_the_environments_pin_overrides_the_file_and_must_be_a_pin(tmp_path):
    def pin(override):
        return Home({"RINGBACK_HOME": str(tmp_path), "RINGBACK_PIN": override}).pin()

    (tmp_path / "pin").write_bytes(b"\xef\xbb\xbf111222\r\n")
    assert (pin("").digits, pin("0477290").digits) == ("111222", "0477290")
    with pytest.raises(RingbackError, match="six to eight"):
        pin("1234")


def test_a_running_service_follows_good_edits_and_survives_bad_ones(environment):
    installation = Installation(environment)
    installation.home.set("daily_task_cap", "7")
    assert installation.context().settings.daily_task_cap == 7
    installation.home.config_file.write_text("daily_task_cap = ")
    assert installation.context().settings.daily_task_cap == 7


def test_moving_the_data_leaves_the_pin_where_it_is(home, tmp_path):
    home.pin_file.replace("047729")
    moved = Home({"RINGBACK_HOME": str(tmp_path), "RINGBACK_DATA_DIR": str(tmp_path / "data")})
    assert moved.pin().digits == "047729"


def test_a_file_is_replaced_whole_and_not_written_over(home):
    home.pin_file.replace("047729")
    with home.pin_file.path.open() as reader:
        home.pin_file.replace("111222")
        assert (reader.read(), home.pin().digits) == ("047729\n", "111222")
