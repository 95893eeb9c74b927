import numpy as np
import pytest

import gradfold
from reference.chess_features import Positions

pytestmark = pytest.mark.torch


def load_into(peer, net):
    import torch

    weights = {name: torch.from_numpy(array) for name, array in net.state_dict().items()}
    assert not peer.load_state_dict(weights, strict=False).unexpected_keys
    return {name: tensor.numpy().copy() for name, tensor in weights.items()}


def assert_moved_alike(start, ours, theirs, share=0.01):
    for name, first in start.items():
        gap = np.linalg.norm(ours[name] - theirs[name].detach().numpy())
        assert gap < share * np.linalg.norm(ours[name] - first), name


def lazy_step(optimiser, tables, rows):
    """Step, and then put back the rows that were not in use, with their state."""
    import torch

    def arrays(table):
        return [table.data, *(v for v in optimiser.state[table].values() if v.ndim == 2)]

    before = [[array.clone() for array in arrays(table)] for table in tables]
    optimiser.step()
    for table, old in zip(tables, before, strict=True):
        idle = torch.ones(len(table), 1, dtype=torch.bool).index_fill_(0, rows, False)
        for now, then in zip(arrays(table), old, strict=False):
            torch.where(idle, then, now, out=now)


@pytest.mark.parametrize("preset", ["nnue-768", "nnue-pairwise", "nnue-halfkp", "nnue-sf15"])
def test_twenty_steps_of_a_chess_preset(games, preset):
    import torch

    from reference import torch_nets

    # A large epsilon keeps rounding in a tiny gradient from becoming a whole step.
    options = {"learning_rate": 0.001, "weight_decay": 0.01, "epsilon": 1e-6}
    net = gradfold.Net(preset, epochs=2, epoch_size=2560, warmup_steps=5, decay=0.1, **options)
    peer = torch_nets.CHESS_NETS[preset](factorise=True)
    peer.transformer.rounds = True
    start = load_into(peer, net)
    optimiser = torch.optim.AdamW(peer.parameters(), 0.001, eps=1e-6, weight_decay=0.01, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min(1, (step + 1) / 5) * (0.55 + 0.45 * np.cos(np.pi * step / 20))
    )
    tables = [m.weight for m in peer.modules() if isinstance(m, torch_nets.Table)]
    rng = np.random.default_rng(0)
    for _ in range(20):
        chosen = [games[index] for index in rng.choice(len(games), 256)]
        inputs = Positions.of_boards([r.board for r in chosen]).inputs(torch_nets.FEATURES[preset])
        targets = torch.tensor([r.score / 400 for r in chosen]).sigmoid()
        tensors = torch_nets.as_tensors(inputs)
        optimiser.zero_grad()
        loss = torch_nets.chess_loss(peer, tensors, targets)
        assert net.step(inputs, targets) == pytest.approx(loss.item(), rel=1e-3)
        loss.backward()
        lazy_step(optimiser, tables, tensors[0][0])
        schedule.step()
    theirs = peer.state_dict()
    for name, module in peer.named_children():
        if getattr(module, "shared", None):
            theirs[f"{name}.weight"] = module.whole()
            if len(module.shared) == 2:
                theirs[f"{name}.bias"] = module.bias + module.shared[1]
    assert_moved_alike(start, net.state_dict(), theirs)


def test_ranger_and_a_loss_exponent(games):
    import torch

    from reference import torch_nets

    rates = {"learning_rate": 0.01, "weight_decay": 0.1, "epsilon": 1e-6, "warmup_steps": 0}
    net = gradfold.Net("nnue-768", optimizer="ranger", schedule="constant", loss_power=2.6, **rates)
    peer = torch_nets.Nnue768()
    peer.transformer.rounds = True
    start = load_into(peer, net)
    optimiser = torch.optim.RAdam(
        peer.parameters(), 0.01, eps=1e-6, weight_decay=0.1, decoupled_weight_decay=True
    )
    slow = [weights.data.clone() for weights in peer.parameters()]
    inputs = Positions.of_boards([r.board for r in games[::20]]).inputs("chess768")
    targets = torch.tensor([r.score / 400 for r in games[::20]]).sigmoid()
    tensors = torch_nets.as_tensors(inputs)
    for step in range(1, 21):
        optimiser.zero_grad()
        loss = (peer(*tensors)[:, 0].sigmoid() - targets).abs().pow(2.6).mean()
        assert net.step(inputs, targets) == pytest.approx(loss.item(), rel=1e-3)
        loss.backward()
        lazy_step(optimiser, [peer.transformer.weight], tensors[0][0])
        for fast, kept in zip(peer.parameters(), slow, strict=True):
            if step % 6 == 0:
                fast.data.copy_(kept.lerp_(fast.data, 0.5))
    assert_moved_alike(start, net.state_dict(), peer.state_dict())


@pytest.mark.parametrize("optimizer", ["sgd", "adagrad", "adamw"])
def test_twenty_steps_of_the_table_preset(tmp_path, optimizer):
    import pandas as pd
    import torch
    from torch import nn

    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=99), "kind": list("abc") * 33, "text": "to be or"})
    graph = str(gradfold.Graph("mlp")).replace("rate = 0.1", "rate = 0")
    gradfold.NetClassifier(net=graph, bag="text", epochs=1).fit(frame, frame["kind"]).save(
        tmp_path / "m"
    )
    options = {"objective": "multiclass", "learning_rate": 0.01, "weight_decay": 0, "epsilon": 1e-6}
    net = gradfold.Net(gradfold.load(tmp_path / "m").net, optimizer=optimizer, **options)
    layers = {"columns-1": nn.Embedding(4, 4), "columns-2": nn.EmbeddingBag(4, 32, mode="mean")}
    dense = {
        "hidden1": nn.Linear(37, 256),
        "hidden2": nn.Linear(256, 128),
        "output": nn.Linear(128, 3),
    }
    peer = nn.ModuleDict(layers | dense)
    start = load_into(peer, net)
    optimiser = {
        "sgd": lambda p: torch.optim.SGD(p, 0.01, momentum=0.9),
        "adagrad": lambda p: torch.optim.Adagrad(p, 0.01, eps=1e-6),
        "adamw": lambda p: torch.optim.AdamW(p, 0.01, eps=1e-6, weight_decay=0),
    }[optimizer](peer.parameters())
    torch.manual_seed(0)
    for _ in range(20):
        x, kind, words = torch.randn(200, 1), torch.randint(4, [200]), torch.randint(4, [200, 3])
        labels, weights = (kind + (x[:, 0] > 0) + words[:, 0]) % 3, torch.rand(200)
        joined = torch.cat([x, peer["columns-1"](kind), peer["columns-2"](words)], 1)
        scores = peer.output(peer.hidden2(peer.hidden1(joined).relu()).relu())
        loss = (
            nn.functional.cross_entropy(scores, labels, reduction="none") @ weights / weights.sum()
        )
        inputs = {"columns-numbers": x, "columns-1-rows": kind, "columns-2-rows": words}
        assert net.step(inputs, labels, weights) == pytest.approx(loss.item(), rel=1e-3)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    assert_moved_alike(start, net.state_dict(), peer.state_dict(), 0.02)


@pytest.mark.parametrize("preset", ["lenet", "cnn", "resnet", "autoencoder"])
def test_twenty_steps_of_an_image_preset(preset):
    import torch

    from reference import torch_nets

    torch.manual_seed(0)
    peer = torch_nets.image_net(preset)
    graph = gradfold.Graph(preset).set("image", shape=(1, 28, 28))
    objective = "regression" if preset == "autoencoder" else "multiclass"
    if objective == "multiclass":
        graph.set("output", size=10)
    options = {"schedule": "constant", "warmup_steps": 0, "weight_decay": 0.01, "epsilon": 1e-6}
    optimiser = torch.optim.AdamW(peer.parameters(), 0.0003, eps=1e-6, weight_decay=0.01)
    if preset == "resnet":
        # In so deep a net, Adam would magnify each ReLU that rounding tips the other way.
        options |= {"optimizer": "sgd", "weight_decay": 0}
        optimiser = torch.optim.SGD(peer.parameters(), 0.0003, momentum=0.9)
        graph.set("drop", rate=0)
        peer.drop.p = 0
    net = gradfold.Net(graph, objective=objective, learning_rate=0.0003, **options)
    net.load_state_dict(peer.state_dict())
    start = net.state_dict()
    for _ in range(20):
        images = torch.randn(37, 1, 28, 28)
        targets = images if objective == "regression" else images[:, 0, 0, :10].argmax(1)
        loss = torch_nets.image_loss(preset)(peer(images), targets)
        assert net.step({"image": images}, targets) == pytest.approx(loss.item(), rel=1e-3)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    assert_moved_alike(start, net.state_dict(), peer.state_dict(), 0.03)


@pytest.mark.parametrize("preset", ["lenet", "resnet"])
def test_a_classifiers_weights_move_to_and_from_pytorch(preset):
    import torch

    from reference import torch_nets

    images = np.random.default_rng(0).integers(0, 256, (50, 28, 28), np.uint8)
    model = gradfold.NetClassifier(net=preset, epochs=1).fit(images, np.arange(50) % 10)
    seen = torch.tensor((images[:, None] - model.input_mean_) * model.input_scale_).float()
    theirs, other = torch_nets.image_net(preset), torch_nets.image_net(preset)
    theirs.load_state_dict({k: torch.from_numpy(v) for k, v in model.state_dict().items()})
    other(seen)  # which gives it running statistics
    for peer in (theirs, other):
        wanted = peer.eval()(seen).detach()
        np.testing.assert_allclose(model.decision_function(images), wanted, atol=2e-5)
        model.load_state_dict(other.state_dict())


@pytest.mark.parametrize("frozen", [False, True])
def test_twenty_steps_on_signals_with_smoothed_labels(frozen):
    import torch
    from torch import nn

    torch.manual_seed(0)
    graph = gradfold.Graph().add("x", "signal", shape=(3, 40))
    peer = nn.Sequential()
    for name, kind, settings, layer in [
        ("raw", "batch_norm", {"frozen": frozen}, nn.BatchNorm1d(3)),
        ("c", "conv1d", {"size": 10, "kernel": 5, "padding": 2}, nn.Conv1d(3, 10, 5, padding=2)),
        ("r", "relu", {}, nn.ReLU()),
        ("p", "max_pool1d", {"kernel": 3}, nn.MaxPool1d(3)),
        (
            "n",
            "batch_norm",
            {"norm_momentum": 0.3, "frozen": frozen},
            nn.BatchNorm1d(10, 1e-5, 0.3),
        ),
        ("u", "conv_transpose1d", {"size": 4, "kernel": 2}, nn.ConvTranspose1d(10, 4, 2)),
        ("a", "average_pool1d", {"kernel": 2}, nn.AvgPool1d(2)),
        ("f", "flatten", {}, nn.Flatten()),
        ("l", "layer_norm", {"norm_epsilon": 0.1}, nn.LayerNorm(28, 0.1)),
        ("out", "dense", {"size": 3}, nn.Linear(28, 3)),
    ]:
        graph.add(name, kind, **settings)
        fixed = settings.get("frozen", False)
        peer.add_module(name, layer.train(not fixed).requires_grad_(not fixed))
    options = {"optimizer": "sgd", "learning_rate": 0.02, "label_smoothing": 0.2}
    net = gradfold.Net(graph, objective="multiclass", **options)
    net.load_state_dict(peer.state_dict())
    optimiser = torch.optim.SGD(peer.parameters(), 0.02, momentum=0.9)
    for _ in range(20):
        x = torch.randn(21, 3, 40) + (0 if frozen else 1000)
        labels = x[:, 0, :3].argmax(1)
        loss = nn.functional.cross_entropy(peer(x), labels, label_smoothing=0.2)
        assert net.step({"x": x}, labels) == pytest.approx(loss.item(), rel=1e-3)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    for name, ours in net.state_dict().items():
        np.testing.assert_allclose(ours, peer.state_dict()[name], 1e-3, 1e-3, err_msg=name)
    np.testing.assert_allclose(net.predict({"x": x}), peer.eval()(x).detach(), atol=1e-2)


def test_pools_and_normalisation_give_pytorchs_values():
    import torch
    from torch.nn import functional

    x = torch.randn(3, 10, 9, 11, generator=torch.Generator().manual_seed(0)) + 100
    normal = functional.group_norm(x.double(), 2)
    for kind, settings, wanted in [
        (
            "max_pool",
            {"kernel": 3, "stride": 2, "padding": 1},
            functional.max_pool2d(normal, 3, 2, 1),
        ),
        ("max_pool", {"kernel": 2}, functional.max_pool2d(normal, 2)),
        (
            "average_pool",
            {"kernel": (2, 3), "padding": 1},
            functional.avg_pool2d(normal, (2, 3), None, 1),
        ),
        ("global_max_pool", {}, normal.amax((2, 3))),
        ("global_average_pool", {}, normal.mean((2, 3))),
        ("reshape", {"shape": (5, 6, 33)}, normal.reshape(3, 5, 6, 33)),
    ]:
        graph = (
            gradfold.Graph().add("x", "image", shape=x.shape[1:]).add("n", "group_norm", groups=2)
        )
        net = gradfold.Net(graph.add("out", kind, **settings))
        np.testing.assert_allclose(net.predict({"x": x}), wanted, atol=1e-4, err_msg=kind)
