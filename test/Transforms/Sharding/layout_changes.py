# RUN: %pytest %s
import numpy as np
import pytest
from pdtest import DEVICE_COUNTS, check, mesh, random, run

T = "tensor<7x6xf32>"
LAYOUTS = ["[], []", "[x], []", "[y], [x]", "[x, y], []", "[y, x], []", "[], [y] block 3"]


def parallel(split, extra=""):
    return f"!pdev.tensor<7x6xf32, @m, split [{split}]{extra}>"


@pytest.mark.parametrize("split", LAYOUTS)
def test_a_reshard_to_each_layout_keeps_the_value(split):
    types = ", ".join(parallel(layout) for layout in LAYOUTS)
    ops = "\n".join(
        f"%{k} = pdev.reshard %p : {parallel(split)} -> {parallel(layout)}"
        for k, layout in enumerate(LAYOUTS)
    )
    results = ", ".join(f"%{k}" for k in range(len(LAYOUTS)))
    source = f"""{mesh(x=2, y=4)}
    func.func @main(%p: {parallel(split)}) -> ({types}) {{ {ops}\nreturn {results} : {types} }}"""
    x = random(7, 6)
    check(run(source, x), [x] * len(LAYOUTS), 0)


@pytest.mark.parametrize("n", DEVICE_COUNTS)
def test_distribute_follows_the_split_rule(n):
    pieces = ", ".join(["tensor<?x6xf32>"] * n)
    results = ", ".join(f"%r#{d}" for d in range(n))
    source = f"""{mesh(x=n)}
    func.func @main(%x: {T}) -> ({pieces}) {{
      %p = pdev.distribute %x : {T} -> {parallel("[x], []")}
      %r:{n} = pdev.unpack %p : ({parallel("[x], []")}) -> ({pieces})
      return {results} : {pieces}
    }}"""
    x = random(7, 6)
    check(run(source, x), np.array_split(x, n), 0)


@pytest.mark.parametrize("n", DEVICE_COUNTS)
def test_a_split_contraction_is_assembled_from_partial_sums(n):
    source = f"""{mesh(x=n)}
    !a = !pdev.tensor<7x5xf32, @m, split [[], [x]]>
    !b = !pdev.tensor<5x6xf32, @m, split [[x], []]>
    !c = !pdev.tensor<7x6xf32, @m, partial sum [x]>
    func.func @main(%a: !a, %b: !b) -> {T} {{
      %c = pdev.replicate @m(%a, %b) : (!a, !b) -> !c
          body(%x: tensor<7x?xf32>, %y: tensor<?x6xf32>) {{
        %zero = arith.constant dense<0.0> : {T}
        %z = linalg.matmul ins(%x, %y : tensor<7x?xf32>, tensor<?x6xf32>) outs(%zero : {T}) -> {T}
        pdev.yield %z : {T}
      }}
      %r = pdev.assemble %c : !c -> {T}
      return %r : {T}
    }}"""
    a, b = random(7, 5), random(5, 6)
    check(run(source, a, b), [a @ b])
