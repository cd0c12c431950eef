"""Is a 16-bit attack as strong as the plain float32 one? Judged by the plain float32 model.

python -m benchmarks.quality LibriSpeech/test-clean --precision float16 bfloat16
"""

import argparse
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import torch
import transformers

from benchmarks.attack_peers import plain_loss, plain_pgd
from benchmarks.emulation import EmulatedProducts
from grids_core.attacks.recogniser import attack_batch, prepare_victims
from grids_core.audio import declared_seconds, read_audio
from grids_core.encoders.batching import batches
from grids_core.encoders.encoder import Encoder
from grids_core.encoders.pretrained import read_pretrained
from grids_core.hardware import exact_float32, pick_attack_precision, pick_device
from grids_core.recipes import Recipe


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a LibriSpeech tree; its shortest files are used")
    parser.add_argument("--checkpoint", default="facebook/wav2vec2-base-960h")
    parser.add_argument("--utterances", type=int, default=20)
    parser.add_argument("--steps", type=int, default=25)
    parser.add_argument("--snr", type=float, nargs="+", default=[0, 20, 40])
    parser.add_argument("--loss", nargs="+", default=["ctc", "mse"])
    parser.add_argument("--precision", nargs="+", default=["float16", "bfloat16"])
    options = parser.parse_args()

    paths = sorted(options.corpus.rglob("*.flac"), key=lambda p: (declared_seconds(p), p))
    names = [path.stem for path in paths[: options.utterances]]
    waves = [read_audio(path) for path in paths[: options.utterances]]
    lines = (
        line for f in options.corpus.rglob("*.trans.txt") for line in f.read_text().splitlines()
    )
    transcripts = dict(line.split(" ", 1) for line in lines)
    texts = [transcripts[name] for name in names]
    device, checkpoint = pick_device(), read_pretrained(options.checkpoint)
    model = transformers.AutoModelForCTC.from_pretrained(options.checkpoint, use_safetensors=True)
    model = model.to(device).eval().requires_grad_(False)

    print("loss,snr,steps,utterances,attack,emulated,summed_loss,share_of_plain")
    for snr in options.snr:
        for loss in options.loss:
            seeds: list[tuple[object, ...]] = [(name,) for name in names]
            victims = prepare_victims(Encoder(checkpoint), loss, names, waves, texts, seeds)
            judges = [plain_loss(model, victim, loss) for victim in victims]
            plain = 0.0
            for attack in ["plain", *options.precision]:
                emulated = False
                if attack == "plain":
                    attacked = [plain_pgd(model, v, loss, snr, options.steps) for v in victims]
                else:
                    encoder = Encoder(checkpoint, precision=attack)
                    native = (torch.float32, pick_attack_precision(device))
                    emulated = device.type == "cpu" and encoder.attack_precision not in native
                    attacked = [np.empty(0)] * len(victims)
                    with EmulatedProducts() if emulated else nullcontext():
                        for batch in batches(list(map(len, waves)), 48):
                            members = [victims[index] for index in batch]
                            found = attack_batch(
                                encoder, members, Recipe(loss), snr, options.steps, 0.01
                            )
                            for index, wave in zip(batch, found, strict=True):
                                attacked[index] = wave
                with exact_float32():
                    pairs = zip(judges, attacked, strict=True)
                    total = sum(judge(torch.from_numpy(w).to(device)).item() for judge, w in pairs)
                plain = plain or total
                setting = f"{loss},{snr:g},{options.steps},{len(waves)},{attack},{emulated}"
                print(f"{setting},{total:.5g},{total / plain:.3f}", flush=True)


if __name__ == "__main__":
    main()
