# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Takes the counters of TensorFlow and Keras out of a traced program.

They number functions, tensors and layers by how many the process has made. With them in its text,
a program would miss the compile cache, and tasks of a cluster would disagree on it.
"""

import re

_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"'
#: Attributes that name nodes or functions of TensorFlow's graph. The compiler reads none of them.
_NAMING = (
    r"\b(?:_user_specified_name|(?:for|back)ward_function_name|_gradient_op_type"
    r"|inputs|outputs|control_outputs|_class)"
)
_TOKEN = re.compile(
    rf"(?P<attribute>{_NAMING} = )(?:{_STRING}|\[{_STRING}(?:, {_STRING})*\])"
    rf"|(?P<location>\bloc\(){_STRING}(?!:)"
    rf"|@(?P<symbol>[\w$.]+|{_STRING})"
    rf"|{_STRING}"
)


def drop_counters(text: str, entry: str) -> str:
    """The function `entry` becomes `main`. Files and lines in locations stay."""
    symbols = {entry: "main"}

    def replace(token: re.Match[str]) -> str:
        if name := token["symbol"]:
            stem = "_".join(re.findall("[A-Za-z]+", name))
            return "@" + symbols.setdefault(name.strip('"'), f"f{len(symbols)}_{stem}")
        prefix = token["attribute"] or token["location"]
        return prefix + '""' if prefix else token[0]

    return _TOKEN.sub(replace, text)
