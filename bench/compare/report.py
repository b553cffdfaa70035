# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Turns the measurements into Markdown and JSON."""

from dataclasses import asdict
from typing import Any

from floor import Limits
from models import Model
from peer import MODEL_SYSTEMS, PEERS
from product import PRODUCTS
from system import Measurement
from targets import Row, Target, geometric_means, of_row
from workloads import Workload


def _time(us: float) -> str:
    value, unit = (us, "us") if us < 999.5 else (us / 1e3, "ms")
    return f"{value:.3g} {unit}" if value < 999.5 else f"{value:.0f} {unit}"


def _cell(m: Measurement | None) -> str:
    if m is None:
        return "-"
    if m.median_us is None:
        return "FAILED"
    return f"{_time(m.median_us)} ({m.first_call_ms:.0f}, {m.peak_rss_mib:.0f})"


def _notes(row: Row) -> list[str]:
    notes = []
    for name, m in row.systems.items():
        where = f"- {row.workload.name}, {name}:"
        if m.median_us is None:
            notes.append(f"{where} {m.failure}")
        elif m.median_us < row.floor_us / 2:
            notes.append(f"{where} under half the floor; does it wait for its results?")
    return notes


def _table(table: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    table.insert(1, ["-" * width for width in widths])
    return ["| " + " | ".join(map(str.ljust, cells, widths)) + " |" for cells in table]


def _verdict(target: Target) -> str:
    if target.value is None:
        return "-"
    value = f"{target.value:.3g}" if target.value < 100 else f"{target.value:.0f}"
    return value + (f" MISSES {target.bound}" if target.is_missed else "")


def _tables(rows: list[Row]) -> list[str]:
    every = (*PEERS, *PRODUCTS, *MODEL_SYSTEMS)
    names = [name for name in every if any(name in row.systems for row in rows)]
    times = [["workload", *names, "floor"]]
    ratios = [["workload", *(target.measure for target in of_row(rows[0], rows))]]
    for row in rows:
        cells = [_cell(row.systems.get(name)) for name in names]
        times.append([row.workload.name, *cells, _time(row.floor_us)])
        if not getattr(row.workload, "is_scaled", False):
            ratios.append([row.workload.name, *map(_verdict, of_row(row, rows))])
    return [*_table(times), "", *_table(ratios), ""]


def markdown(rows: list[Row], limits: Limits) -> str:
    lines = []
    for kind in Model, Workload:
        if some := [row for row in rows if isinstance(row.workload, kind)]:
            lines += _tables(some)
    rates = limits.bytes_per_s.values()
    lines += [
        "Cells: median time per call (first call in ms, peak RSS in MiB).",
        f"Limits: {limits.flops_per_s / 1e9:.0f} GFLOP/s, {min(rates) / 1e9:.0f} GB/s at the"
        f" slowest working set, {limits.round_trip_s * 1e9:.0f} ns round trip.",
        *(
            f"Geometric mean of best peer / ours, {mean.measure}: {_verdict(mean)}"
            for mean in geometric_means(rows)
        ),
    ]
    notes = [note for row in rows for note in _notes(row)]
    return "\n".join(lines + ["", *notes] if notes else lines)


def as_json(rows: list[Row], limits: Limits) -> dict[str, Any]:
    workloads = {
        row.workload.name: {
            "flops": row.workload.flops,
            "min_bytes": row.workload.min_bytes,
            "floor_us": row.floor_us,
            "ratio": row.ratio,
            "systems": {n: {"median_us": m.median_us, **asdict(m)} for n, m in row.systems.items()},
        }
        for row in rows
    }
    means = {mean.measure: mean.value for mean in geometric_means(rows)}
    return {"limits": asdict(limits), "workloads": workloads, "geometric_means": means}
