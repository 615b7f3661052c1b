"""Files that belong to other people's repositories: fetched on first use, checked and cached."""

import os
import warnings
from pathlib import Path

from pymc_glms.errors import DataError

FOLDER_VARIABLE = "PYMC_GLMS_DATA"


class DownloadError(DataError, OSError):
    """A dataset is not on this machine and could not be fetched."""


def fetch(url: str, sha256: str) -> Path:
    """The checked file: from the ``PYMC_GLMS_DATA`` folder, the cache, or the network."""
    # pooch imports tqdm, which warns in a notebook about a progress bar that is not used here.
    with warnings.catch_warnings(action="ignore"):
        import pooch

    name = url.rpartition("/")[2]
    if (folder := os.environ.get(FOLDER_VARIABLE)) and (
        own := Path(folder).expanduser() / name
    ).is_file():
        if pooch.file_hash(str(own)) != sha256:
            raise DataError(f"{own} has the wrong SHA-256 checksum. Replace it with {url}.")
        return own
    cache = pooch.os_cache("pymc_glms")
    try:
        # pooch downloads to a temporary name, and renames the file only once its checksum is right.
        downloader = pooch.HTTPDownloader(timeout=30)
        return Path(pooch.retrieve(url, f"sha256:{sha256}", name, cache, downloader=downloader))
    except (OSError, ValueError) as error:
        cause = (
            type(error).__name__ if isinstance(error, OSError) else "its SHA-256 checksum is wrong"
        )
        raise DownloadError(
            f"Could not get {name} ({cause}). Download {url} and put it in {cache}, or in a folder "
            f"that the environment variable {FOLDER_VARIABLE} names."
        ) from error
