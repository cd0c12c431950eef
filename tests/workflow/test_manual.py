"""The manual's examples, in a folder that has the demo's speech and a finished small study.

Blocks marked `sh` and `python` are run, with workflows as dry runs. Those marked `shell` install,
take hours or need a cluster; .ci/run covers the README's.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
DRY = """grids() {
  if [ "$1" = run ]; then command grids run -n "${@:2}"; else command grids "$@"; fi
}
"""


def blocks(page, language):
    return re.findall(rf"^ *```{language}\n(.*?)^ *```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p, "(?:sh|python)")], ids=lambda p: p.name
)
def test_examples_run(page, whole, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(whole.folder, tmp_path / "copy", symlinks=True))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    run = subprocess.run(
        ["bash", "-ec", DRY + "".join(blocks(page, "sh"))], capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    exec("".join(blocks(page, "python")), {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
            ]
