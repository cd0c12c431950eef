"""The signature tables, and the model that `grids scan --signatures` loads."""

import json
from collections.abc import Iterator

import numpy as np
import polars as pl

from grids_core.arrays import read_arrays
from grids_core.files import write_text
from grids_core.signatures.classes import BENIGN, SYSTEMS, TASKS
from grids_core.signatures.experiments import Experiments, Extracted, Row
from grids_core.signatures.published import PUBLISHED
from grids_core.signatures.stored import save_signatures
from grids_core.signatures.training import FORMAT
from grids_core.signatures.xvector import XVector
from grids_core.stages import storage
from grids_core.stages.signatures.extract import read_attempts, successes
from grids_core.study.signing import EXTRACTORS, SignatureStudy
from grids_core.study.study import Study

SCHEMAS = {
    "signatures": storage.schema(
        text="system task metric", numbers="value value_low value_high", counts="examples"
    ),
    "signature_confusions": storage.schema(text="system task truth predicted", counts="examples"),
    "signature_maps": storage.schema(text="system task label", numbers="x y"),
}


def experiments(study: Study) -> None:
    signing = SignatureStudy(study)
    attempts = read_attempts(signing)
    examples = successes(attempts)
    stored = {each: read_arrays(signing.extractor(*each), FORMAT) for each in EXTRACTORS}
    figures = [
        {"system": "victim"} | row for row in read_arrays(signing.victim(), FORMAT)[1]["figures"]
    ]
    figures += _attack_rows(attempts)
    rows: dict[str, list[Row]] = {
        "signatures": figures,
        "signature_confusions": [],
        "signature_maps": [],
    }
    for system in SYSTEMS:
        own = {each[1:]: found for each, found in stored.items() if each[0] == system}
        extracted = {
            name: Extracted(
                arrays["embeddings"],
                np.array(about["model"]["classes"], object)[arrays["predicted"]],
            )
            for name, (arrays, about) in own.items()
        }
        run = Experiments(system, examples, extracted, study.config.seed)
        figures += run.rows()
        figures += [
            {
                "system": system,
                "task": f"training-{'-'.join(name)}",
                "metric": metric,
                "value": value,
            }
            for name, (_, about) in own.items()
            for metric, value in about["training"].items()
        ]
        rows["signature_confusions"] += run.confusions
        rows["signature_maps"] += run.maps()
        if system == SYSTEMS[0]:
            models = {
                t: XVector(**own[t, "all"][1]["model"]).take(own[t, "all"][0], "model.")
                for t in TASKS
            }
            plda, embeddings, labels = run.plda("algorithm", "all")
            held_out = extracted["algorithm", "all"].embeddings[run.part == "test"]
            save_signatures(
                signing.folder, models, plda, plda.classes(embeddings, labels), held_out
            )

    tables = {
        name: pl.from_dicts(rows[name], schema).fill_nan(None) for name, schema in SCHEMAS.items()
    }
    published = pl.Series(
        [PUBLISHED.get((row["task"], row["metric"])) for row in figures], dtype=pl.String
    )
    tables["signatures"] = tables["signatures"].with_columns(published=published)
    for outdated in signing.work.glob("study-*.json"):
        outdated.unlink()
    storage.write_tables(study, tables)
    write_text(signing.record(), json.dumps(storage.provenance(study), indent=1))


def _attack_rows(attempts: pl.DataFrame) -> Iterator[Row]:
    victim = pl.col("part").replace_strict(
        {"verification": "verifier", "recogniser": "recogniser"}, default="classifier"
    )
    snr = pl.col("realised_snr")
    counted = attempts.filter(pl.col("algorithm") != BENIGN).group_by(
        victim, "algorithm", maintain_order=True
    )
    for row in counted.agg(
        attempts=pl.len(),
        kept=pl.col("samples").count(),
        median_snr=snr.filter(snr.is_finite()).median(),
        lost_in_rounding=snr.is_infinite().sum(),
    ).to_dicts():
        task = f"{row.pop('algorithm')}-on-{row.pop('part')}"
        yield from (
            {"system": "attacks", "task": task, "metric": name, "value": value}
            for name, value in row.items()
        )
