"""The chat commands that draft and publish a bug report about Ringback."""

from ringback_runtime.channels.chat import Button
from ringback_runtime.chat.commands.command import NEVER_BARE, Command, Use
from ringback_runtime.chat.words import take_word
from ringback_runtime.delivery.posts import Piece
from ringback_runtime.errors import RingbackError


def _issue(use: Use) -> None:
    """Runs `/issue`, which drafts a bug report and shows it with a Publish button."""
    title, _, description = use.incoming.text.partition("\n")
    if not title:
        raise RingbackError("give a title after /issue, and what went wrong on the next lines")
    draft = use.dialogue.perform("draft_issue", title=title, description=description).data
    use.dialogue.say(
        f"I would publish this in {draft['repository']}, with my version number:\n",
        Piece(text=f"{draft['title']}\n\n{draft['body']}".strip(), style="literal"),
        buttons=[Button(label="Publish", says=f"/publish {draft['code']}")],
    )


def _publish(use: Use) -> None:
    """Runs `/publish`, which files the drafted bug report that has the given code."""
    use.dialogue.perform("file_issue", code=take_word(use.incoming.text)[0])


COMMANDS = {
    name: Command(run, usage, summary, NEVER_BARE, in_groups=False)
    for name, run, usage, summary in (
        ("issue", _issue, "/issue TITLE", "drafts a bug report about Ringback"),
        ("publish", _publish, "/publish CODE", "files that draft"),
    )
}
