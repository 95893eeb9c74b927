"""A booster's trees: the core's model, and the rest of what LightGBM's text says of them."""

import dataclasses
import functools
import json
import re
from collections.abc import Iterable
from typing import Any

from gradfold import _core
from gradfold._lightgbm_parameters import PARAMETERS
from gradfold.lightgbm._config import MULTICLASS, OF_THE_MACHINE, Config
from gradfold.lightgbm._features import as_json_label
from gradfold.lightgbm._log import LightGBMError, core_errors

Block = dict[str, str]  # the key=value lines of the header, or of one tree

_KEPT_LINES = ("objective", "feature_names", "monotone_constraints", "feature_infos")


def _split(text: str) -> tuple[Block, list[Block], str]:
    """Return the header, the trees and what follows them."""
    body, end, tail = text.replace("\r\n", "\n").partition("\nend of trees\n")
    if not end:
        raise LightGBMError("the text is not a whole LightGBM model: it has no line 'end of trees'")
    blocks: list[Block] = [{}]
    for line in filter(None, body.lstrip("\ufeff").split("\n")):
        key, _, value = line.partition("=")
        if key == "Tree":
            blocks.append({})
        else:
            blocks[-1][key] = value
    return blocks[0], blocks[1:], tail


def _joined(header: Block, blocks: list[Block]) -> str:
    def lines(block: Block) -> str:
        alone = ("tree", "average_output")
        return "".join(f"{k}\n" if k in alone else f"{k}={v}\n" for k, v in block.items())

    trees = [f"Tree={index}\n{lines(block)}\n\n" for index, block in enumerate(blocks)]
    header = {key: value for key, value in header.items() if key != "tree_sizes"}
    header["tree_sizes"] = " ".join(str(len(tree)) for tree in trees)
    return f"{lines(header)}\n{''.join(trees)}end of trees\n"


def _spelled(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(map(_spelled, value))
    if isinstance(value, bool | float):
        return repr(float(value)).removesuffix(".0")
    return " ".join(str(value).split())


def objective_line(config: Config) -> str:
    words = [config.objective]
    if config.objective in MULTICLASS:
        words.append(f"num_class:{config.outputs}")
    if config.objective in ("binary", "multiclassova"):
        words.append(f"sigmoid:{_spelled(config['sigmoid'])}")
    return " ".join([*words, "sqrt"] if config.loss_options().get("reg_sqrt") else words)


def stored_parameters(config: Config, **settled: Any) -> Block:
    """Spell the parameters that shape a model, so that the text is the same on any machine."""
    names = (name for name, one in PARAMETERS.items() if one.use in ("option", "layer"))
    values = {name: config[name] for name in names if name not in OF_THE_MACHINE}
    values |= {"objective": config.objective, "boosting": config.boosting} | settled
    return {name: _spelled(value) for name, value in values.items() if "pred" not in name}


@dataclasses.dataclass(frozen=True, eq=False)
class Trees:
    """`model` adds its trees up, and its first round holds the starting scores."""

    model: _core.Model
    shrinkages: tuple[float, ...]  # by tree: the learning rate that is part of its leaves
    averages: bool  # whether a prediction takes the mean of the rounds, as in a random forest
    header: Block  # the lines that stand in place of the core's own
    parameters: Block

    @classmethod
    def parse(cls, text: str, source: str = "the model's text") -> tuple["Trees", Any]:
        """Return the trees and the text's `pandas_categorical`."""
        header, blocks, tail = _split(text)
        lists = re.search(r"^pandas_categorical:(.*)$", tail, re.MULTILINE)
        parameters = dict(re.findall(r"^\[(\w+): (.*)\]$", tail, re.MULTILINE))
        try:
            categories = json.loads(lists[1]) if lists else None
        except ValueError:
            raise LightGBMError(f"{source}: its pandas_categorical is damaged") from None
        return cls.of_blocks(header, blocks, parameters, source), categories

    @classmethod
    def of_blocks(
        cls, header: Block, blocks: list[Block], parameters: Block, source: str = "the model"
    ) -> "Trees":
        plain = {key: value for key, value in header.items() if key != "average_output"}
        with core_errors():
            model = _core.Model(_joined(plain, blocks).encode(), source)
            shrinkages = tuple(float(block.get("shrinkage", 1)) for block in blocks)
        kept = {"objective": "custom"} | {key: header[key] for key in _KEPT_LINES if key in header}
        return cls(model, shrinkages, "average_output" in header, kept, parameters)

    @functools.cached_property
    def names(self) -> list[str]:
        return self.header["feature_names"].split(" ")

    @functools.cached_property
    def column_names(self) -> list[str]:
        """The names by which the core's model finds its features."""
        return self.model.feature_names

    @functools.cached_property
    def outputs(self) -> int:
        return _core.count_scores(self.model)

    @property
    def rounds(self) -> int:
        return len(self.shrinkages) // self.outputs

    @functools.cached_property
    def blocks(self) -> tuple[Block, list[Block]]:
        """The header and the trees of the text. The caller must not change them."""
        with core_errors():
            header, blocks, _ = _split(_core.lightgbm_text(self.model))
        for block, shrinkage in zip(blocks, self.shrinkages, strict=False):
            block["shrinkage"] = _spelled(shrinkage)
        header |= self.header | ({"average_output": ""} if self.averages else {})
        if header["objective"] == "custom":
            del header["objective"]
        return header, blocks[: len(self.shrinkages)]

    def of_rounds(self, rounds: Iterable[int]) -> "Trees":
        chosen = list(rounds)
        if chosen == list(range(self.rounds)):
            return self
        trees = (self.outputs * round + k for round in chosen for k in range(self.outputs))
        return dataclasses.replace(
            self,
            model=_core.pick_rounds(self.model, chosen, 1.0),
            shrinkages=tuple(self.shrinkages[tree] for tree in trees),
        )

    @functools.cached_property
    def predicting_model(self) -> _core.Model:
        """The model, with the mean of the rounds taken if it should be."""
        if not self.averages or self.rounds == 0:
            return self.model
        return _core.pick_rounds(self.model, list(range(self.rounds)), 1 / self.rounds)

    def with_leaves(self, values: dict[int, Iterable[float]]) -> "Trees":
        """Return a copy in which some trees, by their numbers, have other leaf values."""
        header, blocks = self.blocks
        changed = [dict(block) for block in blocks]
        for tree, leaves in values.items():
            changed[tree]["leaf_value"] = " ".join(repr(float(value)) for value in leaves)
        return Trees.of_blocks(header, changed, self.parameters)

    def reading_nan_as_zero(self) -> "Trees":
        """Return a copy whose numeric splits have no missing values."""
        header, blocks = self.blocks
        changed = [dict(block) for block in blocks]
        for block in changed:
            kinds = map(int, block["decision_type"].split())
            block["decision_type"] = " ".join(str(kind if kind & 1 else 0) for kind in kinds)
        return Trees.of_blocks(header, changed, self.parameters)

    def leaf_values(self, tree: int) -> list[float]:
        return [float(value) for value in self.blocks[1][tree]["leaf_value"].split()]

    def importances(self, importance_type: str) -> list[float]:
        if importance_type not in ("split", "gain"):
            raise ValueError(f"importance_type must be 'split' or 'gain'; got {importance_type!r}")
        return self.model.importances(importance_type == "gain")

    def text(self, importance_type: str, categories: Any) -> str:
        ranked = sorted(
            zip(self.names, self.importances(importance_type), strict=True), key=lambda x: -x[1]
        )
        return "\n".join(
            [
                _joined(*self.blocks),
                "feature_importances:",
                *(f"{name}={int(value)}" for name, value in ranked if value >= 1),
                "\nparameters:",
                *(f"[{name}: {value}]" for name, value in self.parameters.items()),
                "\nend of parameters\n",
                f"pandas_categorical:{json.dumps(categories, default=as_json_label)}\n",
            ]
        )
