"""A plugin that reads a mailbox over IMAP, read-only, so that not even a message's flags change."""

import base64
import email
import email.policy
import imaplib
import re
import ssl
from email.message import EmailMessage
from html.parser import HTMLParser
from typing import Annotated, Any

from ringback_local.tools import tool
from ringback_local.tools.plugins.schema import Email
from ringback_runtime.errors import RingbackError

_PORTS = {"tls": 993, "starttls": 143}
_SECONDS = 10
_MOST_SHOWN = 5
_FETCHED_BYTES = 100_000
_ALL_BODIES, _LONGEST_HEADER = 1400, 90


@tool(only_reads=True)
def check_email(
    settings: dict[str, Any],
    search: Annotated[str, "Words to find in any message, read or not."] = "",
    count: Annotated[int, "How many to show, up to 5. With 1, more of it is shown."] = 5,
) -> str:
    """Shows the owner's newest unread e-mail, or the newest that holds some words."""
    account = Email.model_validate(settings)
    try:
        with _connect(account) as imap:
            _open_mailbox(imap, account)
            found = _search(imap, search)
            newest = found[::-1][: min(max(count, 1), _MOST_SHOWN)]
            shown = [_outline(_fetch(imap, each), _ALL_BODIES // len(newest)) for each in newest]
    except (OSError, imaplib.IMAP4.error) as error:
        raise RingbackError(f"could not read the mail at {account.host}: {error}") from None
    total = f"{'Matching' if search else 'Unread'} messages: {len(found)}."
    return "\n\n".join([total, *shown])


def _connect(account: Email) -> imaplib.IMAP4:
    """Opens a connection to the IMAP server, over verified TLS or STARTTLS."""
    verifying = ssl.create_default_context(cafile=account.ca_file)
    port = account.port or _PORTS[account.security]
    if account.security == "tls":
        return imaplib.IMAP4_SSL(account.host, port, ssl_context=verifying, timeout=_SECONDS)
    imap = imaplib.IMAP4(account.host, port, timeout=_SECONDS)
    imap.starttls(verifying)
    return imap


def _open_mailbox(imap: imaplib.IMAP4, account: Email) -> None:
    """Logs in, and selects the account's mailbox as read-only."""
    # An app password that was copied from a web page often has no-break spaces.
    name, password = account.username, account.password.get_secret_value().replace("\xa0", " ")
    try:
        if "AUTH=PLAIN" in imap.capabilities:  # LOGIN takes only ASCII.
            imap.authenticate("PLAIN", lambda _: f"\0{name}\0{password}".encode())
        else:
            imap.login(_quoted(name), password)
    except imaplib.IMAP4.error:
        raise RingbackError(f"{account.host} refused the user name or password") from None
    if imap.select(_quoted(_in_utf7(account.mailbox)), readonly=True)[0] != "OK":
        raise RingbackError(f"there is no mailbox {account.mailbox}")


def _search(imap: imaplib.IMAP4, words: str) -> list[str]:
    """Returns the numbers of the messages with `words`, or with none the unread, oldest first."""
    if words:  # As a literal, they cannot be taken for more of the command.
        imap.literal = words.encode()  # type: ignore[assignment]
    status, found = imap.search("UTF-8", "TEXT") if words else imap.search(None, "UNSEEN")
    if status != "OK":
        raise RingbackError("the server refused the search")
    return sorted((found[0] or b"").decode().split(), key=int)


def _fetch(imap: imaplib.IMAP4, number: str) -> EmailMessage:
    """Downloads and parses the start of a message, without marking it as read."""
    _, parts = imap.fetch(number, f"(BODY.PEEK[]<0.{_FETCHED_BYTES}>)")
    content = next((each[1] for each in parts if isinstance(each, tuple)), b"")
    return email.message_from_bytes(content, policy=email.policy.default)


def _outline(message: EmailMessage, room: int) -> str:
    """Returns a message's sender, date and subject, and up to `room` characters of its text.

    Each is put on one line, so that a message cannot pass for several.
    """
    try:
        lines = [(key, message[key], _LONGEST_HEADER) for key in ("From", "Date", "Subject")]
        lines.append(("Text", _text(message), room))
    except Exception:  # Anyone can send one that the library cannot take apart.
        return "(A message that could not be read.)"
    return "\n".join(f"{key}: {' '.join((text or '').split())[:most]}" for key, text, most in lines)


def _text(message: EmailMessage) -> str:
    """Returns a message's body as plain text, taking it from the HTML if need be."""
    if (body := message.get_body(("plain", "html"))) is None:
        return ""
    if body.get_content_subtype() == "plain":
        return str(body.get_content())
    page = _Page()
    page.feed(body.get_content())
    page.close()
    return " ".join(page.words)


class _Page(HTMLParser):
    """An HTML parser that collects a page's text, leaving out scripts and styles."""

    def __init__(self) -> None:
        super().__init__()
        self.words: list[str] = []

    def handle_data(self, data: str) -> None:
        if self.cdata_elem not in ("script", "style"):
            self.words.append(data)


def _quoted(text: str) -> str:
    """Returns `text` as an IMAP quoted string."""
    return '"{}"'.format(re.sub(r'(["\\])', r"\\\1", text))


def _in_utf7(mailbox: str) -> str:
    """Encodes a mailbox's name in IMAP's modified UTF-7 (RFC 3501, 5.1.3)."""

    def shifted(run: re.Match[str]) -> str:
        """Encodes one run of characters that are not printable ASCII."""
        return f"&{base64.b64encode(run[0].encode('utf-16-be'), b'+,').decode().rstrip('=')}-"

    return re.sub("[^ -~]+", shifted, mailbox.replace("&", "&-"))
