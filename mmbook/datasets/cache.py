"""Download each file once, check its hash, and keep it in one flat folder."""

import hashlib
import os
from importlib.util import find_spec
from pathlib import Path

from mmbook.datasets.registry import info
from mmbook.datasets.sources import SOURCES
from mmbook.persistence import atomic_write


def cache_dir() -> Path:
    """The folder of downloaded files: ``$MMBOOK_DATA``, or the user's cache (Chapter 7)."""
    if folder := os.environ.get("MMBOOK_DATA"):
        return Path(folder).expanduser().absolute()
    import pooch  # slow to import, and rarely needed

    return Path(pooch.os_cache("mmbook"))


def is_cached(name: str) -> bool:
    """Whether `load` can give this data set without the network (Chapter 7)."""
    return comes_with_river(name) or all((cache_dir() / f).is_file() for f in info(name).files)


def comes_with_river(name: str) -> bool:
    return info(name).name == "yeast" and find_spec("river") is not None


def fetch(name: str) -> dict[str, Path]:
    """Download whichever files of a data set the cache lacks (Chapters 7 and 14).

    A cache that has them all is only read, so it may be read-only.

    Returns
    -------
    paths : dict
        The path of each raw file, by file name.

    Raises
    ------
    OSError
        If a file cannot be downloaded or stored, or does not have its pinned hash.
    """
    paths = {file: cache_dir() / file for file in info(name).files}
    for file, path in paths.items():
        url, sha256 = SOURCES[file]
        if not path.exists():
            _download(url, sha256, path)
        elif _hash(path) != sha256:  # perhaps the user's own file, so never overwritten
            raise OSError(
                f"{path} is not the published {file}: its SHA-256 differs. Move it away to "
                "download the right one."
            )
    return paths


def _download(url: str, sha256: str, path: Path) -> None:
    import pooch

    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as temporary:
            pooch.HTTPDownloader(timeout=30)(url, temporary, None)
            if _hash(temporary) != sha256:
                raise OSError("what arrived does not have the pinned SHA-256")
    except OSError as error:  # the errors of requests are OSErrors too
        raise OSError(
            f"Could not download {url} to {path.parent} ({error}). Copy {path.name} there, or "
            "set MMBOOK_DATA to a folder that has it or can be written to."
        ) from error


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
