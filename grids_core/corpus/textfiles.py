"""The text files of a corpus."""

from contextlib import suppress
from pathlib import Path

from grids_core.errors import GridsError


def read_text(path: Path) -> str:
    with suppress(UnicodeDecodeError):
        if "\0" not in (text := path.read_text(encoding="utf-8-sig")):
            return text
    raise GridsError(f"{path} is not UTF-8 text; save it as UTF-8")


def read_keyed_lines(path: Path) -> dict[str, str]:
    """Lines of an id and the rest, as LibriSpeech and Kaldi write them."""
    found: dict[str, str] = {}
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if line.strip():
            key, *rest = line.split(maxsplit=1)
            if key in found:
                raise GridsError(f"{path}, line {number}: the id {key} comes twice")
            found[key] = "".join(rest).strip()
    return found
