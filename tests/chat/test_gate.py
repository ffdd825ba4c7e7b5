"""Who is heard and who is answered: pairing, allowlists, revoking and instances."""

import json

import pytest

from ringback_local.commands.access import admit
from ringback_local.demo.fakes.chat_service import Person
from ringback_local.machine.environment import AGENT_MARK
from ringback_runtime.access.ids import to_id
from ringback_runtime.actions.table import ACTIONS
from ringback_runtime.errors import RingbackError
from tests.support.telegram_api import TelegramApi

WORK = ("task", "batch")


def test_a_stranger_gets_a_code_and_nothing_they_wrote_is_kept(world, unpaired):
    unpaired.say("delete the plums", files={"plums.txt": b"plums"})
    world.sleep(10)
    [pairing] = unpaired.access.pending.values()
    assert len(bytes.fromhex(pairing.code)) == 3
    assert [text.split()[-3:] for text in unpaired.texts] == [["ringback", "pair", pairing.code]]
    assert "plums" not in str(world.stored())
    assert unpaired.service.receipts == []


def test_a_code_is_sent_five_times_and_lasts_a_day(world, unpaired):
    for _ in range(8):
        unpaired.say("hello")
        world.sleep(5)
    assert (len(unpaired.texts), len(set(unpaired.texts))) == (5, 1)
    world.sleep(24 * 3600)
    with pytest.raises(RingbackError, match="not pending"):
        admit(world.installation, unpaired.texts[0][-6:])
    unpaired.say("hello")
    assert len(set(unpaired.texts)) == 2


def test_with_three_codes_pending_a_fourth_stranger_gets_nothing(make_world, world, unpaired):
    for number in (11, 12, 13):
        unpaired.say("hello", Person(str(number), "someone"))
    for number in range(25):
        if number == 12:
            world = unpaired.service.wire = make_world()
        unpaired.say("run this", unpaired.stranger)
        world.sleep(3)
    assert [message.chat for message in unpaired.messages] == ["11", "12", "13"]
    assert world.stored(*WORK) == []


def test_the_gate_judges_the_id_and_not_the_name(world, chat):
    chat.say("count the plums", Person(chat.stranger.id, chat.owner.name))
    world.sleep(5)
    assert world.stored(*WORK) == []
    chat.say("count the plums", Person(chat.owner.id, "renamed"))
    world.sleep(5)
    assert world.task().origin.sender == chat.owner.id


def test_each_instance_has_its_own_list_and_history(world, chat, stand_in):
    other = world.add_chat(stand_in(TelegramApi()), "work")
    chat.say("count the plums")
    world.sleep(5)
    other.pair()
    other.say("count the pears")
    world.sleep(5)
    assert world.task(1).followups == []
    assert world.task(2).chat.bot == "telegram:work"
    assert not any("Task 2" in text for text in chat.texts)


def test_an_allowlist_drops_strangers_in_silence_and_an_empty_one_admits_nobody(
    world, unpaired, terminal
):
    terminal.output("access.policy", "Allowlist")
    world.sleep(0)
    before = world.stored()
    unpaired.say("count the plums")
    world.sleep(5)
    assert (unpaired.texts, world.stored()) == ([], before)
    terminal.output("access.allow", unpaired.owner.id)
    unpaired.say("count the plums")
    unpaired.wait_for("Task 1")


def test_a_disabled_bot_neither_hears_nor_tells_anyone(world, chat, terminal):
    terminal.output("access.policy", "disabled")
    before = list(chat.texts)
    chat.say("count the plums")
    world.sleep(5)
    assert world.stored(*WORK) == []
    world.waiting_task()
    world.sleep(5)
    assert chat.texts == before
    terminal.output("access.policy", "allowlist")
    chat.wait_for("A request is waiting")


def test_a_revoked_sender_loses_their_buttons_their_messages_and_their_results(
    world, chat, terminal
):
    chat.say("count the plums")
    world.sleep(5)
    code = world.ask(claim := world.claim("1"))
    request = chat.wait_for("wants to run")
    chat.say("new")
    chat.say("and one more thing", is_forwarded=True)  # A forward waits for more.
    terminal.output("revoke", chat.owner.id)
    chat.tap(request, "Allow")
    world.sleep(5)
    assert (world.approval(code).state, world.task(2)) == ("pending", None)
    world.finish(claim, "There are nine.")
    world.sleep(30)
    assert not any("nine" in text for text in chat.texts)
    assert world.result_owed()


@pytest.mark.parametrize("command", ["deny", "revoke"])
def test_a_pending_code_can_be_discarded(unpaired, terminal, command):
    code = unpaired.ask_for_code()
    assert terminal.json("access.list")[0]["pending"][0]["code"] == code
    terminal.output(command, code.upper() if command == "deny" else unpaired.owner.id)
    assert "not pending" in terminal.failure("pair", code)
    assert unpaired.access.paired == {}


def test_only_a_command_at_the_terminal_pairs(world, chat, terminal):
    code = chat.ask_for_code(chat.stranger)
    for text in (f"/pair {code}", f"ringback pair {code}"):
        chat.say(text)
        chat.say(text, chat.stranger)
    world.sleep(5)
    terminal.environment[AGENT_MARK] = "1"
    assert "an agent cannot" in terminal.failure("pair", code)
    assert "an agent cannot" in terminal.failure("access.allow", chat.stranger.id)
    assert list(chat.access.paired) == [chat.owner.id]
    assert not [name for name in ACTIONS if "pair" in name or "access" in name]


def test_a_newly_paired_chat_is_shown_what_waits(world, unpaired):
    code = world.waiting_task()
    unpaired.pair().tap(unpaired.wait_for("wants to run"), "Allow")
    assert world.approval(code).state == "allowed"


def test_groups_are_listed_added_and_removed_by_their_negative_ids(world, chat, terminal):
    chat.say("hello", group=chat.group)
    assert f"ignored  group {chat.group}" in terminal.output("access.list")
    terminal.output("access.add-group", chat.group, "--senders", "11, 12", "--mention")
    [listed] = terminal.json("access.list")
    wanted = {"project": "orchard", "senders": ["11", "12"], "needs_mention": True}
    assert (listed["groups"], listed["ignored_groups"]) == ([{"group": chat.group, **wanted}], [])
    terminal.output("revoke", "11")
    assert chat.access.groups[chat.group].senders == ["12"]
    terminal.output("access.remove-group", chat.group)
    assert chat.access.groups == {}


def test_with_two_bots_a_command_asks_which(world, chat, stand_in, terminal):
    other = world.add_chat(stand_in(TelegramApi()), "work")
    assert "--provider: telegram, telegram:work" in terminal.failure("access.allow", "11")
    terminal.output("access.allow", "11", "--provider", "telegram:work")
    assert (list(other.access.paired), "11" in chat.access.paired) == (["11"], False)


@pytest.mark.parametrize(
    ("bot", "typed", "meant"),
    [
        ("telegram", " 5120034417 ", "5120034417"),
        ("slack:work", "u04ab12cd3e", "U04AB12CD3E"),
        ("signal", "3F2A9C1E-77B0-4C52-9D1A-6E08B5C4F2D7", "3f2a9c1e-77b0-4c52-9d1a-6e08b5c4f2d7"),
    ],
)
def test_an_id_is_read_as_people_type_it(bot, typed, meant):
    assert to_id(bot, typed) == meant


@pytest.mark.parametrize(
    ("bot", "typed"),
    [("telegram", "@wren"), ("discord", "wren"), ("slack", "ursula"), ("signal", "+12025550143")],
)
def test_a_name_or_phone_number_is_no_id(bot, typed):
    with pytest.raises(RingbackError, match="looks like"):
        to_id(bot, typed)


@pytest.mark.parametrize("secret", [None, "", "wrong", "é"])
@pytest.mark.parametrize("path", ["/telegram", "/telegram/work"])
def test_telegrams_webhook_needs_its_secret(world, chat, secret, path):
    service, before = chat.service, world.stored()
    headers = {} if secret is None else {"X-Telegram-Bot-Api-Secret-Token": secret}
    sender = {"id": int(chat.owner.id)}
    message = {"message_id": 9, "from": sender, "chat": sender | {"type": "private"}, "text": "go"}
    update = {"update_id": 1, "message": message | {"date": int(world.now)}}
    assert world.client.post(path, json=update, headers=headers).status_code == 403
    assert world.stored() == before
    assert service.webhook["secret_token"] not in json.dumps(before)


def test_another_code_pairs_nobody(world, unpaired):
    other = f"{int(unpaired.ask_for_code(), 16) ^ 1:06x}"
    with pytest.raises(RingbackError, match="not pending"):
        admit(world.installation, other)
    assert unpaired.access.paired == {}


def test_a_revoked_sender_who_asks_to_pair_again_gets_no_result(world, chat):
    claim = world.task_from(chat)
    chat.edit_access(paired={})
    chat.ask_for_code()
    world.finish(claim, "There are nine.")
    world.sleep(30)
    assert not any("nine" in text for text in chat.texts)


def test_a_result_is_not_sent_once_its_bot_is_disabled(world, chat):
    world.finish(world.task_from(chat), "There are nine.")
    chat.edit_access(policy="disabled")
    world.sleep(30)
    assert not any("nine" in text for text in chat.texts)
