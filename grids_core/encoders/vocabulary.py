"""Text to CTC labels and back."""

from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from grids_core.text import normalise


@dataclass(frozen=True)
class Vocabulary:
    tokens: list[str]  # by label; " " divides words, and "" writes nothing
    blank: int

    @cached_property
    def _label_of(self) -> dict[str, int]:
        return {token: label for label, token in enumerate(self.tokens) if token}

    def labels(self, text: str) -> list[int]:
        """`text` in the vocabulary's own letter case, less what the model cannot write."""
        words = (
            "".join(map(self._spelling, word))
            for word in normalise(text, keep_accents=True).split()
        )
        spelt = " ".join(filter(None, words))
        return [self._label_of[character] for character in spelt if character in self._label_of]

    def unwritable(self, text: str) -> str:
        """The characters of `text` that `labels` leaves out."""
        letters = normalise(text, keep_accents=True).replace(" ", "")
        return "".join(character for character in letters if not self._spelling(character))

    def _spelling(self, character: str) -> str:
        plain = normalise(character)
        forms = (character, character.lower(), plain, plain.lower())
        return next((form for form in forms if form in self._label_of), "")

    def decode(self, best_path: list[int]) -> str:
        """Greedy CTC decoding of each frame's likeliest label."""
        return " ".join("".join(self.tokens[label] for label, _ in groupby(best_path)).split())
