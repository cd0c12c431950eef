"""Make the demo's synthetic speech: pip install piper-tts; python demo/synthesise.py

Piper's voices ljspeech, john and cori were trained on public-domain recordings. Each is also played
faster and higher, which makes a second speaker of it.
"""

import csv
from pathlib import Path

import av
import numpy as np
from huggingface_hub import hf_hub_download
from piper import PiperVoice, SynthesisConfig

from grids_core.audio import to_16k
from grids_core.units import SAMPLE_RATE

VOICES = {
    "ljspeech": "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
    "john": "en/en_US/john/medium/en_US-john-medium.onnx",
    "cori": "en/en_GB/cori/high/en_GB-cori-high.onnx",
}
SPEEDS = {"": 1.0, "-high": 8 / 7}
SENTENCES = [
    "The kettle is still warm.",
    "Our train leaves at noon.",
    "She painted the gate green.",
    "Bring the ladder inside.",
    "A fox crossed the yard.",
    "Nobody found the key.",
    "The river froze last night.",
    "He sold his old piano.",
    "Please close both windows.",
    "We walked home in the rain.",
    "The bread needs more salt.",
    "My brother keeps bees.",
]
FOLDER = Path(__file__).with_name("speech")


def speak(voice: PiperVoice, sentence: str, speed: float) -> np.ndarray:
    settings = SynthesisConfig(noise_scale=0, noise_w_scale=0)  # no sampling, so it is repeatable
    wave = np.concatenate([part.audio_float_array for part in voice.synthesize(sentence, settings)])
    wave = np.pad(wave, (2500, 0))  # Piper starts at once, and the model would miss the first word
    return to_16k(0.4 * wave, round(voice.config.sample_rate * speed))


def write_flac(path: Path, wave: np.ndarray) -> None:
    samples = np.round(wave * 32767).astype(np.int16)[None]
    frame = av.AudioFrame.from_ndarray(samples, format="s16", layout="mono")
    frame.sample_rate = SAMPLE_RATE
    with av.open(path, "w") as container:
        stream = container.add_stream("flac", rate=SAMPLE_RATE, layout="mono")
        container.mux([*stream.encode(frame), *stream.encode(None)])


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    speakers = []
    for name, file in VOICES.items():
        model, config = (hf_hub_download("rhasspy/piper-voices", f) for f in (file, f"{file}.json"))
        voice = PiperVoice.load(model, config)
        speakers += [(name + suffix, voice, speed) for suffix, speed in SPEEDS.items()]
    with (FOLDER / "manifest.csv").open("w", newline="") as manifest:
        rows = csv.writer(manifest, lineterminator="\n")
        rows.writerow(["path", "speaker", "text"])
        for index, sentence in enumerate(SENTENCES):
            speaker, voice, speed = speakers[index % len(speakers)]
            path = FOLDER / f"{speaker}-{index:02}.flac"
            write_flac(path, speak(voice, sentence, speed))
            rows.writerow([path.name, speaker, sentence])


if __name__ == "__main__":
    main()
