import polars as pl
import pytest
import torch

from grids_core.stages.signatures.victim import load_victim
from grids_core.study.signing import SignatureStudy


def test_both_systems_run_every_experiment(whole):
    table = whole.table("signatures")
    tasks = {
        "algorithm",
        "threat",
        "snr",
        "algorithm-on-recogniser",
        "algorithm-on-recogniser-plda",
        "verify-threat",
    }
    for system in ("paper", "grids"):
        assert tasks <= set(table.filter(system=system)["task"])
    scored = table.drop_nulls("examples").drop_nulls("value")
    assert scored["value"].is_between(0, 1).all()
    assert (
        table.filter(system="paper", task="algorithm", metric="accuracy")["published"].item()
        == "90.2 %"
    )
    confusions = whole.table("signature_confusions").filter(system="grids", task="algorithm")
    right = (
        confusions.filter(pl.col("truth") == pl.col("predicted"))["examples"].sum()
        / confusions["examples"].sum()
    )
    accuracy = table.filter(system="grids", task="algorithm", metric="accuracy")["value"].item()
    assert accuracy == pytest.approx(right)
    assert "Attack signatures" in (whole.results / "report.html").read_text()


def test_stored_attacks_fool_the_victim_and_no_source_is_in_two_parts(whole, monkeypatch):
    monkeypatch.chdir(whole.folder)
    signing = SignatureStudy(whole.study())
    examples = pl.read_parquet(list(signing.work.glob("speaker/*/*.parquet"))).drop_nulls("samples")
    assert examples.group_by("source").agg(pl.n_unique("part"))["part"].max() == 1

    classified = examples.filter(pl.col("part") != "verification")
    waves = torch.tensor(classified["samples"].to_list()) / 2**15
    target = load_victim(signing, torch.device("cpu")).as_classifier(
        waves, classified["speaker"].to_list()
    )
    fooled = target.margin(waves, torch.arange(len(waves))) < 0
    assert fooled.tolist() == (classified["algorithm"] != "benign").to_list() and fooled.any()
