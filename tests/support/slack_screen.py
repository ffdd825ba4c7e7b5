"""What a reader of Slack sees of a bot's message, and the limits that it must keep."""

import json
import re

_STYLES = {"bold", "italic", "strike", "code"}


class Broken(Exception):
    """Slack's error, and the limit behind it."""


def show(message, form):
    fallback, blocks = form.get("text", ""), json.loads(form["blocks"])
    _require(0 < len(fallback) <= 4000, "the text is empty or too long", "msg_too_long")
    _require(len(form["blocks"]) <= 13_000, "the blocks are too long", "msg_blocks_too_long")
    _require(0 < len(blocks) <= 50, "there are no blocks, or too many")
    _require(form.get("unfurl_links") == form.get("unfurl_media") == "false", "links unfurl")
    paragraphs, code, buttons, pings = [], [], [], _pings_in(fallback, form)
    for block in blocks:
        _require(block["type"] in ("rich_text", "actions"), f"{block['type']} reads markup")
        _require(block["elements"], "a block is empty")
        if block["type"] == "actions":
            _require(len(block["elements"]) <= 25, "too many buttons in a block")
            buttons += map(_button, block["elements"])
            continue
        for element in block["elements"]:
            paragraphs.append(_paragraph(element, pings))
            code += paragraphs[-1:] if element["type"] == "rich_text_preformatted" else []
    _require(len({action for action, _, _ in buttons}) == len(buttons), "an action_id repeats")
    message.blocks, message.pings = code, pings
    message.buttons = {label: value for _, label, value in buttons}
    message.text = "\n".join(paragraphs)


def _paragraph(element, pings):
    _require(element["type"] in ("rich_text_section", "rich_text_preformatted"), "unknown element")
    _require(element["elements"], "a paragraph is empty")
    text = ""
    for piece in element["elements"]:
        if piece["type"] in ("user", "usergroup", "broadcast"):
            pings.append(piece["type"])
            continue
        _require(piece["type"] == "text" and piece["text"], "a piece of text is empty")
        _require(piece.get("style", {}).keys() <= _STYLES, "unknown style")
        text += piece["text"]
    _require(len(text) <= 3000, "a section is too long")
    return text


def _button(element):
    action, label, value = element["action_id"], element["text"], element["value"]
    _require(label["type"] == "plain_text" and 0 < len(label["text"]) <= 75, "a bad label")
    _require(len(action) <= 255 and 0 < len(value) <= 2000, "a bad action_id or value")
    return action, label["text"], value


def _pings_in(fallback, form):
    finds_names = form.get("link_names") in ("true", "1") or form.get("parse") == "full"
    return re.findall(r"<[@!][^>]*>" + (r"|@\w+" if finds_names else ""), fallback)


def _require(condition, problem, error="invalid_blocks"):
    if not condition:
        raise Broken(error, problem)
