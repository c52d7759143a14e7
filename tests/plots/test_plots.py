"""The plots draw the right numbers, and users' words as they are."""

import io

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

import pacsquared as p2
from pacsquared import plots
from pacsquared._core.adjustments.conformal import Conformal, conformity
from pacsquared._core.families.counts import PoissonFamily
from pacsquared._core.families.linked import Link, LinkedFamily
from pacsquared._core.families.normal import NormalFamily

ROWS = 200
MEANS = np.random.default_rng(0).permutation(ROWS).astype(float)
# Errors at exactly even percentiles.
Y = MEANS + stats.norm.ppf((np.arange(ROWS) + 0.5) / ROWS)
CLASSES = p2.ClassDistribution(
    np.log([[[0.25, 0.75]] * 4 + [[0.95, 0.05]] * 5]), classes=["cat", "dog"]
)
LABELS = ["dog", "dog", "cat", "cat", "cat", "cat", "cat", "cat", "dog"]


def normal(scale):
    return p2.Distribution(NormalFamily(MEANS[None], np.full((1, ROWS), scale)))


@pytest.fixture
def ax():
    return Figure().subplots()


def test_the_pit_is_flat_for_a_right_model_and_a_u_for_a_narrow_one(ax):
    assert plots.pit({"right": normal(1), "narrow": normal(0.5)}, Y, bins=5, ax=ax) is ax
    right, narrow = (patch.get_data().values for patch in ax.patches[:2])
    assert right == pytest.approx(np.ones(5))
    expected = 5 * np.diff(stats.norm.cdf(0.5 * stats.norm.ppf(np.linspace(0, 1, 6))))
    assert narrow == pytest.approx(expected, abs=0.03)


def test_the_pit_of_right_counts_is_flat_too(ax):
    counts = stats.poisson.ppf((np.arange(ROWS) + 0.5) / ROWS, 0.7)
    plots.pit(p2.Distribution(PoissonFamily(np.full((1, ROWS), 0.7))), counts, ax=ax)
    assert ax.patches[0].get_data().values == pytest.approx(np.ones(20), abs=0.1)


def test_coverage_is_that_of_the_intervals_that_the_user_gets(ax):
    narrow = normal(0.5)
    plots.coverage({"a": narrow, "b": Conformal(conformity(narrow, Y))(narrow)}, Y, ax=ax)
    levels, shares = ax.lines[0].get_data()
    expected = 2 * stats.norm.cdf(0.5 * stats.norm.ppf((1 + levels) / 2)) - 1
    assert shares == pytest.approx(expected, abs=0.01)
    assert ax.lines[1].get_ydata() == pytest.approx(levels, abs=0.011)


def piled():
    """Normal values, of which the 69% below 0 are piled there."""
    latent = NormalFamily(np.full((1, ROWS), -0.5), np.ones((1, ROWS)))
    return p2.Distribution(LinkedFamily(latent, Link(low=0))), np.maximum(Y - MEANS - 0.5, 0)


def test_a_pile_leaves_the_pit_flat_and_lifts_the_band_of_coverage():
    left, right = Figure().subplots(1, 2)
    plots.pit(*piled(), ax=left)
    assert left.patches[0].get_data().values == pytest.approx(np.ones(20), abs=0.1)
    plots.coverage(*piled(), ax=right)
    band, points = right.collections[0].get_paths()[0], right.lines[0].get_xydata()[1:-1]
    assert band.contains_points(points).all()
    assert not band.contains_point((0.5, 0.5))


def test_bands_order_rows_that_share_a_median_by_their_width(ax):
    predicted = p2.Distribution(PoissonFamily(MEANS[None] / 300 + 0.01))
    plots.bands(predicted, predicted.quantile(0.95), levels=[0.9], ax=ax)
    assert (np.diff(ax.lines[1].get_ydata()) >= 0).all()


def test_censored_outcomes_are_not_drawn_as_seen():
    axes, seen = Figure().subplots(1, 3), Y < MEANS + 0.5
    y = np.rec.fromarrays([seen, np.minimum(Y, MEANS + 0.5)])
    plots.pit(normal(1), y, bins=5, ax=axes[0])
    assert axes[0].patches[0].get_data().values == pytest.approx(np.ones(5), abs=0.02)
    levels, shares = plots.coverage(normal(1), y, ax=axes[1]).lines[0].get_data()
    assert shares == pytest.approx(levels, abs=0.01)
    _, points, arrows = plots.bands(normal(1), y, ax=axes[2]).lines
    assert (len(points.get_xdata()), len(arrows.get_xdata())) == (seen.sum(), (~seen).sum())


def test_survival_sets_each_stratum_s_mean_curve_against_its_kaplan_meier(ax):
    seen = np.arange(ROWS) % 3 > 0
    plots.survival(normal(1), Y, event=seen, strata=2, ax=ax)
    (times, predicted), (steps, heights) = (line.get_data() for line in ax.lines[2:])
    late = MEANS >= ROWS / 2
    assert predicted == pytest.approx(stats.norm.sf(times[:, None], MEANS[late]).mean(axis=1))
    curve = stats.ecdf(stats.CensoredData.right_censored(Y[late], ~seen[late])).sf
    assert heights == pytest.approx(curve.evaluate(steps))


def test_coverage_of_class_sets(ax):
    shares = dict(plots.coverage(CLASSES, LABELS, ax=ax).lines[0].get_xydata())
    assert [shares[0.5], shares[0.8], shares[0.99]] == pytest.approx([6 / 9, 8 / 9, 1])


@pytest.mark.parametrize(
    ("label", "points"), [(None, [[0.75, 0.5], [0.95, 0.8]]), ("dog", [[0.05, 0.2], [0.75, 0.5]])]
)
def test_reliability(ax, label, points):
    plots.reliability(CLASSES, LABELS, label=label, ax=ax)
    assert ax.lines[0].get_xydata() == pytest.approx(np.array(points))
    bars = [segment[:, 1] for segment in ax.collections[0].get_segments()]
    wilson = stats.binomtest(2, 4).proportion_ci(method="wilson")
    assert bars[label is not None] == pytest.approx(tuple(wilson), abs=1e-4)


def test_bands_keep_each_outcome_with_its_row(ax):
    both = p2.Distribution(NormalFamily(np.dstack([-MEANS, MEANS]), np.ones((1, ROWS, 2))))
    plots.bands(both, np.column_stack([-Y, Y]), x=2 * MEANS, levels=[0.9], output=1, ax=ax)
    (x, median), (_, outcomes) = (line.get_data() for line in ax.lines)
    assert median == pytest.approx(x / 2)
    assert outcomes == pytest.approx(Y[np.argsort(MEANS)])
    edge = ax.collections[0].get_paths()[0].vertices
    assert np.abs(edge[:, 1] - edge[:, 0] / 2) == pytest.approx(stats.norm.ppf(0.95))


def test_learning_curves_fall_back_on_the_training_loss(ax):
    step, fit, diversity, penalty, held_out = np.array([[1, 2], [5, 4], [1, 2], [1, 1], [7, 6.0]])
    plots.learning_curves(p2.History(step, fit, diversity, penalty, held_out), ax=ax)
    plots.learning_curves(p2.History(step, fit, diversity, penalty, held_out * np.nan), ax=ax)
    assert [list(line.get_ydata()) for line in ax.lines] == [[7, 6], [5, 3]]
    assert ax.get_ylabel().startswith("Training loss")


def test_names_are_not_read_as_mathematics_or_hidden():
    left, right = Figure().subplots(1, 2)
    plots.bands(normal(1), pd.Series(Y, name=r"$\cost^$"), xlabel="from $5 to $9", ax=left)
    plots.pit({"_a$_^$": normal(1)}, Y, ax=right)
    with mpl.rc_context({"svg.fonttype": "none"}):
        left.figure.savefig(drawing := io.StringIO(), format="svg")
    for name in (r"$\cost^$", "from $5 to $9", "_a$_^$"):
        assert f">{name}</text>" in drawing.getvalue()


@pytest.mark.parametrize(
    ("plot", "arguments", "message"),
    [
        (plots.pit, (CLASSES, LABELS), "use reliability"),
        (plots.reliability, (normal(1), Y), "use pit"),
        (plots.coverage, (MEANS, Y), "takes a predictive distribution"),
        (plots.coverage, (normal(1), Y[:5]), "shape"),
        (plots.pit, (normal(1), np.append(np.nan, Y[1:])), "row 0 has no outcome"),
        (plots.bands, (CLASSES, LABELS), "for classes"),
        (plots.survival, (CLASSES, LABELS), "one numeric target"),
        (plots.learning_curves, (Y,), "history"),
    ],
)
def test_a_refused_plot_draws_nothing(ax, plot, arguments, message):
    with pytest.raises(p2.InputError, match=message):
        plot(*arguments, ax=ax)
    assert not ax.has_data()


def test_bands_stay_visible_beside_a_huge_outcome():
    predicted = p2.Normal(scale=1.0).predictive(MEANS[None, None] / 100)
    usual, wild = (plots.bands(predicted, y, ax=Figure().subplots()) for y in (Y / 100, Y**3))
    assert (usual.get_yscale(), wild.get_yscale()) == ("linear", "symlog")


def test_control_codes_in_names_are_spelt_out():
    (left, right), name = Figure().subplots(1, 2), "a\x1b[2J\u202e"
    plots.bands(normal(1), pd.Series(Y, name=name), x=pd.Series(MEANS, name=name), ax=left)
    plots.pit({name: normal(1)}, Y, ax=right)
    with mpl.rc_context({"svg.fonttype": "none"}):
        left.figure.savefig(drawing := io.StringIO(), format="svg")
    assert drawing.getvalue().count(r">a\x1b[2J\u202e</text>") == 3
