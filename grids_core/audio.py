"""Reading recordings. PyAV decodes every format; nothing else in GRIDS does."""

import io
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
import numpy as np

from grids_core.errors import GridsError
from grids_core.units import MAX_SECONDS, SAMPLE_RATE

AUDIO_SUFFIXES = {".wav", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".m4a", ".sph", ".aiff", ".aif"}
# Only plain audio containers: a playlist posing as a recording could name other files or hosts.
_DEMUXERS = {"format_whitelist": "wav,w64,flac,mp3,ogg,mov,nistsphere,aiff,matroska,aac,caf,au"}
RATES = 4_000, 384_000
MAX_CHANNELS = 16
CANCELLED = 0.1  # of the quietest channel's level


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
    blocks, rates = zip(*decode_blocks(path, max_seconds), strict=True)
    return mono(np.concatenate(blocks, axis=1)), rates[0]


def mono(channels: np.ndarray) -> np.ndarray:
    # A dead channel would only halve the level of the live one.
    live = channels[channels.any(axis=1)] if channels.any() else channels
    wave: np.ndarray = live.mean(axis=0, dtype=np.float32)
    # Channels of opposite polarity, as a miswired cable gives them, would cancel.
    if len(live) > 1 and wave.std() < CANCELLED * live.std(axis=1).min():
        return live[0].copy()
    return wave


def decode_blocks(path: Path, max_seconds: float) -> Iterator[tuple[np.ndarray, int]]:
    """[channels, samples] of float32 and their rate, as they are decoded."""
    samples, form = 0, None
    try:
        with _opened(path) as container:
            stream = container.streams.audio[0]
            _check_limits(path, container, max_seconds)
            promised = _promised_samples(container)
            for frame in container.decode(stream):
                form = form or (frame.sample_rate, frame.layout.nb_channels)
                if form != (frame.sample_rate, frame.layout.nb_channels):
                    raise GridsError(f"{path} changes its rate or channels midway; convert it")
                samples += frame.samples
                if samples > max_seconds * frame.sample_rate:
                    raise _too_long(path, max_seconds)
                block = _as_floats(frame)
                if not np.isfinite(block).all():
                    raise GridsError(f"{path} holds NaN or infinite samples")
                yield block, frame.sample_rate
    except (av.FFmpegError, OSError) as error:
        raise GridsError(f"{path} cannot be read as audio ({error.strerror})") from error
    if not samples:
        raise GridsError(f"{path} holds no samples")
    if samples < promised or _is_cut(path):
        raise GridsError(f"{path} is truncated: it holds less than its header says")


def _as_floats(frame: av.AudioFrame) -> np.ndarray:
    """FFmpeg's own converter would take three times as long as the decoding."""
    block: np.ndarray = frame.to_ndarray()
    if frame.format.is_packed:
        block = np.ascontiguousarray(block.reshape(frame.samples, -1).T)
    if block.dtype.kind == "f":
        return block.astype(np.float32)
    half = np.float32(2 ** (8 * block.itemsize - 1))
    return block.astype(np.float32) / half - (block.dtype.kind == "u")


@contextmanager
def _opened(path: Path) -> Iterator["av.container.InputContainer"]:
    if path.exists() and not path.is_file():  # reading a pipe or a device might never end
        raise GridsError(f"{path} is not a file")
    with (
        path.open("rb") as file,
        av.open(file, "r", options=_DEMUXERS, metadata_errors="ignore") as container,
    ):
        if not container.streams.audio or container.streams.audio[0].codec_context is None:
            raise GridsError(f"{path} holds no audio")
        yield container


def _check_limits(path: Path, container: "av.container.InputContainer", max_seconds: float) -> None:
    """By the header, so that nothing is decoded in vain. An MP3's duration is only an estimate."""
    stream = container.streams.audio[0]
    if not RATES[0] <= stream.rate <= RATES[1] or stream.channels > MAX_CHANNELS:
        raise GridsError(
            f"{path} has {stream.channels} channels at {stream.rate} Hz; the limits are "
            f"{MAX_CHANNELS} channels and {RATES[0]} to {RATES[1]} Hz"
        )
    if stream.format and stream.format.name.startswith("s64"):
        raise GridsError(f"{path} has 64-bit integer samples; convert it")
    is_exact = container.format.name not in ("mp3", "aac")
    if is_exact and (container.duration or 0) / av.time_base > max_seconds + 1:
        raise _too_long(path, max_seconds)


def _too_long(path: Path, max_seconds: float) -> GridsError:
    return GridsError(f"{path} is longer than {max_seconds:g} s; cut it into pieces")


def _promised_samples(container: "av.container.InputContainer") -> float:
    stream, kind = container.streams.audio[0], container.format.name
    samples = float((stream.duration or 0) * (stream.time_base or 0) * stream.rate)
    # An MP3 that declares its encoder's delay also counts its frames, give or take that delay.
    if kind == "mp3" and stream.start_time:
        return samples - 4608
    return samples if kind == "flac" else 0


def _is_cut(path: Path) -> bool:
    """FFmpeg takes such a file for a shorter one, which would no longer fit its transcript."""
    with path.open("rb") as file:
        head = file.read(1024)
        if head[:4] == b"OggS":  # its last page lists the sizes of its segments
            file.seek(max(path.stat().st_size - 2**16, 0))
            page = b"OggS" + file.read().rpartition(b"OggS")[2]
            return len(page) < 27 or len(page) < 27 + page[26] + sum(page[27 : 27 + page[26]])
    promised = 0
    if head[:4] in (b"RIFF", b"FORM"):
        promised = int.from_bytes(head[4:8], "little" if head[:4] == b"RIFF" else "big")
    elif head[:4] == b"NIST" and b"shorten" not in head:
        sizes = re.findall(rb"(?:sample_count|sample_n_bytes|channel_count) -i (\d+)", head)
        promised = math.prod(map(int, sizes))
    unknown_length = 0x7FFF0000  # from here up: placeholders of programs that wrote to a pipe
    return path.stat().st_size + 64 < promised < unknown_length


def declared_seconds(path: Path) -> float | None:
    """The duration in the file's header, if it has a readable one. `decode` has the true one."""
    try:
        with _opened(path) as container:
            return container.duration / av.time_base if container.duration else None
    except (av.FFmpegError, OSError, GridsError):
        return None


def encode(wave: np.ndarray, codec: str, container: str, bit_rate: int = 0) -> bytes:
    """A 16 kHz wave as the bytes of a file."""
    frame = av.AudioFrame.from_ndarray(wave[None].clip(-1, 1), format="flt", layout="mono")
    frame.sample_rate, file = SAMPLE_RATE, io.BytesIO()
    with av.open(file, "w", format=container) as output:
        stream = output.add_stream(codec, SAMPLE_RATE, layout="mono")
        assert isinstance(stream, av.AudioStream)
        stream.bit_rate = bit_rate
        output.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()
