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
from results import Results
from run import FOR_LARGE_MACHINES

KEPT = ROOT / "bench" / "output"
PAGES = [ROOT / "docs" / "benchmarks.md", ROOT / "README.md"]


def filled(page: str, blocks: dict[str, object]) -> str:
    marked = r"(<!-- figure (\S+) -->\n)(?:.+\n)*"
    return re.sub(marked, lambda match: f"{match[1]}{blocks[match[2]]}\n", page)


def main() -> None:
    paths = [path for folder in (KEPT, *map(Path, sys.argv[1:])) for path in folder.glob("*.md")]
    files = {path.stem: path for path in paths if path.stem not in FOR_LARGE_MACHINES}
    try:
        results = Results(files)
    except ValueError as error:
        sys.exit(str(error))
    blocks = figures(results)
    texts = {page: filled(page.read_text(), blocks) for page in PAGES}
    texts[ROOT / "docs" / "speed.svg"] = chart(summary(results))
    texts |= {KEPT / f"{part}.md": text for part, text in results.texts.items()}
    for path, text in texts.items():
        path.write_text(text)


if __name__ == "__main__":
    main()
