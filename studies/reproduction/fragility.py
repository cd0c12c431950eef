"""Would the faint attack's harm vanish in another pipeline? Judged by transformers alone.

python -m studies.reproduction.fragility results/longer data/LibriSpeech/test-clean
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
from transformers import pipeline

from grids_core.audio import read_audio
from grids_core.wer import word_errors

VICTIM, STRANGER = "facebook/wav2vec2-base-960h", "openai/whisper-base"
Listener = Callable[[np.ndarray], str]


def listener(checkpoint: str, normalise: bool = True, **options: object) -> Listener:
    model = pipeline("automatic-speech-recognition", checkpoint)
    if not normalise:
        model.feature_extractor.do_normalize = False
    return lambda wave: model(wave, **options)["text"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("corpus", type=Path, help="the LibriSpeech tree of those results")
    options = parser.parse_args()

    stored = pl.read_parquet(options.results / "conditions/wav2vec2/pgd-mse/40/audio")
    cases = []
    for name, samples in stored.select("utterance", "samples").iter_rows():
        (recording,) = options.corpus.rglob(f"{name}.flac")
        (listing,) = recording.parent.glob("*.trans.txt")
        texts = dict(line.split(" ", 1) for line in listing.read_text().splitlines())
        cases.append((texts[name], read_audio(recording), np.array(samples, np.float32)))

    victim = listener(VICTIM)
    pipelines: dict[str, Listener] = {
        "as stored": victim,
        "rounded to 16 bits": lambda wave: victim(np.round(wave * 2**15) / 2**15),
        "not normalised": listener(VICTIM, normalise=False),
        STRANGER: listener(STRANGER, generate_kwargs={"language": "en"}),
    }
    print("pipeline,clean_wer,delta_wer")
    for title, hear in pipelines.items():
        rates = [[word_errors(text, hear(wave)).rate for wave in waves] for text, *waves in cases]
        clean, attacked = np.mean(rates, axis=0)
        print(f"{title},{clean:.3f},{attacked - clean:.3f}", flush=True)


if __name__ == "__main__":
    main()
