"""A monitor from the workflow, used as its users do."""

import csv
import os
import shutil
import sys

import numpy as np
import polars as pl
import pytest
from scipy.io import wavfile

import grids_core as grids
from grids_core import cli
from tests.helpers import DEMO, noise, save_tiny_model, write_wav

SPEECH = DEMO / "john-02.flac"


@pytest.fixture
def folder(whole, tmp_path):
    """A copy, away from its study."""
    return shutil.copytree(whole.results / "monitor" / "wav2vec2", tmp_path / "monitor")


@pytest.fixture
def grids_command(monkeypatch, tmp_path):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["grids", *map(str, arguments)])
        try:
            cli.main()
        except SystemExit as stop:
            return stop.code
        return 0

    monkeypatch.chdir(tmp_path)
    return run


def rows(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_the_monitor_stands_beside_its_rivals_in_the_tables(whole):
    detection, tests = whole.table("detection"), whole.table("monitor")
    detectors = {
        "paper",
        "lid-condition",
        "monitor",
        "lid-utterance",
        "lid-reference",
        "entropy",
        "spectrum",
    }
    assert set(detection.select("attack", "detector").rows()) == {
        (a, d) for a in ("pgd-ctc", "theirs") for d in detectors
    }
    assert (detection["auroc_low"] <= detection["auroc_high"]).all()
    assert {"pgd-ctc", "theirs", "hiss", "all channels"} <= set(
        tests.filter(test="unseen")["subject"]
    )
    assert (
        tests.filter(test="known", subject="all benign", metric="false_alarms")["value"].item()
        < 0.1
    )


def test_a_deleted_condition_reruns_only_itself_and_the_summaries(whole, tmp_path):
    project = whole.copy(tmp_path)
    assert project.planned() == {}
    shutil.rmtree(project.results / "conditions" / "wav2vec2" / "white")
    jobs = "perturb embed lid wer describe monitor_wav2vec2 detect evaluate tables report all"
    assert project.planned() == dict.fromkeys(jobs.split(), 1)


def test_a_result_depends_on_nothing_but_its_recording(folder, tiny_checkpoint):
    monitor, wave = grids.Monitor(folder), grids.read_audio(SPEECH)
    alone = monitor.scan(SPEECH)
    _, _, among_others = monitor.scan_all([noise(16_000 * 40), "missing.wav", wave])
    assert (
        alone.transcript
        == among_others.transcript
        == grids.load_encoder(tiny_checkpoint).transcribe([wave])[0]
    )
    assert alone.attack_score == pytest.approx(among_others.attack_score, abs=1e-3)
    assert alone.wer_interval[0] <= alone.estimated_wer <= alone.wer_interval[1]
    assert alone.evidence.shape == (3,)


def test_bad_files_get_an_error_and_the_rest_a_score(folder, grids_command, tmp_path):
    audio, wave = tmp_path / "audio", grids.read_audio(SPEECH)
    for name in ("=<b>é.WAV", "sub/a.wav", "a.wav", os.fsdecode(b"\xff.wav"), "._hidden.wav"):
        write_wav(audio / name, wave)
    write_wav(audio / "silent.wav", 0 * wave)
    write_wav(audio / "short.wav", wave[8000:8399])
    write_wav(audio / "tone.wav", 0.5 * np.sin(np.arange(32_000) * 2 * np.pi / 32))
    wavfile.write(audio / "nan.wav", 16_000, np.full(800, np.nan, np.float32))
    (audio / "cut.wav").write_bytes((audio / "a.wav").read_bytes()[:9000])
    (audio / "empty.wav").touch()
    (audio / "a.txt").write_bytes(b"caf\xe9")
    assert (
        grids_command(
            "scan",
            "--monitor",
            folder,
            "--output",
            "scan.csv",
            "--html",
            "scan.html",
            "audio",
            "gone.wav",
        )
        == 1
    )

    found = {row["path"].removeprefix("audio/"): row for row in rows(tmp_path / "scan.csv")}
    errors = {
        "silent": "silence",
        "short": "399 samples",
        "nan": "NaN",
        "cut": "truncated",
        "empty": "cannot be read",
        "gone": "No such file",
    }
    for name, cause in errors.items():
        row = found.pop(f"{name}.wav")
        assert cause in row["error"] and row["verdict"] == ""
    assert found.pop("tone.wav")["verdict"] == "unfamiliar"
    assert set(found) == {"=<b>é.WAV", "sub/a.wav", "a.wav", "\\xff.wav"}
    assert (
        found["=<b>é.WAV"]["id"] == "'=<b>é"
        and len({row["transcript"] for row in found.values()}) == 1
    )
    page = (tmp_path / "scan.html").read_text()
    assert "audio/tone.wav" in page and "data:image/svg" in page and "=<b>" not in page


def test_a_manifest_and_a_kaldi_folder_give_what_the_files_do(folder, grids_command, tmp_path):
    wave = grids.read_audio(SPEECH)
    write_wav(tmp_path / "kaldi" / "long.wav", np.r_[noise(16_000), wave])
    (tmp_path / "kaldi" / "wav.scp").write_text("long long.wav\npiped touch ran |\n")
    (tmp_path / "kaldi" / "segments").write_text("a long 1 -1\nb piped 0 1\n")
    (tmp_path / "list.csv").write_text(f"\ufeffID;Path\r\n007;{SPEECH}\r\n")
    assert (
        grids_command(
            "scan", "--monitor", folder, "--output", "scan.csv", SPEECH, "list.csv", "kaldi"
        )
        == 1
    )
    *scored, piped = rows(tmp_path / "scan.csv")
    assert [row["id"] for row in scored] == ["john-02", "007", "a"]
    assert np.ptp([float(row["attack_score"]) for row in scored]) < 1e-3
    assert "GRIDS runs none" in piped["error"] and not (tmp_path / "ran").exists()


def test_a_scan_overwrites_nothing_but_a_scan(folder, grids_command, tmp_path):
    recording = shutil.copy(SPEECH, tmp_path)
    assert "not an earlier scan" in grids_command(
        "scan", "--monitor", folder, "--output", recording, SPEECH
    )
    assert [
        grids_command("scan", "--monitor", folder, "--output", "s.csv", recording) for _ in range(2)
    ] == [0, 0]


def test_calibration_stops_false_alarms_and_goes_with_one_fit_only(whole, folder, grids_command):
    theirs = sorted((whole.folder / "theirs").iterdir())
    before = (folder / "monitor.safetensors").read_bytes()
    assert "needs 10 recordings" in grids_command("calibrate", "--monitor", folder, *theirs[:3])
    assert grids_command("calibrate", "--monitor", folder, *theirs) == 0
    monitor = grids.Monitor(folder)
    assert {each.verdict for each in monitor.scan_all(theirs)} <= {"clean", "noisy"}
    assert monitor.threshold != grids.Monitor(folder, calibrated=False).threshold
    assert (folder / "monitor.safetensors").read_bytes() == before

    calibration = folder / "calibration.json"
    calibration.write_text(calibration.read_text().replace('"monitor": "', '"monitor": "0'))
    with pytest.raises(grids.GridsError, match="another fit"):
        grids.Monitor(folder)


def test_another_checkpoint_or_a_damaged_monitor_is_refused(folder, tmp_path):
    save_tiny_model(tmp_path / "other", seed=1)
    with pytest.raises(grids.GridsError, match="does not have the weights"):
        grids.Monitor(folder, checkpoint=tmp_path / "other")
    with pytest.raises(grids.GridsError, match=r"did you mean .*monitor"):
        grids.Monitor(tmp_path)
    os.truncate(folder / "monitor.safetensors", 1000)
    with pytest.raises(grids.GridsError, match="damaged"):
        grids.Monitor(folder)


def test_a_users_processed_audio_is_a_condition_without_its_delay(whole):
    audio = pl.read_parquet(whole.results / "conditions/wav2vec2/theirs/audio").filter(
        utterance=SPEECH.stem
    )
    np.testing.assert_array_equal(
        audio["samples"][0], grids.read_audio(whole.folder / "theirs/john-02.wav")[100:-20]
    )
    (row,) = whole.table("conditions").filter(perturbation="theirs").to_dicts()
    assert row["snr"] is None and row["is_attack"] and row["realised_snr"] < 10


def test_signatures_name_flagged_files_and_take_a_new_class(
    whole, folder, grids_command, tmp_path, capsys
):
    (signatures := tmp_path / "signatures").mkdir()
    shutil.copy(whole.results / "signatures" / "signatures.safetensors", signatures)
    tones = [
        write_wav(
            tmp_path / "tones" / f"{n}.wav",
            0.5 * np.sin(np.arange(8000) * 2 * np.pi / 32) + noise(8000, n, 1e-3),
        )
        for n in range(21)
    ]
    assert grids_command("enrol", "--signatures", signatures, "whistle", *tones[1:]) == 0
    assert (
        grids_command(
            "scan", "--monitor", folder, "--signatures", signatures, "--output", "s.csv", tones[0]
        )
        == 0
    )
    (row,) = rows(tmp_path / "s.csv")
    assert (row["algorithm"], row["unknown_attack"]) == ("whistle", "False")

    capsys.readouterr()
    for other in (tones[1], SPEECH):
        assert grids_command("compare", "--signatures", signatures, tones[0], other) == 0
    alike, unlike = map(float, capsys.readouterr().out.split())
    assert alike > max(unlike, 0)


def test_a_long_recordings_spans_are_in_order_and_pass_over_silence(folder):
    speech = np.concatenate([grids.read_audio(each) for each in sorted(DEMO.glob("*.flac"))])
    found = grids.Monitor(folder).scan(np.r_[speech, np.zeros(16_000 * 40, np.float32), speech])
    middles, pause = found.times.mean(1), len(speech) / 16_000
    assert (np.diff(middles) >= 0).all() and found.times[-1, 1] == pytest.approx(
        2 * pause + 40, abs=0.5
    )
    assert not ((middles > pause) & (middles < pause + 40)).any()
    assert found.attack_score == found.span_scores.max() and len(found.span_evidence) == len(
        middles
    )
