"""The owner at their desk, who goes on editing and committing in the folders that tasks work on."""

import subprocess
from contextlib import suppress

from tests.chaos.evidence import new_label

FILES = ("diary.txt", "scraps.txt", "owner.db")
"""One that they commit, one that they never add, and one that git ignores."""


def set_up(orchard):
    with (orchard.path / ".gitignore").open("a") as ignored:
        ignored.write("owner.db\n")
    for name in FILES:
        (orchard.path / name).touch()
    orchard.git("add", ".gitignore", "diary.txt")
    orchard.git("commit", "--message=Begin the diary")


def keep_working(trial, orchards):
    random = trial.random("desk")
    while not trial.is_calm.wait(random.uniform(0.2, 2)):
        project, name = random.choice(list(orchards)), random.choice(FILES)
        orchard, line = orchards[project], new_label(random, "line")
        with (orchard.path / name).open("a") as file:
            file.write(f"{line}\n")
        trial.seen.owners_work.add((project, name, line))
        trial.seen.work.add("the owner's edits")
        if name == "diary.txt" and random.random() < 0.4:
            with suppress(subprocess.CalledProcessError):  # Ringback may hold the index just then.
                orchard.git("commit", f"--message={line}", name)
                trial.seen.owners_work.add((project, "history", line))
                trial.seen.work.add("the owner's commits")


def look_at(orchards):
    """Returns each line in the folders, as (project, file, line), and what is wrong with git."""
    lines, damage = set(), []
    for project, orchard in orchards.items():
        for file in filter(lambda each: each.suffix in (".txt", ".db"), orchard.path.iterdir()):
            lines |= {(project, file.name, line) for line in file.read_text().splitlines()}
        damage += [f"{project} has {each.name} left" for each in orchard.path.rglob("*.lock")]
        try:
            orchard.git("fsck", "--strict")
            subjects = orchard.git("log", "--format=%s").splitlines()
            lines |= {(project, "history", line) for line in subjects}
        except subprocess.CalledProcessError as error:
            damage.append(f"git finds {project} damaged: {error.stderr}")
    return lines, damage
