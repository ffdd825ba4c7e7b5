"""Finds credentials in a text by their shape, and passes over code that only handles them.

A pattern finds each candidate: a token with a known prefix, the password in a URL, the value after
a name such as `api_key`, or a private key. The candidate counts only if it looks like a real value,
and not like a name, an expression, a template or a placeholder.

It takes linear time, because each pattern is bounded or cannot begin again inside its own match.
"""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from ringback_runtime.text.cued_pattern import CuedPattern
from ringback_runtime.text.value_shapes import (
    BLANKED,
    NOUN,
    STAND_IN,
    has_own_digits,
    is_base64,
    is_generated,
    is_identifier,
    is_name,
    is_path,
    is_random,
    is_stand_in,
    is_template,
    is_words,
)

Extent = tuple[int, int]

_PREFIXED = re.compile(
    r"""
      (?:(?<![\w-])|(?<=\\n)|(?<=^-))(?:
          sk-(?=[\w-]{20})                                  # Anthropic, OpenAI
        | (?:[sr]k_(?:live|test)|whsec)_(?=\w{16})          # Stripe
        | (?:gh[pousr]|github_pat|npm|hf|do[opr]_v1)_(?=\w{30})
        | (?:glpat|xox[a-z]|xapp|GOCSPX)-(?=[\w-]{10})      # GitLab, Slack, Google
        | (?:AKIA|ASIA)(?=[A-Z0-9]{16}(?![\w+/]))
        | AIza(?=[\w-]{35})
        | SG\.[\w-]{22}\.(?=[\w-]{43})                      # SendGrid
        | eyJ[\w-]{8,}+\.[\w-]{8,}+\.(?=[\w-]{8})           # JSON web token
      )(?P<body>[\w-]++)
    | (?<!\d)\d{6,12}:(?P<telegram>[\w-]{35})(?![\w-])
    """,
    re.VERBOSE | re.MULTILINE | re.ASCII,
)
_ANY_PREFIXED = CuedPattern(
    _PREFIXED,
    *("sk-", "k_live_", "k_test_", "whsec_", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"),
    *("npm_", "hf_", "_v1_", "glpat-", "xox", "xapp-", "GOCSPX-", "AKIA", "ASIA", "AIza", "SG."),
    *("eyJ", "000000:"),
)
_WEBHOOK = re.compile(
    r"(?:slack\.com/services/\w{1,20}/\w{1,20}|/api/webhooks/\d{1,24})/([\w-]{20,})"
)
_IN_URL = re.compile(
    r"""://(?P<user>[^\s/:@"'`]{0,100}+):(?P<password>[^\s/"'`]{1,300})@(?!sha\d+:)"""
)
# A raw slash ends a URL's host, so this is as often a port and a path that has an @ in it.
_SLASHED_IN_URL = re.compile(
    r"""
      ://(?P<user>[\w.%+-]{0,100}+):
      (?P<password>(?P<head>[^\s/"'`]{0,100}+)/(?:(?!://)[^\s"'`]){0,200})
      @(?!sha\d+:)(?=[\w.-]{1,100}+(?![^\s/:?"'`,;)\\<>\]])|\[[\da-f:]|\$?\{)
    """,
    re.VERBOSE,
)
_SERVICE = re.compile(
    r"(?i)(?:sql|postgres|pg|mariadb|mongodb|rediss?|amqps?|smtps?|imaps?|ldaps?|ftps?)(?:\+\w+)?\Z"
)
_NAMED = re.compile(
    r"""
      (?: (?P<scheme>\bbearer|authorization\W{1,5}(?:basic|token|bot)|(?<=["'])basic)[ ]
        | (?P<name>pass(?:word|wd|phrase)|pwd|_pass|_pw|secret|token|(?-i:_KEY|PASS|(?<=[a-z])Pass)
                  |(?:api|access|account|private|secret)[_-]?key(?:_base)?)
          (?:\\?["']\]?)?[ \t]{0,30}+(?P<joint>:=|=>|[=:,(]|(?<=[ ])is)[ \t]{0,30}+
      )
      (?: \\?(?P<quote>["'`])(?P<quoted>[^\s"'`\\]{10,}+)
        | (?P<bare>[\w+/.~-][\w+/=.~!@#$%^*-]{9,}+)
      )
    """,
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
# In a settings file, a password needs no quotes even if it has symbols that would end it in code.
_UNQUOTED = r"""
      (?P<value>(?>(?:(?!&&|\|\||[&;,]\w{3,30}=|[;,)](?!\S))[^\s"'`\\]){10,200}))(?![^\s&|;,)])
"""
_WITH_SYMBOLS = re.compile(
    r"""
      (?: (?:PASS(?:WORD|WD|PHRASE)?|PWD|_PW|SECRET(?:_KEY)?)(?:=|:[ ])
        | ^[ \t+-]{0,30}+[\w.-]{0,60}(?i:password|passwd|pwd)(?:=|:[ ]|[ ]=[ ])
      )
    """
    + _UNQUOTED,
    re.VERBOSE | re.MULTILINE | re.ASCII,
)
# So does a key or a token. Those names are common in code, so there the value must be random.
_KEY_WITH_SYMBOLS = re.compile(
    r"""
      (?P<name>pass(?:word|wd|phrase)|pwd|secret|token|(?-i:_KEY|PASS|_PW)
              |(?:api|access|account|private|secret)[_-]?key(?:_base)?)
      (?:=|:[ ]|[ ]=[ ])
    """
    + _UNQUOTED,
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_NAMES = ("pass", "pw", "secret", "token", "key")
_ANY_NAMED = CuedPattern(_NAMED, *_NAMES, "bearer", "authorization", "basic", overhang=5)
_ANY_WITH_SYMBOLS = CuedPattern(_WITH_SYMBOLS, "pass", "pw", "secret")
_ANY_KEY_WITH_SYMBOLS = CuedPattern(_KEY_WITH_SYMBOLS, *_NAMES)
# Such a name is as often that of a storage key, a rendering pass or a Kubernetes object.
_WEAK_NAME = re.compile(
    r"(?i)(?:_key|pass|(?:existing|pull|tls|cert|external|sealed|k8s|kube)\w{0,20}secret)\Z"
)
_STRONG_NAME = re.compile(
    r"(?i)(?:db|database|pg|sql|postgres|redis|mongo|rabbit|mq|smtp|mail|imap|ftp|ssh|ldap|vpn|wifi"
    r"|proxy|admin|root|user|login|auth|default|store|key|api|access|account|private|secret)"
    r"_?(?:pass|key)\Z"
)
_RESOURCE_WORD = re.compile(r"(?<![a-z])(?:credentials?|creds|tls|certs?|auth|registry)(?![a-z])")
# A token or key with one of these before it is a cursor, an identifier or public.
_NOT_SECRET = re.compile(
    r"""
      (?-i:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))
      (?: (?:next|page|paging|pagination|continuation|marker|sync|change|update|action|request
            |idempotency|public.?key|(?-i:[cC]lient(?=T)))[_-]?token
        | (?:public|pub|publishable|gpg|cache|site|idempotency)_key
      )\Z
    """,
    re.VERBOSE | re.IGNORECASE,
)
_IN_A_RESOURCE_NAME = re.compile(r"""(?:::\w+["']:|:secret:(?!\s))""")
_KEY_HEADING = re.compile(r"-----BEGIN[A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----")
_KEY_ENDING = r"-----END[A-Z ]{0,60}-----"
_PLAIN_KEY = re.compile(rf"(?P<body>(?>(?:[\s\w+/=]|\\[rn]|\b-\b)+)){_KEY_ENDING}", re.ASCII)
# Between two lines of a key there may be quotes, a diff's marks, line numbers or a file's name.
_BETWEEN_LINES = r"(?:(?!-----(?:BEGIN|END))[\s\S]){0,200}?"
_KEY_LINE = re.compile(rf"{_BETWEEN_LINES}(?<![A-Za-z0-9+/])([A-Za-z0-9+/]{{32,}}+=*)")
_REST_OF_KEY = re.compile(_BETWEEN_LINES + _KEY_ENDING)

_URL_PLACEHOLDER = re.compile(
    r"""
      (?:(?:your|my|the|some|an?|db|user|proxy|url|api|access|auth|test|example|fake|dummy)[ _-]?)*
      (?:pass(?:word|wd|phrase)?|pwd|secret|token|key)(?:[_-]?(?:goes[_-]?)?here)?
    | (?:your|insert|replace|enter)[_-][a-z_-]+ | (?:change|replace)[_-]?(?:me|this|it)
    | (?-i:[A-Z_]*_(?:PASS|PASSWORD|PWD|SECRET|TOKEN|KEY))
    | (?:key|token)[_-]1234?
    | x-oauth-basic | placeholder | redacted | example | test | repo | branch | version
    | [x*.\u2026\u2022]+ | [$%:][a-z_][a-z_.:]* | \$\w+_\w+ | __\w+__ | <.+> | \{.+\}
    """,
    re.VERBOSE | re.IGNORECASE,
)
_CLASS_NAME = r"[\w.]{1,40}(?:[a-z]{2}Key|Token|Secret|Password)"


def find_credentials(text: str) -> list[Extent]:
    """Returns where each credential starts and ends, in order. Two of them may overlap."""
    found = [*_private_keys(text), *_tokens(text), *_url_passwords(text), *_named(text)]
    found += [*_slashed_passwords(text), *_passwords_with_symbols(text), *_keys_with_symbols(text)]
    return sorted(set(found))


def _private_keys(text: str) -> Iterator[Extent]:
    """Yields each private key that has a body, even one that is quoted in code or cut short."""
    for heading in _KEY_HEADING.finditer(text):
        end = heading.end()
        if plain := _PLAIN_KEY.match(text, end):
            body = re.sub(r"\\[rn]", " ", plain["body"]).strip()
            is_label = is_words(body) and (re.search("[ _]", body) or STAND_IN.search(body))
            if body.strip("xX \n") and not is_label:
                yield heading.start(), plain.end()
            continue
        while (line := _KEY_LINE.match(text, end)) and (end > heading.end() or is_base64(line[1])):
            end = line.end()
        if end > heading.end():
            rest = _REST_OF_KEY.match(text, end)
            yield heading.start(), rest.end() if rest else end


def _tokens(text: str) -> Iterator[Extent]:
    """Yields each token that is known by its prefix, and the secret part of each webhook's URL."""
    for found in _ANY_PREFIXED.finditer(text):
        body = found["body"] or found["telegram"]
        if is_generated(body) or (body.isalnum() and not is_stand_in(body)):
            yield found.span()
    yield from (found.span(1) for found in _WEBHOOK.finditer(text) if is_generated(found[1]))


def _url_passwords(text: str) -> Iterator[Extent]:
    """Yields the password in each URL, unless all of it is a placeholder or the user's name."""
    for found in _IN_URL.finditer(text):
        password = unquote(found["password"])
        is_port = re.match(r"\d{1,5}[?#,;)]", password)
        is_in_a_path = text.startswith("@/", found.end("password")) and re.fullmatch(
            "[a-z]+", password
        )
        is_trivial = len(password) < 4 or (
            password == found["user"] and not has_own_digits(password)
        )
        is_slot = any(
            is_template(each) and (not each[0].isalnum() or "${" in each)
            for each in (password, found["password"])
        )
        if not (
            is_port or is_in_a_path or is_trivial or is_slot or _URL_PLACEHOLDER.fullmatch(password)
        ):
            yield found.span("password")


def _slashed_passwords(text: str) -> Iterator[Extent]:
    """Yields each URL's password that has a raw slash, unless it reads as a port or a path."""
    for found in _SLASHED_IN_URL.finditer(text):
        user, head, password = found["user"], found["head"], found["password"]
        is_service = bool(_SERVICE.search(text, max(0, found.start() - 30), found.start()))
        is_port = re.match(r"(?i)\d{1,5}(?:$|[?#,;)])|\W*\w*port\W*$", head)
        has_host = re.search(r"@(?:[\w.-]+(?::\d+)?|\W*\{.*|\$\w+)$", head)
        is_slot = re.match(r"\$\w+$|[$#]?[{(]|%[(sd]|<", head) or "${" in password
        is_jumbled = is_random(password) and not is_path(password)
        if is_port or is_slot or has_host:
            is_real = is_service and is_jumbled and "." not in user and "${" not in password
            is_real &= not (has_host or user == "localhost" or re.search(r"\?\w+=", password))
        else:
            is_chosen = is_service or re.fullmatch(r"[^/]+/[^/]*\d{3}[^/]*", password)
            is_drive = len(user) == 1 and not head
            is_real = not is_drive and (is_jumbled or bool(is_chosen and "." not in user))
        if is_real and not BLANKED.search(password):
            yield found.span("password")


def _keys_with_symbols(text: str) -> Iterator[Extent]:
    """Yields each unquoted, random value with symbols that follows a name such as `API_KEY`."""
    for found in _ANY_KEY_WITH_SYMBOLS.finditer(text):
        value = found["value"]
        symbols = "!$%^&*?;<>()[]{}" + ("" if _is_weakly_named(found, value) else "@#|,:")
        if set(symbols).isdisjoint(value) or re.match(r"\w+://|arn:|\$\(|\$\w+$|.*\$\{", value):
            continue
        called = re.match(r"[&*!]?([\w.:]{3,})[(\[<{](.?)", value)
        if called and (not called[2] or is_words(called[1]) or is_name(called[1])):
            continue
        is_key = len(value) >= 12 and is_random(value) and not is_identifier(value)
        if is_key and _names_a_secret(found) and not BLANKED.search(value):
            yield found.span("value")


def _passwords_with_symbols(text: str) -> Iterator[Extent]:
    """Yields each unquoted password that holds a symbol such as `&`, or starts with one."""
    for found in _ANY_WITH_SYMBOLS.finditer(text):
        value = found["value"]
        has_symbol = re.search(r"^[!@#%^*]|[&?;|<>,:()\[\]{}]", value)
        is_code = re.match(
            r"[&*!][a-z_]{3}\w*$|[(\[{&*!]*(?:[a-z_]{3}|[A-Z][a-z]{2})[\w.]*[(\[<:]|.*(?:\?\.|->|::)",
            value,
        )
        if has_symbol and not is_code and has_own_digits(value) and not is_stand_in(value):
            is_mixed = value not in (value.lower(), value.upper())
            if not re.search(r"[|<>,:()\[\]{}]", value) or (is_mixed and is_generated(value)):
                yield found.span("value")


def _named(text: str) -> Iterator[Extent]:
    """Yields each real value that follows a name such as `password`, or a scheme like `Bearer`."""
    for outer in _ANY_NAMED.finditer(text):
        # A value that is no secret itself, such as a URL, may hold one.
        within = _NAMED.finditer(text, outer.start(_value_group(outer)), outer.end() + 1)
        for found in (outer, *within):
            group = _value_group(found)
            if _is_real(found, found[group]) and (found["scheme"] or _names_a_secret(found)):
                yield found.span(group)


def _value_group(found: re.Match[str]) -> str:
    return "quoted" if found["quote"] else "bare"


def _names_a_secret(found: re.Match[str]) -> bool:
    """Returns whether the whole name, of which the match has only the end, is that of a secret."""
    text, start, end = found.string, max(0, found.start() - 60), found.end("name")
    in_resource = _IN_A_RESOURCE_NAME.finditer(text, start, end + 2)
    is_resource = any(each.end() > end for each in in_resource)
    return not (is_resource or _NOT_SECRET.search(text, start, end))


def _is_real(found: re.Match[str], value: str) -> bool:
    """Returns whether a named value is a generated secret, or a password that a person chose."""
    is_password = _names_a_password(found)
    if len(value) < (10 if is_password else 12) or not has_own_digits(value):
        return False
    if re.match(r"\w+://|arn:|[\d.+-]+$|0x[\da-fA-F]{1,16}$", value):
        return value.isdecimal() and (is_password or _is_env(found))
    is_literal = bool(found["quote"] or found["scheme"]) or _is_env(found)
    if is_stand_in(value) or (not is_literal and _is_expression(found, value)):
        return False
    if is_path(value) or (_is_weakly_named(found, value) and is_identifier(value)):
        return False
    if found["joint"] in (",", "("):
        is_key = found["quote"] and re.fullmatch(r"[^\W_][\w+/=.-]{19,}", value)
        return bool(is_key) and is_generated(value)
    return is_generated(value) or _is_chosen(found, value, is_literal=is_literal)


def _names_a_password(found: re.Match[str]) -> bool:
    return bool(re.search("(?i)pass|pw", found["name"] or ""))


def _is_weakly_named(found: re.Match[str], value: str) -> bool:
    """Returns whether the name before a value may well be that of something other than a secret."""
    if not found["name"]:
        return False
    name = found.string[max(0, found.start() - 40) : found.end("name")]
    is_resource = found["name"].lower() == "secret" and _RESOURCE_WORD.search(value)
    return bool(is_resource or (_WEAK_NAME.search(name) and not _STRONG_NAME.search(name)))


def _is_expression(found: re.Match[str], value: str) -> bool:
    """Returns whether an unquoted value is a call, a look-up, a class's name or minified code."""
    is_minified = "." in value and not re.search(r"[\w-]{8}", value)
    is_called = found.string.startswith(("(", "["), found.end())
    return is_minified or is_called or bool(re.fullmatch(_CLASS_NAME, value))


def _is_chosen(found: re.Match[str], value: str, *, is_literal: bool) -> bool:
    """Returns whether words with a number in them are a password, and not the name of something."""
    name, has_long_number = (found["name"] or "").lower(), bool(re.search(r"\d{3}", value))
    if len(value) < 12 or name == "_key" or found["joint"] == "is" or re.search("[/:]", value):
        return False
    if re.search(r"[_.-]", value.rstrip(".")):
        is_certain = has_long_number and (is_literal or "." not in value)
        if _names_a_password(found):
            return is_literal or is_certain
        return "secret" in name and is_certain
    is_in_code = found.string.startswith(tuple(",;)<"), found.end()) or NOUN.search(value)
    return is_literal or has_long_number or not is_in_code


def _is_env(found: re.Match[str]) -> bool:
    """Returns whether a match is written as `NAME=value`, where a value needs no quotes."""
    return (found["name"] or "").isupper() and found.end("name") + 1 == found.start("bare")
