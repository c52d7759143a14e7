"""Habits of this project's source, respelt for the reference."""

import re
from typing import Any

import griffe

from pacsquared._tables.settings import Settings

SHARED_ENTRY = re.compile(r"^    \w+(, \w+)+:", re.MULTILINE)


class Respell(griffe.Extension):
    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        if obj.docstring:
            # Only under the plural heading is an example shown as code.
            text = obj.docstring.value.replace("\nExample:\n", "\nExamples:\n")
            # In "low, high: The ends", a plain space would make "high" the type of "low,".
            obj.docstring.value = SHARED_ENTRY.sub(lambda m: m[0].replace(", ", ",\xa0"), text)

    def on_attribute_instance(self, *, attr: griffe.Attribute, **_: Any) -> None:
        # A reader wants an estimator's default itself, not where it is kept.
        if match := re.fullmatch(r"Settings\.(\w+)", str(attr.value)):
            attr.value = repr(getattr(Settings, match[1]))
