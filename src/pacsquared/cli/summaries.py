"""What each column of a table turned out to hold, in enough detail to spot a misreading."""

from dataclasses import asdict
from typing import Any

import numpy as np

from pacsquared._reading.messages import counted, listing, quote
from pacsquared._reading.schema import Column, Schema, infer_column
from pacsquared._reading.table import Table

HEADINGS = ("column", "type", "missing", "values", "remarks")

_SECONDS_A_DAY = 86_400
_LEVELS_SHOWN = 5


def summarise_columns(table: Table) -> list[dict[str, Any]]:
    """One summary for each column, as plain JSON values."""
    schema = Schema.infer(table)
    typed = {column.name: column for column in schema.columns}
    return [
        _summarise(typed.get(name) or infer_column(table, name), table)
        | {"left_out": schema.skipped.get(name)}
        for name in table.names
    ]


def as_row(summary: dict[str, Any]) -> tuple[str, ...]:
    """A summary as cells under `HEADINGS`."""
    values = ""
    if levels := summary.get("levels"):
        commonest = list(map(quote, summary["commonest"]))
        values = f"{counted(levels, 'level')}: {listing(commonest, levels, _LEVELS_SHOWN)}"
    elif "true" in summary:
        values = f"{summary['true']:,} true, {summary['false']:,} false"
    elif "mean" in summary:
        values = "{min:.10g} to {max:.10g}, mean {mean:.6g}".format_map(summary)
    elif "min" in summary:
        values = "{min} to {max}".format_map(summary)
    remarks = [
        f"{aspect.replace('_', ' ')} {quote(mark)}"
        for aspect, mark in summary["written"].items()
        if (aspect, mark) != ("decimal", ".")
    ]
    if summary["left_out"]:
        remarks.append(f"left out: {summary['left_out']}")
    return summary["name"], summary["type"], f"{summary['missing']:,}", values, ", ".join(remarks)


def _summarise(column: Column, table: Table) -> dict[str, Any]:
    values = column.parse(table)
    present = values[values >= 0 if column.kind == "category" else ~np.isnan(values)]
    return {
        "name": column.name,
        "type": column.kind,
        "missing": len(values) - len(present),
        **(_describe_values(column, present) if len(present) else {}),
        "written": {aspect: mark for aspect, mark in asdict(column.style).items() if mark},
    }


def _describe_values(column: Column, values: np.ndarray) -> dict[str, Any]:
    if column.kind == "category":
        order = np.argsort(-np.bincount(values), kind="stable")[:_LEVELS_SHOWN]
        return {"levels": len(column.levels), "commonest": [column.levels[i] for i in order]}
    if column.kind == "boolean":
        return {"true": int(np.sum(values == 1)), "false": int(np.sum(values == 0))}
    low, high = float(values.min()), float(values.max())
    if column.kind == "date":
        return {"min": _date(low), "max": _date(high)}
    # Dividing first keeps a sum of huge numbers finite.
    return {"min": low, "max": high, "mean": float(np.sum(values.astype(float) / len(values)))}


def _date(days: float) -> str:
    return str(np.datetime64(round(days * _SECONDS_A_DAY), "s")).removesuffix("T00:00:00")
