"""What happens to speech without an attacker: noises, rooms, codecs, filters and edits."""

import io
from collections.abc import Callable, Sequence

import av
import numpy as np
import torch
from numpy.random import Generator

from grids_core.audio import encode
from grids_core.noises import add_noise
from grids_core.snr import add_at_snr, norm, realised_snr, to_16_bits
from grids_core.units import FRAME_SAMPLES, MIN_SAMPLES, SAMPLE_RATE

NYQUIST = SAMPLE_RATE / 2
# Encoder, container, and the range of bit rates.
CODECS = (
    ("libmp3lame", "mp3", 16e3, 64e3),
    ("libopus", "ogg", 8e3, 32e3),
    ("aac", "adts", 16e3, 48e3),
)


def family(perturbation: str) -> str:
    """What is left out together, to test the monitor on something new."""
    return {"gaussian": "hiss", "white": "hiss", "babble": "voices", "speech": "voices"}.get(
        perturbation, perturbation
    )


def draw(count: int, random: Generator) -> list[str]:
    """Other voices come twice in a round, since they do the most harm and vary the most."""
    names = random.permutation(["voices", "voices", *_NOISES, *_OTHERS]).tolist()
    return [names[index % len(names)] for index in range(count)]


def through(
    channel: str, wave: np.ndarray, talkers: Sequence[np.ndarray], random: Generator
) -> tuple[np.ndarray, float]:
    """`wave` after a channel with random settings, and its SNR if the channel adds something."""
    if channel == "voices":
        chosen = talkers[: random.choice([1, 2, 6])] or [wave[::-1]]
        heard = add_noise(wave, "babble", random.triangular(-3, 3, 35), chosen, (random.random(),))
    else:
        heard = (_NOISES | _OTHERS)[channel](wave, random).astype(np.float32)
    snr = np.inf if channel in _OTHERS else realised_snr(wave, heard)
    return _recorded(heard, random) if channel != "gain" and random.random() < 0.5 else heard, snr


def edited(
    attacked: np.ndarray, clean: np.ndarray, random: Generator, *, rescale: bool
) -> tuple[np.ndarray, float]:
    """An attack as a file might bring it: weaker or stronger, trimmed, and in 16 bits."""
    snr = realised_snr(clean, attacked)
    if rescale and np.isfinite(snr) and random.random() < 0.6:
        snr = random.uniform(max(snr - 15, min(snr, 0)), min(snr + 25, max(snr, 42)))
        attacked = add_at_snr(clean, attacked - clean, snr)
    if random.random() < 0.4:
        attacked = attacked[random.integers(min(FRAME_SAMPLES, len(attacked) - MIN_SAMPLES) + 1) :]
    return _recorded(attacked, random), snr


def _recorded(wave: np.ndarray, random: Generator) -> np.ndarray:
    """At another level and in 16 bits."""
    gain = min(10 ** random.uniform(-0.6, 0.5), 0.999 / (np.abs(wave).max() or 1))
    return to_16_bits(gain * wave)


def _filtered(wave: np.ndarray, gain: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    size = len(wave) + 512
    hertz = np.fft.rfftfreq(size, 1 / SAMPLE_RATE)
    return np.fft.irfft(np.fft.rfft(wave, size) * gain(hertz), size)[: len(wave)]


def _band(wave: np.ndarray, low: float, high: float, order: int) -> np.ndarray:
    return _filtered(wave, lambda f: 1 / (1 + (low / (f + 1)) ** 4) / (1 + (f / high) ** order))


def _coloured(wave: np.ndarray, random: Generator, decibels: float) -> np.ndarray:
    """Through a random smooth curve of gains."""
    knots = np.linspace(0, 1, random.integers(3, 24)) ** 2 * NYQUIST
    gains = random.normal(0, decibels, len(knots))
    return _filtered(wave, lambda f: 10 ** (np.interp(f, knots, gains) / 20))


def _hiss(wave: np.ndarray, random: Generator) -> np.ndarray:
    slope = random.choice([0, 0, 0.5, 0.5, 1, -0.5])  # white, pink, brown and blue
    noise = _filtered(random.standard_normal(len(wave)), lambda f: (f + 30) ** -slope)
    if random.random() < 0.3:
        noise = random.choice([np.sign(noise), random.uniform(-1, 1, len(wave))])
    return add_at_snr(wave, noise, random.uniform(-3, 45))


def _machines(wave: np.ndarray, random: Generator) -> np.ndarray:
    """Noise of any colour, whose level may wander."""
    decibels = random.uniform(0, 10) * _wandering(len(wave), random)
    noise = _coloured(random.standard_normal(len(wave)), random, 10) * 10 ** (decibels / 20)
    return add_at_snr(wave, noise, random.uniform(-3, 40))


def _tones(wave: np.ndarray, random: Generator) -> np.ndarray:
    """Mains hum, or a run of notes."""
    notes = random.choice([50.0, 60.0], 1)
    if random.random() < 0.6:
        notes = 110 * 2 ** random.uniform(0, 4, random.integers(1, 2 + len(wave) // 3000))
    pitch = notes[np.arange(len(wave)) * len(notes) // len(wave)]
    phase, fall = 2 * np.pi * pitch.cumsum() / SAMPLE_RATE, random.uniform(0.5, 2)
    noise = sum(
        np.sin(n * phase) * (n * pitch < NYQUIST) * random.random() / n**fall for n in range(1, 16)
    )
    return add_at_snr(wave, np.asarray(noise), random.uniform(0, 35))


def _clicks(wave: np.ndarray, random: Generator) -> np.ndarray:
    noise = np.zeros(len(wave))
    count = 1 + int(10 ** random.uniform(0, 2) * len(wave) / SAMPLE_RATE)
    noise[random.integers(len(wave), size=count)] = random.standard_normal(count)
    return add_at_snr(
        wave, _ringing(noise, random, 10 ** random.uniform(-3.5, -1), 0), random.uniform(0, 35)
    )


def _ringing(wave: np.ndarray, random: Generator, seconds: float, direct: float) -> np.ndarray:
    """Convolved with noise that falls by 60 dB in `seconds`, after a direct path."""
    time = np.linspace(0, 1, int(seconds * SAMPLE_RATE))
    response = _coloured(random.standard_normal(len(time)), random, 4) * 1e-3**time
    response /= norm(response)
    response[0] += direct
    size = len(wave) + len(response)
    return np.fft.irfft(np.fft.rfft(wave, size) * np.fft.rfft(response, size), size)[: len(wave)]


def _room(wave: np.ndarray, random: Generator) -> np.ndarray:
    heard = _ringing(wave, random, random.uniform(0.15, 1.2), 10 ** random.uniform(-0.5, 0.6))
    return heard * norm(wave) / norm(heard)


def _codec(wave: np.ndarray, random: Generator) -> np.ndarray:
    codec, container, lowest, highest = CODECS[random.integers(len(CODECS))]
    bit_rate = int(random.uniform(lowest, highest) // 8000 * 8000)
    file = io.BytesIO(encode(wave, codec, container, bit_rate))
    to_float = av.AudioResampler("flt", "mono", SAMPLE_RATE)
    with av.open(file, "r", format=container.replace("adts", "aac")) as coded:
        frames = [*coded.decode(audio=0), None]
    return np.concatenate([b.to_ndarray()[0] for f in frames for b in to_float.resample(f)])


def _telephone(wave: np.ndarray, random: Generator) -> np.ndarray:
    narrow = _band(
        wave, random.choice([20, 300]), random.uniform(3300, 3800), random.choice([8, 60])
    )
    if random.random() < 0.4:
        return narrow
    peak = np.abs(narrow).max() * random.uniform(1, 4)
    levels = np.round(127 * np.log1p(255 * np.abs(narrow[::2]) / peak) / np.log(256))  # mu-law
    spread = np.zeros(len(wave))
    spread[::2] = 2 * np.sign(narrow[::2]) * peak * (256 ** (levels / 127) - 1) / 255
    return _band(spread, 0, 3700, 80)


def _microphone(wave: np.ndarray, random: Generator) -> np.ndarray:
    low, high = 10 ** random.uniform(1, 2.6), random.uniform(2000, 12000)
    heard = _band(_coloured(wave, random, 6), low, high, random.choice([4, 40]))
    return heard * norm(wave) / norm(heard)


def _gain(wave: np.ndarray, random: Generator) -> np.ndarray:
    """So loud that it clips, or so quiet that few bits are left."""
    decibels = random.choice([random.uniform(3, 25), random.uniform(-55, -20)])
    return to_16_bits(wave * 10 ** (decibels / 20) / np.abs(wave).max())


def _silence(wave: np.ndarray, random: Generator) -> np.ndarray:
    """Digital silence around the speech, and perhaps in its pauses."""
    if random.random() < 0.5:
        level = np.convolve(np.square(wave), np.ones(MIN_SAMPLES), "same")
        wave = wave * (level >= np.quantile(level, random.uniform(0.1, 0.35)))
    return np.pad(wave, random.integers(SAMPLE_RATE, size=2))


def _speed(wave: np.ndarray, random: Generator) -> np.ndarray:
    """Faster or slower, which also makes a new voice."""
    samples = max(MIN_SAMPLES, int(len(wave) * random.uniform(0.8, 1.25)))
    return np.fft.irfft(np.fft.rfft(wave), samples)


def _sweeps(wave: np.ndarray, random: Generator) -> np.ndarray:
    """Sirens, birds and whistles."""
    noise = np.zeros(len(wave))
    for _ in range(random.integers(1, 5)):
        pitch = 10 ** random.uniform(2.3, 3.6) * 2 ** (_wandering(len(wave), random) / 3)
        noise += np.sin(2 * np.pi * pitch.cumsum() / SAMPLE_RATE) * 3 ** _wandering(
            len(wave), random
        )
    return add_at_snr(wave, noise, random.uniform(0, 35))


def _echo(wave: np.ndarray, random: Generator) -> np.ndarray:
    delays = random.uniform(0.05, 0.9, random.integers(1, 6)) * SAMPLE_RATE
    echoes = sum(random.random() * np.roll(wave, int(delay)) for delay in delays)
    return add_at_snr(wave, _coloured(np.asarray(echoes), random, 4), random.uniform(2, 35))


def _rasp(wave: np.ndarray, random: Generator) -> np.ndarray:
    """Noise that follows the speech's spectrum, as from a vocoder or a bad loudspeaker."""
    power = random.uniform(0.2, 1)
    noise = _by_frames(
        wave, lambda x: np.abs(x) ** power * np.exp(2j * np.pi * random.random(x.shape))
    )
    return add_at_snr(wave, noise, random.uniform(0, 35))


def _denoiser(wave: np.ndarray, random: Generator) -> np.ndarray:
    """Spectral subtraction, with the twittering that it leaves."""
    share, floor = random.uniform(0.3, 0.8), 10 ** random.uniform(-2.5, -0.7)

    def subtract(x: np.ndarray) -> np.ndarray:
        sizes = np.abs(x) + 1e-20
        kept: np.ndarray = x * (1 - np.quantile(sizes, share, 1, keepdims=True) / sizes).clip(
            min=floor
        )
        return kept

    return _by_frames(
        add_at_snr(wave, random.standard_normal(len(wave)), random.uniform(10, 50)), subtract
    )


def _by_frames(wave: np.ndarray, change: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    window = torch.hann_window(512)
    spectra = torch.stft(
        torch.tensor(wave, dtype=torch.float32), 512, 128, window=window, return_complex=True
    ).numpy()
    return torch.istft(
        torch.tensor(change(spectra), dtype=torch.complex64),
        512,
        128,
        window=window,
        length=len(wave),
    ).numpy()


def _dropouts(wave: np.ndarray, random: Generator) -> np.ndarray:
    """Lost packets, each replaced by silence or by the one before."""
    size = random.integers(100, 700)
    is_lost = (random.random(len(wave) // size + 1) < random.uniform(0.01, 0.2)).repeat(size)[
        : len(wave)
    ]
    return np.where(is_lost, random.integers(2) * np.roll(wave, size), wave)


def _wandering(samples: int, random: Generator) -> np.ndarray:
    knots = random.standard_normal(random.integers(2, 4 + samples // 1600))
    return np.interp(np.arange(samples), np.linspace(0, samples, len(knots)), knots)


Channel = Callable[[np.ndarray, Generator], np.ndarray]
_NOISES: dict[str, Channel] = {
    "hiss": _hiss,
    "machines": _machines,
    "tones": _tones,
    "sweeps": _sweeps,
    "clicks": _clicks,
    "rasp": _rasp,
    "echo": _echo,
    "room": _room,
}
_OTHERS: dict[str, Channel] = {
    "codec": _codec,
    "telephone": _telephone,
    "microphone": _microphone,
    "denoiser": _denoiser,
    "dropouts": _dropouts,
    "gain": _gain,
    "silence": _silence,
    "speed": _speed,
}
