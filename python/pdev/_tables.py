# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""The contents of a lookup table, which TensorFlow does not print with a function."""

from itertools import product
from typing import Any

import numpy as np
import tensorflow as tf

_KEYS, _VALUES = (tf.int64, tf.int32), (tf.int64, tf.int32, tf.float32, tf.float64)


def export_table(handle: Any) -> Any:
    """The sorted keys above their values, floats as their f64 bits. None for another resource."""
    for key_type, value_type in product(_KEYS, _VALUES):
        # An export of the wrong types would end the process, but a lookup raises.
        try:
            tf.raw_ops.LookupTableFindV2(
                table_handle=handle,
                keys=tf.zeros([0], key_type),
                default_value=tf.zeros([], value_type),
            )
        except tf.errors.OpError:
            continue
        keys, values = tf.raw_ops.LookupTableExportV2(
            table_handle=handle, Tkeys=key_type, Tvalues=value_type
        )
        try:
            tf.raw_ops.LookupTableInsertV2(table_handle=handle, keys=keys[:0], values=values[:0])
        except tf.errors.UnimplementedError:
            order, wide = np.argsort(keys), np.float64 if value_type.is_floating else np.int64
            rows = keys.numpy().astype(np.int64), values.numpy().astype(wide).view(np.int64)
            return tf.constant(np.stack(rows)[:, order])
        raise TypeError("the function uses a mutable lookup table; only static ones are supported")
    return None
