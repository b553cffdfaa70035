# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""What the compiler did with a function."""

import html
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
        # In a frame, the page's styles stay out of the notebook.
        return (
            f'<iframe sandbox srcdoc="{html.escape(self.html)}" title="ParallelDevice report" '
            'style="width: 100%; height: 36em; border: 0; resize: vertical"></iframe>'
        )
