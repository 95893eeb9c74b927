"""Write the benchmarks' output into docs/benchmarks.md, the chart and the README.

    publish.py [FOLDER]

The output is kept in bench/output, and parts in FOLDER replace those there. In a page, a line such
as `<!-- figure real -->` stands above the table or paragraph that it names in figures.py.
"""

import re
import sys
from pathlib import Path

from chart import chart
from figures import figures, summary
from harness import ROOT
from results import Results, without_chatter
from run import FOR_LARGE_MACHINES

KEPT = ROOT / "bench" / "output"
PAGES = [ROOT / "docs" / "benchmarks.md", ROOT / "README.md"]


def filled(page: str, results: Results) -> str:
    blocks = figures(results)
    marked = r"(<!-- figure (\S+) -->\n)(?:.+\n)*"
    return re.sub(marked, lambda match: f"{match[1]}{blocks[match[2]]}\n", page)


def main() -> None:
    paths = [path for folder in (KEPT, *map(Path, sys.argv[1:])) for path in folder.glob("*.md")]
    files = {path.stem: path for path in paths if path.stem not in FOR_LARGE_MACHINES}
    try:
        results = Results(files)
    except ValueError as error:
        sys.exit(str(error))
    texts = {page: filled(page.read_text(), results) for page in PAGES}
    texts[ROOT / "docs" / "speed.svg"] = chart(summary(results))
    texts |= {KEPT / path.name: without_chatter(path.read_text()) for path in files.values()}
    for path, text in texts.items():
        path.write_text(text)


if __name__ == "__main__":
    main()
