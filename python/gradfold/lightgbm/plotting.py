"""LightGBM's plots. They need Matplotlib, and those of a tree need Graphviz too."""

import html
import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gradfold.lightgbm._booster import Booster
from gradfold.lightgbm._dump import Node, root_of, walk
from gradfold.lightgbm._log import warn

__all__ = [
    "create_tree_digraph",
    "plot_importance",
    "plot_metric",
    "plot_split_value_histogram",
    "plot_tree",
]

_Pair = tuple[float, float] | None
_FILLS = {1: "#ddffdd", -1: "#ffdddd", 0: "white"}  # by the direction of a monotone constraint


def _booster_of(model: Any) -> Booster:
    booster = model if isinstance(model, Booster) else getattr(model, "booster_", None)
    if not isinstance(booster, Booster):
        raise TypeError(f"booster must be a Booster or a fitted estimator; got {model!r}")
    return booster


def _pair(name: str, value: _Pair) -> _Pair:
    if value is not None and (not isinstance(value, tuple) or len(value) != 2):
        raise TypeError(f"{name} must be a tuple of 2 elements.")
    return value


def _axes(ax: Any, figsize: _Pair, dpi: int | None) -> Any:
    import matplotlib.pyplot as plt

    return ax or plt.subplots(figsize=_pair("figsize", figsize), dpi=dpi)[1]


def _literal(name: str) -> str:
    """Keep Matplotlib from reading a name as mathematics."""
    return name.replace("$", r"\$")


def _finish(ax: Any, xlim: _Pair, ylim: _Pair, grid: bool, **texts: str | None) -> Any:
    settings = texts | {"xlim": _pair("xlim", xlim), "ylim": _pair("ylim", ylim)}
    ax.set(**{name: value for name, value in settings.items() if value is not None})
    ax.grid(grid)
    return ax


def _number(value: Any, precision: int | None) -> str:
    return (
        f"{value:.{precision}f}"
        if isinstance(value, float) and precision is not None
        else str(value)
    )


def plot_importance(
    booster: Any,
    ax: Any = None,
    height: float = 0.2,
    xlim: _Pair = None,
    ylim: _Pair = None,
    title: str | None = "Feature importance",
    xlabel: str | None = "Feature importance",
    ylabel: str | None = "Features",
    importance_type: str = "auto",
    max_num_features: int | None = None,
    ignore_zero: bool = True,
    figsize: _Pair = None,
    dpi: int | None = None,
    grid: bool = True,
    precision: int | None = 3,
    **kwargs: Any,
) -> Any:
    """Draw a bar for each feature, and return Matplotlib's axes.

    Args:
        booster: A `Booster` or a fitted estimator.
        ax: The axes to draw on. Without them, a figure of `figsize` inches and `dpi` is made.
        height: The thickness of a bar.
        xlim: The ends of the axis, as a tuple. So is `ylim`.
        title: A text, or None for none. So are `xlabel` and `ylabel`.
        importance_type: "split", "gain", or "auto" for an estimator's own.
        max_num_features: How many of the most important to draw.
        ignore_zero: Whether unused features are left out.
        grid: Whether to draw grid lines.
        precision: The decimals of the bars' labels.
        **kwargs: Arguments for `barh`.

    Raises:
        ValueError: There is no feature to draw.
    """
    if importance_type == "auto":
        importance_type = getattr(booster, "importance_type", "split")
    model = _booster_of(booster)
    pairs = zip(
        model.feature_name(), model.feature_importance(importance_type).tolist(), strict=True
    )
    shown = sorted((pair for pair in pairs if pair[1] > 0 or not ignore_zero), key=lambda x: x[1])
    if not shown:
        raise ValueError("No non-zero feature importances found; ignore_zero=False draws them all")
    names, values = zip(*shown[-max(max_num_features or 0, 0) :], strict=True)
    ax = _axes(ax, figsize, dpi)
    bars = ax.barh(range(len(values)), values, height=height, **kwargs)
    ax.bar_label(bars, [_number(value, precision) for value in values], padding=3)
    ax.set_yticks(range(len(names)), map(_literal, names))
    ax.margins(x=0.15)
    xlabel = xlabel and xlabel.replace("@importance_type@", importance_type)
    return _finish(ax, xlim, ylim, grid, title=title, xlabel=xlabel, ylabel=ylabel)


def plot_split_value_histogram(
    booster: Any,
    feature: int | str,
    bins: int | str | None = None,
    ax: Any = None,
    width_coef: float = 0.8,
    xlim: _Pair = None,
    ylim: _Pair = None,
    title: str | None = "Split value histogram for feature with @index/name@ @feature@",
    xlabel: str | None = "Feature split value",
    ylabel: str | None = "Count",
    figsize: _Pair = None,
    dpi: int | None = None,
    grid: bool = True,
    **kwargs: Any,
) -> Any:
    """Draw where the trees split a feature, and return the axes.

    The arguments for the axes and their texts are those of `plot_importance`.

    Args:
        booster: A `Booster` or a fitted estimator.
        feature: Its name or position.
        bins: As for `numpy.histogram`.
        width_coef: The width of a bar, as a fraction of its bin's.
        **kwargs: Arguments for `bar`.

    Raises:
        ValueError: No tree splits the feature, or it is categorical.
    """
    counts, edges = _booster_of(booster).get_split_value_histogram(feature, bins)
    if not counts.any():
        raise ValueError(f"there is nothing to draw: feature {feature} was not used in splitting")
    ax = _axes(ax, figsize, dpi)
    ax.bar((edges[:-1] + edges[1:]) / 2, counts, width=width_coef * np.diff(edges), **kwargs)
    ax.yaxis.get_major_locator().set_params(integer=True)
    if title is not None:
        title = title.replace("@index/name@", "name" if isinstance(feature, str) else "index")
        title = title.replace("@feature@", _literal(str(feature)))
    return _finish(ax, xlim, ylim, grid, title=title, xlabel=xlabel, ylabel=ylabel)


def plot_metric(
    booster: Any,
    metric: str | None = None,
    dataset_names: Sequence[str] | None = None,
    ax: Any = None,
    xlim: _Pair = None,
    ylim: _Pair = None,
    title: str | None = "Metric during training",
    xlabel: str | None = "Iterations",
    ylabel: str | None = "@metric@",
    figsize: _Pair = None,
    dpi: int | None = None,
    grid: bool = True,
) -> Any:
    """Draw a metric by round, and return the axes.

    The arguments for the axes and their texts are those of `plot_importance`.

    Args:
        booster: A fitted estimator, or the dictionary that `record_evaluation` filled.
        metric: Its name. By default, the last.
        dataset_names: The sets to draw. By default, all.

    Raises:
        ValueError: No scores were recorded.
    """
    history = getattr(booster, "evals_result_", booster)
    if not isinstance(history, Mapping):
        raise TypeError(
            "booster must be a fitted estimator, or the dictionary of record_evaluation"
        )
    if not history:
        raise ValueError("eval results cannot be empty.")
    names = list(dataset_names or history)
    if metric is None:
        metric = list(history[names[0]])[-1]
        if len(history[names[0]]) > 1:
            warn("More than one metric available, picking one to plot.")
    curves = [history[name][metric] for name in names]
    ax = _axes(ax, figsize, dpi)
    ax.legend([ax.plot(curve)[0] for curve in curves], map(_literal, names))
    ylabel = ylabel and ylabel.replace("@metric@", _literal(metric))
    return _finish(ax, xlim, ylim, grid, title=title, xlabel=xlabel, ylabel=ylabel)


def _node_name(node: Node) -> str:
    return (
        f"split{node['split_index']}"
        if "split_index" in node
        else f"leaf{node.get('leaf_index', 0)}"
    )


def _facts(node: Node, total: int, wanted: Sequence[str], precision: int | None) -> list[str]:
    rows = node["internal_count" if "split_index" in node else "leaf_count"]
    lines = []
    for key in wanted:
        if key == "data_percentage":
            lines.append(f"{100 * rows / max(total, 1):.2f}% of data")
        elif key in node:
            lines.append(f"{_number(node[key], precision)} {key.partition('_')[2]}")
    return lines


def create_tree_digraph(
    booster: Any,
    tree_index: int = 0,
    show_info: Sequence[str] | None = None,
    precision: int | None = 3,
    orientation: str = "horizontal",
    example_case: Any = None,
    max_category_values: int = 10,
    **kwargs: Any,
) -> Any:
    """Return one tree as a `graphviz.Digraph`.

    Args:
        booster: A `Booster` or a fitted estimator.
        tree_index: The tree, counted from 0.
        show_info: Facts for each node, among split_gain, internal_value, internal_count,
            internal_weight, leaf_count, leaf_weight and data_percentage.
        precision: The decimals of the numbers.
        orientation: "horizontal" or "vertical".
        example_case: A table of one row, whose path is drawn in blue.
        max_category_values: A split with more categories lists them in a tooltip.
        **kwargs: Arguments for `graphviz.Digraph`.

    Raises:
        IndexError: There is no such tree.
    """
    import graphviz  # type: ignore[import-untyped]

    model = _booster_of(booster)
    header, blocks = model._trees.blocks
    if not 0 <= tree_index < len(blocks):
        raise IndexError("tree_index is out of range.")
    nodes = list(walk(root := root_of(blocks[tree_index])))
    path = set()
    if example_case is not None:
        if np.shape(example_case)[0] != 1:
            raise ValueError("example_case must have a single row.")
        leaf = model.predict(example_case, num_iteration=-1, pred_leaf=True)[0, tree_index]
        path.add(f"leaf{leaf}")
        for node, parent, _ in reversed(nodes):
            if parent is not None and _node_name(node) in path:
                path.add(_node_name(parent))
    directions = dict(enumerate(map(int, header.get("monotone_constraints", "").split())))
    graph = graphviz.Digraph(**kwargs)
    graph.attr("graph", rankdir="LR" if orientation == "horizontal" else "TB")
    for node, parent, _ in nodes:
        name, look = _node_name(node), {}
        if "split_index" in node:
            feature, limit = model._trees.names[node["split_feature"]], node["threshold"]
            if (
                node["decision_type"] == "=="
                and len(codes := limit.split("||")) > max_category_values
            ):
                look["tooltip"], limit = limit, "||".join([*codes[:2], "...", codes[-1]])
            sign = "=" if node["decision_type"] == "==" else "≤"
            first = f"{feature} {sign} {_number(limit, precision)}"
            fill = _FILLS[directions.get(node["split_feature"], 0)]
            look |= {"shape": "rectangle", "style": "filled", "fillcolor": fill}
        else:
            first = f"leaf {node.get('leaf_index', 0)}: {_number(node['leaf_value'], precision)}"
        lines = [first, *_facts(node, root.get("internal_count", 0), show_info or [], precision)]
        pen = {"color": "blue", "penwidth": "3"} if name in path else {"color": "black"}
        graph.node(name, f"<{'<br/>'.join(map(html.escape, lines))}>", **look, **pen)
        if parent is not None:
            graph.edge(
                _node_name(parent), name, "yes" if parent["left_child"] is node else "no", **pen
            )
    return graph


def plot_tree(
    booster: Any,
    ax: Any = None,
    tree_index: int = 0,
    figsize: _Pair = None,
    dpi: int | None = None,
    show_info: Sequence[str] | None = None,
    precision: int | None = 3,
    orientation: str = "horizontal",
    example_case: Any = None,
    **kwargs: Any,
) -> Any:
    """Draw a tree, and return the axes.

    `ax`, `figsize` and `dpi` are as for `plot_importance`, and the rest as for
    `create_tree_digraph`.
    """
    from matplotlib.image import imread

    graph = create_tree_digraph(
        booster, tree_index, show_info, precision, orientation, example_case, **kwargs
    )
    ax = _axes(ax, figsize, dpi)
    ax.imshow(imread(io.BytesIO(graph.pipe(format="png"))))
    ax.axis("off")
    return ax
