"""Targets, data weights, and nets that grow from smaller ones."""

import json

import numpy as np
import pytest

import gradfold

KINGS = [square // 8 for square in range(32)]
# No step then moves a weight, so each epoch's loss is that of the first weights.
STILL = {"learning_rate": 1e-30, "batch_size": 16}


def small(**board):
    bucket = {"bucket": "board.bucket"} if "output_buckets" in board else {}
    graph = gradfold.Graph("nnue-768").set("board", **board).set("output", **bucket)
    return graph.set("transformer", size=16, init=0.2, factorise="king_buckets" in board)


def train(files, **options):
    history = {}
    net = gradfold.train_chess(files, callbacks=[gradfold.record_evaluation(history)], **options)
    return net, {name: scores["loss"] for name, scores in history.items()}


def loss_at(net, games, wdl, power=2):
    scores, results = np.array([(r.score, r.result) for r in games]).T
    targets = (1 - wdl) / (1 + np.exp(-scores / 400)) + wdl * (results + 1) / 2
    values = net.predict_fens(r.board.fen() for r in games)
    return np.mean(np.abs(1 / (1 + np.exp(-values / 400)) - targets) ** power)


@pytest.mark.parametrize(
    ("schedule", "moved"),
    [
        ("linear", lambda epoch: epoch / 4),
        ("cosine", lambda epoch: (1 - np.cos(np.pi * epoch / 4)) / 2),
        ("step", lambda epoch: epoch >= 3),
    ],
)
def test_the_results_share_follows_its_schedule(run, games, tmp_path, schedule, moved):
    record = games[50]._replace(score=0, result=1)
    (path := tmp_path / "same.plain").write_text(record.plain() * 3200)
    wdl = {"wdl": 0.2, "final_wdl": 0.9, "wdl_schedule": schedule, "decay_every": 3}
    net, losses = train(path, valid=path, net=small(), epochs=4, **wdl, **STILL)
    for epoch, loss in enumerate(losses["training"]):
        shares = 0.2 + 0.7 * moved(epoch + np.arange(200) / 200)
        assert loss == pytest.approx(np.mean([loss_at(net, [record], w) for w in shares]), rel=1e-3)
    final = pytest.approx(loss_at(net, [record], 0.9), rel=1e-5)
    assert losses["valid_0"] == [final] * 4
    net.save(tmp_path / "m.gf")
    assert json.loads(run("eval", "m.gf", path, "--json").stdout)["metrics"]["loss"] == final
    assert train(path, init_model=tmp_path / "m.gf", epochs=1)[1]["training"] == [final]


def test_the_loss_takes_an_exponent(run, games, plain, tmp_path):
    net, losses = train(plain, valid=plain, net=small(), epochs=2, loss_power=2.6, wdl=0.1)
    wanted = pytest.approx(loss_at(net, games, 0.1, 2.6), rel=1e-5)
    assert losses["valid_0"][-1] == wanted
    net.save(tmp_path / "m.gf")
    assert json.loads(run("eval", "m.gf", plain, "--json").stdout)["metrics"]["loss"] == wanted


@pytest.mark.parametrize("weights", [(1, 0), (3, 1), (0.25, 1.5)])
def test_data_weights_set_each_files_share(games, tmp_path, weights):
    records = [games[50]._replace(score=score) for score in (2000, 0)]
    paths = [tmp_path / "a.plain", tmp_path / "b.plain"]
    for path, record in zip(paths, records, strict=True):
        path.write_text(record.plain() * 8000)
    net, losses = train(paths, net=small(), epochs=1, data_weights=weights, **STILL)
    wanted = np.average([loss_at(net, [record], 0) for record in records], weights=weights)
    assert losses["training"][0] == pytest.approx(wanted, rel=0.05)


def test_a_net_grows_and_evaluates_as_it_did(games, plain, tmp_path):
    fens = [r.board.fen() for r in games[::9]]
    start = tmp_path / "start.gf"
    net = gradfold.train_chess(plain, net=small(mirror=True), epochs=2, eval_scale=300)
    wanted = pytest.approx(net.predict_fens(fens), abs=1e-3)
    for board in (
        {"output_buckets": 2},
        {"output_buckets": 4, "king_buckets": [king // 4 for king in KINGS]},
        {"output_buckets": 8, "king_buckets": KINGS},
    ):
        net.save(start)
        graph = small(mirror=True, **board)
        assert gradfold.Net(graph, init_model=start).predict_fens(fens) == wanted
        still = gradfold.train_chess(plain, net=graph, init_model=start, epochs=1, **STILL)
        assert still.predict_fens(fens) == wanted
        net = gradfold.train_chess(plain, net=graph, init_model=start, epochs=1, batch_size=64)
        assert net.predict_fens(fens) != wanted
        wanted = pytest.approx(net.predict_fens(fens), abs=1e-3)
    net.save(start)
    for board, message in (
        ({"mirror": True, "output_buckets": 8, "king_buckets": [*KINGS[1:], 7]}, "king_buckets"),
        ({"mirror": True, "output_buckets": 4, "king_buckets": KINGS}, "output_buckets"),
        ({"output_buckets": 8, "king_buckets": KINGS * 2}, "mirror"),
    ):
        with pytest.raises(ValueError, match=message):
            gradfold.Net(small(**board), init_model=start)


def test_neither_threads_nor_resuming_change_the_bytes(run, plain, tmp_path):
    # At this size the first layer trains in bfloat16.
    graph = gradfold.Graph("nnue-pairwise").set("transformer", size=128)
    (tmp_path / "net.toml").write_text(str(graph))
    train = ["train", plain, "--net", "net.toml", "--optimizer", "ranger", "--batch-size", 999]
    train += ["--schedule", "constant", "--data-weights", 1.5]
    run(*train, "--epochs", 3, "-o", "whole.gf", "--threads", 1)
    run(*train, "--epochs", 1, "-o", "m.gf", "--threads", 7, "--keep-checkpoint")
    run(*train, "--epochs", 3, "-o", "m.gf", "--threads", 3, "--resume")
    assert (tmp_path / "m.gf").read_bytes() == (tmp_path / "whole.gf").read_bytes()


def test_a_bag_may_share_the_first_layers_table(games, plain):
    graph = gradfold.Graph().add("b", "chess").add("sums", "sparse", "b.mover", size=128, init=0.2)
    graph.add("bag", "bag", "b.other", size=128, tie="sums").add("both", "concat", ["sums", "bag"])
    net, losses = train(plain, net=graph.add("out", "dense", size=1), epochs=1, **STILL)
    assert losses["training"][0] == pytest.approx(loss_at(net, games, 0), rel=1e-5)
