"""What `diagnose --report` puts on its page."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pacsquared._analysis.diagnosis.result import Diagnosis
    from pacsquared._analysis.page import Page


def diagnosis_page(found: "Diagnosis", names: Sequence[str], source: str) -> "Page":
    import numpy as np

    from pacsquared._analysis.figures import figures
    from pacsquared._analysis.page import Page

    drawn = figures(found.predictions, np.asarray(found.y), names, found.curves)
    title = f"Diagnosis of {', '.join(names)} in {Path(source).name}"
    tables = {"Scores": found.score_table()}
    return Page(title, found.verdict, found.misspecified, tables, found.leads, drawn)
