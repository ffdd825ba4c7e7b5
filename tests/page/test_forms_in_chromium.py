"""Forms, passkeys and the door in a real Chromium, with its virtual authenticator."""

import re
from datetime import UTC, datetime
from threading import Semaphore

import pyotp
from playwright.sync_api import expect

from ringback_local.demo.fakes.wire import PUBLIC_URL
from ringback_runtime.access.browsers import invite
from ringback_runtime.approvals import desk
from ringback_runtime.approvals.approval import Approval, Desk
from ringback_runtime.policy.request import Level, Rating, Request, as_a_set
from tests.support.browser import assert_accessible, go, press, shows, sign_in_link
from tests.support.page import Browser
from tests.support.terminal import Terminal

SECRET = "JBSWY3DPEHPK3PXPJBSWY3DPEHPK3PXP"
FORCE = Request(kind="command", subject="git push --force origin main")
RISKY = Rating(level=Level.CONFIRM, rule="force", reason="it can overwrite the remote's history")
PLAN = Request(kind="plan", subject="## Prune\n1. Cut `dead` wood\n2. <b>Sweep</b> up\u200b")
QUESTIONS = (
    Request(kind="question", subject="Which tree?", options=("Plum. It is ripe", "Fig")),
    Request(kind="question", subject="Tools?", options=("Saw", "Axe", "Rake"), takes_several=True),
)
# An ended form stays until the test lets it go, however slow the machine.
HOLD = """{
    const [later, held] = [setTimeout, []];
    window.setTimeout = (act, ms, ...given) =>
        [1200, 2400].includes(ms) ? held.push(() => act(...given)) : later(act, ms, ...given);
    window.letGo = () => held.splice(0).forEach(act => act());
}"""


def through_world(tab, world):
    """Has the world answer the tab's requests. None waits, since that would move its clock."""
    world.lobby, client = Semaphore(0), Browser(world).client

    def forward(route, request):
        headers = request.all_headers() | {"host": request.url.split("/")[2], "accept-encoding": ""}
        path, data = request.url.removeprefix(PUBLIC_URL), request.post_data_buffer
        reply = client.open(path, method=request.method, headers=headers, data=data)
        route.fulfill(status=reply.status_code, headers=dict(reply.headers), body=reply.data)

    tab.context.route("**/*", forward)


def add_authenticator(tab):
    session = tab.context.new_cdp_session(tab)
    session.send("WebAuthn.enable")
    able = dict.fromkeys(("hasResidentKey", "hasUserVerification", "isUserVerified"), True)
    options = {"protocol": "ctap2", "transport": "internal", **able}
    session.send("WebAuthn.addVirtualAuthenticator", {"options": options})


def test_every_kind_of_form(make_world, new_tab, photograph):
    world = make_world(authenticator_secret=SECRET)
    first, second = as_a_set(QUESTIONS)
    codes = []
    for request, level, following in (
        (first, Level.ASK, [second]),
        (FORCE, Level.CONFIRM, []),
        (PLAN, Level.ASK, []),
    ):
        codes.append(world.ask(world.running_task(), request, level, following))
        world.now += 1
    through_world(tab := new_tab(), world)
    tab.add_init_script(HOLD)
    tab.goto(f"{PUBLIC_URL}/#sign-in/{world.context.transact(invite)}")
    question, push, plan = (tab.get_by_role("group", name=f"Task {n} in") for n in (1, 2, 3))
    expect(plan).to_contain_text("<b>Sweep</b> up<U+200B>")
    assert not any(code in tab.get_by_role("main").inner_text() for code in codes)
    question.get_by_label("Plum").check()
    question.get_by_role("textbox").fill("The old one")
    other = tab.context.new_page()
    other.goto(tab.url)
    other.get_by_role("group", name="Task 3 in").get_by_role("textbox").fill("Not in spring")
    expect(plan.get_by_role("textbox")).to_have_value("Not in spring")
    other.close()
    push.get_by_role("textbox").fill("482913")
    assert "482913" not in tab.evaluate("JSON.stringify(localStorage)")
    tab.reload()
    expect(question.get_by_label("Plum")).to_be_checked()
    expect(push.get_by_role("button", name="Deny")).to_be_enabled()
    photograph(tab, "forms")
    assert_accessible(tab)

    def gap():
        return push.bounding_box()["y"] - question.bounding_box()["y"]

    before = gap()
    press(question, "Send answer")
    shows(question, 'You chose "Plum", and added your own words.')
    assert gap() == before
    tab.evaluate("letGo()")
    for tool in ("Saw", "Rake"):
        question.get_by_label(tool).check()
    press(question, "Send answer")
    shows(question, 'You chose "Saw" and "Rake".')
    tab.evaluate("letGo()")
    expect(question).to_have_count(0)
    assert world.approval(codes[0]).reason == "The old one"

    # A tap that lands as soon as a button has appeared does nothing.
    push.evaluate("""card => new MutationObserver((_, observer) => {
        const ring = [...card.querySelectorAll("button")].find(each => /Ring/.test(each.innerText));
        if (ring) observer.disconnect(), ring.dispatchEvent(new MouseEvent("click", {detail: 1}));
    }).observe(card, {childList: true, subtree: true})""")
    press(push, "Allow for this task")
    push.get_by_label("Authenticator code").fill("000000")
    press(push, "Confirm")
    shows(push, "That code is wrong")
    assert world.approval(codes[1]).allowed_in_chat_by is None
    photograph(tab, "form-code")
    digits = pyotp.TOTP(SECRET).at(datetime.fromtimestamp(world.now, UTC))
    push.get_by_label("Authenticator code").fill(digits)
    tab.keyboard.press("Enter")
    shows(push, "Allowed for this task.")
    photograph(tab, "form-ended")

    tab.route("**/verdict", lambda route: route.abort(), times=1)
    press(plan, "Deny")
    shows(plan, "may not have arrived")
    elsewhere = {"code": codes[2], "fingerprint": PLAN.fingerprint, "allow": True}
    Browser(world).sign_in().ask("verdict", **elsewhere)
    expect(plan).to_contain_text(re.compile("Allowed.*was not passed on:Not in spring"))
    press(tab, "Dismiss")
    code = world.desk_prompt()
    tab.get_by_label("Reason, if you deny it").fill("Use a branch")
    press(tab, "Allow")
    shows(tab, "Only Deny passes your words on.")
    press(tab, "Deny")
    shows(tab, "Denied.")
    assert world.approval(code).reason == "Use a branch"


def test_a_passkey_is_made_confirms_only_what_was_shown_and_signs_in(bare, new_tab, photograph):
    bare.start()
    context, owner = bare.installation.context(), Terminal(bare.server.environment)
    add_authenticator(tab := new_tab("desktop"))
    tab.add_init_script(HOLD)
    tab.goto(sign_in_link(owner.environment, "--passkey"))
    shows(tab, "This one")
    photograph(tab, "passkey-offer")
    press(tab, "Make a passkey")
    shows(tab, "Has a passkey")
    assert "//localhost:" in sign_in_link(owner.environment)  # Where that passkey works.
    press(tab, "Rename")
    tab.keyboard.type("Study\n")
    shows(tab, "Study")
    photograph(tab, "browsers")
    assert_accessible(tab)

    def prompt(program):
        at = Desk(program=program)
        return context.transact(lambda tx: desk.open_prompt(tx, at, "orchard", FORCE, RISKY)).key

    shown, other = prompt("Claude Code"), prompt("Codex")
    go(tab, "Home")
    card = tab.get_by_role("group", name="Claude Code")
    shows(card, "It can overwrite the remote's history.")
    photograph(tab, "form-risky")

    def for_the_other(route, request):
        route.continue_(post_data=request.post_data_json | {"code": other})

    tab.route("**/verdict", for_the_other, times=1)
    press(card, "Allow")
    shows(card, "That passkey was not accepted.")
    photograph(tab, "form-passkey")
    press(card, "Use passkey")
    shows(card, "Allowed.")
    states = [context.read().require(Approval, code).state for code in (shown, other)]
    assert states == ["allowed", "pending"]

    (second := tab.context.new_page()).goto(tab.url)
    shows(second, "Codex")
    go(tab, "Settings")
    press(tab, "Sign out")
    shows(second, "You signed out in another tab.")
    second.close()
    shows(tab, "You signed out.")
    photograph(tab, "door")
    assert_accessible(tab)
    press(tab, "Sign in with a passkey")
    shows(tab, "Has a passkey")
    owner.output("revoke", re.findall(r"browser-\w+", owner.output("access.list"))[-1])
    shows(tab, "This browser was revoked at the terminal.")
    press(tab, "Sign in with a passkey")
    shows(tab, "That passkey was cancelled")
    link = sign_in_link(owner.environment)
    tab.get_by_label("Sign-in link").fill(link)
    shows(tab, "That link is for http://127.0.0.1")
    tab.get_by_label("Sign-in link").fill(link.replace("127.0.0.1", "localhost"))
    shows(tab, "None of your passkeys works any more.")
