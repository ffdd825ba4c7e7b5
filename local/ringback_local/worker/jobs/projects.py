"""Carries out the job that adds a project: a folder that is there, a new one, or a clone.

It goes by this machine's own `projects_folder`, whatever the job says, and reaches only the real
folders directly in it. The project gets a check and otherwise the default settings. A folder that
it makes appears whole or not at all.
"""

import os
import posixpath
import re
import shutil
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

from ringback_local.changes.git import Git
from ringback_local.checks.detect import propose_check
from ringback_local.machine.claude_desk import UNSEEN_MARK, desk_in
from ringback_local.machine.environment import outside_projects
from ringback_local.machine.installation import Installation
from ringback_local.machine.project_folders import add_project, folder_for_projects
from ringback_runtime import audit
from ringback_runtime.channels.chat import LONGEST_SAYS, Button
from ringback_runtime.errors import RingbackError
from ringback_runtime.jobs.job import Job, JobResult
from ringback_runtime.jobs.projects import NO_FOLDER, Addition, Remote, name_from
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.fuzzy_names import letters_of
from ringback_runtime.tasks.machines import fleet_of, offers_in
from ringback_runtime.text.literal import visible

_UNFINISHED = ".ringback-unfinished"
_SUBMODULE_MODE = "160000"
_MOST_SUBMODULES = 30
_MOST_NAMED, _MOST_BUTTONS = 30, 6
# No address that is accepted names a file. Only the owner's own `insteadOf` can lead to one.
_TRANSPORTS = "https:ssh:file"


def add_from_afar(installation: Installation, job: Job) -> JobResult:
    """Adds the project that a job asks for, or asks which folder was meant."""
    addition = Addition.model_validate_json(job.arguments)
    addition.require_plain_name()
    if (named := installation.home.settings().projects_folder) is None:
        raise RingbackError(NO_FOLDER)
    top = folder_for_projects(installation.home, str(named))
    try:
        if addition.how != "existing":
            _require_free(installation, top / addition.name, addition.name)
            remarks = _make(installation, top / addition.name, addition)
            return _save(installation, job, top / addition.name, addition.name, remarks)
        folders = _folders_in(top)
    except OSError as error:
        raise RingbackError(f"I could not use your folder of projects ({error.strerror})") from None
    meant = [each for each in folders if each.name == addition.name] or [
        each for each in folders if letters_of(each.name) == letters_of(addition.name) != ""
    ]
    if len(meant) != 1:
        return _which(installation, job, addition.name, meant or folders)
    name = name_from(meant[0].name)
    _require_free(installation, meant[0], name)
    return _save(installation, job, meant[0], name, [])


def _folders_in(top: Path) -> list[Path]:
    """Lists the visible folders in the folder of projects. A link could lead out, so none is."""
    visible_ones = (each for each in top.iterdir() if not each.name.startswith("."))
    real = (each for each in visible_ones if each.is_dir() and not each.is_symlink())
    return sorted(each for each in real if name_from(each.name))


def _which(installation: Installation, job: Job, asked: str, folders: list[Path]) -> JobResult:
    """Offers the folders that are not yet projects: those with a name like `asked`, or else all."""
    taken = {each.path.resolve() for each in installation.home.settings().projects.values()}
    free = [visible(each.name) for each in folders if each not in taken]
    names = get_close_matches(asked, free, _MOST_BUTTONS) or free
    said = [f"I found no one folder called {asked} in your folder of projects."] if asked else []
    more = f", and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    choices = f"Say which to add: {', '.join(names[:_MOST_NAMED])}{more}."
    said.append(choices if names else "There is no folder left to add.")
    on = f" on {job.machine}" if job.machine else ""
    offered = {f"Add {name}": f"/projects add {name}{on}" for name in names[:_MOST_BUTTONS]}
    return JobResult(" ".join(said), buttons=_buttons(offered))


def _require_free(installation: Installation, folder: Path, name: str) -> None:
    """Raises if a project has this folder or name, or if Ringback itself relies on the folder.

    A project whose folder is gone counts, or a stranger's code would inherit its trust.
    """
    for other, project in installation.home.settings().projects.items():
        if project.path.resolve() == folder:
            raise RingbackError(f"that folder is already the project {other}")
        if letters_of(other) == letters_of(name):
            raise RingbackError(f"there is already a project {other}, in another folder")
    places = installation.places(installation.data_dir)
    ours = (*places.private, *places.installed, installation.copies, installation.worktrees)
    if any(_overlap(folder, each) for each in ours) or places.is_credential(folder):
        raise RingbackError(f"{name} has credentials or Ringback's files, so I did not add it")


def _overlap(first: Path, second: Path) -> bool:
    """Returns whether either path is in the other, ignoring case as macOS does."""
    shorter, longer = sorted((f"{each}/".casefold() for each in (first, second)), key=len)
    return longer.startswith(shorter)


def _make(installation: Installation, folder: Path, addition: Addition) -> list[str]:
    """Makes a repository out of sight and moves it into place. Returns what to say of it."""
    _require_absent(folder)
    unfinished = folder.parent / _UNFINISHED
    shutil.rmtree(unfinished, ignore_errors=True)  # Left by a kill.
    unfinished.mkdir(0o700)
    try:
        made, git = unfinished / "project", Git(unfinished, outside_projects(installation))
        if addition.how == "clone":
            remarks = _clone(installation, git, Remote.read(addition.url), made)
        else:
            git("init", "--quiet", str(made))
            remarks = []
        _require_absent(folder)
        made.rename(folder)
        return remarks
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)


def _require_absent(folder: Path) -> None:
    if os.path.lexists(folder):
        raise RingbackError(
            f"your folder of projects already has {folder.name}; add that, or give another name"
        )


def _clone(installation: Installation, git: Git, remote: Remote, into: Path) -> list[str]:
    """Clones with the owner's sign-in, and returns sentences on what was left out.

    Files are written without the owner's settings, since the repository chooses which of their
    filters would run, and where Git LFS would connect.
    """
    git = git.with_variables(GIT_CEILING_DIRECTORIES=git.folder.parent)
    signed_in = _for_a_stranger(installation, git, remote)
    _download(signed_in, remote, into)
    (into / UNSEEN_MARK).touch()
    plain = Git(into, git.environment).with_variables(
        GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1"
    )
    if plain.answer("rev-parse", "--verify", "--quiet", "HEAD") is None:
        return ["No branch is checked out, so it has no files."]
    plain("reset", "--quiet", "--hard")
    return _fetch_submodules(signed_in, plain, remote)


def _download(signed_in: Git, remote: Remote, into: Path) -> None:
    options = ("--quiet", "--no-checkout", "--no-local", "--no-recurse-submodules")
    signed_in("clone", *options, "--", remote.url, str(into))


def _fetch_submodules(signed_in: Git, top: Git, remote: Remote) -> list[str]:
    """Fetches the submodules that are kept beside a clone, and returns sentences on what it lacks.

    `git submodule update` would need the owner's settings to sign in, and so run their filters.
    """
    clones, tries = [(top, remote)], _MOST_SUBMODULES
    elsewhere = failed = large = 0
    for clone, source in clones:  # It grows, by each submodule that is fetched.
        large += len(clone.names("ls-files", "--", ":(attr:filter=lfs)"))
        declared = _declared_submodules(clone)
        for path, entry in clone.staged().items():
            mode, commit = entry.split()
            if mode != _SUBMODULE_MODE:
                continue
            name, url = declared.get(path, ("", ""))
            if (beside := _beside(source, url)) is None:
                elsewhere += 1
            elif (tries := tries - 1) >= 0 and _fetch_one(signed_in, clone, beside, path, commit):
                clone("config", f"submodule.{name}.url", beside.url)
                clones.append((replace(clone, folder=clone.folder / path), beside))
            else:
                failed += 1
    if clones[1:]:
        top("submodule", "--quiet", "absorbgitdirs")
    return _left_out(elsewhere, failed, large)


def _declared_submodules(clone: Git) -> dict[str, tuple[str, str]]:
    """Returns each submodule's name and address by its path, or nothing if they cannot be read."""
    listed = clone.answer("config", "--no-includes", "--blob=HEAD:.gitmodules", "-z", "--list")
    settings = dict(each.partition("\n")[::2] for each in (listed or "").split("\0"))
    return {
        path: (found[1], settings.get(f"submodule.{found[1]}.url", ""))
        for key, path in settings.items()
        if (found := re.fullmatch(r"submodule\.(.+)\.path", key))
    }


def _beside(remote: Remote, url: str) -> Remote | None:
    """Returns a submodule's repository if it has the same host and owner as `remote`, or None.

    Only its last name is taken from `url`. Otherwise a stranger's repository could have the owner's
    sign-in fetch their private code into it, or have this machine connect to any host.
    """
    try:
        if url.startswith("../"):
            host, path = remote.host, posixpath.normpath(f"{remote.path}/{url}")
        else:
            named = Remote.read(url)
            host, path = named.host, named.path + ".git" * named.url.endswith(".git")
        beside = Remote.read(f"{posixpath.dirname(remote.url)}/{posixpath.basename(path)}")
    except RingbackError:
        return None
    owners = {posixpath.dirname(each) for each in (remote.path, path, beside.path)}
    is_beside = host == remote.host == beside.host and len(owners) == 1 and all(owners)
    return beside if is_beside else None


def _fetch_one(signed_in: Git, parent: Git, remote: Remote, path: str, commit: str) -> bool:
    """Puts a submodule in its empty folder, whole or not at all, and returns whether it did."""
    folder, made = parent.folder / path, signed_in.folder / "submodule"
    try:
        if folder.resolve() != folder:  # Where case is ignored, a link can have taken its place.
            return False
        _download(signed_in, remote, made)
        replace(parent, folder=made)("checkout", "--quiet", "--detach", commit)
        made.rename(folder)
    except (RingbackError, OSError):
        shutil.rmtree(made, ignore_errors=True)
        return False
    return True


def _left_out(elsewhere: int, failed: int, large: int) -> list[str]:
    """Says how many submodules and LFS files a clone lacks, why, and how to fetch them."""
    kinds = ((elsewhere, "submodule"), (large, "Git LFS file"))
    said = []
    if lacks := " and ".join(_some(count, noun) for count, noun in kinds if count):
        said.append(f"I did not fetch {lacks}, since the repository chooses where those come from.")
    if failed:
        said.append(f"I could not fetch {_some(failed, 'submodule')}.")
    ways = (
        (elsewhere + failed, "git submodule update --init --recursive"),
        (large, "git lfs pull"),
    )
    if how := " && ".join(command for count, command in ways if count):
        said.append(f"So its check may fail. If you trust it, run this in its folder: {how}.")
    return said


def _some(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count > 1)}"


def _for_a_stranger(installation: Installation, git: Git, remote: Remote) -> Git:
    """Returns a `Git` that gives a host only the credentials that the owner keeps for that host.

    So ssh forwards no agent, and a header that is set for every host is not sent. Nor, except to
    GitHub, is the answer of a credential helper that is a line of shell, which may ignore the host.
    """
    route = desk_in(installation.environment).route
    settings = [*route.git_settings(git.folder / "authorities.pem"), ("http.extraHeader", "")]
    helpers = git.answer("config", "--get-all", "credential.helper") or ""
    if remote.host != "github.com" and re.search("^!", helpers, re.M):
        settings.append(("credential.helper", ""))
    variables = {"GIT_CONFIG_COUNT": str(len(settings)), **route.proxy_variables}
    for number, (key, value) in enumerate(settings):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    ssh = git.answer("config", "core.sshCommand") or "ssh"
    return git.with_variables(
        GIT_ALLOW_PROTOCOL=_TRANSPORTS, GIT_SSH_COMMAND=f"{ssh} -a -x", **variables
    )


def _save(
    installation: Installation, job: Job, folder: Path, name: str, remarks: list[str]
) -> JobResult:
    """Saves a folder as a project, with the check that its files suggest, and says so."""
    check = propose_check(folder)
    add_project(installation.home, str(folder), name, check or "")

    def announce(tx: Transaction) -> None:
        audit.record(tx, "switched", "Ringback", f"project {name} added")
        fleet = fleet_of(tx)
        # The machine would say so in a moment, but the owner's next message may come sooner.
        if (machine := fleet.machines.get(job.machine or "")) and name not in machine.projects:
            machine.projects.append(name)
            machine.offers = offers_in(tx.settings)
            tx.put(fleet)

    installation.context().transact(announce)
    checked = "It has no check, so results are only the agent's word."
    checked = f"I'll check each task there with {visible(check)}." if check else checked
    words = " ".join([f"I've added the project {name}.", *remarks, checked])
    return JobResult(words, buttons=_buttons({"Work in it": f"/project {name}"}))


def _buttons(offered: dict[str, str]) -> tuple[Button, ...]:
    """Returns a button for each label and its words, leaving out those too long for one."""
    return tuple(
        Button(label=label[:40], says=says)
        for label, says in offered.items()
        if len(says.encode()) <= LONGEST_SAYS
    )
