"""A CUDA card, against all of the machine's cores and against the peers on the same card."""

import os
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import gradfold
from datasets import DATASETS, Dataset
from harness import median_seconds, print_table
from tree_trainers import Shape, fit_hessboost, gradfold_model, xgboost_settings, xgboost_types

CORES = len(os.sched_getaffinity(0))
BY_DEPTH = Shape(256, 8, threads=CORES)
CASES = [
    ("1M x 28", BY_DEPTH),
    ("100,000 x 500", BY_DEPTH),
    ("covertype", BY_DEPTH),
    ("10M x 28", BY_DEPTH),
    ("10M x 28", replace(BY_DEPTH, leaves=255, depth=0)),
]
SEGMENT_ROWS, SEGMENT_WIDTH, SEGMENT_LENGTH = 10_000_000, 64, 20


@cache
def dataset(name: str) -> Dataset:
    return DATASETS[name]()


@cache
def has_xgboost_for_cuda() -> bool:
    return bool(find_spec("xgboost") and __import__("xgboost").build_info()["USE_CUDA"])


def xgboost_on_the_card(data: Dataset, shape: Shape) -> Any:
    """It is quickest if the table is copied to the card first, and binned there."""
    import cupy
    import xgboost

    matrix = xgboost.QuantileDMatrix(*map(cupy.asarray, data.training), **xgboost_types(data))
    return xgboost.train(xgboost_settings(data, shape) | {"device": "cuda"}, matrix, shape.rounds)


def saved(model: Any) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder) / "model.gf")
        return path.read_bytes()


def ratios(actions: dict[str, Callable[[], object]], others: list[str]) -> list[str]:
    """Return the seconds of the action "cuda", and then each other's over them."""
    seconds = median_seconds(actions)
    ours = seconds["cuda"]
    return [
        f"{ours:.3f}",
        *(f"{seconds[o] / ours:.2f}" if o in seconds else "absent" for o in others),
    ]


def fit_row(data: Dataset, shape: Shape) -> list[str]:
    models: dict[str, Any] = {}

    def ours(device: str) -> None:
        models[device] = gradfold_model(data, shape, {"device": device})

    fits: dict[str, Callable[[], object]] = {one: partial(ours, one) for one in ("cuda", "cpu")}
    if has_xgboost_for_cuda():
        fits["xgboost"] = partial(xgboost_on_the_card, data, shape)
    if find_spec("_hessboost_runtime_cuda"):
        fits["hessboost"] = partial(fit_hessboost, data, shape, device="cuda")
    row = ratios(fits, ["cpu", "xgboost", "hessboost"])
    if saved(models["cuda"]) != saved(models["cpu"]):
        raise RuntimeError("the GPU's model differs from the CPU's")
    return row


def fit_rows() -> Iterator[list[str]]:
    for name, shape in CASES:
        try:
            yield [name, str(shape), *fit_row(dataset(name), shape)]
        except FileNotFoundError as error:
            yield [name, f"skipped: {error}"]


def prediction_rows() -> Iterator[list[str]]:
    """Each library predicts with trees that it grew, from rows and to results on the host."""
    data = dataset("1M x 28")
    x = data.training[0]
    model = gradfold_model(data, BY_DEPTH, {"device": "cuda"})
    predictions: dict[str, Callable[[], object]] = {"cuda": partial(model.predict_proba, x)}
    explanations: dict[str, Callable[[], object]] = {"cuda": partial(model.explain, x)}
    if has_xgboost_for_cuda():
        import cupy
        import xgboost

        booster = xgboost_on_the_card(data, BY_DEPTH)
        predictions["xgboost"] = lambda: booster.inplace_predict(cupy.asarray(x)).get()
        explanations["xgboost"] = lambda: booster.predict(
            xgboost.DMatrix(cupy.asarray(x)), pred_contribs=True
        )
    yield ["Prediction", *ratios(predictions, ["xgboost"])]
    yield ["SHAP", *ratios(explanations, ["xgboost"])]


def segment_rows() -> Iterator[list[str]]:
    """Forward plus backward. The bandwidth is that of a copy on the card, both ways counted."""
    import torch

    from gradfold.torch import segment_reduce

    segments = SEGMENT_ROWS // SEGMENT_LENGTH
    values = torch.randn(SEGMENT_ROWS, SEGMENT_WIDTH, device="cuda", requires_grad=True)
    upstream = torch.randn(segments, SEGMENT_WIDTH, device="cuda")
    unsorted = torch.randint(segments, [SEGMENT_ROWS], device="cuda")
    lengths = torch.bincount(unsorted, minlength=segments)

    def timed(forward: Callable[[], Any], backward: bool = True) -> Callable[[], None]:
        def run() -> None:
            result = forward()
            if backward:
                torch.autograd.grad(result, values, upstream)
            torch.cuda.synchronize()

        return run

    def scattered(reduce: str, ids: Any) -> Any:
        out = torch.zeros_like(upstream)
        if reduce == "sum":
            return out.index_add(0, ids, values)
        name = {"max": "amax"}.get(reduce, reduce)
        return out.scatter_reduce(
            0, ids[:, None].expand_as(values), values, name, include_self=False
        )

    for reduce in ("sum", "mean", "max"):
        for order, ids in (("sorted", unsorted.sort().values), ("unsorted", unsorted)):
            layout = {"lengths": lengths} if order == "sorted" else {"ids": ids}
            ours = partial(segment_reduce, values, reduce, num_segments=segments, **layout)
            actions = {"ours": timed(ours), "scatter": timed(partial(scattered, reduce, ids))}
            if order == "sorted":
                actions["segment"] = timed(partial(torch.segment_reduce, values, reduce, **layout))
            seconds = median_seconds(actions | {"copy": timed(values.detach().clone, False)}, 5)
            ours_seconds, copy_seconds = seconds.pop("ours"), seconds.pop("copy")
            share = (1 + 1 / SEGMENT_LENGTH) * copy_seconds / ours_seconds
            lead = min(seconds.values()) / ours_seconds
            yield [reduce, order, f"{1e3 * ours_seconds:.2f}", f"{share:.0%}", f"{lead:.2f}"]


def speed() -> None:
    """Fits are from host arrays, with binning included. Both devices must give the same bytes."""
    if "cuda:0" not in gradfold.devices():
        return print("\nSkipped gpu: no CUDA device is usable")
    print(f"\n{gradfold.devices()['cuda:0']}. Other columns than our own time are times over it.")
    header = ["Table", "Trees", "CUDA, s", f"{CORES} cores", "XGBoost", "hessboost"]
    print_table("Fitting trees on a GPU", header, fit_rows())
    print_table("1M rows on a GPU", ["Work", "CUDA, s", "XGBoost"], prediction_rows())
    header = ["Reducer", "Segments", "CUDA, ms", "Of the bandwidth", "PyTorch's best"]
    return print_table("Segment reductions on a GPU", header, segment_rows())
