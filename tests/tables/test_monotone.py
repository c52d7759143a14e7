"""Monotone constraints. Each truth here turns, so only construction keeps a model from it."""

import copy

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import pacsquared as p2
from pacsquared.cli import run
from pacsquared.sklearn import PAC2Classifier, PAC2Regressor

pytestmark = pytest.mark.filterwarnings("ignore::pacsquared.DataWarning")

SIGNS = {"up": 1, "down": -1}
GRID = np.sort(np.r_[np.linspace(-2.5, 2.5, 60), -1e9, -300, -9, -4, 4, 9, 300, 1e9])
RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.uniform(-2, 2, (600, 3)), columns=["up", "free", "down"])
X["twin"], X["kind"] = X.up + 0.2 * RNG.normal(size=600), RNG.choice(["p", "q"], 600)
LEVEL = X.up + np.sin(3 * X.up) - X.down * X.free / 2 - X.down / 2
NOISE = RNG.normal(size=600) * np.exp(-X.up / 2)
TARGETS = {
    "normal": LEVEL + NOISE,
    "lognormal": np.exp((LEVEL + NOISE) / 2),
    "hurdle-gamma": RNG.gamma(RNG.poisson(np.exp(X.up)), np.exp(-X.up / 2 - X.down)),
    "zero-inflated-negative-binomial": RNG.poisson(np.exp(LEVEL / 2)) * (NOISE < 1),
}
# Ordinary rows, and ones that are far out, of an unknown kind, or incomplete.
ROWS = X[:6].assign(
    free=[0, 1.9, -1.9, 40, np.nan, 1], kind=[*"pqpqp", "new"], down=[0, -2, 2, -50, 1, np.nan]
)


def curves(model, column, rows=ROWS):
    """Return ``[statistics, rows, grid]``, with the grid in the order in which they should rise."""
    swept = rows.loc[rows.index.repeat(len(GRID))]
    d = model.predict_distribution(
        swept.assign(**{column: np.tile(GRID * SIGNS[column], len(rows))})
    )
    if hasattr(d, "probabilities"):
        return d.probabilities()[:, 1].reshape(1, len(rows), -1)
    found = np.concatenate([[d.mean()], d.quantile([0.001, 0.1, 0.5, 0.9, 0.999])])
    return np.moveaxis(found, 1, -1).reshape(-1, len(rows), len(GRID))


def assert_monotone(model, rows=ROWS):
    for column in SIGNS:
        found = curves(model, column, rows)
        assert np.all(np.diff(found) >= -1e-5 * (0.1 + np.abs(found[..., 1:])))
        assert np.mean(found[0, :3, -5] - found[0, :3, 4]) > 0.05  # It is not merely flat.


def test_a_free_fit_turns():
    with pytest.raises(AssertionError):
        assert_monotone(PAC2Regressor(learners="trees").fit(X, TARGETS["normal"]))


@pytest.mark.parametrize("likelihood", TARGETS)
def test_trees_and_lines_are_monotone_under_any_link(likelihood):
    options = {"learners": ["trees", "linear"], "likelihood": likelihood, "monotonic_cst": SIGNS}
    assert_monotone(PAC2Regressor(**options).fit(X, TARGETS[likelihood]))


def test_a_process_is_monotone_for_numbers_and_for_classes():
    options = {"learners": "gaussian-process", "monotonic_cst": [1, 0, -1, 0, 0]}
    assert_monotone(PAC2Regressor(**options).fit(X[:200], TARGETS["lognormal"][:200]))
    assert_monotone(PAC2Classifier(**options).fit(X[:200], TARGETS["normal"][:200] > 0))


def test_networks_stay_monotone_when_saved_recalibrated_and_distilled(quick_compilation, tmp_path):
    years, paid = RNG.uniform(0.1, 3, 600), TARGETS["hurdle-gamma"].copy()
    x, rows, paid[:2] = X.assign(years=years), ROWS.assign(years=[0.1, 1, 3] * 2), 1e5
    options = {"learners": "network", "hidden": (24, 24), "steps": 150, "exposure": "years"}
    model = PAC2Regressor(monotonic_cst=SIGNS, **options).fit(x[:500], paid[:500])
    assert model.selection_.likelihood == "hurdle-gamma"
    model.save(tmp_path / "steady.p2")
    model = PAC2Regressor.load(tmp_path / "steady.p2")
    assert model.monotonic_cst == SIGNS
    assert_monotone(model, rows)
    assert_monotone(copy.copy(model).recalibrate(x[500:], 3 * paid[500:]), rows)
    assert_monotone(model.distill(x, hidden=(24, 24), steps=150), rows)


def test_a_model_with_a_memory_and_one_of_two_targets_are_monotone():
    options, day = {"learners": ["trees", "linear"], "monotonic_cst": SIGNS}, np.arange(600) // 4
    x, y = X.assign(day=day), TARGETS["normal"] + day / 20
    assert_monotone(PAC2Regressor(time="day", **options).fit(x, y), ROWS.assign(day=160))
    both = PAC2Regressor(**options).fit(X, np.c_[TARGETS["normal"], TARGETS["lognormal"]])
    assert_monotone(both)


def test_the_spread_can_still_follow_a_constrained_column():
    x = RNG.uniform(0, 1, (1200, 1))
    y = x[:, 0] * (4 + RNG.normal(size=1200))
    model = PAC2Regressor(monotonic_cst=[1], learners="linear", likelihood="normal").fit(x, y)
    assert model.predict_distribution([[0.25], [0.9]]).std() == pytest.approx([0.25, 0.9], rel=0.2)


def test_rows_that_are_unfamiliar_in_free_columns_are_still_widened():
    y = X.up + 2 * X.free + NOISE / 10
    model = PAC2Regressor(monotonic_cst=SIGNS, learners="linear").fit(X, y)
    d = model.predict_distribution(X[:2].assign(up=0, twin=0, free=[0, np.nan]))
    assert d.std()[0] < 0.3
    assert d.std()[1] == pytest.approx(2 * X.free.std(), rel=0.25)


@pytest.mark.parametrize("labels", [("no", "yes"), ("10", "9")])
def test_the_second_of_the_classes_is_the_one_that_is_constrained(labels):
    y = np.where(TARGETS["normal"] > 0, labels[1], labels[0])
    model = PAC2Classifier(monotonic_cst=SIGNS, learners="trees").fit(X, y)
    assert_monotone(model)
    assert f"chance of '{labels[1] if labels[0] == 'no' else '10'}'" in model.selection_.describe()


def test_the_command_constrains_a_network_of_two_classes(quick_compilation, tmp_path, capsys):
    data, path = str(tmp_path / "in.csv"), str(tmp_path / "m.p2")
    X.assign(y=np.where(TARGETS["normal"] > 0, "yes", "no")).to_csv(data, index=False)
    flags = "--target y --increasing up --decreasing down --learners network --hidden 12 --steps 99"
    assert run(["fit", data, *flags.split(), "--out", path]) == 0
    assert "the chance of 'yes' never falls with 'up'" in capsys.readouterr().out
    model = PAC2Classifier.load(path)
    assert model.monotonic_cst == SIGNS
    assert_monotone(model)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"monotonic_cst": [1, 0]}, "a sign for each of X's 5 columns"),
        ({"monotonic_cst": {"up": 2}}, "-1, 0 or 1, not 2"),
        ({"monotonic_cst": {"upp": 1}}, "did you mean 'up'"),
        ({"monotonic_cst": {"kind": 1}}, "number the labels in their order"),
        ({"base": "twin"}, "constrain the base itself"),
        ({"learners": [Ridge()]}, "may not be monotone"),
        ({"conformal_by": "up"}, "cannot be monotone in it"),
    ],
)
def test_what_cannot_be_promised_is_refused(options, message):
    with pytest.raises(p2.InputError, match=message):
        PAC2Regressor(**{"monotonic_cst": SIGNS} | options).fit(X, TARGETS["normal"])


def test_three_classes_are_refused():
    with pytest.raises(p2.InputError, match="numbers or two classes"):
        PAC2Classifier(monotonic_cst=SIGNS).fit(X, np.arange(600) % 3)
