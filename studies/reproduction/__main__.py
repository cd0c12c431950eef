"""Rewrite the tables of docs/reproduction.md, after keeping those of any results folders named.

python -m studies.reproduction [results/benign] [results/attacks] [results/longer]
"""

import re
import sys
from pathlib import Path

from studies.reproduction.kept import keep
from studies.reproduction.sections import sections

PAGE = Path(__file__).parents[2] / "docs" / "reproduction.md"


def page() -> str:
    generated = "\n".join(sections())
    return re.sub(
        r"(?s)(?<=<!-- generated -->\n).*(?=<!-- end -->)", lambda _: generated, PAGE.read_text()
    )


if __name__ == "__main__":
    for folder in sys.argv[1:]:
        keep(Path(folder))
    PAGE.write_text(page())
