"""The one normal form in which transcripts are compared and attacked."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import groupby

_APOSTROPHES = str.maketrans(dict.fromkeys("\u2018\u2019\u02bc\u00b4`", "'"))
# Accents on Latin letters only: in other scripts the marks are letters' own parts.
_LATIN_ACCENTS = re.compile("(?<=[A-Za-z])[\u0300-\u036f]+")
_LOOSE_APOSTROPHES = re.compile(r"(?<!\w)'|'(?!\w)")
FORMULA = r"^(\s*[=+\-@])"  # how text begins that a spreadsheet would run


def normalise(text: str, *, keep_accents: bool = False) -> str:
    """Upper-case words with single spaces; no punctuation but apostrophes inside words."""
    text = unicodedata.normalize("NFKD", text.translate(_APOSTROPHES)).upper()
    if not keep_accents:
        text = _LATIN_ACCENTS.sub("", text)
    text = unicodedata.normalize("NFC", text)
    text = "".join(c if c == "'" or unicodedata.category(c)[0] in "LMN" else " " for c in text)
    return " ".join(_LOOSE_APOSTROPHES.sub(" ", text).split())


def inert(text: str) -> str:
    return re.sub(FORMULA, r"'\1", text)


def frames_needed(labels: Sequence[object]) -> int:
    """CTC needs a frame for each label, and a blank between two equal ones."""
    return 2 * len(labels) - sum(1 for _ in groupby(labels))
