"""Trees as nested dictionaries, and as the rows of a frame."""

from collections.abc import Iterator
from typing import Any

from gradfold.lightgbm._trees import Block, Trees

Node = dict[str, Any]


def _categories(block: Block, which: int) -> str:
    bounds = [int(bound) for bound in block["cat_boundaries"].split()]
    words = [
        int(word) for word in block["cat_threshold"].split()[bounds[which] : bounds[which + 1]]
    ]
    codes = (
        32 * at + bit
        for at, word in enumerate(words)
        if word
        for bit in range(32)
        if word >> bit & 1
    )
    return "||".join(map(str, codes))


def _leaves(block: Block, lists: dict[str, list[float]]) -> list[Node]:
    leaves: list[Node] = [
        {"leaf_index": index, "leaf_value": value, "leaf_weight": weight, "leaf_count": int(count)}
        for index, (value, weight, count) in enumerate(
            zip(lists["leaf_value"], lists["leaf_weight"], lists["leaf_count"], strict=True)
        )
    ]
    if block.get("is_linear") == "1":
        first = 0
        for leaf, constant, count in zip(
            leaves, lists["leaf_const"], lists["num_features"], strict=True
        ):
            own = slice(first, first := first + int(count))
            leaf["leaf_const"] = constant
            leaf["leaf_features"] = [int(feature) for feature in lists["leaf_features"][own]]
            leaf["leaf_coeff"] = lists["leaf_coeff"][own]
    if len(leaves) == 1:
        del leaves[0]["leaf_index"], leaves[0]["leaf_weight"]
    return leaves


def root_of(block: Block) -> Node:
    """Return the root of one tree, with its children within it."""
    lists = {key: [float(word) for word in value.split()] for key, value in block.items()}
    leaves = _leaves(block, lists)
    nodes: list[Node] = []
    for index, threshold in enumerate(lists["threshold"]):
        decision = int(lists["decision_type"][index])
        nodes.append(
            {
                "split_index": index,
                "split_feature": int(lists["split_feature"][index]),
                "split_gain": lists["split_gain"][index],
                "threshold": _categories(block, int(threshold)) if decision & 1 else threshold,
                "decision_type": "==" if decision & 1 else "<=",
                "default_left": bool(decision & 2),
                "missing_type": ("None", "Zero", "NaN")[decision >> 2],
                "internal_value": lists["internal_value"][index],
                "internal_weight": lists["internal_weight"][index],
                "internal_count": int(lists["internal_count"][index]),
            }
        )
    for side in ("left_child", "right_child"):
        for node, child in zip(nodes, map(int, lists[side]), strict=True):
            node[side] = nodes[child] if child >= 0 else leaves[~child]
    return nodes[0] if nodes else leaves[0]


def walk(root: Node) -> Iterator[tuple[Node, Node | None, int]]:
    """Give each node with its parent and its depth from 1, the left side before the right."""
    waiting: list[tuple[Node, Node | None, int]] = [(root, None, 1)]
    while waiting:
        yield (entry := waiting.pop())
        node, _, depth = entry
        if "split_index" in node:
            waiting += [(node[side], node, depth + 1) for side in ("right_child", "left_child")]


def _feature_info(text: str) -> Node:
    if text.startswith("["):
        low, high = (float(bound) for bound in text[1:-1].split(":"))
        # JSON has no infinity.
        return {"min_value": max(low, -1e300), "max_value": min(high, 1e300), "values": []}
    codes = [int(code) for code in text.split(":")]
    return {"min_value": min(codes), "max_value": max(codes), "values": codes}


def dump(trees: Trees, importance_type: str) -> Node:
    header, blocks = trees.blocks
    counts = ("num_class", "num_tree_per_iteration", "label_index", "max_feature_idx")
    infos = zip(trees.names, header["feature_infos"].split(), strict=True)
    importances = zip(trees.names, trees.importances(importance_type), strict=True)
    return {
        "name": "tree",
        "version": header["version"],
        **{key: int(header[key]) for key in counts},
        **({"objective": header["objective"]} if "objective" in header else {}),
        "average_output": trees.averages,
        "feature_names": list(trees.names),
        "monotone_constraints": [int(x) for x in header.get("monotone_constraints", "").split()],
        "feature_infos": {name: _feature_info(info) for name, info in infos if info != "none"},
        "tree_info": [
            {
                "tree_index": index,
                "num_leaves": int(block["num_leaves"]),
                "num_cat": int(block["num_cat"]),
                "shrinkage": float(block["shrinkage"]),
                "tree_structure": root_of(block),
            }
            for index, block in enumerate(blocks)
        ],
        "feature_importances": {name: int(value) for name, value in importances if value >= 1},
    }


def node_rows(trees: Trees) -> Iterator[Node]:
    """Give a row for each node of each tree."""
    for index, block in enumerate(trees.blocks[1]):
        for node, parent, depth in walk(root_of(block)):
            splits = "split_index" in node
            sums = "internal" if splits else "leaf"
            yield {
                "tree_index": index,
                "node_depth": depth,
                "node_index": _label(index, node),
                "left_child": _label(index, node.get("left_child")),
                "right_child": _label(index, node.get("right_child")),
                "parent_index": _label(index, parent),
                "split_feature": trees.names[node["split_feature"]] if splits else None,
                **{key: node.get(key) for key in ("split_gain", "threshold", "decision_type")},
                "missing_direction": ("right", "left")[node["default_left"]] if splits else None,
                "missing_type": node.get("missing_type"),
                "value": node[f"{sums}_value"],
                "weight": node.get(f"{sums}_weight"),
                "count": node[f"{sums}_count"] if splits or parent else None,
            }


def _label(tree: int, node: Node | None) -> str | None:
    if node is None:
        return None
    if "split_index" in node:
        return f"{tree}-S{node['split_index']}"
    return f"{tree}-L{node.get('leaf_index', 0)}"
