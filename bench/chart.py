"""The summary of the benchmarks as a chart in SVG."""

from collections.abc import Iterator
from html import escape

from results import Table

WIDTH, LEFT, RIGHT, TOP, STEP = 790, 290, 240, 44, 24


def shapes(rows: list[list[str]]) -> Iterator[str]:
    ranges = [[float(end) for end in ratio.split(" to ")] for _, _, ratio in rows]
    unit = (WIDTH - LEFT - RIGHT) / max(ends[-1] for ends in ranges)
    yield '<rect width="100%" height="100%" fill="white"/>'
    yield '<text x="12" y="24" font-weight="bold">Times as fast as the peer, on 2 cores</text>'
    for index, ((work, peer, ratio), ends) in enumerate(zip(rows, ranges, strict=True)):
        y = TOP + index * STEP
        yield f'<text x="{LEFT - 8}" y="{y + 13}" text-anchor="end">{escape(work)}</text>'
        for end, colour in ((ends[-1], "#a8c8ea"), (ends[0], "#2166ac")):
            yield f'<rect x="{LEFT}" y="{y}" width="{end * unit:.1f}" height="17" fill="{colour}"/>'
        label = f'{ratio} <tspan fill="#666">× {escape(peer)}</tspan>'
        yield f'<text x="{LEFT + ends[-1] * unit + 6:.1f}" y="{y + 13}">{label}</text>'
    bottom = TOP + len(rows) * STEP
    yield f'<path d="M{LEFT + unit:.1f} {TOP - 4}V{bottom}" stroke="#d6604d" stroke-dasharray="3"/>'
    yield f'<text x="{LEFT + unit - 4:.1f}" y="{bottom + 14}" fill="#666">1: the peer</text>'


def chart(summary: Table) -> str:
    """Each row has the work, the peer, and a ratio or a range such as "2.1 to 3"."""
    rows = summary.rows
    size = f'viewBox="0 0 {WIDTH} {TOP + (len(rows) + 1) * STEP}" width="{WIDTH}"'
    font = 'font-family="sans-serif" font-size="13"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>'
    return "\n".join([opening, *shapes(rows), "</svg>\n"])
