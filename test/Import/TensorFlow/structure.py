# RUN: %pytest %s
"""Control flow, lists, assertions and placement."""

import numpy as np
import pytest
from pdtest import check, error, random, run

F, N, B = "tensor<*xf32>", "tensor<i32>", "tensor<*xi1>"
LIST = "tensor<!tf_type.variant>"


def const(name, value):
    return f'%{name} = "tf.Const"() <{{value = dense<{value}> : {N}}}> : () -> {N}'


def loop(carried, start, body, tail, given=F):
    """Runs `body` %n times. It turns %a, of type `carried`, into %b."""
    return f"""func.func @main(%input: {given}, %n: {N}) -> {F} {{
      %x = "tf.Identity"(%input) : ({given}) -> {F}
      {const("zero", 0)}
      {const("one", 1)}
      {const("any", -1)}
      {start}
      %r:2 = "tf.WhileRegion"(%zero, %start) ({{
      ^bb0(%i: {N}, %a: {carried}):
        %more = "tf.Less"(%i, %n) : ({N}, {N}) -> {B}
        "tf.Yield"(%more) : ({B}) -> ()
      }}, {{
      ^bb0(%i: {N}, %a: {carried}):
        {body}
        %j = "tf.AddV2"(%i, %one) : ({N}, {N}) -> {N}
        "tf.Yield"(%j, %b) : ({N}, {carried}) -> ()
      }}) : ({N}, {carried}) -> ({N}, {carried})
      {tail}
      return %y : {F}
    }}"""


@pytest.mark.parametrize("steps", [0, 3])
def test_a_loop_whose_shape_grows(steps):
    source = loop(
        F,
        f'%start = "tf.Identity"(%x) : ({F}) -> {F}',
        f'%b = "tf.ConcatV2"(%a, %x, %zero) : ({F}, {F}, {N}) -> {F}',
        f'%y = "tf.Identity"(%r#1) : ({F}) -> {F}',
    )
    x = random(2, 3)
    check(run(source, x, np.int32(steps)), [np.tile(x, (steps + 1, 1))], 0)


ITEM = f"""%f = "tf.Cast"(%i) : ({N}) -> {F}
           %item = "tf.AddV2"(%x, %f) : ({F}, {F}) -> {F}"""
STACK = f'%y = "tf.TensorListStack"(%r#1, %any) : ({LIST}, {N}) -> {F}'


@pytest.mark.parametrize("declared", [False, True])
@pytest.mark.parametrize("steps", [1, 9])
def test_pushing_to_a_list(steps, declared):
    source = loop(
        LIST,
        f'%start = "tf.EmptyTensorList"(%any, %any) : ({N}, {N}) -> {LIST}',
        f'{ITEM}\n%b = "tf.TensorListPushBack"(%a, %item) : ({LIST}, {F}) -> {LIST}',
        STACK,
        given="tensor<?x3xf32>",
    )
    x = random(2, 3)
    actual = run(source, x, np.int32(steps), declared_types=declared)
    check(actual, [np.stack([x + i for i in range(steps)])])


RESERVED = loop(
    LIST,
    f'{const("four", 4)}\n%start = "tf.TensorListReserve"(%any, %four) : ({N}, {N}) -> {LIST}',
    f'{ITEM}\n%b = "tf.TensorListSetItem"(%a, %i, %item) : ({LIST}, {N}, {F}) -> {LIST}',
    STACK,
)


@pytest.mark.parametrize("steps", [0, 2, 4])
def test_items_that_were_never_set_are_zeros(steps):
    x = random(3)
    check(run(RESERVED, x, np.int32(steps)), [np.stack([(x + i) * (i < steps) for i in range(4)])])


def test_setting_past_the_end_is_an_error():
    assert error(RESERVED, random(3), np.int32(5)).endswith("index 4 is not in a list of 4 items")


@pytest.mark.parametrize("index, branch", [(0, np.exp), (1, np.sin), (7, np.sin), (-1, np.sin)])
def test_a_case_out_of_range_takes_the_last_branch(index, branch):
    def function(name):
        return f"""func.func private @{name}(%x: {F}) -> {F} {{
          %y = "tf.{name}"(%x) : ({F}) -> {F}
          return %y : {F}
        }}"""

    source = f"""func.func @main(%i: {N}, %x: {F}) -> {F} {{
      %y = "tf.Case"(%i, %x) <{{branches = [@Exp, @Sin]}}> : ({N}, {F}) -> {F}
      return %y : {F}
    }} {function("Exp")} {function("Sin")}"""
    check(run(source, np.int32(index), random(5)), [branch(random(5))])


def test_a_failed_assertion_gives_its_text():
    text = "tensor<!tf_type.string>"
    source = f"""func.func @main(%ok: tensor<i1>, %n: {N}) {{
      %why = "tf.Const"() <{{value = dense<"there are far too few of them:"> : {text}}}>
          : () -> {text}
      "tf.Assert"(%ok, %why, %n) : (tensor<i1>, {text}, {N}) -> ()
      return
    }}"""
    message = error(source, np.False_, np.int32(3))
    assert (
        message
        == "program.mlir:4:7: error: tf.Assert: assertion failed: there are far too few of them: 3"
    )


def test_recursion_is_an_error():
    source = """func.func @main() {
      "tf.PartitionedCall"() <{f = @main}> : () -> ()
      return
    }"""
    assert "recursive call" in error(source)


def test_an_absent_device():
    source = f"""func.func @main(%x: {F}) -> {F} {{
      %y = "tf.Exp"(%x) {{device = "/device:TPU:0"}} : ({F}) -> {F}
      return %y : {F}
    }}"""
    assert "unknown device 'TPU:0'" in error(source, random(2))
    for flag in "--soft-placement", "--ignore-devices":
        check(run(source, random(2), flags=[flag]), [np.exp(random(2))])
