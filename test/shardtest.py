"""Traces small TensorFlow programs, and runs them split over a mesh."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pdtest import check, element_type, run, tensor, type_of


@dataclass
class Value:
    name: str
    type: str
    dtype: np.dtype


class Variable(np.ndarray):
    """An input that the program gets as a resource."""


def format_attribute(value):
    if isinstance(value, bool | str | list):
        return json.dumps(value)
    if isinstance(value, type):
        return element_type(value)
    return f"{value:e} : f32" if isinstance(value, float) else str(value)


class Tracer:
    """`tf.MatMul(a, b, transpose_a=True)` adds an op. Other operands become constants.

    Its results have the first operand's element type, unless `out` lists theirs.
    """

    def __init__(self):
        self.arguments, self.lines = [], []

    def argument(self, array):
        declared = type_of(array)
        if isinstance(array, Variable):
            declared = f"tensor<!tf_type.resource<{declared}>>"
        self.arguments.append(Value(f"%arg{len(self.arguments)}", declared, array.dtype))
        return self.arguments[-1]

    def constant(self, value):
        array = np.asarray(value)
        if not isinstance(value, np.ndarray | np.generic):
            array = array.astype({"f": np.float32, "i": np.int32, "b": bool}[array.dtype.kind])
        name, text = f"%v{len(self.lines)}", f"dense<{json.dumps(array.tolist())}>"
        if array.dtype.kind == "f":
            text = f'dense<"0x{array.tobytes().hex()}">'
        t = type_of(array)
        self.lines.append(f'{name} = "tf.Const"() <{{value = {text} : {t}}}> : () -> {t}')
        return Value(name, t, array.dtype)

    def __getattr__(self, op):
        def add(*operands, out=None, **attributes):
            operands = [x if isinstance(x, Value) else self.constant(x) for x in operands]
            dtypes = [operands[0].dtype] if out is None else out
            name = f"%v{len(self.lines)}"
            results = [
                Value(f"{name}#{k}", tensor("*", element_type(dtype)), np.dtype(dtype))
                for k, dtype in enumerate(dtypes)
            ]
            listed = ", ".join(f"{key} = {format_attribute(x)}" for key, x in attributes.items())
            self.lines.append(
                (f"{name}:{len(results)} = " if results else "")
                + f'"tf.{op}"({", ".join(x.name for x in operands)}) <{{{listed}}}>'
                + f" : ({join_types(operands)}) -> ({join_types(results)})"
            )
            return results[0] if len(results) == 1 else results

        return add

    def finish(self, results):
        results = results if isinstance(results, list) else [results]
        arguments = ", ".join(f"{x.name}: {x.type}" for x in self.arguments)
        returned = f"{', '.join(x.name for x in results)} : {join_types(results)}"
        header = f"func.func @main({arguments}) -> ({join_types(results)}) {{"
        return "\n".join([header, *self.lines, f"return {returned}" if results else "return", "}"])


def join_types(values):
    return ", ".join(value.type for value in values)


def trace(function, *inputs):
    tf = Tracer()
    return tf.finish(function(tf, *map(tf.argument, inputs)))


def plan(mesh, *layouts):
    """A layout for each leading argument, or None to leave it to the compiler."""
    given = [f"--shard={k}={layout}" for k, layout in enumerate(layouts) if layout is not None]
    return ["--mesh", mesh, *given]


class Report(dict):
    @property
    def kinds(self):
        return [collective["kind"] for collective in self["collectives"]]

    @property
    def largest(self):
        return max((collective["bytes"] for collective in self["collectives"]), default=0)

    def layouts(self, key):
        return [value["layout"] for value in self[key]]


def run_with_report(source, *inputs, flags=()):
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "report.json")
        outputs = run(source, *inputs, flags=[*flags, "--strict", "--report", file])
        return outputs, Report(json.loads(file.read_text()))


def split(program, inputs, flags, expected=None, tolerance=1e-5):
    """Runs with --strict, and returns the report. The default is to expect one device's values."""
    source = program if isinstance(program, str) else trace(program, *inputs)
    outputs, report = run_with_report(source, *inputs, flags=flags)
    if expected is None:
        expected = run(source, *inputs, flags=["--one-device"])
        check(list(outputs.variables.values()), list(expected.variables.values()), tolerance)
    check(outputs, expected if isinstance(expected, list) else [expected], tolerance)
    return report
