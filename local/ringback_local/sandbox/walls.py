"""The one description of a sandbox, which each agent's own and Ringback's are all made from."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel

from ringback_local.sandbox.placeholders import Placeholders, standing_in
from ringback_local.sandbox.surveying import credentials_in, inner_repositories, other_checkouts
from ringback_runtime.policy.git import SAME_FOLDER, Repository
from ringback_runtime.policy.places import AGENT_FOLDERS, HOME_CREDENTIALS, WORKSPACE, Places

_GUARDED_IF_PRESENT = (".mcp.json", "opencode.json", "opencode.jsonc")


class Sandbox(BaseModel):
    """All else can be read and not written. The network is reached only by asking."""

    writable: list[Path]
    read_only: list[Path]
    hidden: list[Path]
    hidden_variables: list[str]

    def hidden_in(self, folder: Path) -> list[str]:
        return [str(path.relative_to(folder)) for path in self.hidden if folder in path.parents]


@contextmanager
def walls_around(places: Places, scratch: Path, hidden_variables: list[str]) -> Iterator[Sandbox]:
    """The sandbox holds until the block ends."""
    project = places.project
    git_folders, guarded = _git_layout(places)
    guarded |= {project / name: None for name in (*sorted(AGENT_FOLDERS), WORKSPACE)}
    settings = filter(Path.exists, (project / name for name in _GUARDED_IF_PRESENT))
    installed = (path for path in places.installed if path.is_relative_to(project))
    at_home = filter(Path.exists, (places.home / name for name in (*HOME_CREDENTIALS, ".env")))
    sandbox = Sandbox(
        writable=[project, *git_folders, scratch],
        read_only=[*guarded, *settings, *installed, *inner_repositories(project)],
        hidden=[*places.private, *at_home, *_credentials(places)],
        hidden_variables=hidden_variables,
    )
    with standing_in(guarded):
        yield sandbox


def repository_problem(project: Path) -> str | None:
    if (project / ".git").is_file() or (project / ".git/HEAD").exists():
        return None
    return f"{project} is not the top of a git repository, so tasks cannot commit in the sandbox"


def _git_layout(places: Places) -> tuple[list[Path], Placeholders]:
    """What a commit writes to, and what in there decides which programs git runs."""
    entry = places.project / ".git"
    if repository_problem(places.project):
        return [], {entry: None}  # Or a task could make one, with hooks of its own.
    own, common = Repository(places).folders()
    guarded: Placeholders = {own / "commondir": SAME_FOLDER, own / "config.worktree": b""}
    guarded |= {own / "modules": None} | ({entry: b""} if entry.is_file() else {})
    if own != common:  # A linked worktree, which has no business with the owner's index or HEAD.
        written = (common / name for name in ("objects", "refs", "logs"))
        shared = [path for path in written if path.exists() and not path.is_symlink()]
        # Claude Code opens the whole of the shared folder, so what matters in it is named too.
        owners = (common / name for name in ("HEAD", "index", "config", "hooks", "modules"))
        guarded |= dict.fromkeys(filter(Path.exists, owners)) | {common / "commondir": SAME_FOLDER}
        return [own, *shared], guarded | {own / "gitdir": b""}
    return [own], guarded | {own / "config": b"", own / "hooks": None, own / "worktrees": None}


def _credentials(places: Places) -> list[Path]:
    """Git leaves them out of a worktree, but they are still there in the owner's own checkout."""
    others = other_checkouts(places) if (places.project / ".git").is_file() else []
    return [path for each in (places.project, *others) for path in credentials_in(each, places)]
