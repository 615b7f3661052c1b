"""Files that belong to other people's repositories: fetched on first use, checked and cached."""

import os
import warnings
from pathlib import Path
from typing import Any

from pymc_glms.errors import DataError

FOLDER_VARIABLE = "PYMC_GLMS_DATA"
RETRIES = 2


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
    # pooch downloads to a temporary name, and renames the file only once its checksum is right.
    store = pooch.Pooch(cache, "", {name: f"sha256:{sha256}"}, {name: url}, RETRIES)
    try:
        return Path(store.fetch(name, downloader=_download))
    except (OSError, ValueError) as error:
        raise DownloadError(
            f"Could not get {name}: {_cause(error)}. Download {url} and put it in {cache}, or in a "
            f"folder that the environment variable {FOLDER_VARIABLE} names."
        ) from error


def _download(url: str, *arguments: Any) -> None:
    """pooch retries any of Requests' errors, so a lasting refusal becomes another kind."""
    import pooch
    import requests

    try:
        pooch.HTTPDownloader(timeout=30)(url, *arguments)
    except requests.HTTPError as error:
        status = error.response.status_code if error.response is not None else 500
        if status < 500 and status not in (408, 429):
            raise OSError(_cause(error)) from error
        raise


def _cause(error: Exception) -> str:
    import requests

    if isinstance(error, requests.HTTPError) and error.response is not None:
        return f"the server answered {error.response.status_code} {error.response.reason}"
    if isinstance(error, requests.RequestException):
        return f"the connection failed ({type(error).__name__})"
    return str(error) if isinstance(error, OSError) else "its SHA-256 checksum is wrong"
