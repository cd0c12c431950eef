"""results/report.html: one file that opens offline."""

import json
from pathlib import Path
from typing import Any

import jinja2
import polars as pl

from grids_core.config import ATTACKS, BENIGN, FIXED_K
from grids_core.files import write_text
from grids_core.report import figures

SMALL_POOL = 20_000  # frames


def write_report(results: Path) -> None:
    folder = results / "tables"
    layers, conditions, utterances, detection = (
        pl.read_parquet(folder / f"{name}.parquet", glob=False)
        for name in ("layers", "conditions", "utterances", "detection")
    )
    record = json.loads(next(folder.glob("study-*.json")).read_bytes())
    clean = utterances.filter(perturbation="clean", model=conditions["model"][0])
    # Curves are comparable only at one k, and the selection rule may differ between conditions.
    k = min(layers["k"].unique(), key=lambda each: abs(each - FIXED_K[0]))
    transcribed = clean["reference"].count()
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("grids_core.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters["figure"] = lambda x, digits=2: "–" if x is None else f"{x:z.{digits}f}"
    page = environment.get_template("page.html").render(
        k=k,
        models=[
            _model(name, layers.filter(model=name, k=k), conditions.filter(model=name), transcribed)
            for name in conditions["model"].unique(maintain_order=True)
        ],
        detection=detection.to_dicts(),
        no_detection=_why_no_detection(set(conditions["perturbation"])),
        utterances=len(clean),
        transcribed=transcribed,
        speakers=clean["speaker"].drop_nulls().n_unique(),
        frames=clean["frames"].sum(),
        queries=layers["queries"][0],
        small_pool=SMALL_POOL,
        undefined=layers.filter(k=k)["undefined"].sum(),
        config=record["config"],
        made=json.dumps(_provenance(record), indent=2),
    )
    write_text(results / "report.html", page)


def _model(
    name: str, layers: pl.DataFrame, conditions: pl.DataFrame, transcribed: int
) -> dict[str, Any]:
    top = 1.08 * (layers.select(pl.col("lid").max()).item() or 1)
    curves = [
        figures.layer_curves(
            layers.filter(pl.col("snr").is_null() | (pl.col("snr") == snr)), f"{snr:g} dB", top
        )
        for snr in layers["snr"].drop_nulls().unique().sort()
    ]
    perturbed = conditions.filter(pl.col("snr").is_not_null())
    shift = pl.coalesce(f"delta_lid_k{FIXED_K[0]}", "delta_lid")
    damage = ("delta_wer", "ΔWER") if transcribed else ("drift", "Drift from the clean transcript")
    scatter = None
    if len(perturbed):
        scatter = figures.lid_against_wer(perturbed.with_columns(shift=shift), name, *damage)
    return {
        "name": name,
        "curves": curves or [figures.layer_curves(layers, "Clean speech", top)],
        "scatter": scatter,
        "conditions": conditions.to_dicts(),
    }


def _why_no_detection(perturbations: set[str]) -> str:
    lacking = [
        f"{kind} ({', '.join(names)})"
        for kind, names in (("an attack", ATTACKS), ("a benign perturbation", BENIGN))
        if not perturbations.intersection(names)
    ]
    return " and ".join(lacking)


def _provenance(record: dict[str, Any]) -> dict[str, Any]:
    """The record, with each stage's distinct runs in place of each condition's."""
    runs: dict[str, list[Any]] = {}
    for stages in record["conditions"].values():
        for stage, each in stages.items():
            runs.setdefault(stage, []).extend([r for r in each if r not in runs.get(stage, [])])
    return {"config": record["config"], "stages": record["stages"], "runs": runs}
