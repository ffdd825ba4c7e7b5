"""Finds the speech models on this machine, and downloads them."""

import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ringback_local.machine.extras import require_extra
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.private_files import FILE_MODE, locking, make_directory
from ringback_runtime.settings.schema import Settings
from ringback_runtime.settings.speech import PIPER_REVISION, WHISPER_REVISIONS, piper_voice_for
from ringback_runtime.text.languages import ENGLISH, is_english


@dataclass(frozen=True)
class Model(ABC):
    """A speech model's files on disk, either downloaded by Ringback or supplied by the owner."""

    name: str
    """The name of a published model, or the full path of the owner's own."""
    shelf: Path
    """The folder in which downloaded models are kept."""

    @property
    def folder(self) -> Path:
        """Returns where the model's files are, or will be once they are downloaded."""
        if self._is_owners:
            return Path(self.name)
        return self.shelf / f"{self.name}-{self._revision[:12]}"

    def find(self) -> Path:
        """Returns the model's path for loading, or raises if it is absent. It never downloads."""
        require_extra("speech")
        if not (self._is_owners or self.folder.is_dir()):
            raise RingbackError(f"{self.name} is not downloaded; run: ringback speech.install")
        return self._inspect()

    def fetch(self) -> Path:
        """Downloads the model if need be, and returns the path to load it from.

        Its folder appears whole or not at all.
        """
        require_extra("speech")
        if not (self._is_owners or self.folder.is_dir()):
            with locking(make_directory(self.shelf)):
                for left_by_a_kill in self.shelf.glob(".*/"):
                    shutil.rmtree(left_by_a_kill, ignore_errors=True)
                if not self.folder.is_dir():  # Another process may have been quicker.
                    self._install()
        return self.find()

    @contextmanager
    def loading(self) -> Iterator[Path]:
        """Yields the path to load, and reports any error in the block as a damaged model."""
        path = self.find()
        try:
            yield path
        except Exception as error:  # Each native library has exceptions of its own.
            remedy = "" if self._is_owners else "; delete it, and run: ringback speech.install"
            raise RingbackError(f"the model in {self.folder} is damaged{remedy}") from error

    @property
    def _is_owners(self) -> bool:
        """Whether the model is one that the owner supplied by path, and not a download."""
        return Path(self.name).is_absolute()

    def _install(self) -> None:
        """Downloads and builds the model in a temporary folder, and then renames it into place."""
        with tempfile.TemporaryDirectory(dir=self.shelf, prefix=".") as scratch:
            draft = make_directory(Path(scratch) / "draft")
            self._build(Path(scratch), draft)
            for file in draft.iterdir():
                file.chmod(FILE_MODE)
            draft.rename(self.folder)

    def _download(self, repository: str, file: str, into: Path) -> Path:
        """Downloads one file from Hugging Face at the pinned revision, and returns its path."""
        from huggingface_hub import hf_hub_download

        try:
            # The models are public, so a token of the owner's is never sent.
            found = hf_hub_download(
                repository, file, revision=self._revision, local_dir=into, token=False
            )
        except Exception as error:
            cause = str(error.__cause__ or error).strip().partition("\n")[0]
            raise RingbackError(
                f"cannot download {self.name} from {repository} ({cause});"
                " check the name and the network, or give a folder instead"
            ) from None
        return Path(found)

    @property
    @abstractmethod
    def _revision(self) -> str:
        """Returns the Hugging Face commit to which this model is pinned."""

    @abstractmethod
    def _build(self, scratch: Path, draft: Path) -> None:
        """Downloads the model into `scratch`, and puts the files to keep in `draft`."""

    @abstractmethod
    def _inspect(self) -> Path:
        """Checks that the model's files are all there, and returns the path to load."""


class Whisper(Model):
    """The files of a Whisper speech recognition model, in faster-whisper's format."""

    @property
    def _revision(self) -> str:
        return WHISPER_REVISIONS[self.name]

    def _build(self, scratch: Path, draft: Path) -> None:
        """Downloads the published weights into `scratch`, and converts them into `draft`."""
        from ringback_local.speech.whisper_convert import PUBLISHED_FILES, convert_whisper

        for file in PUBLISHED_FILES:
            self._download(f"openai/whisper-{self.name}", file, scratch)
        convert_whisper(scratch, draft)

    def _inspect(self) -> Path:
        """Checks that the folder holds a faster-whisper model, and returns the folder."""
        # faster-whisper would fetch a missing tokenizer by itself, at no pinned revision.
        for file in ("model.bin", "tokenizer.json"):
            if not (self.folder / file).is_file():
                raise RingbackError(
                    f"{self.folder} has no {file}; whisper_model needs a faster-whisper model"
                )
        return self.folder


class Piper(Model):
    """The files of a Piper voice, for speech synthesis."""

    @property
    def _revision(self) -> str:
        return PIPER_REVISION

    def _build(self, scratch: Path, draft: Path) -> None:
        """Downloads the voice and its configuration into `scratch`, and moves them to `draft`."""
        stem = f"{self.name.partition('_')[0]}/{self.name.replace('-', '/')}/{self.name}"
        for file in (f"{stem}.onnx.json", f"{stem}.onnx"):
            found = self._download("rhasspy/piper-voices", file, scratch)
            found.rename(draft / found.name)

    def _inspect(self) -> Path:
        """Checks that there is exactly one voice, with its configuration, and returns its file."""
        voices = [self.folder] if self.folder.is_file() else list(self.folder.glob("[!.]*.onnx"))
        if len(voices) != 1 or not Path(f"{voices[0]}.json").is_file():
            raise RingbackError(
                f"{self.folder} is not one voice; piper_voice needs one .onnx file,"
                " with its .onnx.json beside it"
            )
        return voices[0]


def models_folder(settings: Settings) -> Path:
    """Returns the folder in which downloaded speech models are kept.

    It is in the data folder, where no task can swap the voice that reads out its requests.
    """
    return settings.data_dir / "speech"


def whisper_for(settings: Settings) -> Whisper:
    """Returns the Whisper model that the settings choose, without downloading or loading it.

    Each size has a model for English alone, which hears it better, and one for all languages.
    """
    name = settings.whisper_model
    if name in WHISPER_REVISIONS and is_english(settings.language):
        name += ".en"
    return Whisper(name, models_folder(settings))


def pipers_for(settings: Settings) -> dict[str, Piper]:
    """Returns the Piper voice for each language that is spoken, without downloading or loading it.

    Those are the owner's, if it has a voice, and English for Ringback's own sentences.
    """
    languages = [ENGLISH] if is_english(settings.language) else [ENGLISH, settings.language]
    names = {
        each: piper_voice_for(each, settings.piper_voice, settings.language) for each in languages
    }
    return {each: Piper(name, models_folder(settings)) for each, name in names.items() if name}


def models_for(settings: Settings) -> list[Model]:
    """Returns every model that the settings choose."""
    return [whisper_for(settings), *pipers_for(settings).values()]
