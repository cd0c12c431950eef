"""The report's figures, as SVG. Colour is never the only thing that tells two series apart."""

import base64
import io

import matplotlib as mpl
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

# Okabe and Ito's palette.
STYLES = {
    "clean": {"color": "#000000", "marker": "", "linestyle": ":"},
    "gaussian": {"color": "#0072b2", "marker": "o", "linestyle": "--"},
    "white": {"color": "#56b4e9", "marker": "P", "linestyle": "--"},
    "babble": {"color": "#009e73", "marker": "s", "linestyle": "--"},
    "speech": {"color": "#cc79a7", "marker": "D", "linestyle": "--"},
    "pgd-mse": {"color": "#d55e00", "marker": "^", "linestyle": "-"},
    "pgd-ctc": {"color": "#e69f00", "marker": "v", "linestyle": "-"},
}


def layer_curves(layers: pl.DataFrame, title: str, top: float) -> str:
    """One model's LID by layer at one k, with a curve for each perturbation in `layers`."""
    figure, axes = _panel(title, "Layer", "LID", (4.6, 3.7))
    for (name,), curve in layers.group_by("perturbation", maintain_order=True):
        lid, error = curve["lid"].to_numpy(), 1.96 * curve["lid_error"].to_numpy()
        axes.plot(curve["layer"], lid, label=name, markersize=4, **STYLES[name])  # type: ignore[arg-type]
        colour = STYLES[name]["color"]
        axes.fill_between(curve["layer"], lid - error, lid + error, color=colour, alpha=0.15, lw=0)
    axes.set_ylim(0, top)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return _embedded(figure)


def lid_against_wer(conditions: pl.DataFrame, title: str, damage: str, label: str) -> str:
    """A point for each perturbed condition, joined across SNRs and labelled with its SNR."""
    figure, axes = _panel(title, "ΔLID", label, (6, 4.6))
    for (name,), points in conditions.group_by("perturbation", maintain_order=True):
        axes.plot(points["shift"], points[damage], label=name, linewidth=0.8, **STYLES[name])  # type: ignore[arg-type]
        for snr, *place in points.select("snr", "shift", damage).drop_nulls().rows():
            x, y = place
            axes.annotate(f"{snr:g}", (x, y), (4, 4), textcoords="offset points", fontsize=7)
    return _embedded(figure)


def _panel(title: str, x: str, y: str, inches: tuple[float, float]) -> tuple[Figure, Axes]:
    figure = Figure(figsize=inches, layout="constrained")
    axes = figure.subplots()
    axes.set(title=title, xlabel=x, ylabel=y)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    return figure, axes


def _embedded(figure: Figure) -> str:
    figure.legend(loc="outside lower center", ncols=3, frameon=False, fontsize=9)
    svg = io.BytesIO()
    with mpl.rc_context({"svg.hashsalt": "grids"}):  # the same tables give the same file
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
