import itertools
import subprocess
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pdev.jax
import pytest
from jax import lax
from jax.sharding import NamedSharding
from jax.sharding import PartitionSpec as P
from pjrttest import X, compare, get_mesh, put, run

SPECS = [(), ("a",), (None, "b"), ("b", "a"), (("b", "a"),)]


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (2, 0, 3, 1)], ids=str)
def test_named_shardings(order):
    mesh = get_mesh(order=order)
    for given, wanted in zip(SPECS, [*SPECS[1:], None], strict=True):
        sharding = wanted and NamedSharding(mesh, P(*wanted))
        y = jax.jit(lambda x, w: jnp.tanh(x @ w), out_shardings=sharding)(
            put(X, mesh, *given), X[:4]
        )
        assert wanted is None or y.sharding == sharding
        for shard in y.addressable_shards:
            np.testing.assert_allclose(shard.data, np.tanh(X @ X[:4])[shard.index], atol=1e-5)


def test_results_follow_their_inputs_where_the_pieces_are_even():
    mesh = get_mesh()
    x = put(X, mesh, "a", "b")
    assert (x + 1).sharding.is_equivalent_to(x.sharding, 2)
    uneven = jax.jit(lambda x: lax.with_sharding_constraint(x[:7, :3], x_sharding) * 2)
    x_sharding = x.sharding
    np.testing.assert_array_equal(uneven(x), X[:7, :3] * 2)
    np.testing.assert_array_equal(x[1:], X[1:])


def test_changes_of_sharding_stay_on_the_devices():
    meshes = get_mesh(), get_mesh(order=(3, 1, 0, 2))
    for first, second in itertools.product(SPECS[1:], SPECS):
        x = put(X, meshes[0], *first)
        with jax.transfer_guard_device_to_host("disallow"):
            moved = [put(x, mesh, *second) for mesh in meshes]
            moved.append(jax.device_put(x, jax.devices()[2]))
        for y in moved:
            np.testing.assert_array_equal(y, X)


def test_shard_map_pmap_and_explicit_axes():
    def function(platform):
        mesh, devices = get_mesh(platform), jax.devices(platform)

        def body(x):
            return lax.psum(x, "b") + lax.ppermute(x, "a", [(0, 1), (1, 0)])

        mapped = jax.shard_map(body, mesh=mesh, in_specs=P("a", "b"), out_specs=P("a", "b"))
        centred = jax.pmap(lambda x: x - lax.pmean(x, "i"), "i", devices=devices)(X[:4])
        explicit = jax.sharding.Mesh(
            np.array(devices), "d", axis_types=jax.sharding.AxisType.Explicit
        )
        with jax.set_mesh(explicit):
            total = (jax.device_put(X, P("d")) ** 2).sum(0)
        return jax.jit(jax.grad(lambda x: (mapped(x) ** 2).sum()))(X), mapped(X), centred, total

    compare(function)


def test_unreduced_arrays_hold_the_terms_of_each_device():
    terms = P("a", None, unreduced={"b"})

    def function(platform):
        with jax.set_mesh(jax.make_mesh((2, 2), ("a", "b"), devices=jax.devices(platform))):
            x, w = jax.device_put(X, P("a", "b")), jax.device_put(X[:4], P("b"))
            total = jax.sharding.reshard(jnp.ones((8, 4)), terms)
            add = jax.jit(lambda z, x, w: z + jnp.dot(x, w, out_sharding=terms), donate_argnums=0)
            for _ in range(2):
                total = add(total, x, w)
            total += total
            return [x.data for x in total.addressable_shards], jax.sharding.reshard(total, P())

    compare(function)


def test_a_sharded_array_without_elements():
    for spec in SPECS:
        empty = put(X[:0], get_mesh(), *spec)
        np.testing.assert_array_equal(jnp.concatenate([empty, X]), X)


def test_what_has_no_layout_is_refused():
    run(
        """
        import pytest
        grids = [np.reshape(jax.devices(), (n, -1)) for n in (2, 3)]
        meshes = [jax.sharding.Mesh(grid, ("a", "b")) for grid in grids]
        x, y = (jax.device_put(np.ones(6), jax.NamedSharding(m, jax.P("a"))) for m in meshes)
        with pytest.raises(jax.errors.JaxRuntimeError, match="axes do not nest"):
            x + y
        jax.config.update("jax_use_shardy_partitioner", False)
        with pytest.raises(jax.errors.JaxRuntimeError, match="jax_use_shardy_partitioner"):
            x * x
        """,
        PDEV_DEVICES=",".join(f"CPU:{k}" for k in range(6)),
    )


@pytest.mark.parametrize("kind", ["pinned_host", "unpinned_host"])
def test_offloading_to_the_hosts_memory(kind):
    near = NamedSharding(get_mesh(), P("a"))
    far = near.with_memory_kind(kind)
    step = jax.jit(lambda x: [jax.device_put(x, near) * 2] * 2, out_shardings=[far, near])
    results = step(step(jax.device_put(X, far))[0])
    results.append(jax.device_put(results[0], near))
    for y, wanted in zip(results, [kind, "device", "device"], strict=True):
        assert y.addressable_data(0).sharding.memory_kind == y.sharding.memory_kind == wanted
        np.testing.assert_array_equal(y, X * 4)


def test_changes_of_sharding_in_the_hosts_memory():
    targets = [NamedSharding(get_mesh(), P(*spec)) for spec in SPECS]
    targets.append(jax.sharding.SingleDeviceSharding(jax.devices()[1]))
    for target, given, wanted in itertools.product(targets, *[["device", "pinned_host"]] * 2):
        x = jax.device_put(X, NamedSharding(get_mesh(), P("a"), memory_kind=given))
        y = jax.device_put(x, target.with_memory_kind(wanted))
        assert y.addressable_data(0).sharding.memory_kind == wanted
        np.testing.assert_array_equal(y, X)


def test_what_the_compiler_cannot_be_asked(tmp_path):
    with pytest.raises(ValueError, match="calls back into Python"):
        pdev.jax.export(tmp_path / "f.pdx", jnp.linalg.eigvals, X[:4])
    with jax.set_mesh(jax.make_mesh((4,), ("a",))), pytest.raises(TypeError, match="is unreduced"):
        pdev.jax.report(jnp.negative, jax.sharding.reshard(jnp.ones(4), P(unreduced={"a"})))


def test_sharded_donation_is_in_place():
    def get_addresses(x):
        return [shard.data.unsafe_buffer_pointer() for shard in x.addressable_shards]

    x = put(X, get_mesh(), "a") * 1
    addresses = get_addresses(x)
    y = jax.jit(lambda x: x - x.mean(0), donate_argnums=0)(x)
    assert x.is_deleted() and get_addresses(y) == addresses
    np.testing.assert_allclose(y, X - X.mean(0), atol=1e-6)


@jax.jit
def project(x, w, key):
    return x @ w + jax.random.uniform(key)


def test_report_verify_and_export(tmp_path):
    mesh, key = get_mesh(), jax.random.key(0)
    arguments = put(X, mesh, "a", "b"), put(X[:4], mesh, "b"), key
    (collective,) = pdev.jax.report(project, *arguments).data["collectives"]
    assert collective["axes"] == ["b"] and collective["bytes"] > 0 and "sum" in collective["cause"]
    assert "test_sharding.py" in collective["location"]
    pdev.jax.verify(project, *arguments)
    with pytest.raises(pdev.FailedCheckError, match="differs"):
        pdev.jax.verify(jnp.sum, put(np.float32([-3e38, 0, 3e38, 3e38]), mesh, "a"))

    names = pdev.jax.export(tmp_path / "f.pdx", project, *arguments)
    assert names == ["x", "w", "key['bits']"]
    np.savez(tmp_path / "in.npz", X, X[:4], jax.random.key_data(key))
    subprocess.run(
        ["pd-run", "f.pdx", "--input=in.npz", "--output-dir=."], cwd=tmp_path, check=True
    )
    np.testing.assert_allclose(np.load(tmp_path / "result_0.npy"), project(*arguments), atol=1e-5)


def test_automatic_shardings():
    arguments = np.ones((512, 512), np.float32), np.ones((512, 512), np.float32), jax.random.key(0)
    shardings = pdev.jax.choose_shardings(project, get_mesh(), *arguments)
    result = project(*jax.device_put(arguments, shardings))
    assert result.addressable_data(0).size == result.size // 4
    np.testing.assert_allclose(result, project(*arguments))


def test_the_example_in_the_docs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    page = (Path(__file__).parents[2] / "docs/jax.md").read_text()
    exec(page.split("```python")[1].split("```")[0], {})
    assert "all_reduce" in capsys.readouterr().out


@pytest.mark.parametrize("arguments", [(), (X,)])
def test_a_map_without_results_still_calls_back(arguments):
    seen = []

    def record(*pieces):
        jax.debug.callback(
            lambda index, *_: seen.append(int(index)), jax.lax.axis_index(("a", "b")), *pieces
        )

    specs = (P("a", "b"),) * len(arguments)
    jax.jit(jax.shard_map(record, mesh=get_mesh(), in_specs=specs, out_specs=None))(*arguments)
    jax.effects_barrier()
    # Without arguments, JAX compiles for one device.
    assert sorted(seen) == ([0, 1, 2, 3] if arguments else [0])


@pytest.mark.parametrize("spec", [P(), P("d")])
def test_another_order_of_devices_keeps_types_and_ownership(spec):
    first, second = (
        jax.NamedSharding(jax.sharding.Mesh(np.array(jax.devices()[::step]), "d"), spec)
        for step in (1, -1)
    )
    weak = jax.device_put(jnp.full(4, 2.0), first)
    copy = jax.device_put(weak, second, may_alias=False)
    assert copy.weak_type and copy.sharding == second
    jax.jit(lambda x: x + 1, donate_argnums=0)(copy)
    assert weak.tolist() == [2] * 4
    assert jax.device_put(weak, second, donate=True).tolist() == [2] * 4 and weak.is_deleted()
