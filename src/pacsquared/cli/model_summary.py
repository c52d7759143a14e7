"""What `inspect` shows of a model file."""

from typing import Any

from pacsquared._reading.messages import counted, listing, quote
from pacsquared._tables.model import TableModel
from pacsquared._tables.saving import load_model
from pacsquared.cli.terminal import show, show_columns, show_json

_LEVELS_SHOWN = 5


def show_model(path: str, as_json: bool) -> None:
    model = load_model(path)
    found = _summary(model)
    if as_json:
        show_json(found)
        return
    lines = {
        "fitted": found["fitted"] or "not recorded",
        "version": found["version"] or "not recorded, so 0.2 or earlier",
        "task": f"{model.task}: {model.task_reason}",
        "target": ", ".join(found["targets"]),
        "classes": listing(model.classes, most=8),
        "left out": listing(list(found["left_out"]), most=8),
        **model.selection.lines(),
        "roles": _assignments(found["roles"]),
        "settings": _assignments(found["settings"]),
    }
    show_columns(line for line in lines.items() if line[1])
    show()
    show_columns([("column", "type", "values"), *map(_row, found["columns"])])


def _summary(model: TableModel) -> dict[str, Any]:
    columns = (*model.schema.given, *filter(None, [model.exposure]))
    roles = vars(model.roles) if model.roles else {}
    return {
        "fitted": model.selection.fitted_on,
        "version": model.selection.fitted_by,
        "task": model.task,
        "targets": [column.name for column in model.targets],
        "classes": model.classes,
        "columns": [
            {"name": x.name, "type": x.kind, "levels": x.levels, "unit": x.style.unit}
            for x in columns
        ],
        "left_out": model.schema.skipped,
        "roles": {k: v for k, v in roles.items() if v and k not in ("targets", "task")},
        "settings": _plain(vars(model.settings)),
    }


def _plain(value: Any) -> Any:
    """A setting may be an object, such as a learner, which then goes by its class."""
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, tuple | list):
        return list(map(_plain, value))
    return value if isinstance(value, str | int | float | None) else type(value).__name__


def _assignments(given: dict[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in given.items() if value not in (None, []))


def _row(column: dict[str, Any]) -> tuple[str, str, str]:
    values = column["unit"] and f"in {quote(column['unit'])}"
    if levels := list(map(quote, column["levels"])):
        values = f"{counted(len(levels), 'level')}: {listing(levels, most=_LEVELS_SHOWN)}"
    return column["name"], column["type"], values
