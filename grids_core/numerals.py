"""Numbers and titles in an English transcript, as they may have been spoken."""

import re
from difflib import SequenceMatcher

from grids_core.text import normalise

_TITLES = {"mr": "mister", "mrs": "missus", "dr": "doctor", "st": "saint"}
_SIGNS = {"$": "dollar", "£": "pound", "€": "euro"}
_WRITTEN = re.compile(
    r"(?P<money>[$£€])?(?P<whole>[0-9]{1,3}(?:,[0-9]{3})+(?![0-9])|[0-9]+)"
    r"(?:(?P<mark>[.:])(?P<part>[0-9]+))?(?P<end>\s?%|(?:st|nd|rd|th|['’]?s)\b)?"
    rf"|\b(?P<title>{'|'.join(_TITLES)})\b|&",
    re.IGNORECASE,
)
LONGEST_NUMBER = 12  # digits; a longer one is read digit by digit


def spoken(text: str, heard: str = "") -> str:
    """`text` with words for its digits. Where there are several readings, as for 1984, the one
    nearest to what the model `heard` is taken. A number that the model itself wrote stays."""
    words = normalise(heard).split()

    def fit(reading: str) -> tuple[float, int]:
        said = normalise(reading).split()
        blocks = SequenceMatcher(None, said, words, autojunk=False).find_longest_match()
        return blocks.size / max(len(said), 1), blocks.size

    def choose(match: re.Match[str]) -> str:
        readings = _readings(match)
        if match["whole"] and fit(match[0])[0] == 1:
            return match[0]
        best = max(readings, key=fit)
        return best if best == match[0] else f" {best} "

    return _WRITTEN.sub(choose, text)


def _readings(match: re.Match[str]) -> list[str]:
    """The likeliest first."""
    if match["title"]:
        return [match[0], _TITLES[match[0].lower()]]
    if not match["whole"]:
        return [match[0], "and"]
    digits, part = match["whole"].replace(",", ""), match["part"]
    end = (match["end"] or "").strip().lower()
    if end in ("st", "nd", "rd", "th") and not part and len(digits) <= LONGEST_NUMBER:
        return _with_and_without_and(_words(digits, "ordinal"))
    readings = _numbers(digits, may_be_year=digits == match["whole"] and not match["money"])
    unit = _SIGNS.get(match["money"] or "", "")
    unit += "s" * (bool(unit) and digits != "1")
    if part and match["mark"] == ":":
        minutes = ["", "o'clock"] if not part.strip("0") else _numbers(part)
        readings = [f"{hour} {each}" for hour in readings for each in minutes]
    elif part:
        decimals = [
            f"{each} point {said} {unit}" for each in readings for said in _one_by_one(part)
        ]
        cents = [
            f"{readings[0]} {unit} {form.format(_numbers(part)[0])}"
            for form in ("{}", "and {} cents")
        ]
        readings = cents + decimals if unit and len(part) == 2 else decimals
    else:
        readings = [f"{each} {unit}".strip() for each in readings]
    if end == "%":
        return [f"{each} {sign}" for each in readings for sign in ("percent", "per cent")]
    if end.endswith("s"):
        return [re.sub("y$", "ie", each) + "s" for each in readings]
    return readings


def _numbers(digits: str, *, may_be_year: bool = False) -> list[str]:
    if len(digits) > LONGEST_NUMBER or (digits.startswith("0") and len(digits) > 1):
        return _one_by_one(digits)[::-1]
    readings = _with_and_without_and(_words(digits, "cardinal"))
    readings += [re.sub("^one ", "a ", each) for each in readings]
    if may_be_year and len(digits) == 4:
        place = 0 if 1100 <= int(digits) < 2100 else len(readings)
        readings.insert(place, _words(digits, "year"))
    return readings + _one_by_one(digits)


def _one_by_one(digits: str) -> list[str]:
    said = " ".join(_words(digit, "cardinal") for digit in digits)
    return [said, said.replace("zero", "oh")]


def _with_and_without_and(reading: str) -> list[str]:
    return [reading.replace(" and ", " "), reading]


def _words(digits: str, form: str) -> str:
    from num2words import num2words  # not on every GPU machine

    return str(num2words(int(digits), to=form))
