"""The tables, and whether the paper's claims hold in them."""

import statistics
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from benchmarks.ledger import markdown, mean_and_error
from benchmarks.paper.columns import COLUMNS
from benchmarks.paper.published import published
from benchmarks.paper.tasks import IMAGES, MISSPECIFIED, WELL_SPECIFIED

Scores = dict[tuple[str, str], list[float]]

_GROUPS = {
    "Misspecified toys": MISSPECIFIED,
    "Well-specified toys": WELL_SPECIFIED,
    "Images (normal in thousands)": IMAGES,
}


def report(runs: list[dict[str, Any]]) -> str:
    scores: Scores = defaultdict(list)
    for run in runs:
        scores[run["task"], run["column"]].append(run["nll"])
    parts = ["Test log loss, nats a row: mean ± standard error over seeds (published figure)."]
    for title, group in _GROUPS.items():
        if tasks := [task for task in group if any(task == done for done, _ in scores)]:
            lines = [
                [column.title, *(_cell(task, name, scores.get((task, name))) for task in tasks)]
                for name, column in COLUMNS.items()
                if any((task, name) in scores for task in tasks)
            ]
            parts.append(markdown([title, *tasks], lines))
    means = {key: statistics.fmean(values) for key, values in scores.items()}
    if claims := [f"- {'holds' if held else 'FAILS'}: {claim}" for held, claim in _claims(means)]:
        parts.append("\n".join(claims))
    seeds = sorted(map(len, scores.values())) or [0]
    return "\n\n".join([*parts, f"Seeds for each figure: {seeds[0]} to {seeds[-1]}."])


def _cell(task: str, column: str, values: list[float] | None) -> str:
    unit = 1000 if task.endswith("normal") else 1
    digits = 3 if task.endswith(("label", "well")) else 1 if task in IMAGES else 2
    ours = mean_and_error((value / unit for value in values or ()), digits) or "not run"
    theirs = published(task, column)
    return ours if theirs is None else f"{ours} ({theirs / unit:.{digits}f})"


def _claims(means: dict[tuple[str, str], float]) -> Iterator[tuple[bool, str]]:
    """Check each claim on the columns that were run."""
    for task in (*MISSPECIFIED, *WELL_SPECIFIED, *IMAGES):
        ours = {name: means[task, name] for name in COLUMNS if (task, name) in means}
        theirs = {name: figure for name in COLUMNS if (figure := published(task, name))}
        same_model = {name: ours[name] for name in ours if not COLUMNS[name].learned_noise}
        if task in MISSPECIFIED and same_model:
            for kind in ("v", "e2", "e3"):
                names = [f"pac2t-{kind}", f"pac2-{kind}", COLUMNS[f"pac2-{kind}"].baseline]
                if ours.keys() >= set(names):
                    tight, plain, first = (ours[name] for name in names)
                    yield tight < plain < first, f"{task}: {' < '.join(names)}"
            best, target = min(same_model, key=same_model.__getitem__), min(theirs.values())
            yield ours[best] < target, f"{task}: our best, {best}, beats the published {target:.2f}"
        elif task in WELL_SPECIFIED:
            gaps = {
                name: ours[name] - ours[baseline]
                for name in same_model
                if (baseline := COLUMNS[name].baseline) in ours and baseline != name
            }
            if gaps:
                outside = {name: f"{gap:+.3f}" for name, gap in gaps.items() if abs(gap) > 0.05}
                yield _unless(outside, f"{task}: {len(gaps)} within 0.05 nats of first order")
        elif excess := {name: ours[name] / theirs[name] - 1 for name in ours if name in theirs}:
            outside = {name: f"{share:+.1%}" for name, share in excess.items() if share > 0.03}
            yield _unless(outside, f"{task}: {len(excess)} at most 3% above the published figure")


def _unless(outside: dict[str, str], claim: str) -> tuple[bool, str]:
    listed = ", ".join(f"{name} {gap}" for name, gap in outside.items())
    return not outside, f"{claim}; not {listed}" if outside else claim
