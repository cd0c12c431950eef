"""Train one signature extractor, and embed every example with it."""

import numpy as np
import polars as pl

from grids_core.arrays import write_arrays
from grids_core.errors import GridsError
from grids_core.signatures.classes import THREATS, UNKNOWN, snr_class
from grids_core.signatures.training import FORMAT, Labelled, LazyWaves, train
from grids_core.stages import storage
from grids_core.stages.job import Progress, job_device
from grids_core.study.signing import SignatureStudy
from grids_core.study.study import Study
from grids_core.units import SAMPLE_RATE


def _waves(samples: pl.Series) -> LazyWaves:
    return LazyWaves(samples, lambda row: row.to_numpy() / np.float32(2**15))


def read_attempts(signing: SignatureStudy) -> pl.DataFrame:
    return pl.concat(map(storage.read_parquet, signing.examples()))


def successes(attempts: pl.DataFrame) -> pl.DataFrame:
    """With a column for each task."""
    kept = attempts.drop_nulls("samples")
    snrs = pl.Series(map(snr_class, kept["realised_snr"]), dtype=pl.String)
    return kept.with_columns(threat=pl.col("algorithm").replace_strict(THREATS), snr=snrs)


def extract(study: Study, system: str, task: str, trained_on: str) -> None:
    signing, settings = SignatureStudy(study), study.config.signatures
    output, examples = (
        signing.extractor(system, task, trained_on),
        successes(read_attempts(signing)),
    )
    allowed = examples.filter(~pl.col("algorithm").is_in(UNKNOWN) | (trained_on == "all"))
    classes = sorted(allowed.filter(part="train")[task].unique())
    if len(classes) < 2:
        raise GridsError(
            "too few attacks on the speaker model succeeded to train on; raise "
            "signatures.attacks_per_algorithm, max_steps or epochs"
        )

    def labelled(part: str) -> Labelled:
        rows = allowed.filter(pl.col(task).is_in(classes), part=part)
        labels, cleans = np.searchsorted(classes, rows[task].to_list()), _waves(rows["clean"])
        return Labelled(_waves(rows["samples"]), labels, cleans if system == "grids" else None)

    learnt_from = labelled("train")
    with job_device(study) as device:
        model, training = train(
            "whitened" if system == "grids" else system,
            classes,
            learnt_from,
            labelled("validation"),
            chunks=len(learnt_from.labels),
            crop=round(settings.crop_seconds * SAMPLE_RATE),
            epochs=settings.epochs,
            seed=study.config.seed % 2**32,
            device=device,
            saved=signing.unfinished(output),
            precision=study.config.precision,
            on_epoch=Progress(f"extract {system} {task} {trained_on}", settings.epochs).advance,
        )
        embeddings = model.embed(_waves(examples["samples"]))
        found = {
            "embeddings": embeddings.cpu().numpy(),
            "predicted": model.cosines(embeddings).argmax(1).cpu().numpy(),
        }
    write_arrays(
        output,
        model.arrays("model.") | found,
        {"model": model.description(), "training": training},
        FORMAT,
    )
    signing.unfinished(output).unlink()
