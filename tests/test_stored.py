"""What a release stored must give the same answers in every later one.

tests/stored/N holds files of format N, from a tiny seeded model and the demo's synthetic speech.
"""

from pathlib import Path

import pytest

import grids_core as grids
from grids_core.arrays import read_arrays, write_arrays
from grids_core.config import parse_config
from grids_core.manifest import Utterance
from grids_core.study.plan import plan_without_corpus
from grids_core.study.study import Study
from tests.helpers import DEMO, ROOT

STORED = ROOT / "tests" / "stored" / "1"
FIRST, SECOND = sorted(DEMO.glob("*.flac"))[:2]


def test_a_calibrated_monitor_of_format_1(device):
    monitor = grids.Monitor(STORED / "monitor" / "tiny", device=device)
    found = monitor.scan(FIRST)
    figures = [
        monitor.threshold,
        found.attack_score,
        found.estimated_wer,
        found.wer_interval[0],
        *found.evidence,
    ]
    assert figures == pytest.approx(
        [-0.711, -1.173, 0.995, 0.964, -0.502, -0.625, -0.556], abs=0.01
    )
    assert found.verdict == "noisy"


@pytest.mark.parametrize(
    ("version", "names", "figures"),
    [
        ("1", ("speech", None, "benign"), [-184.7, 106.8]),
        ("2", ("speech", None, "20"), [-8.27, 4.76]),
    ],
)
def test_a_signature_model_with_an_enrolled_class(version, names, figures, device):
    signatures, waves = (
        grids.Signatures(STORED.with_name(version) / "signatures", device=device),
        [*map(grids.read_audio, (FIRST, SECOND))],
    )
    (found,) = signatures.identify(waves[:1])
    assert (found.algorithm, found.threat_model, found.snr) == names
    assert [found.novelty, signatures.compare(*waves)] == pytest.approx(figures, rel=0.02)


def test_the_attacks_of_the_first_release_keep_their_names():
    plan = plan_without_corpus(parse_config({"corpus": {"path": "x"}, "snrs": [10]}))
    plan.utterances = [
        Utterance(f"u{i}", Path(), "A CAT", f"s{i}", samples=16_000, digest=f"{i}")
        for i in range(2)
    ]
    study = Study(plan)
    names = [study.audio(each, "s").stem for each in study.conditions.values() if each.is_attack]
    assert names == ["s-90ba1d827f31b1e6", "s-7df411d9c4ed9b98"]


def test_a_newer_format_is_refused(tmp_path):
    write_arrays(tmp_path / "file", {}, {}, 2)
    with pytest.raises(grids.GridsError, match="newer GRIDS"):
        read_arrays(tmp_path / "file", 1)
