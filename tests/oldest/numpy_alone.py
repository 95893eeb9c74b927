"""Run by `make test-oldest`, with the oldest NumPy and none of the extras."""

import pickle

import numpy as np

import gradfold
from gradfold import ops

x = np.random.default_rng(0).random((400, 3))
labels = np.where(x[:, 0] > 0.5, "high", "low")
for model in (gradfold.BoostedClassifier(n_estimators=9), gradfold.NetClassifier(epochs=30)):
    model.fit(np.ma.masked_less(x, 0.01), labels, eval_set=[(x[:9], labels[:9])])
    assert pickle.loads(pickle.dumps(model)).score(x, labels) > 0.9

days = np.datetime64("2024-01-01") + np.arange(400).reshape(-1, 1)
trees = gradfold.BoostedRegressor(n_estimators=50).fit(days, np.arange(400))
assert trees.score(days, np.arange(400)) > 0.9
np.testing.assert_allclose(trees.explain(days).sum(axis=1), trees.predict(days))

out = np.empty((2, 3))
ops.segment_reduce(x, "max", lengths=[100, 300], out=out)
np.testing.assert_array_equal(out, [x[:100].max(axis=0), x[100:].max(axis=0)])
ops.sparse_update(out, [1], out[1:].copy(), lr=1)
assert not out[1].any()
assert ops.conv2d(np.ones((1, 3, 3)), np.ones((1, 1, 3, 3)), padding="same")[0, 1, 1] == 9
assert ops.gradient_histogram(np.zeros((5, 1), np.uint8), np.ones(5))[2][0, 0] == 5
