"""Every format gives the wave that went in, and every bad file a message."""

import os
import resource
import subprocess
import sys

import av
import numpy as np
import pytest

from grids_core.audio import read_audio
from grids_core.errors import GridsError
from grids_core.noises import aligned
from tests.helpers import noise, relative_error, write_wav


def chord(rate, seconds=1):
    time = np.arange(rate * seconds) / rate
    return (0.2 * np.sin(2 * np.pi * np.outer([220, 587, 1319], time)).sum(0)).astype(np.float32)


def write(path, wave, rate, codec, container=None):
    frame = av.AudioFrame.from_ndarray(wave[None], format="flt", layout="mono")
    frame.sample_rate, frame.pts = rate, 0
    with path.open("wb") as file, av.open(file, "w", format=container) as output:
        stream = output.add_stream(codec, rate, layout="mono")
        output.mux([*stream.encode(frame), *stream.encode(None)])
    return path


def write_sphere(path, wave, rate):
    fields = f"sample_count -i {len(wave)}\nsample_n_bytes -i 2\nchannel_count -i 1\n"
    fields += f"sample_byte_format -s2 01\nsample_rate -i {rate}\nsample_coding -s3 pcm\n"
    header = f"NIST_1A\n   1024\n{fields}end_head\n".ljust(1024).encode()
    path.write_bytes(header + np.round(wave * 32768).astype("<i2").tobytes())
    return path


@pytest.mark.parametrize(
    ("name", "codec", "container", "rate", "error"),
    [
        ("a.wav", "pcm_u8", "wav", 8_000, 0.03),
        ("a.WAV", "pcm_s16le", "wav", 22_050, 2e-3),
        ("a.wav", "pcm_s24le", "wav", 96_000, 2e-3),
        ("a.wav", "pcm_s32le", "wav", 44_100, 2e-3),
        ("a.wav", "pcm_f32le", "wav", 16_000, 1e-7),
        ("a.wav", "pcm_f64le", "wav", 11_025, 2e-3),
        ("a.wav", "pcm_mulaw", "wav", 8_000, 0.03),
        ("語 b:c.flac", "flac", "flac", 48_000, 2e-3),
        ("a.aiff", "pcm_s16be", "aiff", 32_000, 2e-3),
        ("a.mp3", "libmp3lame", "mp3", 44_100, 0.1),
        ("a.opus", "libopus", "ogg", 48_000, 0.1),
        ("a.Ogg", "libopus", "ogg", 16_000, 0.1),
        ("a.m4a", "aac", "ipod", 44_100, 0.1),
        ("a.sph", None, None, 8_000, 2e-3),
    ],
)
def test_each_format_gives_the_same_wave(name, codec, container, rate, error, tmp_path):
    path = tmp_path / name
    write(path, chord(rate), rate, codec, container) if codec else write_sphere(
        path, chord(rate), rate
    )
    wave = read_audio(path)
    assert abs(len(wave) - 16_000) < 800
    assert relative_error(wave[2000:14_000], chord(16_000)[2000:14_000]) < error


def test_channels_of_opposite_polarity_do_not_cancel(tmp_path):
    wave = noise(4000)
    write_wav(tmp_path / "a.wav", np.stack([wave, -wave], 1))
    assert relative_error(read_audio(tmp_path / "a.wav"), wave) < 1e-3


@pytest.mark.parametrize(
    ("codec", "container"),
    [
        ("pcm_s16le", "wav"),
        ("pcm_s16be", "aiff"),
        ("flac", "flac"),
        ("libmp3lame", "mp3"),
        ("libopus", "ogg"),
        ("aac", "ipod"),
        (None, None),
    ],
)
def test_half_a_file_is_refused(codec, container, tmp_path):
    path, wave = tmp_path / "cut.wav", noise(96_000)
    write(path, wave, 16_000, codec, container) if codec else write_sphere(path, wave, 16_000)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(GridsError, match=r"cut\.wav (is truncated|cannot be read)"):
        read_audio(path)


def test_a_damaged_file_is_read_or_refused_but_never_crashes(tmp_path):
    random, path = np.random.default_rng(0), tmp_path / "a.wav"
    whole = [
        write(path, noise(2000), 16_000, *kind).read_bytes()
        for kind in (("pcm_s16le", "wav"), ("flac", "flac"), ("libmp3lame", "mp3"))
    ]
    whole.append(write_sphere(path, noise(2000), 16_000).read_bytes())
    refused = 0
    for trial in range(200):
        content = np.frombuffer(whole[trial % 4], np.uint8).copy()
        content[random.integers(150, size=3)] = random.integers(256, size=3)
        path.write_bytes(content.tobytes())
        try:
            assert np.isfinite(read_audio(path)).all()
        except GridsError:
            refused += 1
    assert 0 < refused < 200


def test_a_pipe_is_refused_and_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "a.wav")
    with pytest.raises(GridsError, match="is not a file"):
        read_audio(tmp_path / "a.wav")


def test_a_huge_recording_is_refused_without_the_memory_to_hold_it(tmp_path):
    path = write_wav(tmp_path / "huge.wav", noise(16_000))
    size, header = 2_000_000_000, bytearray(path.read_bytes())
    header[4:8], header[40:44] = (size - 8).to_bytes(4, "little"), (size - 44).to_bytes(4, "little")
    path.write_bytes(header)
    os.truncate(path, size)
    run = subprocess.run(
        [sys.executable, "-c", f"import grids_core; grids_core.read_audio({str(path)!r})"],
        capture_output=True,
        env=os.environ | {"OMP_NUM_THREADS": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (400_000_000,) * 2),
    )
    assert b"is longer than 300 s" in run.stderr


@pytest.mark.parametrize(("before", "after"), [(0, 0), (1105, 300), (0, 77), (-40, 0), (-9, -30)])
def test_a_codecs_delay_is_taken_out(before, after):
    clean = noise(5000)
    processed = np.pad(clean, 2000)[2000 - before : 7000 + after]
    np.testing.assert_array_equal(aligned(processed, clean)[50:-50], clean[50:-50])


@pytest.mark.parametrize("size", [0x7FFFF000, 0x7FFFFFFF, 0xFFFFFFFF])
def test_a_wav_that_was_written_to_a_pipe_is_neither_too_long_nor_cut(size, tmp_path):
    path = write_wav(tmp_path / "a.wav", noise(16_000))
    content = bytearray(path.read_bytes())
    content[4:8] = content[40:44] = size.to_bytes(4, "little")
    path.write_bytes(content)
    assert len(read_audio(path)) == 16_000
