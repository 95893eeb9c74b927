"""One forest, predicted by Gradfold and by the libraries that it exports to."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from datasets import interactions
from harness import THREADS, median_seconds, print_table
from tree_trainers import Predict, Shape, gradfold_model

# From the model, its LightGBM file and a thread count, to the chance of class 1.
Load = Callable[[Any, Path, int], Predict]


def load_gradfold(model: Any, path: Path, threads: int) -> Predict:
    return model.set_params(n_jobs=threads).predict_proba


def load_lightgbm(model: Any, path: Path, threads: int) -> Predict:
    import lightgbm

    return partial(lightgbm.Booster(model_file=path).predict, num_threads=threads)


def load_lleaves(model: Any, path: Path, threads: int) -> Predict:
    import lleaves

    compiled = lleaves.Model(model_file=str(path))
    compiled.compile(cache=str(path.with_suffix(".o")))
    return partial(compiled.predict, n_jobs=threads)


def load_tl2cgen(model: Any, path: Path, threads: int) -> Predict:
    import tl2cgen
    import treelite

    library = path.with_suffix(".so")
    if not library.exists():
        forest = treelite.frontend.load_lightgbm_model(str(path))
        tl2cgen.export_lib(forest, "gcc", library, {"parallel_comp": 8, "quantize": 1})
    predictor = tl2cgen.Predictor(library, nthread=threads)
    return lambda x: predictor.predict(tl2cgen.DMatrix(x))


def load_onnx(model: Any, path: Path, threads: int) -> Predict:
    import onnxruntime

    model.export(path.with_suffix(".onnx"), to="onnx")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(path.with_suffix(".onnx"), options)
    given = session.get_inputs()[0].name
    return lambda x: session.run(["probabilities"], {given: x})[0]


# With the type of number that each takes without converting.
LIBRARIES: dict[str, tuple[Load, type]] = {
    "Gradfold": (load_gradfold, np.float32),
    "lleaves": (load_lleaves, np.float64),
    "tl2cgen": (load_tl2cgen, np.float64),
    "ONNX Runtime": (load_onnx, np.float32),
    "LightGBM": (load_lightgbm, np.float32),
}


def each_row(predict: Predict, rows: list[np.ndarray]) -> None:
    for row in rows:
        predict(row)


def prediction_rows(folder: Path, leaves: int) -> Iterator[list[str]]:
    data = interactions(250_000)
    model = gradfold_model(data, Shape(leaves))
    path = folder / f"{leaves}.txt"
    model.export(path, to="lightgbm")
    table = np.random.default_rng(1).standard_normal((500_000, 28), dtype=np.float32)
    wanted = model.predict_proba(table[:2000])[:, 1]
    batches, singles = {}, {}
    for name, (load, dtype) in LIBRARIES.items():
        x = table.astype(dtype)
        try:
            batches[name] = partial(load(model, path, THREADS), x)
        except (ImportError, AttributeError) as error:
            print(f"\nSkipped {name}: {error}")
            continue
        # One thread is the peers' faster way for one row.
        alone = load(model, path, THREADS if name == "Gradfold" else 1)
        np.testing.assert_allclose(alone(x[:2000]).reshape(2000, -1)[:, -1], wanted, atol=1e-5)
        # A different row each call, so that no branch predictor learns the path.
        singles[name] = partial(each_row, alone, [x[i : i + 1] for i in range(5000)])
    batch, single = median_seconds(batches), median_seconds(singles)
    for name in batches:
        yield [
            str(leaves),
            name,
            f"{batch[name] / len(table) * 1e9:,.0f}",
            f"{batch[name] / batch['Gradfold']:.1f}",
            f"{single[name] / 5000 * 1e6:.1f}",
            f"{single[name] / single['Gradfold']:.1f}",
        ]


def speed() -> None:
    """Batches and single rows, from Python."""
    header = ["Leaves", "Library", "Batch, ns a row", "÷ Gradfold's", "One row, µs", "÷ Gradfold's"]
    with tempfile.TemporaryDirectory() as folder:
        rows = [row for leaves in (31, 255) for row in prediction_rows(Path(folder), leaves)]
    print_table("Prediction", header, rows)
