"""The flags that give columns their roles, which `fit` and `diagnose` share."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from cyclopts import Group, Parameter

from pacsquared._tables.settings import Roles, Task
from pacsquared.cli.lists import column_names

if TYPE_CHECKING:
    from pacsquared._reading.table import Table


@Parameter(name="*", group=Group("Columns", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class Columns:
    """Any column that is not named is a feature.

    Parameters
    ----------
    target
        The column to predict, or several numeric ones separated by commas.
    task
        The kind of prediction. Told from the target unless given.
    drop
        Columns to ignore.
    categorical
        Columns to read as categories, whatever they look like.
    keep
        Columns to use as they are, although they look like identifiers or hold a -999.
    text
        The columns of free text. Those with several words a row unless given.
    weight
        The column of the rows' relative weights.
    exposure
        The column with the time or size over which a count or an amount was taken.
    group
        Hold out together the rows that share a value in this column.
    """

    target: list[str]
    task: Task | None = None
    drop: list[str] | None = None
    categorical: list[str] | None = None
    keep: list[str] | None = None
    text: list[str] | None = None
    weight: str | None = None
    exposure: str | None = None
    group: str | None = None

    def roles(self, table: "Table", time: str | None = None) -> Roles:
        lists = (self.target, self.drop, self.categorical, self.keep)
        targets, drop, categorical, keep = (column_names(table, each or ()) for each in lists)
        singles = (self.weight, self.exposure, self.group, time)
        weight, exposure, group, time = (None if n is None else table.find(n) for n in singles)
        text = None if self.text is None else column_names(table, self.text)
        parts = weight, exposure, group, time, drop, categorical, keep
        return Roles(targets, self.task, *parts, text=text)
