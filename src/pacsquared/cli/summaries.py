"""What each column of a table turned out to hold, in enough detail to spot a misreading."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from pacsquared._reading.messages import counted, listing, quote
from pacsquared._reading.schema import Column, Schema, infer_column
from pacsquared._reading.table import Table
from pacsquared._reading.values.numbers import CLOCK

HEADINGS = ("column", "type", "missing", "values", "remarks")

_SECONDS_A_DAY = 86_400
_LEVELS_SHOWN = 5


def summarise_columns(table: Table) -> list[dict[str, Any]]:
    """One summary for each column, as plain JSON values."""
    schema = Schema.infer(table, pool=False)
    typed = {column.name: column for column in schema.columns}
    columns = tuple(typed.get(name) or infer_column(table, name, wide=True) for name in table.names)
    return [
        _summarise(column, values) | {"left_out": schema.skipped.get(column.name)}
        for column, values in zip(columns, Schema(columns).parse(table), strict=True)
    ]


def as_row(summary: dict[str, Any]) -> tuple[str, ...]:
    """A summary as cells under `HEADINGS`."""
    values = ""
    if levels := summary.get("levels"):
        commonest = list(map(quote, summary["commonest"]))
        values = f"{counted(levels, 'level')}: {listing(commonest, levels, _LEVELS_SHOWN)}"
    elif "length" in summary:
        values = "mean length {length:.3g}".format_map(summary)
    elif "true" in summary:
        values = f"{summary['true']:,} true, {summary['false']:,} false"
    elif "mean" in summary:
        values = "{min:.10g} to {max:.10g}, mean {mean:.6g}".format_map(summary)
    elif "min" in summary:
        values = "{min} to {max}".format_map(summary)
    remarks = [
        f"{aspect.replace('_', ' ')} {_quoted(mark)}"
        for aspect, mark in summary["written"].items()
        if (aspect, mark) != ("decimal", ".")
    ]
    if summary["left_out"]:
        remarks.append(f"left out: {summary['left_out']}")
    return summary["name"], summary["type"], f"{summary['missing']:,}", values, ", ".join(remarks)


def _quoted(marks: str | tuple[str, ...]) -> str:
    return quote(marks) if isinstance(marks, str) else listing(list(map(quote, marks)))


def _summarise(column: Column, values: np.ndarray) -> dict[str, Any]:
    clock = column.style.unit == CLOCK
    unit = "" if clock else column.style.unit
    style = asdict(replace(column.style, rules=0, rare=0, size=0, unit=unit))
    present = values[values >= 0 if column.kind == "category" else ~np.isnan(values)]
    return {
        "name": column.name,
        "type": "time" if clock else column.kind,
        "missing": len(values) - len(present),
        **(_describe_values(column, present) if len(present) else {}),
        "written": {aspect: mark for aspect, mark in style.items() if mark},
    }


def _describe_values(column: Column, values: np.ndarray) -> dict[str, Any]:
    if column.kind == "category":
        order = np.argsort(-np.bincount(values), kind="stable")[:_LEVELS_SHOWN]
        return {"levels": len(column.levels), "commonest": [column.levels[i] for i in order]}
    if column.is_wide:
        return {"length": float(values.mean())}
    if column.kind == "boolean":
        return {"true": int(np.sum(values == 1)), "false": int(np.sum(values == 0))}
    low, high = float(values.min()), float(values.max())
    if column.kind == "date":
        return {"min": _date(low), "max": _date(high)}
    if column.style.unit == CLOCK:
        return {"min": _time(low), "max": _time(high)}
    # Dividing first keeps a sum of huge numbers finite.
    return {"min": low, "max": high, "mean": float(np.sum(values.astype(float) / len(values)))}


def _time(hours: float) -> str:
    minutes, seconds = divmod(round(3600 * hours), 60)
    return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"


def _date(days: float) -> str:
    return str(np.datetime64(round(days * _SECONDS_A_DAY), "s")).removesuffix("T00:00:00")
