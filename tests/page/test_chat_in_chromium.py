"""The chat and the message box in a real Chromium, with the real `serve` and Claude Code."""

import json
import re
import wave
from functools import partial

import numpy as np
import pytest
from playwright.sync_api import expect

from ringback_local.demo.fakes.scripted_model import Use, bash
from ringback_local.speech.note_files import decode
from ringback_local.speech.sound import RATE
from ringback_runtime.access.origin import PAGE
from ringback_runtime.channels.chat import Button
from ringback_runtime.delivery.posts import post
from ringback_runtime.page.feed import lines_after
from ringback_runtime.store.files import LARGEST_FILE, file_key, file_name
from tests.support.browser import (
    assert_accessible,
    chromium,
    go,
    press,
    shows,
    sign_in_link,
    signed_in,
    through_gateway,
)
from tests.support.pictures import png
from tests.support.speech_models import SETTINGS
from tests.support.terminal import Terminal
from tests.support.voice_notes import note
from tests.support.waiting import eventually
from tests.support.world import stored

pytestmark = pytest.mark.sandbox

LONG = "See [the run](https://ci.test/7).\n\n" + "\n\n".join(f"Plum {n}." for n in range(40))
# Noise, so that it is as large as a phone's photo.
TAKE_PHOTO = """async () => {
  const canvas = new OffscreenCanvas(3000, 2000), picture = new ImageData(3000, 2000);
  new Uint32Array(picture.data.buffer).forEach((_, at, all) =>
    all[at] = 0xff603070 + (at % 3000 >> 5) + 0x10101 * (Math.random() * 40 | 0));
  canvas.getContext("2d").putImageData(picture, 0, 0);
  const photo = await canvas.convertToBlob({type: "image/jpeg", quality: 1});
  return new File([photo], "IMG_1.JPG", {type: photo.type});
}"""
HAND_OVER = """(box, [how, file]) => {
  const data = new DataTransfer(), options = {bubbles: true, cancelable: true};
  data.items.add(file);
  box.dispatchEvent(how === "paste" ? new ClipboardEvent(how, {...options, clipboardData: data})
    : new DragEvent(how, {...options, dataTransfer: data}));
}"""


def box_in(tab):
    return tab.locator(".composer textarea")


def visit(tab, address):
    tab.goto(f"{tab.url.partition('#')[0]}#{address}")


def drafts(tab):
    kept = tab.evaluate("Object.entries(localStorage)")
    return {name: value for name, value in kept if name.startswith("ringback-draft:")}


def pick(tab, **files):
    with tab.expect_file_chooser() as opening:
        press(tab, "Attach photos or files")
    opening.value.set_files(
        [
            {"name": name, "mimeType": "image/png" if ".png" in name else "", "buffer": content}
            for name, content in files.items()
        ]
    )


def once(tab, condition):
    return eventually(lambda: tab.wait_for_timeout(50) or condition())


def test_a_result_opens_at_its_start_and_a_reply_keeps_its_task(bare, new_tab, photograph):
    bare.set_project(check="false")
    writing = Use("Write", {"file_path": str(bare.orchard.path / "plums.txt"), "content": "9"})
    bare.model.agent("count the plums", writing, LONG)
    bare.model.agent("say hello", bash("echo hello", outside_sandbox=True), "Said.")
    bare.model.agent("and the pears", "Four pears.")
    bare.start()
    tab = signed_in(new_tab(), bare)
    go(tab, "Chat")
    box_in(tab).fill("count the plums")
    tab.keyboard.press("Enter")
    expect(box_in(tab)).to_have_value("count the plums\n")
    press(tab, "Send")
    result = tab.locator("article", has_text="Plum 39")
    keep = result.get_by_role("button", name="Keep")
    for _ in ("as it comes", "after a reload"):
        expect(keep).to_be_visible()
        expect(result.locator("strong").first).to_contain_text("its check fails")
        expect(result.locator("strong").first).to_be_in_viewport()
        expect(keep).not_to_be_in_viewport()
        once(tab, lambda: not stored(bare.installation, "notice"))
        photograph(tab, "chat-result")
        tab.reload()
    link = result.get_by_role("link", name="https://ci.test/7")
    expect(link).to_have_attribute("href", "https://ci.test/7")
    expect(link).to_have_attribute("rel", "noreferrer")
    press(tab, "Latest ↓")
    expect(result.locator(".recap", has_text="its check fails")).to_be_in_viewport()
    result.get_by_role("button", name="Undo").click()
    expect(result.locator(".steps button")).to_have_text(["Diff", "Redo"])
    photograph(tab, "chat-undone")

    box_in(tab).fill("new: say hello")
    press(tab, "Send")
    shows(tab, "Your message goes to task 2.")
    expect(tab.locator(".asked")).to_contain_text("echo hello")
    assert bare.pending(2).key not in tab.get_by_role("log").inner_text()
    result.get_by_role("button", name="Reply").click()
    box_in(tab).fill("and the pears")
    visit(tab, "task/2")
    box_in(tab).fill("for the second")
    visit(tab, "start")
    for pin in ("0477", "04-77 29#", "oh four double seven two nine"):
        box_in(tab).fill(pin)
        assert sorted(drafts(tab)) == ["ringback-draft:chat", "ringback-draft:task-2"]
    press(tab, "Start")
    expect(tab.get_by_role("alert")).to_contain_text("only digits")
    expect(box_in(tab)).to_have_value(pin)
    visit(tab, "task/2")
    tab.reload()
    expect(box_in(tab)).to_have_value("for the second")
    go(tab, "Chat")
    shows(tab, "Replying to task 1.")
    expect(tab.locator(".asked")).to_contain_text("echo hello")
    photograph(tab, "chat-reply")
    assert_accessible(tab)

    # Ringback gets it, but no answer comes back before the page is reloaded.
    tab.route("**/page/say", lambda route: (route.fetch(), route.abort()))
    press(tab, "Send")
    shows(tab, "Four pears.")
    tab.unroute_all(behavior="ignoreErrors")
    tab.reload()
    expect(box_in(tab)).to_have_value("and the pears")
    press(tab, "Send")
    expect(box_in(tab)).to_have_value("")
    assert [[each.text for each in bare.task(n).followups] for n in (1, 2)] == [
        ["and the pears"],
        [],
    ]
    expect(result.locator(".steps")).to_have_count(0)
    assert list(drafts(tab)) == ["ringback-draft:task-2"]


def test_files_are_picked_pasted_and_dropped_and_reach_the_agent(bare, new_tab, photograph):
    bare.model.agent("look at these", bash("true"), "Seen.")
    bare.start(daily_task_cap=1)
    tab = signed_in(new_tab("desktop"), bare)
    visit(tab, "start")
    large = bytes(range(251)) * 6000
    pick(tab, **{"梅.png": png(), "a.bin": large, "b.heic": b"b", "c.iso": bytes(LARGEST_FILE + 1)})
    expect(tab.get_by_role("alert")).to_contain_text("c.iso is over the limit of 20 MB")
    expect(tab.locator(".tray img")).to_have_js_property("naturalWidth", 320)
    shows(tab, "HEIC, which an agent may be unable to view")
    box_in(tab).evaluate(HAND_OVER, ["paste", tab.evaluate_handle(TAKE_PHOTO)])
    box_in(tab).evaluate(HAND_OVER, ["drop", tab.evaluate_handle("new File(['d'], 'd.txt')")])
    shows(tab, "JPEG copy of")
    box_in(tab).fill("look at these")
    photograph(tab, "start-files")
    assert_accessible(tab)
    press(tab, "Remove b.heic")
    box_in(tab).press("Enter")
    expect(tab.get_by_role("heading", level=1)).to_have_text("Task 1")
    files, keys = bare.installation.context().files, bare.task_once("done").files
    assert list(map(file_name, keys)) == ["梅.png", "a.bin", "IMG_1.jpg", "d.txt"]
    assert (files.get(keys[1]), files.get(keys[2])[:3]) == (large, b"\xff\xd8\xff")
    assert sorted(files.stored()) == sorted(keys)
    asked = json.dumps(bare.model.agent_requests[0], ensure_ascii=False)
    assert all(key in asked for key in keys)

    def results_notices():
        lines = lines_after(bare.installation.context().read(), 0)
        return [each.notice for each in lines if each.role == "result"]

    once(tab, lambda: results_notices() == [None])  # The task's screen has read its line.

    pick(tab, **{"e.png": png()})
    box_in(tab).fill("and this")
    press(tab, "Send")
    expect(tab.locator(".composer [role=alert]")).to_contain_text("daily cap")
    expect(box_in(tab)).to_have_value("and this")
    expect(tab.locator(".tray li")).to_have_count(1)
    photograph(tab, "task-refused")


def test_files_moving_buttons_unseen_lines_and_a_restart(bare, new_tab):
    bare.start()
    tab, context = signed_in(new_tab(), bare), bare.installation.context()
    go(tab, "Chat")
    content = bytes(range(256)) * 20_000
    drawing = b'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>'
    files = {"梅.png": png(), "a.png": drawing, "a.svg": drawing, "chart.png": content}
    for name, each in files.items():
        context.files.put(key := file_key(name), each)
        context.transact(partial(post, place=PAGE, file=key))
    expect(tab.get_by_role("img", name="梅.png")).to_have_js_property("naturalWidth", 320)
    with tab.expect_download() as saving:
        press(tab, "Save chart.png")
    assert saving.value.path().read_bytes() == content
    expect(tab.get_by_role("log").locator("img")).to_have_count(1)

    log, allow = tab.get_by_role("log"), tab.get_by_role("button", name="Allow")
    log.evaluate("it => it.scrollTop = it.scrollHeight")
    context.transact(lambda tx: post(tx, PAGE, "Plums?", buttons=[Button(label="Allow", says="x")]))
    expect(allow).to_be_enabled()
    allow.evaluate(
        "it => new MutationObserver(() => it.ariaDisabled && (it.dataset.was = 'disarmed'))"
        ".observe(it, { attributeFilter: ['aria-disabled'] })"
    )
    context.transact(lambda tx: post(tx, PAGE, "Something newer."))
    expect(allow).to_have_attribute("data-was", "disarmed")

    log.evaluate("it => it.scrollTop = 0")
    shows(tab, "Latest ↓")
    Terminal(bare.environment).output("notify", "The backup failed.", "--priority", "low")
    expect(tab.get_by_role("link", name="Chat 1")).to_be_visible()
    assert len(stored(bare.installation, "notice")) == 1
    press(tab, "Latest ↓")
    once(tab, lambda: not stored(bare.installation, "notice"))

    bare.server.stop()
    box_in(tab).fill("tasks")
    press(tab, "Send")
    shows(tab, "may not have arrived")
    bare.server.start()
    press(tab, "Send")
    shows(tab, "There are no tasks yet.")
    expect(tab.locator("article.mine")).to_have_count(1)


@pytest.fixture
def microphone(speech_downloads, tmp_path):
    """Opens tabs whose microphone hears a sentence, and then silence."""
    sound = decode(note(0.5, "Please count the apples in the garden."), None)
    with wave.open(str(path := tmp_path / "said.wav"), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes((sound * 32767).astype(np.int16).tobytes())
    fake = (
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-audio-capture={path}%noloop",
    )
    with chromium(*fake) as new_tab:
        yield new_tab


def dictate(tab, action, seconds):
    press(tab, "Record a voice note")
    expect(tab.locator(".recording")).to_have_text(re.compile(f"0:(0[{seconds}-9]|[1-5])"))
    press(tab, action)


@pytest.mark.slow
def test_a_voice_note_starts_a_task_or_the_box_says_why_not(bare, microphone, photograph):
    bare.model.agent("apples", "Nine apples.")
    bare.installation.home.set("whisper_model", str(bare.orchard.path / "missing"))
    bare.start()
    tab = signed_in(microphone(), bare)
    visit(tab, "start")
    press(tab, "Record a voice note")
    expect(tab.get_by_role("alert")).to_contain_text("The microphone was refused")
    tab.context.grant_permissions(["microphone"])
    dictate(tab, "Start", 4)
    expect(tab.get_by_role("alert")).to_contain_text("I left out that voice note, because")
    expect(tab.locator(".tray li")).to_contain_text("Voice note")
    photograph(tab, "start-unheard")
    bare.installation.home.set("whisper_model", SETTINGS["whisper_model"])
    press(tab, "Start")
    expect(tab.get_by_role("heading", level=1)).to_have_text("Task 1")
    assert "apples" in bare.task().description.lower()
    once(tab, lambda: not bare.installation.context().files.stored())
    press(tab, "Record a voice note")
    shows(tab, "Recording 0:0")
    photograph(tab, "task-recording")
    press(tab, "Discard the recording")
    expect(tab.locator(".recording, .tray")).to_have_count(0)


@pytest.mark.slow
def test_on_lambda_a_file_and_a_voice_note_reach_the_agent(deployed, microphone):
    deployed.model.agent("apples", "Nine apples.")
    deployed.deploy(**SETTINGS)
    deployed.start_worker(environment=deployed.environment)
    through_gateway(tab := microphone(permissions=["microphone"]), deployed.gateway)
    tab.goto(sign_in_link(deployed.environment))
    expect(tab.get_by_role("heading", level=1)).to_have_text("Home")
    go(tab, "Chat")
    pick(tab, **{"a.bin": (large := bytes(range(251)) * 6000)})
    dictate(tab, "Send", 4)
    shows(tab, "Nine apples.")
    assert "apples" in deployed.task().description.lower()
    files = deployed.installation.context().files
    assert [files.get(each) for each in files.stored()] == [large]
    tab.unroute_all(behavior="ignoreErrors")
