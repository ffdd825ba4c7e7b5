"""What Slack makes of the text that a person types."""

import re
import unicodedata

_EMOJI = re.compile("[\U0001f300-\U0001f5ff]")


def composed(typed, mention=None):
    """The `text` and `blocks` of their message. The blocks give only its outline."""
    prose = re.sub(r"(?s)```.*?```", "", typed)
    emoji = [
        {"type": "emoji", "name": _name(each), "unicode": f"{ord(each):x}"}
        for each in _EMOJI.findall(typed)
    ]
    elements = [{"type": "rich_text_section", "elements": emoji}]
    if re.search(r"(?m)^> ", prose):
        elements.append({"type": "rich_text_quote", "elements": []})
    text = _EMOJI.sub(lambda found: f":{_name(found[0])}:", escaped(typed))
    return {
        "text": f"<@{mention}> {text}" if mention else text,
        "blocks": [{"type": "rich_text", "elements": elements}],
    }


def styled(writing):
    """The `text` and whole `blocks` of a message of one paragraph that has styles."""
    pieces = re.split(f"({'|'.join(map(re.escape, writing.styles))})", writing.text)
    elements = [
        {"type": "text", "text": each}
        | ({"style": {writing.styles[each]: True}} if each in writing.styles else {})
        for each in filter(None, pieces)
    ]
    section = {"type": "rich_text_section", "elements": elements}
    text = escaped(writing.marked({"bold": "*", "italic": "_", "strike": "~", "code": "`"}))
    return {"text": text, "blocks": [{"type": "rich_text", "elements": [section]}]}


def escaped(typed):
    def rewrite(found):
        text = found[0].replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
        if found["url"]:
            return f"<{text}>"
        if found["email"]:
            return f"<mailto:{text}|{text}>"
        return f"<http://{text}|{text}>" if found["host"] else text

    links = r"(?P<url>https?://[^\s<>|`]+)|(?P<email>\w+@\w+\.test\b)|(?P<host>\b\w+\.(py|sh)\b)"
    return re.sub(f"{links}|[&<>]", rewrite, typed)


def _name(emoji):
    return unicodedata.name(emoji).lower().replace(" ", "_")
