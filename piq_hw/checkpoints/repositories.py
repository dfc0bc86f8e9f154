"""The places where a Hugging Face checkpoint's files are: a folder, or the hub."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from piq_hw.errors import InputError, did_you_mean_beside
from piq_hw.files import writing

CONFIG = "config.json"
HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)


class DownloadError(InputError):
    """The hub did not give a file, nor say that there is none."""


class Repository(Protocol):
    name: str

    def present(self, filename: str) -> Path | None:
        """The file, if it is on this machine already."""

    def fetch(self, filename: str) -> Path | None:
        """The file, downloaded if need be; None if the checkpoint has none such."""


class Folder:
    def __init__(self, path: Path) -> None:
        self.name, self._path = str(path), path

    def present(self, filename: str) -> Path | None:
        path = self._path / filename
        return path if path.exists() or path.is_symlink() else None

    fetch = present


class Hub:
    """A model on the hub. What is cached is used as it is, and all files are of one commit."""

    def __init__(self, name: str) -> None:
        # The client proper takes longer to import than an estimate takes, so read its cache's
        # documented layout here.
        from huggingface_hub import constants

        self.name, self._reached = name, False
        self._folder = Path(constants.HF_HUB_CACHE, "models--" + name.replace("/", "--"))

    def _commit(self) -> str | None:
        reference = self._folder / "refs" / "main"
        return reference.read_text(encoding="utf-8").strip() if reference.is_file() else None

    def present(self, filename: str) -> Path | None:
        commit = self._commit()
        if commit and (path := self._folder / "snapshots" / commit / filename).is_file():
            return path
        return None

    def fetch(self, filename: str) -> Path | None:
        return self.present(filename) or self._download(filename)

    def _reach(self, filename: str, commit: str | None) -> None:
        """With no network this fails at once, where a download would retry for half a minute."""
        from huggingface_hub import constants, errors, get_hf_file_metadata, hf_hub_url

        with suppress(errors.HfHubHTTPError, errors.FileMetadataError):  # Any answer will do.
            address = hf_hub_url(self.name, filename, revision=commit)
            get_hf_file_metadata(address, timeout=constants.HF_HUB_ETAG_TIMEOUT)
        self._reached = True

    def _download(self, filename: str) -> Path | None:
        from huggingface_hub import constants, errors, hf_hub_download, try_to_load_from_cache

        commit = self._commit()
        try:
            if try_to_load_from_cache(self.name, filename, revision=commit) is not None:
                return None  # The cache remembers that there is no such file.
            if not (self._reached or constants.HF_HUB_OFFLINE):
                self._reach(filename, commit)
            with writing(self._folder.parent):
                return Path(hf_hub_download(self.name, filename, revision=commit))
        except errors.RemoteEntryNotFoundError:
            return None
        except errors.GatedRepoError as error:
            raise InputError(
                f"{self.name} is gated. Accept its terms on the hub, then run `hf auth login`."
            ) from error
        except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
            raise InputError(
                f"{self.name} is neither a path here nor a model on the hub. "
                f"{did_you_mean_beside(Path(self.name))}"
                "Check the name; for a private model, run `hf auth login`."
            ) from error
        # The client cannot decode a proxy's error page that is not UTF-8.
        except (errors.LocalEntryNotFoundError, errors.HTTPError, UnicodeError) as error:  # type: ignore[attr-defined]
            # A mirror's plain 404 comes wrapped, as if the hub were out of reach.
            cause = error.__cause__
            absent = isinstance(cause, errors.HfHubHTTPError) and cause.response.status_code == 404
            if commit and (absent or constants.HF_HUB_OFFLINE):
                return None
            raise DownloadError(
                f"{self.name} is no path here, and its {filename} could not be had from the hub. "
                "Check the name and the network."
            ) from error
