"""results/report.html: one file that opens offline, with whatever tables the results folder has."""

from pathlib import Path

from grids_core.report.canvas import Gallery
from grids_core.report.html import write_page
from grids_core.report.signatures import signature_section
from grids_core.report.study import study_section


def write_report(results: Path) -> None:
    tables, gallery = results / "tables", Gallery(results)
    sections = {
        "study": study_section(tables, gallery),
        "signatures": signature_section(tables, gallery),
    }
    gallery.remove_outdated()
    write_page(results / "report.html", "report.html", **sections)
