# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""The ratios that the product is held to. Each compares figures of one run."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass

from models import BYTES, INFERENCE, Model
from peer import MODEL_AUTO, MODEL_PRODUCTS, MODEL_SINGLE
from product import AUTO, PRODUCTS, SHARDED, SINGLE
from system import Measurement
from workloads import HEAVY, SCALE, Workload

OURS = (*PRODUCTS, *MODEL_PRODUCTS)
#: How much faster than f32 a decoding step should be. Other models must not be slower.
DECODING_SPEEDUPS = {"bfloat16": 1.6, "int8": 2.5}
SPEEDUPS = {
    "elementwise": 2.5,
    "mlp_train": 1.7,
    "ffn_tensor_parallel": 1.7,
    "transformer_block": 1.7,
    "cnn_infer": 1.7,
    "mlp_train_small": 5,
    "dispatch": 10,
    "allreduce_4k": 25,
    "allreduce_16m": 1.5,
}


@dataclass(frozen=True)
class Row:
    workload: Workload | Model
    floor_us: float
    systems: dict[str, Measurement]

    def time(self, name: str) -> float | None:
        return self.systems[name].median_us if name in self.systems else None

    def speedup(self, name: str, over: list[str]) -> float | None:
        """The best time among `over`, divided by that of `name`."""
        times, own = [time for other in over if (time := self.time(other))], self.time(name)
        return min(times) / own if own and times else None

    @property
    def peers(self) -> list[str]:
        return [name for name in self.systems if name not in OURS and self.time(name)]

    @property
    def ratio(self) -> float | None:
        """The best peer's time divided by the product's: above 1, the product wins."""
        own = MODEL_PRODUCTS if isinstance(self.workload, Model) else [SHARDED]
        return max(filter(None, (self.speedup(name, self.peers) for name in own)), default=None)


@dataclass(frozen=True)
class Target:
    measure: str
    value: float | None  # None if a system that it needs did not run.
    bound: float
    is_upper: bool = False

    @property
    def is_missed(self) -> bool:
        if self.value is None:
            return False
        return self.value > self.bound if self.is_upper else self.value < self.bound


def _of_model(model: Model, row: Row, rows: list[Row]) -> Iterator[Target]:
    own = row.time(MODEL_SINGLE)
    yield Target("best peer / ours", row.ratio, 1)
    yield Target("auto / one device", row.speedup(MODEL_SINGLE, [MODEL_AUTO]), 1.1, is_upper=True)

    stem = model.name.rpartition("_")[0] if model.precision != "float32" else None
    wide = next((other.time(MODEL_SINGLE) for other in rows if other.workload.name == stem), None)
    bound = DECODING_SPEEDUPS.get(model.precision, 1) if model.builder == "decode_step" else 1
    yield Target("our f32 / ours", wide / own if wide and own else None, bound)

    extra = None
    if own and row.time("keras-tf"):
        ours, theirs = (row.systems[name].peak_rss_mib for name in (MODEL_SINGLE, "keras-tf"))
        extra = (ours - theirs) * 2**20 / (model.weights * BYTES[model.precision])
    yield Target("RSS above TensorFlow's / weights", extra, 1, is_upper=True)
    yield Target("ours / floor", own / row.floor_us if own else None, float("inf"), is_upper=True)


def of_row(row: Row, rows: list[Row]) -> Iterator[Target]:
    if isinstance(row.workload, Model):
        yield from _of_model(row.workload, row, rows)
        return
    ours = row.systems.get(SHARDED, Measurement())
    leanest = min((row.systems[name].peak_rss_mib for name in row.peers), default=None)
    memory = ours.peak_rss_mib / leanest if leanest and ours.peak_rss_mib else None
    yield Target("best peer / ours", row.ratio, SPEEDUPS.get(row.workload.name, 1))
    yield Target("one device", row.speedup(SINGLE, ["jax-single", "tf-single"]), 1)
    yield Target("auto / by hand", row.speedup(SHARDED, [AUTO]), 1.1, is_upper=True)
    yield Target("RSS / leanest", memory, 0.5, is_upper=True)
    yield Target("cold compile, ms", ours.first_call_ms or None, 2000, is_upper=True)
    yield Target("cached start, ms", ours.cached_start_ms or None, 50, is_upper=True)
    times = memories = None
    for other in rows:
        before, after = row.time(SHARDED), other.time(SHARDED)
        if other.workload.name == f"{row.workload.name}_x{SCALE}" and before and after:
            times, memories = (
                after / before,
                other.systems[SHARDED].peak_rss_mib / ours.peak_rss_mib,
            )
    yield Target(f"time at {SCALE}x batch", times, 1.25 * SCALE, is_upper=True)
    yield Target(f"RSS at {SCALE}x batch", memories, SCALE, is_upper=True)


def geometric_means(rows: list[Row]) -> Iterator[Target]:
    """One has a value only if all its workloads have a ratio, so failing cannot raise it."""
    for measure, names, bound in ("whole models", INFERENCE, 1.5), ("heavy layers", HEAVY, 2):
        ratios = [row.ratio for row in rows if row.workload.name in names and row.ratio]
        value = statistics.geometric_mean(ratios) if len(ratios) == len(names) else None
        yield Target(measure, value, bound)
