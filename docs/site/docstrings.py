"""Two habits of this project's docstrings, respelt for Griffe's parser of the Google style."""

import re
from typing import Any

import griffe

SHARED_ENTRY = re.compile(r"^    \w+(, \w+)+:", re.MULTILINE)


class Respell(griffe.Extension):
    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        if obj.docstring:
            # Only under the plural heading is an example shown as code.
            text = obj.docstring.value.replace("\nExample:\n", "\nExamples:\n")
            # In "low, high: The ends", a plain space would make "high" the type of "low,".
            obj.docstring.value = SHARED_ENTRY.sub(lambda m: m[0].replace(", ", ",\xa0"), text)
