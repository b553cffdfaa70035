"""A small training step with variables, in NumPy and as a TensorFlow program."""

import numpy as np
from pdtest import check, random, run
from shardtest import Variable, trace


def step(tf, x, *variables):
    """Gradient descent on half the squares of a chain of tanh(x @ w)."""
    weights, seen = [tf.ReadVariableOp(variable) for variable in variables], [x]
    for weight in weights:
        seen.append(tf.Tanh(tf.MatMul(seen[-1], weight)))
    gradient = seen[-1]
    for k in reversed(range(len(weights))):
        gradient = tf.TanhGrad(seen[k + 1], gradient)
        change = tf.Mul(tf.MatMul(seen[k], gradient, transpose_a=True), 0.01)
        tf.AssignSubVariableOp(variables[k], change, out=[])
        gradient = tf.MatMul(gradient, weights[k], transpose_b=True)
    return [seen[-1]]


def make_inputs(rows, width=48, depth=4):
    weights = [(random(width, width, seed=k) - 0.3) / 8 for k in range(depth)]
    return [random(rows, width), *(weight.view(Variable) for weight in weights)]


def get_expected(x, *weights, steps):
    """The last result, and then the variables."""
    weights = [np.array(weight, float) for weight in weights]
    for _ in range(steps):
        seen = [x]
        for weight in weights:
            seen.append(np.tanh(seen[-1] @ weight))
        gradient = seen[-1]
        for k in reversed(range(len(weights))):
            own = gradient * (1 - seen[k + 1] ** 2)
            gradient = own @ weights[k].T
            weights[k] -= 0.01 * seen[k].T @ own
    return [seen[-1], *weights]


def stages(count, microbatches, data=1):
    flags = ["--mesh", f"stage={count},data={data}", "--pipeline=stage", "--shard=0=data,_"]
    return [*flags, f"--microbatches={microbatches}"]


def check_steps(rows, flags, steps=3, run_flags=()):
    inputs = make_inputs(rows)
    run_flags = [f"--steps={steps}", *run_flags]
    outputs = run(trace(step, *inputs), *inputs, flags=flags, run_flags=run_flags)
    check([*outputs, *outputs.variables.values()], get_expected(*inputs, steps=steps), 1e-4)
