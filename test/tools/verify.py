# RUN: %pytest %s
import numpy as np
from pdtest import error, launch, random
from shardtest import Variable, plan, trace


def program(tf, x, total):
    tf.AssignAddVariableOp(total, tf.Sum(tf.Neg(x), 0), out=[])
    return tf.Square(tf.ReadVariableOp(total))


def test_equal_results_pass(tmp_path):
    inputs = [random(7, 3), random(3).view(Variable)]
    flags = [*plan("x=3", "x,_"), "--verify"]
    done = launch(tmp_path, trace(program, *inputs), inputs, flags, False)
    assert (done.returncode, done.stdout) == (0, "verified 2 values against one device\n")


def test_the_first_op_that_differs_is_named():
    # Summed by halves, the 1 is lost beside 1e8.
    column = np.float32([[1e8], [-1e8], [-1e8], [1e8], [1], [0]])
    inputs = [np.tile(column, 8), np.zeros(8, np.float32).view(Variable)]
    source = trace(program, *inputs)
    line = 1 + next(k for k, text in enumerate(source.splitlines()) if "tf.Sum" in text)
    message = error(source, *inputs, flags=[*plan("x=2", "x,_"), "--verify"])
    assert message.startswith(f"program.mlir:{line}:")
    assert "result_0 is not that of one device" in message and "first op that differs" in message
