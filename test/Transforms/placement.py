# RUN: %pytest %s
import itertools

import numpy as np
import pytest
from pdtest import DEVICE_COUNTS, check, error, mesh, random, run

T = "tensor<4xf32>"
V = f"!pdev.variable<{T}>"


def on(device):
    return f'{{pdev.device = "CPU:{device}"}}'


@pytest.mark.parametrize("n", DEVICE_COUNTS)
@pytest.mark.parametrize("seed", range(3))
def test_a_random_graph_on_random_devices(n, seed):
    rng = np.random.default_rng(seed)
    values, ops = [random(4), random(4, seed=1)], []
    for k in range(2, 40):
        a, b = rng.integers(k, size=2)
        place = on(rng.integers(n)) if rng.random() < 0.6 else ""
        ops += [f"%s{k} = arith.subf %v{a}, %v{b} {place} : {T}", f"%v{k} = math.cos %s{k} : {T}"]
        values.append(np.cos(values[a] - values[b]))
    types, results = ", ".join([T] * 10), ", ".join(f"%v{k}" for k in range(30, 40))
    body = "\n".join(ops)
    source = (
        f"func.func @main(%v0: {T}, %v1: {T}) -> ({types}) {{{body}\nreturn {results} : {types}}}"
    )
    check(run(source, *values[:2]), values[30:])


@pytest.mark.parametrize("steps", [0, 5])
def test_control_flow_across_devices(steps):
    source = f"""
    func.func @main(%x: {T}, %limit: i32, %v: {V}) -> ({T}, i32) {{
      %c0 = arith.constant 0 : i32
      %c1 = arith.constant 1 : i32
      %r:2 = scf.while (%a = %x, %i = %c0) : ({T}, i32) -> ({T}, i32) {{
        %more = arith.cmpi slt, %i, %limit {on(2)} : i32
        scf.condition(%more) %a, %i : {T}, i32
      }} do {{
      ^bb0(%a: {T}, %i: i32):
        %odd = arith.trunci %i : i32 to i1
        %b = scf.if %odd -> {T} {{
          %t = math.tanh %a {on(0)} : {T}
          pdev.assign_variable %v, %t {on(3)} : {V}
          scf.yield %t : {T}
        }} else {{
          %s = arith.addf %a, %x {on(1)} : {T}
          scf.yield %s : {T}
        }}
        %j = arith.addi %i, %c1 : i32
        scf.yield %b, %j : {T}, i32
      }}
      return %r#0, %r#1 : {T}, i32
    }}"""
    a = x = random(4)
    last = v = random(4, seed=1)
    for i in range(steps):
        a = np.tanh(a) if i % 2 else a + x
        last = a if i % 2 else last
    outputs = run(source, x, np.int32(steps), v)
    check([*outputs, outputs.variables[2]], [a, steps, last])


def test_a_loop_around_a_mesh_and_a_device_outside_it():
    source = f"""{mesh(x=2)}
    !p = !pdev.tensor<4xf32, @m, varying [x]>
    func.func @main(%p: !p, %n: index {on(2)}) -> !p {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %r = scf.for %i = %c0 to %n step %c1 iter_args(%q = %p) -> !p {{
        %a, %b = pdev.unpack %q : (!p) -> ({T}, {T})
        %c = pdev.launch "CPU:2" -> {T} {{
          %s = arith.addf %a, %b : {T}
          pdev.yield %s : {T}
        }}
        %next = pdev.pack %b, %c : ({T}, {T}) -> !p
        scf.yield %next : !p
      }}
      return %r : !p
    }}"""
    a, b = random(4), random(4, seed=1)
    check(run(source, [a, b], np.int64(3)), [[a + 2 * b, 2 * a + 3 * b]])


def test_sends_and_receives_in_any_text_order():
    parts = [
        f'pdev.send %x to "CPU:1" channel 0 : {T}',
        f'%back = pdev.recv from "CPU:1" channel 1 : {T}',
        f"""%got = pdev.recv from "CPU:0" channel 0 : {T}
            %e = math.exp %got : {T}
            pdev.send %e to "CPU:0" channel 1 : {T}""",
    ]
    x = random(4)
    for order in itertools.permutations(parts):
        body = "\n".join(order)
        source = f"func.func @main(%x: {T}) -> {T} {{ {body}\nreturn %back : {T} }}"
        check(run(source, x), [np.exp(x)])


def all_reduce(result, value, instance, device):
    keys = f"size %two group %one instance %{instance}"
    return f"%{result} = pdev.keyed_all_reduce sum %{value} {keys} {on(device)} : {T}"


def keyed_program(*ops):
    body = "\n".join(ops)
    return f"""func.func @main(%x: {T}, %y: {T}) -> ({T}, {T}) {{
      %one = arith.constant 1 : i32
      %two = arith.constant 2 : i32
      {body}
      return %a0, %b1 : {T}, {T}
    }}"""


def test_collectives_in_opposite_text_orders():
    source = keyed_program(
        all_reduce("a0", "x", "one", 0),
        all_reduce("b0", "x", "two", 0),
        f"%z = arith.mulf %y, %y {on(0)} : {T}",
        all_reduce("b1", "y", "two", 1),
        all_reduce("a1", "z", "one", 1),
    )
    x, y = random(4), random(4, seed=1)
    check(run(source, x, y), [x + y * y, x + y])


def test_collectives_that_wait_for_each_other_are_refused():
    source = keyed_program(
        all_reduce("a0", "x", "one", 0),
        all_reduce("b0", "a0", "two", 0),
        all_reduce("b1", "y", "two", 1),
        all_reduce("a1", "b1", "one", 1),
    )
    assert "would never finish" in error(source, random(4), random(4))


def test_a_value_of_dynamic_size_crosses_devices():
    source = """
    func.func @main(%m: tensor<6xi1>) -> tensor<?x1xi64> {
      %at = pdev.nonzero %m {pdev.device = "/cpu:1"} : tensor<6xi1> -> tensor<?x1xi64>
      %there = pdev.copy %at to "/job:localhost/device:CPU:0" : tensor<?x1xi64>
      %r = arith.muli %there, %there : tensor<?x1xi64>
      return %r : tensor<?x1xi64>
    }"""
    mask = random(6) > 0
    check(run(source, mask), [np.argwhere(mask) ** 2])


def test_a_loop_that_receives_before_the_loop_that_sends():
    source = f"""
    func.func @main(%x: {T}, %n: index) -> {T} {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %r = scf.for %i = %c0 to %n step %c1 iter_args(%a = %x) -> {T} {{
        %got = pdev.recv from "CPU:0" channel 0 {on(1)} : {T}
        %b = arith.addf %a, %got {on(0)} : {T}
        scf.yield %b : {T}
      }}
      scf.for %i = %c0 to %n step %c1 {{
        pdev.send %x to "CPU:1" channel 0 {on(0)} : {T}
      }}
      return %r : {T}
    }}"""
    check(run(source, random(4), np.int64(3)), [4 * random(4)])


def test_a_relay_on_one_channel():
    source = f"""func.func @main(%x: {T}) -> {T} {{
      pdev.send %x to "CPU:1" channel 0 : {T}
      %a = pdev.recv from "CPU:0" channel 0 : {T}
      pdev.send %a to "CPU:2" channel 0 : {T}
      %b = pdev.recv from "CPU:1" channel 0 : {T}
      return %b : {T}
    }}"""
    check(run(source, random(4)), [random(4)], 0)


def test_an_all_reduced_value_leaves_a_loop_for_a_plain_variable():
    source = f"""{mesh(x=2)}
    !p = !pdev.tensor<4xf32, @m, varying [x]>
    func.func @main(%p: !p, %v: {V}, %n: index) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %x = pdev.to_local %p : !p -> {T}
      %start = pdev.read_variable %v : {V}
      %r = scf.for %i = %c0 to %n step %c1 iter_args(%a = %start) -> {T} {{
        %b = arith.mulf %a, %x : {T}
        %sum = pdev.all_reduce sum %b : {T}
        scf.yield %sum : {T}
      }}
      pdev.assign_variable %v, %r : {V}
      return
    }}"""
    a, b, v = (random(4, seed=seed) for seed in range(3))
    check(run(source, [a, b], v, np.int64(2)).variables[1], v * (a + b) ** 2)
