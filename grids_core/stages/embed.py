"""One shard's hidden states, as [layers, frames, width] in an npy file, and its transcripts."""

import math
import shutil
from itertools import accumulate

import numpy as np
import polars as pl

from grids_core.encoders.packing import packed_weights
from grids_core.files import atomic
from grids_core.seeds import wave_digest
from grids_core.stages import storage
from grids_core.stages.job import Progress, job_encoder
from grids_core.study.study import Condition, Study


def embed(study: Study, condition: Condition, shard: str) -> None:
    audio = study.audio(condition, shard)
    waves = storage.read_waves(audio)
    # Only now is the shard safe: Snakemake removes the output of a job that is killed as it ends.
    shutil.rmtree(study.saved_batches(condition, shard), ignore_errors=True)
    for outdated in study.outdated(study.embeddings, condition):
        outdated.unlink(missing_ok=True)

    hypotheses: list[str | None] = [None] * len(waves)
    progress = Progress(f"embed {condition} {shard}", sum(map(len, waves)))
    with (
        job_encoder(study, condition.model) as encoder,
        packed_weights(),
        atomic(study.embeddings(condition, shard)) as scratch,
        scratch.open("wb") as file,  # a memory map would count as memory, and crash on a full disk
    ):
        model = encoder.layers.architecture
        frames = [model.frames(len(wave)) for wave in waves]
        starts = [0, *accumulate(frames)]
        shape = (model.layers, starts[-1], model.width)
        header = {"descr": "<f4", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        data_start, layer_bytes = file.tell(), 4 * math.prod(shape[1:])
        for index, encoded in encoder.stream(waves):
            for layer, states in enumerate(encoded.hidden):
                file.seek(data_start + layer * layer_bytes + 4 * starts[index] * model.width)
                file.write(states.data)
            hypotheses[index] = encoded.text
            progress.advance(len(waves[index]))
        made = storage.provenance(study, runs=[encoder.describe()])

    table = storage.read_parquet(audio, "utterance", "realised_snr").with_columns(
        audio_digest=pl.Series(map(wave_digest, waves)),
        frames=pl.Series(frames),
        hypothesis=pl.Series(hypotheses, dtype=pl.String),
    )
    storage.write_parquet(study.transcripts(condition, shard), table, made)
