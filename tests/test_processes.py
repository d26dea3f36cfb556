"""Threads, forks, interrupts, caches and memory."""

import _thread
import multiprocessing
import os
import signal
import subprocess
import sys
import textwrap
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import joblib
import numba
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from samples import answers, fit_any
from sklearn.base import clone

from kernsmooth import AsymmetricKDE, BinnedKDE, BinnedLocalLinearRegressor

X = np.random.default_rng(0).standard_t(3, size=(600_000, 2))
models = pytest.mark.parametrize(
    ("model", "n_features"),
    [
        (BinnedKDE(bandwidth=0.05), 1),
        (BinnedKDE(bandwidth=0.2, period=[None, 9]), 2),
        (BinnedLocalLinearRegressor(bandwidth=0.2), 2),
        (BinnedLocalLinearRegressor(bandwidth=0.2, kernel="exponential"), 2),
        (AsymmetricKDE(), 1),
    ],
    ids=str,
)


def fit_and_answer(model, n_features, n_queries=20_000):
    return answers(fit_any(clone(model), X[:, :n_features]), X[:n_queries, :n_features])


def run(code, **environment):
    command = [sys.executable, "-c", textwrap.dedent(code)]
    result = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@models
def test_neither_threads_nor_batch_change_a_result(model, n_features, monkeypatch):
    results = []
    for count in (1, 5):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", count)
        results.append(fit_and_answer(model, n_features))
    monkeypatch.undo()
    assert_array_equal(*results)
    assert_array_equal(fit_and_answer(model, n_features, 3), results[0][:3])


def test_a_field_too_large_to_keep_gives_the_same_results(monkeypatch):
    model = BinnedLocalLinearRegressor(bandwidth=0.2)
    expected = fit_and_answer(model, 2)
    monkeypatch.setattr("kernsmooth._core.engine.readout._MOST_RESIDENT_BYTES", 0)
    monkeypatch.setattr("kernsmooth._core.engine.readout._BATCH_BYTES", 2**21)
    assert_array_equal(fit_and_answer(model, 2), expected)


@models
def test_one_model_from_eight_threads(model, n_features):
    fresh = fit_any(clone(model), X[:, :n_features])
    with ThreadPoolExecutor(8) as pool:
        parts = pool.map(lambda rows: answers(fresh, rows), np.split(X[:20_000, :n_features], 16))
        assert_array_equal(np.concatenate(list(parts)), fit_and_answer(model, n_features))


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_use_after_fork():
    arguments = BinnedKDE(bandwidth=0.05), 1, 500_000
    expected = fit_and_answer(*arguments)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(fit_and_answer, arguments).get(120), expected)


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("backend", ["loky", "threading", "multiprocessing"])
def test_joblib_backends(backend):
    model = BinnedKDE(bandwidth=0.05).fit(X[:, :1])
    tasks = (joblib.delayed(model.score_samples)(rows) for rows in np.split(X[:, :1], 2))
    parts = joblib.Parallel(2, backend=backend)(tasks)
    assert_array_equal(np.concatenate(parts), model.score_samples(X[:, :1]))


def test_an_interrupt_stops_an_endless_sum_and_leaves_the_model_usable():
    rows = X.reshape(-1, 6)
    model = BinnedKDE(bandwidth=9.0).fit(rows)
    expected = model.score_samples(rows[:3])
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    threading.Timer(0.3, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        model.score_samples(np.tile(rows, (20, 1)))  # would take many minutes
    assert_array_equal(model.score_samples(rows[:3]), expected)


def test_no_cache_folder_is_needed():
    run(
        """
        from numba.core import caching
        caching.CacheImpl._locator_classes = []  # as if no folder were writable
        from kernsmooth import BinnedKDE
        assert abs(BinnedKDE(bandwidth=1).fit([[0]]).pdf([[0]])[0] - 0.39894) < 1e-5
        """
    )


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_FSIZE")
@pytest.mark.parametrize("most_bytes", [0, 4000], ids=["nothing fits", "only an index fits"])
def test_a_full_cache_folder_is_done_without(most_bytes, tmp_path):
    code = f"""
        import resource
        import numpy as np
        from kernsmooth._loops.jit import frozen
        from kernsmooth._loops.weights import weight_totals
        resource.setrlimit(resource.RLIMIT_FSIZE, ({most_bytes}, {most_bytes}))
        print(weight_totals(frozen(np.arange(5.0)))[2])
        """
    assert float(run(code, NUMBA_CACHE_DIR=str(tmp_path))) == 10
    assert not list(tmp_path.rglob("*.nbc"))


def test_compiling_leaves_the_garbage_collector_as_it_was(tmp_path):
    code = """
        import gc
        import numpy as np
        from kernsmooth._loops.weights import weight_totals
        from kernsmooth._loops.jit import frozen
        for switch, weights in [(gc.enable, np.ones(3)), (gc.disable, frozen(np.ones(3)))]:
            switch()
            weight_totals(weights)
            print(gc.isenabled())
        """
    assert run(code, NUMBA_CACHE_DIR=str(tmp_path)).split() == ["True", "False"]


def test_a_disabled_compiler_is_named():
    with pytest.raises(AssertionError, match=r"ImportError: .*Unset that variable"):
        run("import kernsmooth", NUMBA_DISABLE_JIT="1")


def test_large_calls_work_after_the_main_thread_has_ended():
    code = """
        import atexit, threading
        import numpy as np
        from kernsmooth import BinnedKDE
        X = np.random.default_rng(0).normal(size=(1_000_000, 1))
        def score():
            print(BinnedKDE(bandwidth=0.1).fit(X).score(X))
        score()
        threading.Thread(target=lambda: (threading.main_thread().join(), score())).start()
        atexit.register(score)
        """
    first, *later = run(code, NUMBA_NUM_THREADS="2").split()
    assert later == [first, first]


@pytest.mark.parametrize("options", [{}, {"bounds": (-1e3, 1e3)}, {"period": 3.0}])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_fit_allocates_a_small_share_of_its_input(options, is_weighted):
    rows = np.tile(X[:, :1].clip(-900, 900), (8, 1))
    model, weights = BinnedKDE(bandwidth=0.04, **options), rows[:, 0] ** 2 if is_weighted else None
    model.fit(rows, sample_weight=weights)
    tracemalloc.start()
    model.fit(rows, sample_weight=weights)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows.nbytes / 10


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")
def test_extremes_under_a_memory_cap():
    run(
        """
        import resource
        resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
        import numpy as np
        from kernsmooth import BinnedKDE, BinnedLocalLinearRegressor
        rng = np.random.default_rng(0)
        for n_features in (1, 3):
            spread = rng.normal(size=(100_000, n_features))
            spread *= 10.0 ** rng.integers(99, size=(100_000, 1))
            spikes = np.repeat(rng.normal(size=(2000, n_features)), 50, axis=0)
            for X, bandwidth in [(spread, 1e-9), (spread, 1e100), (spikes, 1e-4)]:
                density = BinnedKDE(bandwidth=bandwidth).fit(X)
                assert np.isfinite(density.score_samples(X[:100])).all()
                assert np.isfinite(density.evaluate_grid(20)[1]).all()
                smoother = BinnedLocalLinearRegressor(bandwidth=bandwidth).fit(X, np.sin(X[:, 0]))
                assert np.isfinite(smoother.predict(X[:100])).all()
        """,
        OPENBLAS_NUM_THREADS="1",
        NUMBA_NUM_THREADS="2",
    )
