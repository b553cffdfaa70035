# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""What the compiler did with a function."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, repr=False)
class Report:
    """The layouts, the collectives with their causes, and each device's work and memory."""

    text: str
    html: str
    #: The fields of `--report`'s JSON.
    data: dict[str, Any]

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        # The page's styles apply only inside its main element.
        return self.html[self.html.index("<main") : self.html.rindex("</html>")]
