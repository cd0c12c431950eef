import base64
import json
import re
import shutil
import subprocess

import numpy as np
import pytest

import grids_core as grids
from grids_core.report.tabulate import Table, text
from tests.helpers import DEMO

PROBE = """<script>onload = () => { document.title = JSON.stringify({
  images: [...document.images].map(image => image.naturalWidth > 0),
  spill: document.documentElement.scrollWidth - document.documentElement.clientWidth,
  fetched: performance.getEntriesByType("resource").length,
}) }</script>"""


def test_a_narrow_browser_shows_every_figure_without_scrolling_sideways(whole, tmp_path):
    if not (browser := shutil.which("chromium")):
        pytest.skip("needs chromium")
    page = tmp_path / "report.html"
    page.write_text((whole.results / "report.html").read_text() + PROBE)
    options = [
        "--headless",
        "--no-sandbox",
        "--window-size=500,800",
        f"--user-data-dir={tmp_path}",
        "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND",
    ]
    shown = subprocess.run(
        [browser, *options, "--dump-dom", page.as_uri()],
        capture_output=True,
        text=True,
        timeout=120,
    )
    found = json.loads(re.search("<title>(.*?)</title>", shown.stdout)[1])
    assert len(found["images"]) > 20 and all(found["images"])
    assert (found["spill"], found["fetched"]) == (0, 0)


def test_every_figure_is_a_pdf_too_and_the_audio_is_the_recording(whole, tmp_path):
    page = (whole.results / "report.html").read_text()
    assert len(list(whole.results.glob("figures/*.pdf"))) == page.count("<img")
    name, audio = re.search(
        r'<summary>([\w-]+)</summary>.*?audio/flac;base64,([^"]+)',
        page.split("<h2>Listen")[1],
        re.DOTALL,
    ).groups()
    (tmp_path / "heard.flac").write_bytes(base64.b64decode(audio))
    np.testing.assert_array_equal(
        grids.read_audio(tmp_path / "heard.flac"), grids.read_audio(DEMO / f"{name}.flac")
    )
    assert "<del>" in page.split("</audio>")[1]


def test_the_rival_detectors_are_described_when_they_ran(whole):
    assert "<code>entropy</code>" in (whole.results / "report.html").read_text()


def test_text_stays_text_in_latex():
    lines = Table.of([{"a": r"x_1 & \input{y} 5%"}], {"ΔLID": text("a")}, 1).latex().splitlines()
    assert lines[2:5:2] == [r"$\Delta$LID \\", r"x\_1 \& \textbackslash{}input\{y\} 5\% \\"]
