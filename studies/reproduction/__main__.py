"""Rewrite the tables of docs/reproduction.md, after keeping those of any results folders named.

python -m studies.reproduction [results/benign] [results/attacks]

A study may come in parts, such as one SNR at a time: new rows replace only their own conditions.
"""

import re
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import polars as pl

from grids_core.report.tabulate import number
from studies.reproduction.claims import CLAIMS, Results
from studies.reproduction.published import SNRS, TABLE_2, TABLE_3, TABLE_4

TABLES = Path(__file__).with_name("tables")
PAGE = Path(__file__).parents[2] / "docs" / "reproduction.md"
KEPT = {"conditions": "perturbation", "layers": "perturbation", "detection": "attack"}
MODELS = ("wav2vec2", "wavlm", "wav2vec2-pretrained", "wavlm-pretrained")
NOT_RUN = "not run"


def results_of(model: str) -> Results:
    tables = {
        tuple(file.stem.split("-")): pl.read_csv(file, infer_schema_length=None)
        for file in TABLES.glob("*.csv")
    }
    return Results(
        {(study, name): table.filter(model=model) for (study, name), table in tables.items()}
    )


def beside(
    published: float, find: Callable[[], dict[str, float]], column: str, suffix: str = ""
) -> str:
    try:
        return f"{number(column, 2, suffix)(find())} / {published:.2f}"
    except KeyError:
        return f"{NOT_RUN} / {published:.2f}"


def markdown(headings: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    head = list(headings)
    return "".join(f"| {' | '.join(row)} |\n" for row in (head, ["---"] * len(head), *rows))


def verdict(test: Callable[[Results], list[bool]], results: Results) -> str:
    try:
        cases = test(results)
    except KeyError:
        return NOT_RUN
    word = "holds" if all(cases) else "holds in part" if 2 * sum(cases) > len(cases) else "fails"
    return f"{word} ({sum(cases)} of {len(cases)})"


def sections() -> Iterator[str]:
    results = {model: results_of(model) for model in MODELS}
    rows = [
        [*names, *(verdict(test, each) for each in results.values())]
        for names, test in CLAIMS.items()
    ]
    yield "## Verdicts\n\n" + markdown(["Claim", "Test", *MODELS], rows)
    by_snr = [f"{snr} dB" for snr in SNRS]
    for model, own in results.items():
        if all(table.is_empty() for table in own.tables.values()):
            yield f"## {model}\n\nNot run.\n"
            continue
        paper = model.removesuffix("-pretrained")
        cells = [(snr, k) for snr in (0, 40) for k in (50, 100)]
        rows = [
            [
                name,
                *(
                    beside(value, partial(own.condition, name, snr), "delta_lid", f"_k{k}")
                    for value, (snr, k) in zip(values, cells, strict=True)
                ),
            ]
            for name, values in TABLE_2[paper].items()
        ]
        yield f"## {model}\n\nEach cell is ours / the paper's.\n"
        yield markdown(["Table 2: ΔLID", *(f"{snr} dB, k = {k}" for snr, k in cells)], rows)
        for title, table, columns, find in (
            ("Table 3", TABLE_3, ("delta_lid", "delta_wer"), own.condition),
            ("Table 4", TABLE_4, ("auroc", "auprc", "fpr_at_95", "success_rate"), own.detection),
        ):
            rows = [
                [
                    name,
                    f"`{column}`",
                    *(
                        beside(value, partial(find, name, snr), column)
                        for value, snr in zip(values, SNRS, strict=True)
                    ),
                ]
                for name, figures in table[paper].items()
                for column, values in zip(columns, figures, strict=True)
            ]
            yield markdown([title, "", *by_snr], rows)


def page() -> str:
    generated = "\n".join(sections())
    return re.sub(
        r"(?s)(?<=<!-- generated -->\n).*(?=<!-- end -->)", lambda _: generated, PAGE.read_text()
    )


def keep(folder: Path, tables: Path = TABLES) -> None:
    for name, kind in KEPT.items():
        file, condition = tables / f"{folder.name}-{name}.csv", ["model", kind, "snr"]
        rows = pl.read_parquet(folder / "tables" / f"{name}.parquet")
        if file.exists():
            old = pl.read_csv(file, schema_overrides=rows.schema)
            others = old.join(rows, condition, "anti", nulls_equal=True, maintain_order="left")
            rows = pl.concat([rows, others], how="diagonal")
        if len(rows):
            rows.sort(condition, maintain_order=True).write_csv(file, float_precision=5)


if __name__ == "__main__":
    for folder in sys.argv[1:]:
        keep(Path(folder))
    PAGE.write_text(page())
