"""Threads, signals and forks."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest

import gradfold
from gradfold import BoostedRegressor


def predictions(threads=2):
    x = np.random.default_rng(0).random((20000, 8))
    return BoostedRegressor(n_estimators=5, n_jobs=threads).fit(x, x.sum(axis=1)).predict(x)


def test_other_threads_run_during_training():
    # With switching all but off, the other thread runs only where the GIL is released.
    ticks = []
    finished = threading.Event()

    def tick():
        while not finished.wait(0.001):
            ticks.append(None)

    x = np.random.default_rng(0).random((20000, 8))
    seen = []

    def enough(env):
        seen.append(len(ticks))
        return seen[-1] > seen[0] + 3

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    thread = threading.Thread(target=tick)
    thread.start()
    try:
        model = BoostedRegressor(n_estimators=3000).fit(x, x[:, 0], callbacks=[enough])
    finally:
        finished.set()
        thread.join()
        sys.setswitchinterval(interval)
    assert model.n_estimators_ < 3000


def test_ctrl_c_stops_training_within_a_round():
    # One round of this would run for minutes, so only the polling inside a round can end it.
    script = """
import numpy as np, gradfold
x = np.random.default_rng(0).random((30000, 50))
model = gradfold.BoostedClassifier(n_estimators=1, num_leaves=4000, min_child_samples=1,
                                   min_child_weight=0, verbose=1)
try:
    model.fit(x, np.arange(30000) % 2000, callbacks=[lambda env: print("a round ended")])
except KeyboardInterrupt:
    print("interrupted", hasattr(model, "classes_"))
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as process:
        assert "2000 classes" in process.stderr.readline()
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.5)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=300)[0] == "interrupted False\n"


def test_many_threads_predict_and_train_at_once(mixed):
    frame, targets = mixed
    model = BoostedRegressor(n_estimators=20).fit(frame, targets["regression"])
    with ThreadPoolExecutor(8) as pool:
        for result in pool.map(model.predict, [frame] * 32):
            np.testing.assert_array_equal(result, model.predict(frame))
        for result in pool.map(predictions, [1, 2, 3, 8]):
            np.testing.assert_array_equal(result, predictions())


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_trains():
    for _ in range(10):
        expected = predictions()
        with multiprocessing.get_context("fork").Pool(1) as pool:
            np.testing.assert_array_equal(pool.apply_async(predictions).get(120), expected)


@pytest.mark.torch
@pytest.mark.parametrize("imports", ["torch, gradfold", "gradfold, torch"])
def test_training_beside_pytorch(imports):
    script = f"""
import {imports}
x = torch.rand(20000, 8)
results = []
for _ in range(2):
    y = x @ torch.ones(8, 500) @ torch.ones(500)
    results.append(gradfold.BoostedRegressor(n_estimators=30).fit(x, y).score(x, y))
assert results[0] == results[1] > 0.8, results
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=300)


def test_omp_num_threads_limits_every_default_but_no_given_count():
    script = """
import os, numpy as np, gradfold
x = np.random.default_rng(0).random((200000, 8))
def threads(n_jobs):
    gradfold.BoostedRegressor(n_estimators=2, n_jobs=n_jobs).fit(x, x[:, 0]).predict(x)
    gradfold.ops.segment_reduce(x, "sum", threads=n_jobs if n_jobs == 2 else None)
    return len(os.listdir("/proc/self/task"))
print(len(os.listdir("/proc/self/task")) == threads(None) == threads(-1) < threads(2))
"""
    limited = os.environ | {"OMP_NUM_THREADS": "1,2"}
    assert subprocess.check_output([sys.executable, "-c", script], env=limited) == b"True\n"


def test_joblibs_workers_share_the_cores():
    def usable():
        return gradfold._core.usable_cores()

    with joblib.parallel_config("loky", inner_max_num_threads=1):
        assert joblib.Parallel(2)([joblib.delayed(usable)()] * 2) == [1, 1]


def test_many_short_calls_do_not_grow_the_process():
    program = """
import numpy as np, psutil, gradfold
x = np.random.default_rng(0).random((4000, 16), np.float32)
model = gradfold.BoostedRegressor(n_estimators=3, n_jobs=8).fit(x, x[:, 0])
for calls in (500, 4000):
    for _ in range(calls):
        model.predict(x)
    print(psutil.Process().memory_info().rss)
"""
    printed = subprocess.check_output([sys.executable, "-c", program])
    before, after = map(int, printed.split())
    assert after - before < 10 << 20
