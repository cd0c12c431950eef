import numpy as np
import pytest

from grids_core.numerals import spoken
from grids_core.text import normalise
from grids_core.wer import alignment


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("In 1984, 21 left.", "in nineteen eighty four twenty one left"),
        ("1984 men", "one thousand nine hundred and eighty four men"),
        ("1,250,000", "one million two hundred fifty thousand"),
        ("100 days", "a hundred days"),
        ("room 101", "room one oh one"),
        ("agent 007", "agent zero zero seven"),
        ("the 22nd", "the twenty second"),
        ("3.14", "three point one four"),
        ("$1 or £5.50", "one dollar or five pounds fifty"),
        ("7% more", "seven per cent more"),
        ("at 10:05 or 6:00", "at ten oh five or six o'clock"),
        ("the 1980s", "the nineteen eighties"),
        ("B2B", "b two b"),
        ("Mr. & Mrs. Hall", "mister and missus hall"),
        ("Hall St", "hall st"),
        ("model 3", "model 3"),
    ],
)
def test_a_right_transcript_has_no_errors_however_its_numbers_are_written(written, said):
    assert normalise(spoken(written, said)) == said.upper()


def test_a_wrong_number_is_still_an_error():
    assert normalise(spoken("21 cats", "twenty two cats")) == "TWENTY ONE CATS"


def test_text_without_numbers_is_untouched():
    assert spoken("Mr. Hall’s café & bar") == "Mr. Hall’s café & bar"


def test_any_text_is_left_without_digits():
    random = np.random.default_rng(0)
    pieces = [*"0123456789$£%.,:'s -", "th", "000", "9" * 400, "Mr"]
    for _ in range(300):
        text = "".join(random.choice(pieces, random.integers(1, 9)))
        assert not any(each.isdigit() for each in spoken(text)), text


def test_errors_are_aligned_for_the_report():
    assert alignment("a b, c d", "A X C D E") == [("A", "A"), ("B", "X"), ("C D", "C D"), ("", "E")]
    assert alignment("a", "") == [("A", "")]
