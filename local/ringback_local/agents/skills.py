"""Finds the skills that the owner has installed for Claude Code or Codex.

A project's own skills are left out, since a task could plant one, or link one to a secret.
"""

import re
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ringback_runtime.text.wording import shortened
from ringback_runtime.tools.skills import MOST_SKILLS, Skill

_OWN = {"claude": (".claude/skills",), "codex": (".codex/skills", ".agents/skills")}
_FOLDERS = (*_OWN["claude"], *_OWN["codex"])
# Not a YAML parser, which would refuse the many descriptions that hold a bare colon.
_DESCRIPTION = re.compile(r"^description:[ \t]*(?:[>|][+-]?\s+)?(.+(?:\n[ \t]+.+)*)", re.MULTILINE)
_READ = 8000
_LONGEST_DESCRIPTION = 200


def loaded_by(agent: str, home: Path) -> set[Path]:
    """Returns the resolved folders of the owner's skills that an agent is given in its own way."""
    files = (file for folder in _OWN.get(agent, ()) for file in home.glob(f"{folder}/*/SKILL.md"))
    return {file.parent.resolve() for file in files}


def installed_skills(home: Path) -> dict[Path, Skill]:
    """Returns the skills under the owner's home folder, keyed by each one's resolved folder."""
    files = (file for folder in _FOLDERS for file in sorted(home.glob(f"{folder}/*/SKILL.md")))
    skills = {}
    for file in islice(filter(Path.is_file, files), MOST_SKILLS):
        with suppress(OSError), file.open(encoding="utf-8-sig", errors="replace") as text:
            found = _DESCRIPTION.search(text.read(_READ))
            words = " ".join(found[1].split()).strip("\"'") if found else ""
            description = shortened(words, _LONGEST_DESCRIPTION)
            skills[file.parent.resolve()] = Skill(name=file.parent.name, description=description)
    return skills
