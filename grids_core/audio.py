"""Reading recordings. PyAV decodes every format; nothing else in GRIDS does."""

from pathlib import Path

import av
import numpy as np

from grids_core.errors import GridsError
from grids_core.units import MAX_SECONDS, SAMPLE_RATE

AUDIO_SUFFIXES = {".wav", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".m4a", ".sph", ".aiff", ".aif"}
# Only plain audio containers: a playlist posing as a recording could name other files or hosts.
_DEMUXERS = {"format_whitelist": "wav,w64,flac,mp3,ogg,mov,nistsphere,aiff,matroska,aac,caf,au"}


def read_audio(path: str | Path, max_seconds: float = MAX_SECONDS) -> np.ndarray:
    """A recording as mono float32 at 16 kHz. Samples beyond ±1 are kept."""
    return to_16k(*decode(Path(path), max_seconds))


def to_16k(wave: np.ndarray, rate: int) -> np.ndarray:
    if rate == SAMPLE_RATE:
        return wave
    import torch  # slow to import, and most corpora need no resampling
    from torchaudio.functional import resample

    return resample(
        torch.from_numpy(wave),
        rate,
        SAMPLE_RATE,
        lowpass_filter_width=64,
        rolloff=0.96,
        resampling_method="sinc_interp_kaiser",
    ).numpy()


def resampled_length(samples: int, rate: int) -> int:
    return -(-samples * SAMPLE_RATE // rate)


def decode(path: Path, max_seconds: float = MAX_SECONDS) -> tuple[np.ndarray, int]:
    """Mono float32 samples at the file's own rate, and that rate."""
    blocks, samples, rate = [], 0, 0
    to_float = av.AudioResampler(format="fltp")
    try:
        with path.open("rb") as file, av.open(file, "r", options=_DEMUXERS) as container:
            if not container.streams.audio:
                raise GridsError(f"{path} holds no audio")
            promised = container.streams.audio[0].duration if container.format.name == "flac" else 0
            for frame in container.decode(audio=0):
                rate, samples = frame.sample_rate, samples + frame.samples
                if samples > max_seconds * rate:
                    raise GridsError(f"{path} is longer than {max_seconds:g} s; cut it into pieces")
                blocks += [block.to_ndarray() for block in to_float.resample(frame)]
    except (av.FFmpegError, OSError) as error:
        raise GridsError(f"{path} cannot be read as audio ({error.strerror})") from error
    if not blocks:
        raise GridsError(f"{path} holds no samples")
    if samples < (promised or 0) or _is_cut_wav(path):
        raise GridsError(f"{path} is truncated: it holds less than its header says")
    channels = np.concatenate(blocks, axis=1)
    if not np.isfinite(channels).all():
        raise GridsError(f"{path} holds NaN or infinite samples")
    # A dead channel would only halve the level of the live one.
    live = channels[channels.any(axis=1)] if channels.any() else channels
    return live.mean(axis=0, dtype=np.float32), rate


def _is_cut_wav(path: Path) -> bool:
    """FFmpeg takes such a file for a shorter one, which would no longer fit its transcript."""
    with path.open("rb") as file:
        kind, promised = file.read(4), int.from_bytes(file.read(4), "little")
    unknown_length = 0x7FFF0000  # from here up: placeholders of programs that wrote to a pipe
    return kind == b"RIFF" and path.stat().st_size + 64 < promised < unknown_length


def declared_seconds(path: Path) -> float | None:
    """The duration in the file's header, if it has a readable one. `decode` has the true one."""
    try:
        with path.open("rb") as file, av.open(file, "r", options=_DEMUXERS) as container:
            return container.duration / av.time_base if container.duration else None
    except (av.FFmpegError, OSError):
        return None
