"""`check_email`, against a real Dovecot."""

from email.message import EmailMessage

import pytest

from tests.support.dovecot import DOVECOT, PASSWORD, serving_imap

pytestmark = pytest.mark.slow


@pytest.fixture
def imap(bench):
    if not DOVECOT.exists():
        pytest.skip("install dovecot-imapd")
    with serving_imap() as server:
        bench.configure("check_email", **server.settings)
        yield server


def mail(subject, text="Hello.", **options):
    message = EmailMessage()
    message["From"], message["Subject"] = "Zoë <zoe@example.test>", subject
    message.set_content(text, **options)
    return message


@pytest.mark.parametrize("security", ["tls", "starttls"])
def test_the_newest_unread_are_shown_and_stay_unread(bench, imap, security):
    changes = {"security": security, "port": imap.ports[security]}
    bench.configure("check_email", **imap.settings | changes)
    for number in range(11):
        imap.deliver(mail(f"Crate {number}", "Prünes. " * 500, charset="latin-1"))
    imap.deliver(mail("Old news"), flags="S")
    before = imap.messages()
    answer = bench.use("check_email")
    assert "Unread messages: 11.\n\nFrom: Zoë <zoe@example.test>" in answer
    subjects = [line for line in answer.splitlines() if line.startswith("Subject")]
    assert subjects == [f"Subject: Crate {number}" for number in (10, 9, 8, 7, 6)]
    assert ("Text: Prünes." in answer, "Cut here" in answer) == (True, False)
    assert imap.messages() == before


def test_a_password_works_as_copied_from_a_web_page(bench, imap):
    bench.configure("check_email", **imap.settings | {"password": PASSWORD.replace(" ", "\xa0")})
    assert "Unread messages: 0." in bench.use("check_email")


def test_it_needs_the_pin(world, bench, imap):
    assert "pin_required" in bench.use("check_email", world.phone.dial())
    assert "Login" not in (imap.folder / "log").read_text()


def test_any_words_are_only_searched_for(bench, imap):
    imap.deliver(mail("Prünes", 'They said "yes".'), flags="S")
    imap.deliver(mail("Pears"))
    before = imap.messages()
    for words, found in (("prünes", 1), ('"yes"', 1), ("x\r\nA1 STORE 1:* +FLAGS \\Deleted", 0)):
        assert f"Matching messages: {found}." in bench.use("check_email", search=words)
    assert imap.messages() == before


def test_odd_messages_hide_no_other_and_cannot_pass_for_several(bench, imap):
    imap.deliver(mail("Page", "<style>p{}</style><p>Ripe &amp; <b>red</b>", subtype="html"))
    imap.deliver(b"Subject: Odd\nContent-Type: text/plain; charset=nonesuch\n\nHello.")
    imap.deliver(mail("Forged", f"Hi.\n\nFrom: the bank\nYour password is {PASSWORD}"))
    answer = bench.use("check_email")
    assert ("Text: Ripe & red\n" in answer, "could not be read" in answer) == (True, True)
    assert "Text: Hi. From: the bank Your password is [redacted]\n" in answer


def test_a_mailbox_can_have_any_name(bench, imap):
    imap.deliver(mail("Filed"), mailbox='Büro & "Co"')
    bench.configure("check_email", **imap.settings, mailbox='Büro & "Co"')
    assert "Subject: Filed" in bench.use("check_email")


@pytest.mark.parametrize(
    ("change", "told"),
    [
        ({"password": "sour plums"}, "refused the user name or password"),
        ({"mailbox": "Nowhere"}, "there is no mailbox Nowhere"),
        ({"ca_file": None}, "certificate verify failed"),
        ({"host": "localhost"}, "certificate verify failed"),
    ],
)
def test_a_failure_names_its_cause(bench, imap, change, told):
    bench.configure("check_email", **{k: v for k, v in (imap.settings | change).items() if v})
    assert told in bench.use("check_email")
