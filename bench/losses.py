"""The cases in which Gradfold is behind a peer. A rule takes every row of its tables."""

import re

from results import LEAD, Results, Table, number

LOSS = "Loss ÷ their best"
BATCH, ONE_ROW = "Batch, ns a row", "One row, µs"
# A cost or a loss within these factors of a peer's counts as level with it.
LEVEL_COST, LEVEL_LOSS = 1.005, 1.01

# Our figure over the peer's, by the name of the case.
Ratios = dict[str, float]
# The fastest peer's time over ours, by the name of the case.
Leads = dict[str, float]


def ratios(column: str, *tables: Table) -> Ratios:
    return {
        name: ratio
        for table in map(Table.cases, tables)
        for name, ratio in zip(table.names(), table.numbers(column), strict=True)
    }


def quotients(table: Table, ours: str, theirs: str) -> Ratios:
    divisors = ratios(theirs, table)
    return {name: figure / divisors[name] for name, figure in ratios(ours, table).items()}


def at_equal_options(results: Results) -> Ratios:
    """Return our loss over the lowest of any peer. Part `fit` has its other peers in brackets."""
    table = results.table
    found = ratios(LOSS, table("real"), table("real", 1), table("widths"), table("fit"))
    for name, row in zip(table("fit").names(), table("fit", 1).rows, strict=True):
        percentages = map(float, re.findall(r"\((\S+)%\)", " ".join(row)))
        found[name] = max([found[name], *(100 / (100 + each) for each in percentages)])
    return found


def ranking_shortfalls(features: Table) -> Ratios:
    """Return the best peer's NDCG over ours."""
    ranking = features.where("Work", "Ranking")
    scores = (map(float, cell.split(", ")) for cell in ranking.column("Held-out score of each"))
    pairs = zip(ranking.names(), scores, strict=True)
    return {name: max(theirs) / ours for name, (ours, *theirs) in pairs}


def lead_of_first(table: Table, column: str) -> float:
    """Return the least time in the other rows over that in the first, which is ours."""
    ours, *peers = table.numbers(column)
    return min(peers) / ours


def prediction_leads(results: Results, column: str) -> Leads:
    sizes = results.table("predict").grouped(lambda row: f"{row[0]} leaves")
    return {name: lead_of_first(size, column) for name, size in sizes.items()}


def leads_over_every_peer(results: Results) -> Leads:
    """Return each lead of part `fit` over the fastest peer. A peer that was stopped has none."""
    pairs = zip(
        ratios(LEAD, results.table("fit")).items(), results.table("fit", 1).rows, strict=True
    )
    return {
        name: min([lead, *(number(cell) for cell in row[2:] if cell[0].isdigit())])
        for (name, lead), row in pairs
    }


def leads_by_part(results: Results) -> dict[str, Leads]:
    table = results.table
    printed = {
        part: ratios(column, each)
        for part, each in results.by_name().items()
        for column in each.header
        if column.startswith(LEAD)
    }
    search = table("search").where("From", "One|Light")
    return printed | {
        "fit": leads_over_every_peer(results),
        "bag": {"a step": lead_of_first(table("bag"), "Milliseconds")},
        "dask": {"a fit": lead_of_first(table("dask"), "Seconds")},
        "search": {"the fits": lead_of_first(search, "Seconds")},
        "predict": {
            f"{work}, {name}": lead
            for work, column in (("a batch", BATCH), ("one row", ONE_ROW))
            for name, lead in prediction_leads(results, column).items()
        },
    }


def losses(results: Results) -> Table:
    fit, defaults = results.table("fit"), results.table("defaults")
    times = {
        f"More time in part `{part}`": {name: 1 / lead for name, lead in leads.items()}
        for part, leads in leads_by_part(results).items()
    }
    costs = times | {
        "More memory than LightGBM or XGBoost": quotients(fit, "Peak MB", "Their least"),
        "By default, more time than CatBoost": ratios("Time: normal", defaults),
        "By default, a larger file than CatBoost": ratios("File", defaults),
        "By default, more time for one row than CatBoost": ratios("One row", defaults),
        "With `fast`, more time than LightGBM": ratios("Time: fast", defaults),
        "With `best`, more time than CatBoost": ratios("Time: best", defaults),
    }
    scores = {
        "More loss at equal options": at_equal_options(results),
        "Lower NDCG (the peer's over ours)": ranking_shortfalls(results.table("features")),
        "By default, more loss than CatBoost": ratios("Loss: normal", defaults),
        "By default, more loss than tuned LightGBM": ratios("normal", results.table("tuned")),
        "With `fast`, more loss than LightGBM": quotients(defaults, "Loss: fast", "Loss: LightGBM"),
    }
    rows = [
        [kind, "; ".join(f"{name} ({ratio:.2f})" for name, ratio in cases.items() if ratio > level)]
        for kinds, level in ((scores, LEVEL_LOSS), (costs, LEVEL_COST))
        for kind, cases in kinds.items()
    ]
    header = ["Gradfold has", "Cases, with our figure over the peer's"]
    return Table(header, [row for row in rows if row[1]])
