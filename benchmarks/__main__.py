"""Time GRIDS and its peers in one run, and print CSV. `speed_up` is over each work's first row.

python -m benchmarks [attack] [lid] [scale] [speaker] [workflow]
"""

import argparse
import csv
import sys
from collections.abc import Iterator
from pathlib import Path

import torch

from benchmarks.machine import hardware
from grids_core.geometry.stored import StoredLayer
from grids_core.hardware import pick_device

PAPER_UTTERANCES, PAPER_FRAMES = 918, 323_000


def attack(options: argparse.Namespace, device: torch.device) -> Iterator[dict[str, object]]:
    from benchmarks.attack_speed import attack_rows

    on_gpu = device.type == "cuda"
    for span in options.seconds:
        ends = [float(end) for end in span.split("-")]
        audio = 1700 if on_gpu else 30  # seconds: a shard of the paper's corpus, or two batches
        count = options.utterances or max(1, round(2 * audio / (ends[0] + ends[-1])))
        steps = options.steps or (50 if on_gpu else 5)
        yield from attack_rows(
            device, options.architecture, (ends[0], ends[-1]), count, steps, options.loss
        )


def lid(options: argparse.Namespace, device: torch.device) -> Iterator[dict[str, object]]:
    from benchmarks.lid_speed import lid_rows, synthetic_frames

    for frames in options.frames:
        for layer in options.layers:
            if options.embeddings:
                stored = StoredLayer(sorted(options.embeddings.glob("*.npy")), layer - 1)
                yield from lid_rows(device, f"layer {layer}", stored[:frames], options.queries)
            else:
                name = "synthetic late" if layer > 6 else "synthetic early"
                yield from lid_rows(
                    device, name, synthetic_frames(frames, layer > 6), options.queries
                )


def scale(options: argparse.Namespace, device: torch.device) -> Iterator[dict[str, object]]:
    from benchmarks.scale import scale_rows

    queries = None if device.type == "cuda" else 10_000
    return scale_rows(device, PAPER_FRAMES, [1, 10], queries, options.memory_gb)


def speaker(options: argparse.Namespace, device: torch.device) -> Iterator[dict[str, object]]:
    from benchmarks.speaker_attacks import seeded, speaker_rows, trained

    count, real = options.utterances or 8, (options.victim, options.corpus)
    model, clean = trained(device, count, *real) if options.victim else seeded(device, count)
    return speaker_rows(model, clean, options.steps or 10)


def workflow(options: argparse.Namespace, device: torch.device) -> Iterator[dict[str, object]]:
    from benchmarks.workflow import workflow_rows

    count, steps = (PAPER_UTTERANCES, 30) if device.type == "cuda" else (10, 2)
    return workflow_rows(
        device, options.architecture, options.utterances or count, options.steps or steps
    )


def main() -> None:
    parts = {each.__name__: each for each in (attack, lid, scale, speaker, workflow)}
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", default=["attack", "lid"])
    parser.add_argument("--device", default="auto")
    parser.add_argument("--architecture", default="wav2vec2", help="or wavlm, or hubert")
    parser.add_argument("--seconds", nargs="+", default=["5-10"], help="utterance lengths")
    parser.add_argument("--utterances", type=int)
    parser.add_argument("--steps", type=int)
    parser.add_argument("--loss", nargs="+", default=["ctc", "mse"])
    parser.add_argument("--frames", type=int, nargs="+", default=[20_000, PAPER_FRAMES])
    parser.add_argument("--queries", type=int, help="time GRIDS on a sample, as the peers are")
    parser.add_argument("--layers", type=int, nargs="+", default=[2, 11])
    parser.add_argument(
        "--embeddings", type=Path, help="a kept embeddings/ folder, for real frames"
    )
    parser.add_argument("--victim", type=Path, help="a study's speaker model, for real attacks")
    parser.add_argument("--corpus", type=Path, default="data", help="FLAC files to attack it with")
    parser.add_argument("--memory-gb", type=float, default=4)
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"unknown part {unknown.pop()}; choose from {', '.join(parts)}")

    device, out = pick_device(options.device), csv.writer(sys.stdout, lineterminator="\n")
    for part in options.parts:
        for index, row in enumerate(parts[part](options, device)):
            if not index:
                out.writerow([*row, "hardware"])
            out.writerow([*row.values(), hardware(device)])
            sys.stdout.flush()


if __name__ == "__main__":
    main()
