"""What each provider sends, with every field that Ringback reads."""

from tests.support.discord_api import DiscordApi
from tests.support.signal_api import ACCOUNT, SignalApi
from tests.support.slack_api import SlackApi
from tests.support.telegram_api import TelegramApi

_LATER = 1_800_000_100

_WREN = {"id": int(TelegramApi.owner.id), "is_bot": False, "first_name": "W", "username": "wren"}
_MESSAGE = {
    "message_id": 90,
    "date": _LATER,
    "from": _WREN,
    "chat": {"id": _WREN["id"], "type": "private"},
}
_FILE = {"file_id": "f1", "file_name": "plums.txt", "file_size": 5, "duration": 2}
_IN_A_TOPIC = {
    "chat": {"id": int(TelegramApi.group), "type": "supergroup"},
    "message_thread_id": 7,
    "is_topic_message": True,
}
_ENTITIES = [
    {"type": "blockquote", "offset": 0, "length": 5},
    {"type": "text_link", "offset": 6, "length": 3, "url": "https://plums.example.test"},
]
TELEGRAM = (
    *(
        {"update_id": 1, "message": _MESSAGE | each}
        for each in (
            {"text": "count the \U0001f34e", "entities": _ENTITIES, "quote": {"text": "so"}},
            {"text": "yes", "reply_to_message": _MESSAGE | {"message_id": 3, "text": "Allow?"}},
            {"caption": "see", "document": _FILE, "photo": [_FILE], "forward_origin": {"date": 1}},
            {"voice": _FILE},
            {"text": "/new water the figs", **_IN_A_TOPIC},
            {"text": "hello", "from": _WREN | {"id": 77}, "chat": {"id": 77, "type": "private"}},
        )
    ),
    {"update_id": 3, "edited_message": _MESSAGE | {"text": "yes $CODE", "edit_date": _LATER}},
    {
        "update_id": 2,
        "callback_query": {"id": "t", "from": _WREN, "message": _MESSAGE, "data": "no $CODE"},
    },
)

_SNOWFLAKE = str((_LATER - 1_420_070_400) * 1000 << 22)
_AUTHOR = {"id": DiscordApi.owner.id, "username": "wren", "bot": False}
_INTERACTION = {
    "id": _SNOWFLAKE,
    "token": "abc",
    "context": 1,
    "channel": {"id": "55", "type": 1, "parent_id": "56"},
    "user": _AUTHOR,
}
DISCORD_INTERACTIONS = (
    {"id": "1", "type": 1},
    _INTERACTION | {"type": 2, "data": {"name": "new", "options": [{"value": "count plums"}]}},
    _INTERACTION | {"type": 3, "message": {"id": "57"}, "data": {"custom_id": "no $CODE"}},
    _INTERACTION | {"type": 2, "member": {"user": _AUTHOR | {"id": "77"}}, "data": {"name": "a"}},
)
_BODY = {
    "content": "> quoted\n<@900100200300400500> count ```a``` plums",
    "embeds": [{"title": "Alert", "description": "It fell"}],
}
_ATTACHED = {"filename": "a.ogg", "url": "https://files.example.test/a", "size": 5}
DISCORD_MESSAGES = tuple(
    {"id": _SNOWFLAKE, "channel_id": "55", "author": _AUTHOR} | _BODY | each
    for each in (
        {"type": 0, "message_snapshots": [{"message": _BODY}]},
        {"flags": 1 << 13, "attachments": [_ATTACHED | {"duration_secs": 1.5}]},
        {
            "type": 19,
            "message_reference": {"message_id": "57"},
            "referenced_message": _BODY | {"author": _AUTHOR},
        },
    )
)

_SAID = {
    "type": "message",
    "channel": "D04WREN0001",
    "channel_type": "im",
    "user": SlackApi.owner.id,
    "ts": f"{_LATER}.000100",
}
_EMOJI = {"type": "emoji", "name": "apple", "unicode": "1f34e", "skin_tone": None}
_STRUCK = {"type": "text", "text": "old", "style": {"strike": True}}
_LIST = {"type": "rich_text_list", "style": "bullet", "elements": [{"elements": [_STRUCK, _EMOJI]}]}
_CLIP = {"id": "F1", "name": "a.m4a", "size": 5, "subtype": "slack_audio", "duration_ms": 900}
SLACK = (
    _SAID
    | {
        "text": "&gt; quoted\n<@U0FERN> count :apple: in <http://a.py|a.py> &amp; <#C1|plums>",
        "blocks": [{"type": "rich_text_quote", "border": 0, "elements": [_EMOJI]}],
    },
    _SAID | {"text": "• ~old~", "blocks": [{"type": "rich_text", "elements": [_LIST]}]},
    _SAID | {"subtype": "file_share", "files": [_CLIP | {"user": SlackApi.owner.id}]},
    _SAID | {"thread_ts": "1.2", "attachments": [{"is_share": True, "text": "no", "files": []}]},
    _SAID | {"user": "U077", "text": "hello"},
    _SAID
    | {
        "subtype": "message_changed",
        "previous_message": _SAID | {"text": "no"},
        "message": _SAID | {"text": "yes", "edited": {"ts": f"{_LATER}.000000"}},
    },
)
SLACK_TAP = {
    "type": "block_actions",
    "user": {"id": SlackApi.owner.id},
    "channel": {"id": "D04WREN0001"},
    "message": {"ts": "1.2", "thread_ts": "1.1"},
    "actions": [{"action_ts": "1.3", "value": "no $CODE"}],
}
SLACK_COMMAND = {
    "command": "/ringback",
    "trigger_id": "1.2",
    "user_id": SlackApi.owner.id,
    "channel_id": "D04WREN0001",
    "text": "tasks",
}

_MENTIONS = [{"number": ACCOUNT, "start": 0}, {"uuid": SignalApi.stranger.id, "start": 9}]
SIGNAL = tuple(
    {
        "account": ACCOUNT,
        "envelope": {
            "sourceUuid": SignalApi.owner.id,
            "sourceName": "Wren",
            "timestamp": _LATER * 1000,
            "dataMessage": each,
        },
    }
    for each in (
        {"message": "\ufffc, ask \U0001f34e\ufffc", "mentions": _MENTIONS},
        {"message": "yes", "quote": {"id": 1, "authorNumber": ACCOUNT, "text": "Allow?"}},
        {"message": "old new", "textStyles": [{"style": "STRIKETHROUGH", "start": 0, "length": 3}]},
        {"message": "this", "quote": {"id": 1, "attachments": [{"thumbnail": {"id": "t"}}]}},
        {"message": "a", "attachments": [{"id": "a", "contentType": "text/x-signal-plain"}]},
        {"groupInfo": {"groupId": "abc"}, "attachments": [{"id": "b", "isVoiceNote": True}]},
    )
)
