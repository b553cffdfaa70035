# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Turns the measurements into Markdown and JSON."""

from dataclasses import asdict
from typing import Any

from floor import Limits
from peer import PEERS
from product import PRODUCTS
from system import Measurement
from targets import Row, Target, geometric_mean, of_row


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


def markdown(rows: list[Row], limits: Limits) -> str:
    names = [name for name in (*PEERS, *PRODUCTS) if any(name in row.systems for row in rows)]
    times = [["workload", *names, "floor"]]
    ratios = [["workload", *(target.measure for target in of_row(rows[0], rows))]]
    for row in rows:
        cells = [_cell(row.systems.get(name)) for name in names]
        times.append([row.workload.name, *cells, _time(row.floor_us)])
        if not row.workload.is_scaled:
            ratios.append([row.workload.name, *map(_verdict, of_row(row, rows))])
    rates = limits.bytes_per_s.values()
    lines = [
        *_table(times),
        "",
        "Cells: median time per call (first call in ms, peak RSS in MiB).",
        f"Limits: {limits.flops_per_s / 1e9:.0f} GFLOP/s, {min(rates) / 1e9:.0f} GB/s at the"
        f" slowest working set, {limits.round_trip_s * 1e9:.0f} ns round trip.",
        "",
        *_table(ratios),
        "",
        f"Geometric mean of best peer / ours, heavy workloads: {_verdict(geometric_mean(rows))}",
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
    mean = geometric_mean(rows).value
    return {"limits": asdict(limits), "workloads": workloads, "geometric_mean": mean}
