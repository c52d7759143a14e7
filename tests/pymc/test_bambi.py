"""New frames for Bambi models, against Bambi's own predictions."""

import bambi as bmb
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pacsquared as p2
from pacsquared._analysis.diagnosis.repairs import Repair
from pacsquared.pymc import Predictor, diagnose
from pacsquared.pymc._formulas import in_bambi
from pacsquared.pymc._source import Source

pytestmark = pytest.mark.usefixtures("quick_compilation")

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "x": RNG.normal(3, 1, 90),
        "kind": RNG.choice(["a", "b", "c"], 90),
        "site": RNG.choice(["p", "q", "r", "s"], 90),
        "days": RNG.integers(5, 9, 90),
        "count": RNG.integers(0, 5, 90),
        "answer": RNG.choice(["no", "yes"], 90),
    }
)
NEW = FRAME[FRAME["kind"] != "a"].tail(7).assign(x=lambda frame: frame["x"] + 1)


def made_up(model, size=5):
    """A predictor over arbitrary members, which is all that evaluating a frame needs."""
    translation = Source(model).translated()
    shapes = {v.name: v.shape for v in translation._variables if v.name in translation.latents}
    draws = {name: RNG.uniform(0.05, 0.2, (size, *shape)) for name, shape in shapes.items()}
    return Predictor.from_samples(model, draws), draws


@pytest.fixture(scope="module")
def counts():
    formula = "count ~ scale(x) + x:kind + offset(log(days)) + (x | site)"
    return made_up(bmb.Model(formula, FRAME, family="poisson"))


def test_a_new_frame_is_scored_as_bambi_scores_it(counts):
    predictor, draws = counts
    exported = predictor.to_arviz()
    np.testing.assert_allclose(exported.posterior["Intercept"][0], draws["Intercept"])
    mean = predictor.model.predict(exported, data=NEW, inplace=False).posterior["mu"][0]
    expected = stats.poisson.logpmf(NEW["count"], mean)
    np.testing.assert_allclose(predictor.member_log_probs(NEW), expected, rtol=1e-8)
    np.testing.assert_allclose(predictor.member_log_probs(NEW[:1]), expected[:, :1], rtol=1e-8)


def test_each_new_group_gets_its_own_draw_from_the_prior(counts):
    frame = NEW[:1].drop(columns="count").merge(pd.DataFrame({"new": [*"ptut"]}), how="cross")
    with pytest.warns(p2.DataWarning, match="the last 2 of 'site__factor_dim' are new"):
        mean = counts[0].members(frame.assign(site=frame["new"]))["mu"]
    np.testing.assert_array_equal(mean[:, 1], mean[:, 3])
    assert len(np.unique(mean)) == 5 * 3


@pytest.mark.parametrize(
    ("formula", "family"),
    [("answer ~ x", "bernoulli"), ("p(count, days) ~ x", "binomial"), ("kind ~ x", "categorical")],
)
def test_a_response_keeps_its_training_codes(formula, family):
    predictor, _ = made_up(bmb.Model(formula, FRAME, family=family))
    rows = np.flatnonzero((FRAME["answer"] == "yes") & (FRAME["kind"] == "c"))
    expected = predictor.member_log_probs()[:, rows]
    np.testing.assert_allclose(predictor.member_log_probs(FRAME.iloc[rows]), expected)
    if family == "categorical":
        found = predictor.predict_distribution(FRAME.iloc[rows].drop(columns="kind"))
        np.testing.assert_allclose(found.member_log_probs("c"), expected)


@pytest.mark.parametrize(("response", "family"), [("answer", "bernoulli"), ("days", "categorical")])
def test_classes_keep_the_frames_own_labels(response, family):
    frame = FRAME.astype({"days": "category"})
    predictor, _ = made_up(bmb.Model(f"{response} ~ x", frame, family=family))
    found = p2.evaluate(predictor.predict_distribution(frame), frame[response])
    assert found.to_json()["nll"] == pytest.approx(predictor.score(frame).nll)


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (NEW.drop(columns="x"), "lacks the column 'x'"),
        (NEW.drop(columns="count"), "lack the outcomes of 'count'"),
        (NEW.assign(kind="z"), r"does not fit the formula .*\(z\)"),
        (NEW.assign(x=np.nan), "'x' has missing values"),
        (NEW.to_numpy(), "must be a data frame"),
    ],
)
def test_a_frame_that_does_not_fit_is_refused(counts, frame, message):
    with pytest.raises(p2.InputError, match=message):
        counts[0].score(frame)


def test_a_saved_fit_needs_the_frame_that_centred_its_predictors(counts, tmp_path):
    predictor, _ = counts
    predictor.save(tmp_path / "fit.p2")
    assert Predictor.load(tmp_path / "fit.p2", predictor.model).objective == p2.FirstOrder()
    moved = bmb.Model(predictor.model.formula, FRAME.assign(x=FRAME["x"] + 1), family="poisson")
    with pytest.raises(p2.InputError, match="does not have the training frame"):
        Predictor.load(tmp_path / "fit.p2", moved)


def test_a_diagnosis_looks_for_leads_in_the_predictors():
    rng = np.random.default_rng(1)
    wild = rng.random(400) < 0.5
    counts = rng.poisson(20 * np.where(wild, rng.lognormal(0, 0.6, 400), 1))
    frame = pd.DataFrame({"count": counts, "kind": np.where(wild, "wild", "tame")})
    found = diagnose(bmb.Model("count ~ kind", frame, family="poisson"), num_particles=8, steps=400)
    assert found.misspecified
    assert found.regions[0].condition == "is 'wild'"
    first = found.repairs[0]
    assert (first.formula, first.family) == ("count ~ kind", "negativebinomial")
    assert found.leads[0].startswith("Over-dispersion")


@pytest.mark.parametrize(
    ("kind", "columns", "formula"),
    [
        ("curve", ("x",), "days ~ I(x + count) + (1|site) + bs(x, df=4)"),
        ("varying slope", ("x", "group"), "days ~ x + I(x + count) + (x | site)"),
        ("interaction", ("x", "kind"), "days ~ x + I(x + count) + (1|site) + x:kind"),
        ("log scale", (), "log(days) ~ x + I(x + count) + (1|site)"),
        ("spread", (), ("days ~ x + I(x + count) + (1|site)", "sigma ~ x + I(x + count)")),
    ],
)
def test_a_repair_is_written_as_a_model_that_bambi_takes(kind, columns, formula):
    model = bmb.Model("days ~ x + I(x + count) + (1|site)", FRAME)
    found = in_bambi(Repair("", 1, 0, kind, columns), model, groups="site")
    assert (found.formula, found.family) == (formula, "gaussian")
    bmb.Model(bmb.Formula(*np.atleast_1d(found.formula).tolist()), FRAME, family=found.family)


def test_a_new_groups_rows_share_its_effect():
    model, size = bmb.Model("x ~ (1|site)", FRAME), 1000
    fixed = {"Intercept": 0.0, "sigma": 1.0, "1|site_sigma": 2.0, "1|site_offset": np.zeros(4)}
    predictor = Predictor.from_samples(model, {n: np.array([x] * size) for n, x in fixed.items()})
    with pytest.warns(p2.DataWarning, match="are new"):
        found = predictor.predict_distribution(pd.DataFrame({"site": ["new"] * 12}))
    total = found.sample(size, joint=True).sum(axis=1)
    assert total.std() == pytest.approx(np.sqrt(12 + 4 * 12**2), rel=0.1)
