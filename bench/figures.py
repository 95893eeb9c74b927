"""Every measured figure of the manual and the README, drawn from the benchmarks' output."""

import math
import re
from collections.abc import Callable, Iterable

from losses import BATCH, ONE_ROW, leads_over_every_peer, losses, prediction_leads
from results import LEAD, Results, Row, Table, number


def span(ratios: Iterable[float]) -> str:
    ordered = sorted(ratios)
    return " to ".join(dict.fromkeys(f"{end:.1f}" for end in (ordered[0], ordered[-1])))


def ranges(table: Table, title: str, name_of: Callable[[Row], str], first: str = LEAD) -> Table:
    """Join the rows of each name into one, with the range of each column from `first` on."""
    columns = table.header[table.header.index(first) :]

    def cell(group: Table, column: str) -> str:
        cells = sorted((cell.split()[0] for cell in group.column(column)), key=number)
        return " to ".join(dict.fromkeys([cells[0], cells[-1]]))

    groups = table.grouped(name_of).items()
    rows = [[name, *(cell(group, column) for column in columns)] for name, group in groups]
    return Table([title, *columns], rows)


def family(row: Row) -> str:
    """Name the kind of work in a row of part `threads`, where presets are in lower case."""
    if row[0].islower():
        return "Chess nets" if row[0].startswith("nnue") else "Image nets"
    return row[0].partition(",")[0]


def summary(results: Results) -> Table:
    def leads(part: str, column: str = "", pattern: str = "") -> list[float]:
        table = results.table(part).cases()
        return (table.where(column, pattern) if column else table).numbers(LEAD)

    real = leads("real") + results.table("real", 1).cases().numbers(LEAD)
    seeded = [*leads("widths"), *leads_over_every_peer(results).values()]
    sums = results.table("segments").where("Reducer", "sum|mean").where("Width", "64|72")
    bag = results.table("bag").where("Library", "FBGEMM").numbers("÷ Gradfold's")
    boosters, predictors = "the fastest booster", "the fastest predictor"
    rows = [
        ("Fitting trees to real tables", boosters, real),
        ("Fitting trees to seeded tables", boosters, seeded),
        ("Predicting a batch", predictors, [*prediction_leads(results, BATCH).values()]),
        ("Predicting one row", predictors, [*prediction_leads(results, ONE_ROW).values()]),
        ("Reading CSV", "PyArrow", leads("reading")),
        ("Training chess nets", "PyTorch", leads("nnue")),
        ("Training image nets", "PyTorch", leads("images")),
        ("Training graph networks", "PyTorch", leads("graphs", "Work", "A step")),
        ("Softmax within segments", "PyTorch", leads("graphs", "Work", ".*softmax")),
        ("Segment sums and means of wide rows", "PyTorch", sums.numbers(LEAD)),
        ("Training an embedding bag", "FBGEMM", bag),
    ]
    return Table(["Work", "Peer", LEAD], [[work, peer, span(each)] for work, peer, each in rows])


def traffic(results: Results) -> Table:
    """Estimate a tree's traffic on more machines, from what each of two ranks sent."""
    features, megabytes_a_millisecond = 28, 1.25
    histograms = 2 * results.table("mpi", 1).numbers("MB a tree")[0]

    def row(machines: int) -> Row:
        sent = histograms * (machines - 1) / machines
        received = histograms * math.ceil(features / machines) / features * (machines - 1)
        figures = (machines, sent, received, received / megabytes_a_millisecond)
        return [f"{figure:.0f}" for figure in figures]

    header = ["Machines", "Each sends, MB a tree", "The busiest receives", "At 10 Gbit/s, ms"]
    return Table(header, [row(machines) for machines in (2, 16, 128)])


def matches(results: Results) -> str:
    [[points]] = results.table("match").rows
    [[wins, draws, lost, elo, interval]] = results.table("material").rows
    return (
        f"In Stockfish 15.1 at 2,000 nodes a move, `nnue-sf15` took {points} points of 100 from an "
        "untrained net. In the example engine\nat 5,000 nodes, `nnue-768` won "
        f"{wins} games, drew {draws} and lost {lost} against counting material: {elo} Elo, with a "
        f"95% interval of {interval}."
    )


def headline(results: Results) -> str:
    defaults = results.table("defaults")
    real = len(defaults.where("Table", r"(?!\*|.*seeded)").rows)
    median, mean = (defaults.where("Table", rf"\*\*{name}") for name in ("Median", "All"))
    return (
        f"On {real} real tables, a fit with no options has {median.column('Loss: normal')[0]} of "
        f"CatBoost's loss on the median table, and {mean.column('Loss: normal')[0]} in\n"
        f"geometric mean, in {mean.numbers('Time: normal')[0]:.0%} of its processor time."
    )


def figures(results: Results) -> dict[str, object]:
    """Return what a page may name: the parts' own tables, extracts of them, and summaries."""
    table = results.table
    real, small = table("real"), table("real", 1)
    of_small = [f"**{len(small.cases().rows)} small tables**", *small.means().rows[0][1:]]
    return results.by_name() | {
        "setting": re.sub(r"commit (\w+)", r"commit `\1`", results.setting),
        "summary": summary(results),
        "losses": losses(results),
        "headline": headline(results),
        "real": Table(real.header, [*real.rows, of_small]),
        "widths": table("widths").cases().without("Trees"),
        "defaults": table("defaults").means().without("Rows"),
        "tuned": table("tuned").means().without("Rows"),
        "categories": table("categories").means(),
        "predict": table("predict").without("÷ Gradfold's"),
        "to-loss": table("to-loss").without("Goal"),
        "search": table("search").without("Seconds"),
        "dask": table("dask").without("Seconds"),
        "conv": table("conv").without("Gradfold, ms"),
        "traffic": traffic(results),
        "segments": ranges(
            table("segments"),
            "Width and rows",
            lambda row: f"{row[1] if int(row[1]) > 8 else '1 to 8'}, {row[2]}",
        ),
        "graphs": ranges(
            table("graphs"), "Work", lambda row: re.sub(r".*softmax.*, ", "Softmax, ", row[0])
        ),
        "positions": table("positions").transposed(),
        "threads": ranges(table("threads"), "Work", family, "1 thread"),
        "slicing": table("slicing").transposed(),
        "matches": matches(results),
    }
