"""The result tables that the repository keeps, and one model's rows of them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

TABLES = Path(__file__).with_name("tables")
# Each table's column that names the perturbation.
KEPT = dict.fromkeys(("conditions", "layers", "correlations"), "perturbation") | {
    "detection": "attack"
}
BENIGN, ATTACKS = ("gaussian", "babble", "speech"), ("pgd-mse", "pgd-ctc")
STUDIES = {"benign": BENIGN, "attacks": ATTACKS + BENIGN}


@dataclass(frozen=True)
class Results:
    """`benign` is the study of all utterances; `attacks` and `longer` are those of a few.

    A row that is missing raises KeyError.
    """

    model: str
    tables: dict[tuple[str, str], pl.DataFrame]

    @classmethod
    def read(cls, model: str) -> "Results":
        tables = {}
        for file in TABLES.glob("*.csv"):
            study, name = file.stem.split("-")
            tables[study, name] = pl.read_csv(file, infer_schema_length=None).filter(model=model)
        return cls(model, tables)

    @property
    def published_as(self) -> str:
        return self.model.removesuffix("-pretrained")

    def rows(self, study: str, table: str, **where: Any) -> pl.DataFrame:
        found = self.tables[study, table].filter(**where)
        if found.is_empty():
            raise KeyError(where)
        return found

    def row(self, study: str, table: str, **where: Any) -> dict[str, Any]:
        return self.rows(study, table, **where).row(0, named=True)

    def condition(self, perturbation: str, snr: int, study: str | None = None) -> dict[str, Any]:
        own = study or study_of(perturbation)
        return self.row(own, "conditions", perturbation=perturbation, snr=snr)

    def layers(self, study: str, perturbation: str, snr: int | None, k: int = 50) -> pl.DataFrame:
        level = {} if snr is None else {"snr": snr}
        return self.rows(study, "layers", perturbation=perturbation, k=k, **level).sort("layer")

    def detection(self, attack: str, snr: int, study: str = "attacks") -> dict[str, Any]:
        return self.row(study, "detection", attack=attack, snr=snr, detector="paper")


def study_of(perturbation: str) -> str:
    return "attacks" if perturbation in ATTACKS else "benign"


def keep(folder: Path, tables: Path = TABLES) -> None:
    """A study may come in parts, such as one SNR at a time: rows replace only their conditions."""
    for name, kind in KEPT.items():
        file, condition = tables / f"{folder.name}-{name}.csv", ["model", kind, "snr"]
        rows = pl.read_parquet(folder / "tables" / f"{name}.parquet")
        if file.exists():
            old = pl.read_csv(file, schema_overrides=rows.schema)
            others = old.join(rows, condition, "anti", nulls_equal=True, maintain_order="left")
            rows = pl.concat([rows, others], how="diagonal")
        if len(rows):
            rows.sort(condition, maintain_order=True).write_csv(file, float_precision=5)
