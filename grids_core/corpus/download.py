"""Fetching LibriSpeech (Panayotov et al., 2015; CC BY 4.0)."""

import tarfile
import tempfile
from pathlib import Path

import pooch

from grids_core.errors import GridsError

ARCHIVES = {
    "test-clean": (
        "https://www.openslr.org/resources/12/test-clean.tar.gz",
        "sha256:39fde525e59672dc6d1551919b1478f724438a95aa55f874b576be21967e6c23",
    )
}


def download_librispeech(part: str, destination: Path) -> None:
    """`destination` appears only once the checksum has matched and all of it is unpacked."""
    url, checksum = ARCHIVES[part]
    destination.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=destination.parent, prefix=".download") as scratch:
        try:
            archive = pooch.retrieve(url, checksum, path=scratch, progressbar=True)
        except (OSError, ValueError) as error:
            raise GridsError(
                f"could not download {url}: {error}\n"
                "Unpack it yourself, and set `corpus.path` to its folder."
            ) from error
        with tarfile.open(archive) as packed:
            packed.extractall(scratch, filter="data")
        Path(scratch, "LibriSpeech", part).rename(destination)
