import itertools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import pacsquared as p2
from pacsquared._analysis.explaining.shapley import Antithetic, Exact
from pacsquared.cli import run
from pacsquared.sklearn import PAC2Classifier, PAC2Regressor

RNG = np.random.default_rng(0)
X = pd.DataFrame(
    RNG.uniform(-1, 1, (600, 3)), columns=["size", "risk", "$x^$"], index=range(5, 605)
)
X["shop"] = RNG.choice(["north", "south"], 600)
X.insert(0, "id", [f"row-{i}" for i in range(600)])
Y = 3 * X["size"] + (X.shop == "north") + np.exp(X.risk - 1) * RNG.normal(size=600)
Y = Y.rename("price")
OLD = Path(__file__).parents[2] / "release/files/format-1"

pytestmark = pytest.mark.filterwarnings("ignore::pacsquared.DataWarning")


@dataclass(frozen=True, eq=False)
class Planes(p2.Member):
    slopes: np.ndarray

    def predict(self, features):
        return features.dense @ self.slopes


class LocationAndScale(p2.TableLearner):
    """Least squares for the mean, and then for the logarithm of the errors."""

    def train(self, problem):
        x, members = problem.features.dense.astype(float), []
        for fold in problem.folds:
            solve = np.linalg.pinv(x * fold.weights[:, None], 1e-6) * fold.weights
            errors = np.abs(problem.y - x @ (solve @ problem.y))
            members.append([Planes(solve @ np.array([problem.y, np.log(errors) + 0.635]))])
        return [problem.candidate("planes", members)]


@pytest.fixture(scope="module")
def model():
    return PAC2Regressor(learners=LocationAndScale(), likelihood="normal").fit(X, Y)


@pytest.fixture(scope="module")
def classifier():
    return PAC2Classifier(learners="trees").fit(X[:200], np.digitize(Y[:200], [-1, 1]) * 10)


@pytest.fixture
def shap():
    yield pytest.importorskip("shap")
    pyplot.close("all")


def shares(design, games, worth):
    game, coalition = np.indices((games, len(design))).reshape(2, -1)
    return design.shares(worth(design.members(game, coalition)).reshape(1, games, -1)).mean(
        axis=(0, 1)
    )


def test_orderings_are_exact_for_pairs_and_all_of_them_for_any_game():
    pairs = RNG.normal(size=(7, 7))
    found = shares(Antithetic(RNG.permutation(7)[None]), 1, lambda s: np.sum(s * (pairs @ s), 0))
    assert found == pytest.approx((pairs + pairs.T).sum(axis=1) / 2)
    table, every = RNG.normal(size=16), np.array(list(itertools.permutations(range(4))))
    both = [shares(d, 24, lambda s: table[[1, 2, 4, 8] @ s]) for d in (Antithetic(every), Exact(4))]
    assert both[0] == pytest.approx(both[1])


@pytest.mark.parametrize("of", ["mean", "sd", 0.9])
def test_values_are_those_of_shaps_exact_explainer(model, shap, of):
    def predict(cells):
        d = model.predict_distribution(pd.DataFrame(cells, columns=X.columns[1:]).infer_objects())
        return d.mean() if of == "mean" else d.std() if of == "sd" else d.quantile(of)

    def numbered(rows):
        return rows.iloc[:, 1:].assign(shop=rows.shop == "north").to_numpy(float)

    def labelled(cells):
        return np.column_stack(
            [cells[:, :3].astype(object), np.where(cells[:, 3], "north", "south")]
        )

    exact = shap.explainers.Exact(lambda cells: predict(labelled(cells)), numbered(X[10:17]))
    theirs, ours = exact(numbered(X[:3])), model.explain(X[:3], of, background=X[10:17])
    assert ours.values[:, 1:] == pytest.approx(theirs.values, abs=1e-6)
    assert ours.base == pytest.approx(theirs.base_values[0])


def test_the_mean_and_the_spread_have_their_own_causes(model):
    mean, sd = model.explain(X[:20]), model.explain(X[:20], of="sd")
    assert list(mean.importance().index[:2]) == ["size", "shop"]
    assert sd.importance().index[0] == "risk"
    assert mean.to_frame()["size"].to_numpy() == pytest.approx(3 * X["size"][:20], abs=0.2)
    assert mean.base == pytest.approx(Y.mean(), abs=0.1)
    assert mean.values.sum(axis=1) + mean.base == pytest.approx(model.predict(X[:20]))
    assert (mean.columns, list(mean.to_frame().index)) == (list(X), list(X.index[:20]))
    assert not mean.to_frame()["id"].any()
    assert model.explain(X[7:8]).values == pytest.approx(mean.values[7:8])


def test_a_missing_value_is_what_widens_its_row(model):
    row = X[:1].assign(size=np.nan)
    found = model.explain(row, of="sd")
    assert found.prediction == pytest.approx(model.predict_distribution(row).std())
    assert found.to_frame()["size"].item() > 1


def test_many_columns_several_targets_and_an_exposure_add_up():
    x = pd.DataFrame(RNG.uniform(0.5, 1.5, (200, 9))).add_prefix("c")
    y = pd.DataFrame({"a": RNG.poisson(x.c0 * x.c1**2 * 20), "b": RNG.poisson(x.c0 * x.c2**2 * 20)})
    model = PAC2Regressor(learners="trees", likelihood="poisson", exposure="c0").fit(x, y)
    found = model.explain(x[:6], target="b")
    assert found.prediction == pytest.approx(model.predict(x[:6])[:, 1])
    assert found.base / x.c0[:6].to_numpy() == pytest.approx(y.b.sum() / x.c0.sum(), rel=0.1)
    assert found.importance().index[0] == "c2"
    with pytest.raises(p2.InputError, match="which target is meant: choose from 'a', 'b'"):
        model.explain(x[:1])


def test_a_class_is_named_by_its_label(classifier):
    found = classifier.explain(X[:4], of=20)
    assert found.prediction == pytest.approx(classifier.predict_proba(X[:4])[:, 2])
    for of in (None, 2):
        with pytest.raises(p2.InputError, match="choose from 0, 10, 20"):
            classifier.explain(X[:4], of=of)


@pytest.mark.parametrize("of", ["median", 1, 95, None, [0.5]])
def test_what_cannot_be_explained_is_refused(model, of):
    with pytest.raises(p2.InputError, match="ask for mean, sd, or a quantile"):
        model.explain(X[:1], of=of)


def test_shaps_plots_take_it(model, shap):
    found = model.explain(X[:12]).to_shap()
    for plot, what in ((shap.plots.beeswarm, found), (shap.plots.waterfall, found[0])):
        pyplot.figure()
        ax = plot(what, show=False)
        assert any("size" in label.get_text() for label in ax.figure.axes[0].get_yticklabels())


def test_our_plots_show_the_figures(model, classifier):
    found = model.explain(X[:5])
    ax = p2.plots.importance(found, most=4)
    assert [bar.get_width() for bar in ax.patches] == pytest.approx(found.importance())
    ax.figure.canvas.draw()  # One name would fail if it were read as mathematics.
    high, low, _ = p2.plots.dependence(model, X[:1], "risk", levels=[0.1, 0.9]).lines
    expected = model.predict_distribution(X[:1].assign(risk=high.get_xdata()[-1])).interval(0.8)
    assert (low.get_ydata()[-1], high.get_ydata()[-1]) == pytest.approx(np.ravel(expected))
    ax = p2.plots.dependence(classifier, X[:30], 4)
    assert {label.get_text() for label in ax.get_xticklabels()} == {"north", "south"}
    assert sum(line.get_ydata() for line in ax.lines) == pytest.approx(1)
    pyplot.close("all")


def test_a_model_of_format_1_says_what_it_lacks():
    old, x = PAC2Regressor.load(OLD / "normal-auto.p2"), pd.read_csv(OLD / "train.csv")[:12]
    for call in (old.explain, old.novelty, lambda x: old.recalibrate(x, np.arange(12))):
        with pytest.raises(p2.InputError, match="training rows; fit it again"):
            call(x)
    assert old.model_.drift(old._table(x)) == []
    assert old.explain(x[:2], background=x).prediction == pytest.approx(old.predict(x[:2]))


@pytest.fixture(scope="module")
def tariff():
    x = pd.DataFrame(RNG.normal(size=(1500, 8))).add_prefix("c").assign(id=range(1500))
    y = pd.Series(RNG.poisson(np.exp(1.2 * x.c0 + 0.8 * x.c1 - 2)), name="claims")
    return PAC2Regressor(learners="trees", likelihood="poisson").fit(x, y), x


def test_the_base_is_the_mean_prediction_of_the_training_rows():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(1000, 2))
    x[:, 1] = np.abs(x[:, 0]) + 0.2 * x[:, 1]  # No copula makes up rows like these.
    y = rng.poisson(np.exp(np.abs(x[:, 0]) + x[:, 1] - 2))
    model = PAC2Regressor(learners="trees", likelihood="poisson").fit(x, y)
    assert model.explain(x[:1]).base == pytest.approx(model.predict(x).mean(), rel=0.01)


def test_factors_multiply_to_the_prediction_in_python_and_from_the_command(tariff, model, tmp_path):
    counts, x = tariff
    found = counts.explain(x[:3])
    assert found.base * found.factors.prod(axis=1) == pytest.approx(counts.predict(x[:3]))
    counts.save(path := tmp_path / "model.p2")
    x[:3].to_csv(data := tmp_path / "rows.csv", index=False)
    assert run(["explain", str(path), str(data), "--factors", "--out", f"{tmp_path}/out.csv"]) == 0
    written = pd.read_csv(tmp_path / "out.csv").iloc[:, :8].to_numpy()
    assert written == pytest.approx(found.to_frame(factors=True).iloc[:, :8].to_numpy(), rel=1e-5)
    with pytest.raises(p2.InputError, match="mean of price to be above 0"):
        model.explain(X[:1]).to_frame(factors=True)


def test_the_mean_is_drawn_against_a_column(tariff):
    model, x = tariff
    (line,) = p2.plots.dependence(model, x[:5], "c0", levels=()).lines
    along, means = line.get_data()
    assert means[7] == pytest.approx(model.predict(x[:5].assign(c0=along[7])).mean())
    pyplot.close("all")
