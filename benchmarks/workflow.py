"""A whole study through `grids run`, on a seeded model and remixes of the demo's speech."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
import torch
import transformers
from scipy.io import wavfile
from scipy.signal import resample_poly

from benchmarks.attack_speed import VOCABULARY, seeded_model, seeded_speech
from grids_core.audio import read_audio
from grids_core.places import WORKFLOW
from grids_core.units import SAMPLE_RATE

SPEAKERS = 40


def save_model(folder: Path, architecture: str) -> None:
    seeded_model(architecture, torch.device("cpu")).save_pretrained(folder)
    tokens = ["<pad>", "<s>", "</s>", "<unk>", "|", *VOCABULARY.tokens[5:]]
    (folder / "vocab.json").write_text(json.dumps({token: i for i, token in enumerate(tokens)}))
    transformers.Wav2Vec2CTCTokenizer(folder / "vocab.json").save_pretrained(folder)
    transformers.Wav2Vec2FeatureExtractor().save_pretrained(folder)


def save_corpus(folder: Path, count: int) -> None:
    """Utterances of 5 to 10 s. Each speaker has a pace, and noise keeps frames from repeating."""
    speech = np.concatenate([read_audio(p) for p in sorted(WORKFLOW.glob("demo/speech/*.flac"))])
    paces = [resample_poly(speech, 80 + speaker, 100) for speaker in range(SPEAKERS)]
    random, rows = np.random.default_rng(0), []
    folder.mkdir()
    for index, (noise, text) in enumerate(zip(*seeded_speech(count, (5, 10)), strict=True)):
        pace = paces[index % SPEAKERS]
        wave = np.resize(np.roll(pace, random.integers(len(pace))), len(noise)) / 2 + noise / 20
        wavfile.write(folder / f"{index}.wav", SAMPLE_RATE, wave.astype(np.float32))
        rows.append({"path": f"{index}.wav", "speaker": f"s{index % SPEAKERS}", "text": text})
    pl.DataFrame(rows).write_csv(folder / "manifest.csv")


def workflow_rows(
    device: torch.device, architecture: str, utterances: int, steps: int
) -> Iterator[dict[str, object]]:
    """The whole run's seconds, and the sum for each rule. Jobs overlap, and wait for the GPU."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        save_model(folder / "model", architecture)
        save_corpus(folder / "corpus", utterances)
        config = {
            "corpus": {"path": "corpus/manifest.csv"},
            "models": [{"name": architecture, "checkpoint": "model"}],
            "perturbations": ["gaussian", "pgd-ctc"],
            "snrs": [20],
            "pgd": {"steps": steps},
            "monitor": {"enabled": False},
            "device": device.type,
        }
        (folder / "study.json").write_text(json.dumps(config))
        run = ["grids", "run", "--configfile", "study.json"]
        started = time.perf_counter()
        subprocess.run([*run, f"--cores={os.cpu_count()}"], cwd=folder, stdout=2, check=True)
        seconds = time.perf_counter() - started
        jobs = pl.concat(
            pl.read_csv(path, separator="\t", null_values=["NA", "-"]).select(
                rule=pl.lit(path.name.split("-")[0]), seconds="s", gb=pl.col("max_rss") / 1000
            )
            for path in folder.rglob("benchmarks/*.tsv")
        )
    rules = jobs.group_by("rule").agg(pl.len(), pl.sum("seconds"), pl.max("gb")).sort("rule")
    for rule, count, taken, gb in [("all", None, seconds, jobs["gb"].max()), *rules.rows()]:
        yield {
            "work": f"{architecture} study, {utterances} utterances, {steps} steps",
            "rule": rule,
            "jobs": count,
            "seconds": f"{taken:.0f}",
            "peak_gb": f"{gb or 0:.1f}",
        }
