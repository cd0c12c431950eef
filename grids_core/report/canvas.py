"""What all figures share. Colour is never the only thing that tells two series apart."""

import base64
import io
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from grids_core.files import atomic, write_text
from grids_core.report.tabulate import Table

# Okabe and Ito's palette, less its yellow.
COLOURS = "#0072b2", "#009e73", "#cc79a7", "#d55e00", "#e69f00", "#56b4e9", "#555555"
MARKERS = "osD^vPX*<>hp"


def style(index: int, *, solid: bool = True) -> dict[str, Any]:
    colour, marker = COLOURS[index % len(COLOURS)], MARKERS[index % len(MARKERS)]
    return {"color": colour, "marker": marker, "markersize": 4, "linestyle": "-" if solid else "--"}


def panel(title: str, x: str, y: str, inches: tuple[float, float] = (4.4, 3.7)) -> Axes:
    axes = Figure(figsize=inches, layout="constrained").subplots()
    axes.set(title=title, xlabel=x, ylabel=y)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    return axes


class Gallery:
    """Each figure goes into the page as SVG and into figures/ as PDF; each table, as LaTeX."""

    def __init__(self, results: Path) -> None:
        self.results, self._made = results, set[str]()

    def add_table(self, name: str, table: Table) -> Table:
        write_text(self._path(f"tables/{name}.tex"), table.latex())
        return table

    def remove_outdated(self) -> None:
        """What an earlier report made and this one has not, but nothing of the user's."""
        listing = self.results / "figures" / ".made"
        before = listing.read_text().split() if listing.exists() else []
        for folder, name in (each.split("/") for each in set(before) - self._made):
            (self.results / folder / name).unlink(missing_ok=True)
        write_text(listing, "\n".join(sorted(self._made)))

    def _path(self, name: str) -> Path:
        self._made.add(name)
        return self.results / name

    def add(self, name: str, axes: Axes) -> dict[str, str]:
        figure = axes.figure
        assert isinstance(figure, Figure)
        if axes.get_legend_handles_labels()[1]:
            figure.legend(loc="outside lower center", ncols=3, frameon=False, fontsize=8.5)
        source = as_svg(figure)
        figure.set_layout_engine("none")  # it is laid out now
        # Publishers refuse the default Type 3 fonts.
        with (
            mpl.rc_context({"pdf.fonttype": 42}),
            atomic(self._path(f"figures/{name}.pdf"), durable=False) as scratch,
        ):
            figure.savefig(scratch, format="pdf", metadata={"CreationDate": None})
        description = f"{axes.get_title()}: {axes.get_ylabel()} by {axes.get_xlabel()}"
        return {"source": source, "description": description}


def as_svg(figure: Figure) -> str:
    svg = io.BytesIO()
    with mpl.rc_context({"svg.hashsalt": "grids"}):  # the same tables give the same file
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return embedded("image/svg+xml", svg.getvalue())


def embedded(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
