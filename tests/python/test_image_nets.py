import gzip
import pickle
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import gradfold
from gradfold import Graph, Net, NetClassifier, NetRegressor


@pytest.fixture(scope="module")
def fashion():
    folder = Path("/usr/share/datasets/fashion-mnist")
    if not folder.is_dir():
        pytest.skip("dataset-fashion-mnist is not installed")

    def read(name, header):
        return np.frombuffer(
            gzip.decompress((folder / f"{name}-ubyte.gz").read_bytes()), "u1", offset=header
        )

    return {
        part: (read(f"{part}-images-idx3", 16).reshape(-1, 28, 28), read(f"{part}-labels-idx1", 8))
        for part in ("train", "t10k")
    }


def in_onnx(model, path, inputs):
    model.export(path, "onnx")
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path)
    return dict(
        zip(
            (output.name for output in session.get_outputs()),
            session.run(None, inputs),
            strict=True,
        )
    )


def test_cnn_learns_fashion_mnist_with_its_defaults(fashion, tmp_path):
    model = NetClassifier(net="cnn").fit(*fashion["train"])
    assert len(model.evals_result_["training"]["loss"]) == 5
    assert model.score(*fashion["t10k"]) >= 0.915
    images = fashion["t10k"][0][:300]
    theirs = in_onnx(model, tmp_path / "m.onnx", {"input": images[:, None].astype("f4")})
    np.testing.assert_allclose(theirs["probabilities"], model.predict_proba(images), atol=1e-5)
    assert np.array_equal(theirs["label"], model.predict(images))


def test_the_form_of_the_array_and_the_threads_do_not_reach_the_model(fashion, tmp_path):
    grey, labels = (array[:200] for array in fashion["train"])
    colour = np.stack([grey, 255 - grey, grey // 2], 1)
    forms = {1: colour, 2: colour.astype(float), 3: colour.transpose(0, 2, 3, 1), 8: list(colour)}
    for threads, images in forms.items():
        model = NetClassifier(net="lenet", epochs=2, flip=True, shift=2, n_jobs=threads)
        model.fit(images, labels, eval_set=[(images, labels)]).save(tmp_path / f"{threads}.gf")
        assert (tmp_path / f"{threads}.gf").read_bytes() == (tmp_path / "1.gf").read_bytes()
    for again in (gradfold.load(tmp_path / "1.gf"), pickle.loads(pickle.dumps(model))):
        assert np.array_equal(again.predict_proba(colour), model.predict_proba(colour))
    with pytest.raises(ValueError, match=r"are 3 × 28 × 27 .* but the net's are 3 × 28 × 28"):
        model.predict(colour[..., 1:])
    with pytest.raises(ValueError, match="row 1: the image has a value that is NaN"):
        model.predict(colour[:2] * [[[[1]]], [[[np.nan]]]])


def test_flips_and_shifts_teach_what_the_images_alone_do_not():
    labels = np.arange(400) % 2
    images = np.zeros((400, 9, 9))
    images[:, 4, 2] = 1 + labels
    graph = Graph().add("x", "image").add("flat", "flatten").add("h", "dense", size=32)
    graph.add("r", "relu").add("out", "dense")

    def scores(**options):
        model = NetRegressor(net=graph, epochs=150, learning_rate=0.01, **options).fit(
            images, labels
        )
        moved = (images[..., ::-1], np.roll(images, (1, -1), (1, 2)))
        return [model.score(other, labels) > 0.8 for other in moved]

    assert scores() == [False, False]
    assert scores(flip=True) == [True, False]
    assert scores(shift=1) == [False, True]


def test_an_autoencoder_gives_back_images_of_any_size_and_can_denoise(fashion, tmp_path):
    images = fashion["train"][0][:3000, :27, :26]
    model = NetRegressor(net="autoencoder", batch_size=8, flip=True).fit(
        images, eval_set=[(images[:99], None)]
    )
    back = model.predict(images[:99])
    error = np.sqrt(np.mean((back - images[:99]) ** 2))
    assert error == pytest.approx(model.best_score_["valid_0"]["rmse"])
    assert error < 0.25 * images.std()
    theirs = in_onnx(model, tmp_path / "m.onnx", {"input": images[:99, None].astype("f4")})
    np.testing.assert_allclose(theirs["prediction"][:, 0], back, atol=1e-3)

    noisy = images + np.random.default_rng(0).normal(0, 80, images.shape)
    cleaned = NetRegressor(net="autoencoder", batch_size=8).fit(noisy, images).predict(noisy)
    assert np.std(cleaned - images) < 40
    with pytest.raises(ValueError, match="does not make images"):
        NetRegressor(net="cnn").fit(images)


def test_onnx_runtime_reproduces_every_image_layer(tmp_path):
    graph = Graph().add("x", "image", shape=(4, 11, 9))
    graph.add("a", "conv", size=6, kernel=(2, 3), stride=(2, 1), padding=(1, 0, -1, 2), groups=2)
    graph.add("b", "group_norm", groups=3).add("c", "tanh")
    graph.add(
        "d",
        "conv_transpose",
        like="x",
        kernel=(2, 3),
        stride=(2, 1),
        padding=(1, -2),
        groups=2,
        tie="a",
    )
    graph.add("e", "add", ["d", "x"], scales=[2, -1]).add(
        "f", "conv", size=5, kernel=2, dilation=2, shared=True
    )
    graph.add("g", "max_pool", kernel=3, stride=2, padding=1).add(
        "h", "average_pool", kernel=2, padding=1
    )
    graph.add("i", "flatten").add("j", "global_max_pool", "g").add("k", "global_average_pool", "b")
    graph.add("l", "concat", ["i", "j", "k"]).add("m", "dense", size=24).add(
        "n", "reshape", shape=(2, 3, 4)
    )
    net = Net(graph, learning_rate=0.05)
    inputs = {"x": np.random.default_rng(0).normal(size=(5, 4, 11, 9)).astype("f4")}
    net.step(inputs, np.ones((5, 2, 3, 4)))
    np.testing.assert_allclose(
        in_onnx(net, tmp_path / "m.onnx", inputs)["raw"], net.predict(inputs), atol=1e-5
    )


@pytest.mark.parametrize("reducer", ["sum", "mean", "max", "min", "logsumexp", "logmeanexp"])
def test_onnx_runtime_reproduces_every_sparse_layer(tmp_path, reducer):
    graph = (
        Graph().add("a", "indices", size=9).add("b", "indices", size=9).add("k", "indices", size=3)
    )
    graph.add("s", "sparse", ["a", "b"], size=4, init=1).add("q", "squared_clipped_relu")
    graph.add("bag", "bag", "a", size=4, reducer=reducer, tie="s").add(
        "part", "slice", "q", offset=3, size=4
    )
    graph.add("p", "product", ["bag", "part"], scale=3).add(
        "c", "concat", ["p", "bag", "part", "p"]
    )
    graph.add("pairs", "pairwise", scale=2).add("d", "dense", size=6, bucket="k")
    net = Net(graph.add("g", "sigmoid").add("o", "select", bucket="k"))
    rng = np.random.default_rng(0)
    inputs = {
        "a": rng.integers(-9, 9, (40, 3)).clip(-1),
        "b": rng.integers(9, size=(40, 2)),
        "k": rng.integers(3, size=(40, 1)),
    }
    np.testing.assert_allclose(
        in_onnx(net, tmp_path / "m.onnx", inputs)["raw"], net.predict(inputs), atol=1e-5
    )


def test_onnx_runtime_reproduces_a_weighted_bag(tmp_path):
    net = Net(Graph().add("a", "indices", size=9, weighted=True).add("bag", "bag", size=4))
    rng = np.random.default_rng(0)
    lists, weights = rng.integers(9, size=(20, 3)), rng.random((20, 3), np.float32)
    lists[::2, 2] = -1
    wanted = (net.state_dict()["bag.weight"][lists] * (weights * (lists >= 0))[..., None]).sum(
        axis=1
    )
    got = in_onnx(net, tmp_path / "m.onnx", {"a": lists, "a.weights": weights})["raw"]
    np.testing.assert_allclose(got, wanted, atol=1e-6)


def test_onnx_runtime_reproduces_a_table_net(mixed, tmp_path):
    frame, targets = mixed
    model = NetRegressor(epochs=2).fit(frame, 50 + targets["regression"])
    codes = frame.assign(few=frame["few"].cat.codes, many=frame["many"].cat.codes).to_numpy("f4")
    theirs = in_onnx(model, tmp_path / "m.onnx", {"input": codes})
    np.testing.assert_allclose(theirs["prediction"][:, 0], model.predict(frame), atol=1e-4)


@pytest.mark.parametrize(("trained", "given"), [(1, 1 / 255), (1 / 255, 1)])
def test_images_in_another_range_are_refused(trained, given):
    images = np.random.default_rng(0).integers(0, 256, (40, 16, 16))
    model = gradfold.NetClassifier(net="mlp", epochs=1).fit(images * trained, np.arange(40) % 2)
    assert len(model.predict(np.zeros((1, 16, 16)))) == 1
    with pytest.raises(ValueError, match="scale them as the training images were"):
        model.predict(images[:1] * given)


def test_onnx_runtime_reproduces_normalisation_and_folds_it_into_filters(tmp_path):
    graph = Graph().add("x", "image", shape=(2, 8, 8)).add("raw", "batch_norm")
    graph.add("a", "conv", size=16, kernel=3, padding=1).add("an", "batch_norm").add("ar", "relu")
    graph.add("b", "conv", size=16, kernel=3, padding=1, bias=False).add("bn", "batch_norm")
    graph.add("c", "conv", size=16, kernel=1).add("cn", "batch_norm").add("s", "add", ["c", "cn"])
    graph.add("l", "layer_norm").add("g", "global_average_pool").add("v", "batch_norm")
    net = Net(graph.add("w", "layer_norm"), learning_rate=0.03)
    rng = np.random.default_rng(0)
    x = rng.normal(3, 2, (20, 2, 8, 8)).astype("f4")
    for _ in range(30):
        net.step({"x": x}, rng.normal(size=(20, 16)))
    theirs = in_onnx(net, tmp_path / "m.onnx", {"x": x})["raw"]
    np.testing.assert_allclose(theirs, net.predict({"x": x}), atol=2e-3)
    assert np.array_equal(net.predict({"x": x[3:4]}), net.predict({"x": x})[3:4])
    stored = {tensor.name for tensor in onnx.load(tmp_path / "m.onnx").graph.initializer}
    assert stored & {"a.weight", "b.weight", "c.weight"} == {"c.weight"}


def test_a_classifier_of_signals_from_the_array_to_onnx(tmp_path):
    rng = np.random.default_rng(0)
    pace = rng.integers(1, 4, 601)
    waves = np.sin(pace[:, None] * np.arange(64) / 4 + rng.uniform(0, 7, (601, 1)))
    signals = np.stack([waves, rng.normal(500, 100, waves.shape)], 1).astype("f4")
    graph = Graph().add("x", "signal").add("scaled", "batch_norm", norm_epsilon=1e-12)
    graph.add("c", "conv1d", size=8, kernel=9).add("n", "batch_norm").add("r", "relu")
    graph.add("p", "max_pool1d", kernel=4).add("g", "global_average_pool").add("out", "dense")
    model = NetClassifier(net=graph, epochs=25, batch_size=50, learning_rate=0.02)
    assert model.fit(signals, pace).score(signals, pace) > 0.95
    assert model.state_dict()["c.weight"].shape == (8, 2, 9)
    theirs = in_onnx(model, tmp_path / "m.onnx", {"input": signals})
    np.testing.assert_allclose(theirs["probabilities"], model.predict_proba(signals), atol=1e-3)
    with pytest.raises(ValueError, match="this net reads signals"):
        model.set_params(shift=1).fit(signals, pace)


def test_an_autoencoder_of_signals():
    waves = np.sin(np.random.default_rng(0).uniform(0, 7, (200, 3, 1)) + np.arange(20) / 3)
    halving = {"kernel": 4, "stride": 2, "padding": 1}
    graph = Graph().add("x", "signal").add("down", "conv1d", size=8, **halving)
    graph.add("up", "conv_transpose1d", like="x", **halving)
    model = NetRegressor(net=graph, epochs=100, batch_size=20, learning_rate=0.01).fit(waves)
    assert np.abs(pickle.loads(pickle.dumps(model)).predict(waves) - waves).mean() < 0.02


def test_a_net_that_makes_signals_gives_two_axes(tmp_path):
    graph = Graph().add("x", "signal", shape=(2, 9)).add("c", "conv1d", size=3, kernel=2)
    net, x = Net(graph.add("p", "average_pool1d", kernel=2)), np.ones((5, 2, 9), "f4")
    theirs = in_onnx(net, tmp_path / "m.onnx", {"x": x})["raw"]
    assert theirs.shape == (5, 3, 4)
    np.testing.assert_allclose(net.predict({"x": x}), theirs, atol=1e-6)
    with pytest.raises(ValueError, match="takes a signal, but its input is an image of 1 × 2 × 9"):
        Net(Graph().add("x", "image", shape=(2, 9)).add("c", "conv1d", size=3, kernel=2))


def test_running_statistics_survive_a_lone_row_and_a_step_that_fails():
    net = Net(Graph().add("x", "input", size=1).add("n", "batch_norm", norm_momentum=1))
    net.step({"x": [[1], [3], [8]]}, [[0], [0], [0]])
    net.step({"x": [[100]]}, [[0]])
    with pytest.raises(ValueError, match="the loss became"):
        net.step({"x": [[3e38], [-3e38]]}, [[0], [0]])
    weights = net.state_dict()
    assert (weights["n.running_mean"], weights["n.running_var"]) == (4, 13)
    with pytest.raises(ValueError, match="is a variance, but holds -1"):
        net.load_state_dict(weights | {"n.running_var": [-1]})


@pytest.mark.parametrize(("classes", "wanted"), [(2, 0.85), (3, 0.8)])
def test_smoothed_labels_are_what_the_net_learns(classes, wanted):
    labels = np.arange(600) % classes
    x = np.eye(classes)[labels]
    model = NetClassifier(label_smoothing=0.3, epochs=60).fit(x, labels)
    assert model.predict_proba(x)[np.arange(600), labels] == pytest.approx(wanted, abs=0.04)
    with pytest.raises(ValueError, match="label_smoothing is for classes"):
        NetRegressor(label_smoothing=0.3, epochs=1).fit(x, labels)
