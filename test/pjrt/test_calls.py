"""Dispatch, buffers and errors."""

import gc
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pdev.jax
import pytest
from jax import lax
from jax.experimental import checkify, io_callback
from jax.experimental.layout import Format, Layout
from jax.sharding import PartitionSpec as P
from pdev._dtypes import NAMES
from pjrttest import X, compare, get_mesh, put, run, start


def test_transformations():
    def function(_):
        def loss(x, key):
            def step(state, row):
                return jnp.tanh(state + row), state

            noisy = x + jax.random.normal(key, x.shape)
            return lax.scan(jax.checkpoint(step), x[0], noisy)[1].sum()

        keys = jax.random.split(jax.random.key(1), 3)
        return jax.jit(jax.vmap(jax.grad(loss), (None, 0)))(X, keys), jnp.asarray(X)[::2].T @ X[:4]

    compare(function)


def test_linear_algebra():
    def function(_):
        square = jnp.asarray(X).T @ X
        solved = jnp.linalg.solve(square, X.T), jnp.linalg.cholesky(square), jnp.linalg.qr(X)
        unsigned = jax.tree.map(abs, (jnp.linalg.eigh(square), jnp.linalg.svd(X, False)))
        return solved, unsigned, jnp.linalg.pinv(X)

    compare(function, 1e-4)


@pytest.mark.parametrize("has_x64", [False, True])
def test_linear_algebra_through_lapack(has_x64):
    def factor(x):
        linalg = jax.scipy.linalg
        pivoted = linalg.qr(x, pivoting=True), lax.linalg.tridiagonal(x + x.T)
        gradient = jax.grad(lambda x: abs(jnp.linalg.eigvals(x)).sum())(x)
        return *jnp.linalg.eig(x), linalg.schur(x), linalg.hessenberg(x), pivoted, gradient

    with jax.enable_x64(has_x64):
        compare(lambda _: jax.jit(jax.vmap(factor))(X.reshape(2, 4, 4).astype(float)), 1e-4)


@pytest.mark.parametrize("dtype", [bool, "i1", "f4", "c8", jnp.bfloat16, jnp.int4, jnp.float8_e5m2])
def test_transfers_keep_values_and_own_their_memory(dtype):
    for view in [
        lambda x: x,
        lambda x: x.T,
        lambda x: x[::-2, 1:],
        lambda x: x[:0],
        lambda x: x[1, 1],
    ]:
        source = (X * 3).astype(dtype)
        expected, placed = np.array(view(source)), jax.device_put(view(source))
        source[...] = 0
        for x in placed, jax.device_put(placed, jax.devices()[1]), jax.jit(lambda x: x)(placed):
            assert x.dtype == expected.dtype and np.asarray(x).tolist() == expected.tolist()


@pytest.mark.parametrize("name", NAMES[NAMES.index("float8_e4m3fn") : -1])
def test_small_types(name):
    x = np.float32([1, 2, 0.5, 3]).astype(getattr(jnp, name))
    compare(lambda _: [y.astype(np.float32) for y in (jnp.asarray(x), jnp.flip(x))], 0)


def test_donation_updates_in_place():
    step = jax.jit(lambda cache, i: cache.at[i].set(1.0), donate_argnums=0)
    old = jnp.zeros((64, 64)).block_until_ready()
    address = old.unsafe_buffer_pointer()
    new = step(step(old, 1), 2)
    assert old.is_deleted() and new.unsafe_buffer_pointer() == address and new.sum() == 128
    with pytest.raises((RuntimeError, ValueError), match="deleted"):
        step(old, 3)
    assert step.lower(new, 1).compile().memory_analysis().alias_size_in_bytes == new.nbytes


def test_donation_spares_all_that_share_the_memory():
    step = jax.jit(lambda x: x + 1, donate_argnums=0)
    for share in np.asarray, np.from_dlpack, lambda x: jax.device_put(x, jax.devices()[1]):
        x = (jnp.asarray(X) * 1).block_until_ready()
        other = share(x)
        np.testing.assert_array_equal(step(x), X + 1)
        np.testing.assert_array_equal(other, X)
    x, y = jnp.asarray(X), jnp.asarray(X + 1)
    swapped = jax.jit(lambda x, y: (y, x), donate_argnums=(0, 1))(x, y)
    np.testing.assert_array_equal(swapped, [X + 1, X])


def test_reading_a_result_at_the_moment_that_it_becomes_ready():
    # With a loop, a call runs on another thread.
    step = jax.jit(lambda x: lax.while_loop(lambda x: x[0] < 1, lambda x: x + 1, x))
    x = jnp.zeros(8)
    for call in range(30000):
        result = step(x)
        sum(range(call % 1000))
        assert np.asarray(result)[0] == 1


def test_weights_that_stay_and_then_change():
    function, rng = jax.jit(lambda x, w: jnp.tanh(x @ w.T)), np.random.default_rng(0)
    x, w = None, None
    for changes in ["xw", *[""] * 4, *"xxxxx", "w", *"xxx", *["xw"] * 5]:
        x = jnp.asarray(rng.random((2, 400), np.float32) - 0.5) if "x" in changes else x
        w = jnp.asarray(rng.random((300, 400), np.float32) - 0.5) if "w" in changes else w
        np.testing.assert_allclose(function(x, w), np.tanh(np.dot(x, np.transpose(w))), atol=1e-4)


def test_dlpack():
    x = jnp.asarray(X) + 1
    assert np.from_dlpack(x).ctypes.data == x.unsafe_buffer_pointer()
    taken = jnp.from_dlpack(X, device=jax.devices()[1])
    assert taken.device == jax.devices()[1] and (taken + 1).tolist() == x.tolist()


def test_prints_keep_their_order(capsys):
    def function(x):
        jax.debug.print("start", ordered=True)
        return lax.fori_loop(0, 3, lambda i, _: jax.debug.print("{}", x + i, ordered=True), None)

    jax.jit(function)(10)
    gc.collect()
    jax.effects_barrier()
    assert capsys.readouterr().out.split() == ["start", "10", "11", "12"]


def test_callbacks_on_a_mesh():
    seen, mesh = [], get_mesh()

    def record(x):
        seen.append(x.shape)
        return np.sin(x)

    x = put(X, mesh, "a", "b")
    np.testing.assert_allclose(jax.jit(lambda x: io_callback(record, x, x) + x)(x), np.sin(X) + X)
    body = jax.shard_map(
        lambda x: jax.pure_callback(record, x, x),
        mesh=mesh,
        in_specs=P("a"),
        out_specs=P("a"),
        check_vma=False,
    )
    np.testing.assert_allclose(jax.jit(body)(x), np.sin(X))
    assert seen == [(8, 4), *[(4, 4)] * 4]


def test_an_error_reaches_whoever_reads_what_depends_on_it():
    def fail(x):
        raise ValueError("my own words")

    later = jax.jit(lambda x: jax.pure_callback(fail, x, x))(X) + 1
    with pytest.raises(jax.errors.JaxRuntimeError, match="(?s)test_calls.py.*my own words"):
        jax.device_put(later, jax.devices()[1]).block_until_ready()
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"must be float32\[8, 4\]"):
        np.asarray(jax.jit(lambda x: jax.pure_callback(np.sum, x, x))(X))
    committed = jax.device_put(X, jax.devices()[0])
    with pytest.raises(jax.errors.JaxRuntimeError, match="cannot compute on a pdev device"):
        np.asarray(jax.jit(lambda x: jax.pure_callback(lambda _: committed + 1, x, x))(X))
    error, _ = jax.jit(checkify.checkify(lambda x: x[99], checkify.index_checks))(X)
    assert "out-of-bounds" in error.get()


def test_what_is_unsupported_is_named_with_its_line():
    def function(x):
        return jax.ffi.ffi_call("mine", x)(x)

    line = function.__code__.co_firstlineno + 1
    with pytest.raises(jax.errors.JaxRuntimeError, match=f"test_calls.py:{line}:.*@mine"):
        jax.jit(function)(X)


FOREVER = "jax.jit(lambda x: jax.lax.while_loop(lambda y: y > 0, jnp.sqrt, x))(2.0)"


def test_a_call_returns_at_once_and_can_be_cancelled():
    result = eval(FOREVER)
    later = result + 1
    assert not later.is_ready()
    pdev.jax.cancel()
    with pytest.raises(jax.errors.JaxRuntimeError, match="CANCELLED"):
        later.block_until_ready()
    assert jnp.add(1, 1) == 2


def test_ctrl_c():
    process = start(f"x = {FOREVER}\nprint(flush=True)\nprint(x)")
    process.stdout.readline()
    time.sleep(0.2)
    process.send_signal(signal.SIGINT)
    assert "KeyboardInterrupt" in process.communicate(timeout=60)[0]


def test_eight_threads():
    step, mesh = jax.jit(lambda x, y: x + y.sum(), donate_argnums=0), get_mesh()

    def work(number):
        x, ones = jnp.zeros(4), np.ones(4, np.float32)
        if number % 2:
            x, ones = put(x, mesh, "a"), put(ones, mesh, "b")
        for _ in range(300):
            x = step(x, ones)
        return x.tolist()

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(8))) == [[1200] * 4] * 8


def test_many_calls_leave_memory_and_threads_flat():
    step = jax.jit(lambda x, y: (x + y, x.sum()), donate_argnums=0)
    looped = jax.jit(lambda x: lax.while_loop(lambda y: y.sum() < 0, abs, x))
    x, ones = put(np.zeros(256, np.float32), get_mesh(), "a"), np.ones(256, np.float32)

    def measure(count):
        nonlocal x
        for _ in range(count):
            x = step(looped(x), ones)[0]
        x.block_until_ready()
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE"), len(os.listdir("/proc/self/task"))

    (memory, threads), (later_memory, later_threads) = measure(2_000), measure(50_000)
    assert later_memory - memory < 2 << 20 and later_threads <= threads and x[0] == 52_000


def test_analyses():
    compiled = jax.jit(lambda x: x @ x.T).lower(X).compile()
    memory = compiled.memory_analysis()
    assert (memory.argument_size_in_bytes, memory.output_size_in_bytes) == (X.nbytes, 8 * 8 * 4)
    assert compiled.cost_analysis()["flops"] == 2 * 8 * 8 * 4


def test_the_persistent_cache(tmp_path):
    code = """
        jax.monitoring.register_event_listener(lambda name, **_: print(name))
        print(jax.jit(lambda x: x.cumsum() * 2)(np.arange(3)))"""
    variables = {
        "JAX_COMPILATION_CACHE_DIR": str(tmp_path),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }
    assert "cache_hits" not in run(code, **variables)
    # Without the compiler, it must come from JAX's cache.
    output = run(code, **variables, PATH="/nowhere")
    assert "cache_hits" in output and "[0 2 6]" in output


def test_set_up():
    code = "print(jax.devices(), jnp.arange(3).sum(), 'LLVM' in open('/proc/self/maps').read())"
    assert run(code, PDEV_DEVICES=None) == "[PdevDevice(id=0, CPU:0)] 3 False\n"
    assert "CPU:3), PdevDevice(id=1, SIMGPU:0)] 3" in run(code, PDEV_DEVICES="/cpu:3, simgpu:0")
    assert "in PDEV_DEVICES: CPU:0 is listed twice" in run(code, 1, PDEV_DEVICES="CPU:0,cpu:0")
    unasked = "import sys; print(jax.default_backend(), 'pdev' in sys.modules)"
    assert run(unasked, JAX_PLATFORMS=None) == "cpu False\n"
    other = "import jax._src.callback as c; c.emit_python_callback = lambda x: x; jax.devices()"
    assert "pdev works with JAX 0.10.2" in run(other, 1)


def test_simulated_gpus():
    code = """
        mesh = jax.sharding.Mesh(np.array(jax.devices()), "d")
        x = jax.device_put(np.eye(4, dtype="f"), jax.NamedSharding(mesh, jax.P("d")))
        double = lambda x: jax.pure_callback(lambda y: y * 2, x, x @ x)
        print(jax.jit(double, donate_argnums=0)(x).sum())"""
    assert run(code, PDEV_DEVICES="SIMGPU:0,SIMGPU:1") == "8.0\n"


def test_a_callback_cannot_wait_for_its_own_call():
    results, is_stored = [], threading.Event()

    def read(x):
        is_stored.wait()
        return np.asarray(results[0])

    results.append(jax.jit(lambda x: jax.pure_callback(read, x, x))(X))
    is_stored.set()
    with pytest.raises(jax.errors.JaxRuntimeError, match="cannot wait"):
        results[0].block_until_ready()


def test_the_text_of_a_compiled_function():
    assert "tanh" in jax.jit(jnp.tanh).lower(X).compile().as_text()


def test_only_row_major_layouts():
    x = jnp.asarray(X)
    assert jax.device_put(x, Format(Layout((0, 1)), x.sharding)).tolist() == X.tolist()
    with pytest.raises(jax.errors.JaxRuntimeError, match="row-major"):
        jax.device_put(x, Format(Layout((1, 0)), x.sharding))
