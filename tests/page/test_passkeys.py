"""Who can enrol a passkey, what its signature covers, and what cancels it."""

import json
from functools import partial
from types import SimpleNamespace

import pytest
from werkzeug import Response

from ringback_local.commands.doctor.risks import check_passkeys
from ringback_local.demo.fakes.wire import PUBLIC_URL
from ringback_local.machine.installation import Installation
from ringback_runtime.access.browsers import invite
from ringback_runtime.access.passkeys import (
    CHALLENGE_SECONDS,
    ENROLMENT_SECONDS,
    MOST_PASSKEYS,
    passkeys_of,
)
from ringback_runtime.approvals.approval import Desk
from ringback_runtime.approvals.desk import open_prompt
from ringback_runtime.lockdown import lift_lockdown, lock_down
from ringback_runtime.policy.request import Level, Rating, Request
from tests.support.page import Browser
from tests.support.passkey import Device, open_passkey_link

FORCE = Request(kind="command", subject="git push --force")
LOCALHOST = "http://localhost:7464"


@pytest.fixture
def world(make_world):
    return make_world(twilio_number="")


@pytest.fixture
def device(browser):
    return Device().enrol(browser)


@pytest.fixture
def run(world, in_process, tmp_path):
    def run(*arguments):
        done = in_process(*arguments, folder=tmp_path)
        assert done.returncode == 0, done.stderr
        return " ".join(done.stdout.split())

    return run


def risky(world):
    return {"code": world.waiting_task(FORCE, Level.CONFIRM), "fingerprint": FORCE.fingerprint}


def signed(browser, device, scope):
    return device.sign(browser.ask("request-challenge", **scope), browser.headers["origin"])


def allow(browser, scope, signed):
    return browser.request("verdict", scope | {"allow": True, "proof": "passkey", "signed": signed})


def is_refused(world, attempt):
    before = world.stored()
    return attempt().status_code == 409 and world.stored() == before


def enrolling(browser, made):
    return partial(browser.request, "enrol", {"signed": made})


def test_only_the_browser_that_opened_a_passkey_link_enrols_and_only_once(world, browser, pair):
    chat, plain = pair(world), world.context.transact(invite)
    assert Browser(world).request("sign-in", {"token": plain}).json["enrolment"] is None
    options = open_passkey_link(invited := Browser(world))
    for other in (
        browser.ask("sign-in-challenge"),
        browser.ask("request-challenge", **risky(world)),
    ):
        assert is_refused(world, enrolling(browser, Device().make(options | other, PUBLIC_URL)))
    assert is_refused(world, enrolling(browser, Device().make(options, PUBLIC_URL)))
    name = invited.ask("enrol", signed=(device := Device()).make(options, PUBLIC_URL))["passkey"]
    for each in (invited, device.sign_in(Browser(world))):
        assert is_refused(world, enrolling(each, Device().make(options, PUBLIC_URL)))
    chat.wait_for("A passkey was made in Safari on iPhone")
    assert f"made {name}" in str(world.stored("audit"))


def test_enrolment_needs_a_verified_user_at_our_address_soon(world, browser):
    options = open_passkey_link(browser)
    assert is_refused(world, enrolling(browser, Device(verifies=False).make(options, PUBLIC_URL)))
    assert is_refused(world, enrolling(browser, Device().make(options, "https://other.test")))
    for credential in ({}, {"id": [], "response": 1}, {"id": "\xe9", "rawId": "\xe9"}):
        made = {"challenge": options["challenge"], "credential": credential}
        assert is_refused(world, enrolling(browser, made))
    world.sleep(ENROLMENT_SECONDS)
    assert is_refused(world, enrolling(browser, Device().make(options, PUBLIC_URL)))


@pytest.mark.parametrize(
    ("settings", "address", "why"),
    [
        ({"tunnel": "cloudflared"}, PUBLIC_URL, "changes at each restart"),
        ({}, "http://127.0.0.1:7464", "is an IP address"),
        ({}, "http://[::1]:7464", "is an IP address"),
    ],
    ids=["changing", "IPv4", "IPv6"],
)
def test_none_is_made_at_an_address_that_will_not_serve(make_world, settings, address, why):
    world = make_world(**settings)
    token = world.context.transact(partial(invite, enrols=True))
    assert why in Browser(world, address).request("sign-in", {"token": token}).json["problem"]
    Device().enrol(Browser(world, LOCALHOST)).sign_in(Browser(world, LOCALHOST))


def test_their_number_is_limited(world, browser):
    for _ in range(MOST_PASSKEYS):
        Device().enrol(browser)
    token = world.context.transact(partial(invite, enrols=True))
    assert "revoke one" in browser.request("sign-in", {"token": token}).json["problem"]


def test_it_signs_in_again_once_for_each_challenge(world, browser, device):
    browser.ask("sign-out")
    before, again = world.stored(), Browser(world)
    options = again.ask("sign-in-challenge")
    assert (options["allowCredentials"], world.stored()) == ([], before)

    def knocking(answer):
        return partial(again.request, "sign-in-with-passkey", {"signed": answer})

    forger = Device()
    forger.id = device.id
    for wrong in (Device(), forger):
        assert is_refused(world, knocking(wrong.sign(options, PUBLIC_URL)))
    assert is_refused(world, knocking(device.sign(options, "https://other.test")))
    knock = knocking(device.sign(options, PUBLIC_URL))
    assert (knock().status_code, is_refused(world, knock)) == (200, True)
    device.verifies = False
    assert is_refused(world, partial(device.knock, again))


def test_a_copied_key_whose_count_is_behind_is_refused(world, browser):
    device = Device(counts=True).enrol(browser)
    device.sign_in(Browser(world))
    device.count -= 1
    assert is_refused(world, partial(device.knock, Browser(world)))


def test_a_signature_covers_one_request_its_scope_and_its_browser(world, browser, device):
    first, twin, other = risky(world), risky(world), Browser(world).sign_in()
    signature = signed(browser, device, first)
    at_door = device.sign(browser.ask("sign-in-challenge"), PUBLIC_URL)
    for attempt in (
        partial(allow, browser, twin, signature),
        partial(allow, browser, twin, signed(browser, device, twin) | _credential_of(signature)),
        partial(allow, browser, first | {"for_task": True}, signature),
        partial(allow, other, first, signature),
        partial(allow, browser, first, signed(browser, device, first | {"fingerprint": "0" * 64})),
        partial(allow, browser, first, at_door),
        partial(allow, browser, first, None),
        partial(other.request, "sign-in-with-passkey", {"signed": signature}),
    ):
        assert is_refused(world, attempt)
    assert allow(browser, first, signature).json["form"]["ending"] == "Allowed."
    assert f"with {device.name}" in str(world.stored("audit"))
    stale = signed(browser, device, twin)
    world.sleep(CHALLENGE_SECONDS)
    assert is_refused(world, partial(allow, browser, twin, stale))


def _credential_of(signature):
    return {"credential": signature["credential"]}


def test_once_there_is_one_a_second_tap_allows_nothing_anywhere(world, browser, pair):
    chat, scope = pair(world), risky(world)
    chat.tap(chat.wait_for("wants to run"), "Allow")
    asked_before = chat.wait_for("Are you sure")
    Device().enrol(browser)
    chat.tap(asked_before, "Confirm")
    chat.wait_for(f"with your passkey, on your page: {PUBLIC_URL}")
    for words in ("yes {code}", "confirm {code}", "confirm {code} task"):
        browser.lines()
        browser.say(words.format(**scope))
    assert not browser.ask("verdict", **scope, allow=True, proof="tap")["is_taken"]
    assert browser.ask("request", code=scope["code"])["proofs"] == ["passkey"]
    assert world.approval(scope["code"]).state == "pending"
    assert check_passkeys(world.context.read())[0] == "ok"


def test_a_lockdown_cancels_it_but_does_not_bring_back_the_tap(world, device, pair):
    chat = pair(world)
    world.context.transact(partial(lock_down, by="test"))
    assert is_refused(world, partial(device.knock, Browser(world)))
    world.sleep(5)
    lift_lockdown(world.context, "test")
    chat.wait_for("It cancelled your passkeys")
    assert "was locked down" in device.knock(Browser(world)).json["problem"]
    browser, scope = Browser(world).sign_in(), risky(world)
    assert "risky ones cannot be allowed here" in str(browser.ask("health"))
    assert not allow(browser, scope, signed(browser, device, scope)).json["is_taken"]
    assert "None of your passkeys works" in browser.ask("request", code=scope["code"])["obstacle"]
    assert not browser.ask("verdict", **scope, allow=True, proof="tap")["is_taken"]
    fresh = Device().enrol(browser)
    assert list(passkeys_of(world.context.read()).enrolled) == [fresh.name]
    assert allow(browser, scope, signed(browser, fresh, scope)).json["is_taken"]


@pytest.mark.parametrize("held_by", ["making", "signing in", "confirming"])
def test_revoking_a_browser_cancels_the_passkey_that_it_held(world, browser, device, run, held_by):
    admitted, linked = device.sign_in(Browser(world)), Browser(world).sign_in()
    scope, spare = risky(world), Device().enrol(owner := Browser(world))
    assert allow(linked, scope, signed(linked, device, scope)).json["is_taken"]
    admitted.say("every day at 9, tidy the shed")
    stolen = {"making": browser, "signing in": admitted, "confirming": linked}[held_by]
    said = run("revoke", stolen.id)
    assert device.name in said.partition("schedules are removed")[0]
    assert f"Still valid: {spare.name}." in said
    assert "was cancelled" in device.knock(Browser(world)).json["problem"]
    assert "revoked at the terminal" in admitted.request("browsers").json["problem"]
    assert (owner.request("browsers").status_code, spare.knock(owner).status_code) == (200, 200)


def test_after_the_address_changes_the_terminal_is_the_way_back(make_world, world, device, run):
    world = make_world(twilio_number="", public_url="https://new.example.test")
    browser, scope = Browser(world, "https://new.example.test").sign_in(), risky(world)
    form = browser.ask("request", code=scope["code"])
    assert (form["proofs"], "ringback open --passkey" in form["obstacle"]) == ([], True)
    status, advice = check_passkeys(world.context.read())
    assert (status, f"ringback revoke {device.name}" in advice) == ("warn", True)
    assert f"{device.name} (Safari on iPhone) ringback.example.test" in run("access.list")
    assert json.loads(run("access.list", "--json"))[0]["passkeys"][0]["passkey"] == device.name
    assert "That was the last passkey" in run("revoke", device.name)
    assert browser.ask("verdict", **scope, allow=True, proof="tap")["is_taken"]


def test_on_lambda_it_is_made_signs_in_and_confirms(deployed):
    deployed.deploy()
    context = Installation(deployed.environment).context()
    client = SimpleNamespace(application=None)

    def through_gateway():
        def post(path, headers, **body):
            headers = headers | {"Content-Type": "application/json"}
            data = json.dumps(body["json"]).encode()
            reply = deployed.gateway.request("POST", PUBLIC_URL + path, headers, data)
            cookies = {"set-cookie": reply.get("cookies", [])}
            return Response(reply["body"], reply["statusCode"], reply["headers"] | cookies)

        browser = Browser(SimpleNamespace(context=context, client=client))
        browser.client = SimpleNamespace(post=post)
        return browser

    device = Device().enrol(through_gateway())
    browser, rating = device.sign_in(through_gateway()), Rating(level="confirm", rule="", reason="")
    prompt = partial(open_prompt, desk=Desk(program="Codex"), project="orchard", rating=rating)
    first, twin = ({"code": context.transact(partial(prompt, request=FORCE)).key} for _ in range(2))
    first["fingerprint"] = twin["fingerprint"] = FORCE.fingerprint
    signature = signed(browser, device, first)
    assert allow(browser, twin, signature).status_code == 409
    assert allow(browser, first, signature).json["form"]["ending"] == "Allowed."
