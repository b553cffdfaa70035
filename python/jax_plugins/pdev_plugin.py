# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""JAX imports every module of this namespace as it starts."""

import jax


def initialize() -> None:
    """A program that does not ask for the platform loads nothing more."""
    if "pdev" in (jax.config.values["jax_platforms"] or "").split(","):
        from pdev import _jax_private

        _jax_private.register()
