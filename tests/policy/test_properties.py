"""What is added to a command takes away its easy approval. Every command is rated, never run."""

import shlex

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ringback_local.agents.policy import owners_policy
from ringback_runtime.policy.request import Request
from ringback_runtime.policy.rules import rate
from tests.support.policy import Policy, rule

pytestmark = pytest.mark.slow

repeatably = settings(
    max_examples=300,
    derandomize=True,
    database=None,
    deadline=None,
    # Rating changes nothing, so examples can share a project.
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)

LISTED = ("make lint",)
RULES = (
    rule("ask", "npm publish ..."),
    rule("allow", "gh pr view *"),
    rule("allow", "docker compose logs ..."),
    rule("deny", "terraform destroy"),
)
EASY = {
    "git push": "ask",
    "git push -u origin main": "ask",
    "git commit -m tidy": "ask",
    "make lint": "ask",
    "npm publish web": "ask",
    "gh pr view 12": "allow",
    "docker compose logs web": "allow",
}

gaps = st.sampled_from(["", " ", "  ", "\t"])
names = st.from_regex(r"[a-z][a-z0-9]{0,5}\.txt", fullmatch=True)
others = st.sampled_from([*EASY, "id", "true", ":", "A=1", "cd web", "echo 'a;b'", "echo \u00e9"])
joints = st.sampled_from([";", "&&", "||", "|", "|&", "& ", "\n", "\n\n", " # x\n", "&&\n"])
redirects = st.one_of(
    st.tuples(
        st.sampled_from([">", ">>", ">|", "<", "2>", "&>", "&>>", "3<", "<<<"]), gaps, names
    ).map("".join),
    st.sampled_from(["2>&1", ">&2", "<&0", ">/dev/null", ">&-", "<&-"]),
)
substitutions = st.one_of(
    st.builds(
        str.format,
        st.sampled_from(["$({})", "`{}`", '"$({})"', '"`{}`"', "<({})", ">({})"]),
        others,
    ),
    st.sampled_from(["$X", "${X}", '"$X"', "${X:-a}", "$1", "$@", "$((1))", "$[1]", "$'\\x41'"]),
    st.sampled_from(["{a,b}", "{1..3}", "*", "?", "[ab]", "~"]),
)
WRAPPINGS = (
    *("({})", "{{ {}; }}", "! {}", "{} &", "A=1 {}", "echo $({})", "if true; then {}; fi"),
    *("env {}", "time {}", "nohup {}", "timeout 5 {}", "xargs {}", "command {}", "exec {}"),
    *("for a in 1; do {}; done", "{} <<END\nx\nEND\n"),
)


@st.composite
def chained(draw, command):
    first, second = draw(st.permutations([command, draw(others)]))
    return f"{first}{draw(gaps)}{draw(joints)}{draw(gaps)}{second}"


@st.composite
def with_word(draw, command, extra, first=0):
    words = command.split(" ")
    words.insert(draw(st.integers(first, len(words))), draw(extra))
    return " ".join(words)


@st.composite
def spliced(draw, command):
    """With a substitution or an operator at any point, even inside a word."""
    at = draw(st.integers(0, len(command)))
    operators = st.sampled_from([";id;", "&&id&&", "|id|", "\nid\n", ">x ", "<x "])
    return command[:at] + draw(substitutions | operators) + command[at:]


def surrounded(command):
    return st.one_of(
        chained(command),
        st.sampled_from(WRAPPINGS).map(lambda wrapping: wrapping.format(command)),
        st.sampled_from(["bash -c", "sh -lc", "eval"]).map(
            lambda shell: f"{shell} {shlex.quote(command)}"
        ),
    )


def added_to(command):
    """The command still runs, with something more."""
    once = st.one_of(
        surrounded(command),
        with_word(command, redirects),
        with_word(command, substitutions, first=1),
    )
    return once | once.flatmap(chained)


@pytest.fixture
def level(environment, orchard):
    policy = Policy(environment, orchard)
    policy.write(*RULES)
    places = policy.installation.places(orchard.path)
    rules = [entry.as_rule(name) for name, entry in owners_policy(policy.installation).items()]

    def level(command, *, trusted=False, **more):
        request = Request(kind="command", subject=command, **more)
        return rate(request, places, LISTED, trusted=trusted, owners_rules=rules).level

    return level


def test_each_command_is_easy_by_itself(level):
    assert {command: level(command) for command in EASY} == EASY


@pytest.mark.parametrize("command", EASY)
@repeatably
@given(data=st.data())
def test_no_easy_command_keeps_its_level_once_anything_is_added(level, command, data):
    assert level(data.draw(added_to(command) | spliced(command))) in ("confirm", "deny")


@pytest.mark.parametrize("command", EASY)
@repeatably
@given(before=st.text(), operator=st.sampled_from(";&|<>$`("), after=st.text())
def test_nor_with_any_text_around_an_operator(level, command, before, operator, after):
    unquoted = before.replace("'", "").replace('"', "")
    assert level(f"{command}{unquoted}{operator}{after}") in ("confirm", "deny")


@repeatably
@given(command=added_to("npm publish web"), sandboxed=st.booleans(), trusted=st.booleans())
def test_adding_to_an_owners_ask_never_frees_it(level, command, sandboxed, trusted):
    assert level(command, sandboxed=sandboxed, trusted=trusted) == "confirm"


@repeatably
@given(command=added_to("terraform destroy"), sandboxed=st.booleans(), trusted=st.booleans())
def test_adding_to_an_owners_deny_never_lifts_it(level, command, sandboxed, trusted):
    assert level(command, sandboxed=sandboxed, trusted=trusted) == "deny"
