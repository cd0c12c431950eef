"""Tables as the reader sees them: in the page, and as LaTeX."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

Row = Mapping[str, Any]
Cell = Callable[[Row], str]
_LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"Δ": r"$\Delta$", "–": "--", "±": r"$\pm$", "[": "{[}", "]": "{]}"},
}


@dataclass(frozen=True)
class Table:
    headings: list[str]
    rows: list[list[str]]
    labels: int  # the first columns, which hold text

    @classmethod
    def of(cls, rows: Iterable[Row], columns: dict[str, Cell], labels: int) -> "Table":
        return cls(
            list(columns), [[cell(row) for cell in columns.values()] for row in rows], labels
        )

    def latex(self) -> str:
        """A `tabular` for the booktabs package."""
        head, *body = (
            " & ".join(map(_escaped, row)) + r" \\" for row in (self.headings, *self.rows)
        )
        alignment = ("l" * self.labels).ljust(len(self.headings), "r")
        lines = [
            rf"\begin{{tabular}}{{{alignment}}}",
            r"\toprule",
            head,
            r"\midrule",
            *body,
            r"\bottomrule",
        ]
        return "\n".join([*lines, r"\end{tabular}", ""])


def _escaped(text: str) -> str:
    return re.sub(".", lambda sign: _LATEX.get(sign[0], sign[0]), text)


def figure(value: float | None, digits: int = 2) -> str:
    return "–" if value is None else f"{value:z.{digits}f}"


def text(column: str) -> Cell:
    def cell(row: Row) -> str:
        value = row[column]
        return "–" if value is None else f"{value:g}" if isinstance(value, float) else str(value)

    return cell


def number(column: str, digits: int = 2, suffix: str = "") -> Cell:
    """With its interval, if the row has one."""

    def cell(row: Row) -> str:
        low, high = (row.get(f"{column}_{end}{suffix}") for end in ("low", "high"))
        value = figure(row[column + suffix], digits)
        return (
            value
            if low is None or low == high
            else f"{value} [{figure(low, digits)}, {figure(high, digits)}]"
        )

    return cell
