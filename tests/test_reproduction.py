import polars as pl

from grids_core.report.findings import stable_share
from studies.reproduction.__main__ import PAGE, page
from studies.reproduction.claims import CLAIMS
from studies.reproduction.kept import ATTACKS, BENIGN, KEPT, Results, keep
from studies.reproduction.published import SNRS, TABLE_3, TABLE_4


def verdicts(study, tables, model="wav2vec2"):
    return {claim.says: claim.verdict(Results(model, tables)) for claim in CLAIMS[study]}


def test_the_page_follows_from_the_kept_tables():
    assert PAGE.read_text() == page()


def test_the_stable_share_weighs_conditions_by_their_rise():
    def share(*pairs):
        return stable_share([{"delta_lid_stable_k50": s, "delta_lid_k50": p} for s, p in pairs])

    assert share((0, 0), (5, 7), (1, 1), (None, 9)) == 0.75
    assert share((1, -2)) is None


def test_a_verdict_needs_every_row():
    rows = [
        {"attack": attack, "snr": snr, "detector": "paper", "auroc": float(auroc)}
        for attack in ATTACKS
        for snr, auroc in zip(SNRS, TABLE_4["wav2vec2"][attack][0], strict=True)
    ]
    table = pl.DataFrame(rows)
    variants = table, table.with_columns(pl.col("auroc") - 0.05), table.head(9)
    found = [verdicts("attacks", {("attacks", "detection"): each}) for each in variants]
    detects = [each["LID detects attacks"] for each in found]
    assert detects == ["holds (10 of 10)", "holds in part (8 of 10)", "not run"]
    assert found[0]["Faint attacks are harder to detect"] == "holds (2 of 2)"
    easier = "The easier attack to detect is Table 4's"
    assert found[0][easier] == "holds (1 of 1)"
    assert (
        verdicts("attacks", {("attacks", "detection"): table}, "wavlm")[easier] == "fails (0 of 1)"
    )


def test_verdicts_on_the_papers_own_table_3():
    rows = [
        {"perturbation": name, "snr": snr, "delta_lid_k50": lid, "delta_wer": wer}
        for name, columns in TABLE_3["wav2vec2"].items()
        for snr, lid, wer in zip(SNRS, *columns, strict=True)
    ]
    table = pl.DataFrame(rows).with_columns(delta_lid_low_k50=pl.col("delta_lid_k50") - 1.36)
    tables = {(study, "conditions"): table for study in CLAIMS}
    noise, attacks = verdicts("benign", tables), verdicts("attacks", tables)
    assert noise["Loud noise raises LID"] == "holds in part (5 of 6)"  # not Gaussian's 1.35
    assert noise["Noise converges to clean speech"] == "holds (3 of 3)"
    assert noise["ΔLID goes with ΔWER"] == "holds (1 of 1)"
    assert attacks["ΔLID and ΔWER fall as SNR rises"] == "holds (12 of 12)"
    assert attacks["PGD-MSE does more than PGD-CTC"] == "holds in part (9 of 10)"  # a tie at 40 dB
    assert attacks["Attacks do more than any noise"] == "holds in part (10 of 20)"


def test_verdicts_on_layers_tell_early_from_late():
    def shift(name, layer):
        return {"pgd-mse": 3 * (layer <= 3), "pgd-ctc": 3 * (layer >= 10)}.get(name, 1)

    rows = [
        {"perturbation": name, "snr": snr, "k": 50, "layer": layer, "delta_lid": shift(name, layer)}
        for name in ATTACKS + BENIGN
        for snr in SNRS
        for layer in range(12, 0, -1)
    ]
    for kept, persists, separates in (("pgd-mse", 4, 10), ("pgd-ctc", 0, 0)):
        own = pl.DataFrame(rows).filter(perturbation=kept)
        noises = pl.DataFrame(rows).filter(pl.col("perturbation").is_in(BENIGN))
        table = pl.concat([noises, *(own.with_columns(perturbation=pl.lit(a)) for a in ATTACKS)])
        found = verdicts("attacks", {("attacks", "layers"): table})
        assert found["Faint attacks keep early layers raised"].endswith(f"({persists} of 4)")
        assert found["Early layers separate best"].endswith(f"({separates} of 10)")


def test_a_study_that_comes_in_parts_replaces_only_its_own_conditions(tmp_path):
    (tmp_path / "part" / "tables").mkdir(parents=True)
    for snrs, value in ([None, 0.0], 1), ([None, 10.0], 2):
        for name, kind in KEPT.items():
            rows = pl.DataFrame({"model": "m", kind: "p", "snr": snrs, "value": value})
            rows.write_parquet(tmp_path / "part" / "tables" / f"{name}.parquet")
        keep(tmp_path / "part", tmp_path)
    kept = pl.read_csv(tmp_path / "part-detection.csv")
    assert kept.select("snr", "value").rows() == [(None, 2), (0, 1), (10, 2)]
