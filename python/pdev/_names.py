# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""The names in a traced program.

TensorFlow and Keras number functions, tensors and layers by how many the process has made. With
those counters in its text, a program would miss the compile cache, and tasks of a cluster would
disagree on it. So the compiler gets names such as `dense^0`, and what it writes is translated back.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"'
#: Attributes that name nodes or functions of TensorFlow's graph.
_NAMING = (
    r"\b(?:_user_specified_name|(?:for|back)ward_function_name|_gradient_op_type"
    r"|inputs|outputs|control_outputs|_class)"
)
_TOKEN = re.compile(
    rf"(?P<attribute>{_NAMING} = )(?:{_STRING}|\[{_STRING}(?:, {_STRING})*\])"
    rf"|\bloc\((?:unknown|(?P<name>{_STRING})(?!:)(?P<child>\()?)"
    rf"|@(?P<symbol>[\w$.]+|{_STRING})"
    rf"|{_STRING}"
)
_WORD, _ALIAS = re.compile(r"(?a)\b[A-Za-z]\w*"), re.compile(r"(?a)\b[A-Za-z]\w*\^\d+")
_COUNTER = re.compile(r"_\d+(?=_|$)")


def _quote(text: str) -> str:
    data = text.encode(errors="surrogateescape")
    return (
        '"'
        + "".join(chr(x) if 32 <= x < 127 and x not in b'"\\' else f"\\{x:02X}" for x in data)
        + '"'
    )


class Names:
    """Without `has_aliases` the names stay, for what the user reads without our help."""

    def __init__(self, has_aliases: bool = True) -> None:
        self._has_aliases = has_aliases
        self._aliases: dict[str, str] = {}
        self._originals: dict[str, str] = {}
        self._counts: Counter[str] = Counter()

    def _get_alias(self, word: re.Match[str]) -> str:
        if word[0] not in self._aliases:
            stem = _COUNTER.sub("", word[0])
            self._aliases[word[0]] = alias = f"{stem}^{self._counts[stem]}"
            self._originals[alias] = word[0]
            self._counts[stem] += 1
        return self._aliases[word[0]]

    def _hide(self, name: str) -> str:
        return _WORD.sub(self._get_alias, name) if self._has_aliases else name

    def restore(self, text: str) -> str:
        """A name and its alias differ only in what needs no escaping in any format."""
        return _ALIAS.sub(lambda alias: self._originals.get(alias[0], alias[0]), text)

    def rewrite(
        self, text: str, entry: str, title: str, arguments: Sequence[str], line: tuple[str, int]
    ) -> str:
        """Names the function `entry` and its arguments. What has no location gets `line`."""
        symbols = {entry: "_".join(_WORD.findall(_COUNTER.sub("", title))) or "main"}
        place = f"{_quote(line[0])}:{line[1]}:1"
        unnamed: Iterator[str] = iter(())

        layers = {part for name in arguments for part in name.split("/")[:-1]}

        def get_layer(scope: str) -> str:
            # TensorFlow numbers a scope that is opened again, as for a layer's second call.
            stem = re.sub(r"_\d+$", "", scope)
            return stem if scope not in layers and stem in layers else scope

        def replace(token: re.Match[str]) -> str:
            nonlocal unnamed
            if symbol := token["symbol"]:
                if symbol.strip('"') == entry:
                    unnamed = iter(arguments)
                stem = "_".join(re.findall("[A-Za-z]+", symbol))
                return "@" + symbols.setdefault(symbol.strip('"'), f"f{len(symbols)}_{stem}")
            if token["attribute"]:
                return token["attribute"] + '""'
            if token[0] == "loc(unknown":
                name = next(unnamed, None)
                return f"loc({_quote(self._hide(name))}({place})" if name else f"loc({place}"
            if name := token["name"]:
                # A name that ends in a colon is the op's type.
                *scopes, op = name[1:-1].partition("@")[0].split("/")
                path = "/".join([*map(get_layer, scopes), op])
                name = "" if name.endswith(':"') else self._hide(path)
                return f'loc("{name}"(' + ("" if token["child"] else f"{place})")
            return token[0]

        return _TOKEN.sub(replace, text)
