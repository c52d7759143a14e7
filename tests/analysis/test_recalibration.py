import copy

import numpy as np
import pytest

import pacsquared as p2
from pacsquared.sklearn import PAC2Classifier, PAC2Regressor


def rows(count, seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-2, 2, (count, 2))
    return x, 3 * x[:, 0], rng.normal(size=count)


def covered(model, x, y):
    low, high = model.predict_distribution(x).interval(0.9)
    return np.mean((low <= y) & (y <= high))


@pytest.fixture(scope="module")
def fitted():
    x, mean, noise = rows(250, 0)
    return PAC2Regressor(learners="gaussian-process", likelihood="normal").fit(x, mean + noise)


@pytest.fixture
def model(fitted):
    return copy.copy(fitted)


@pytest.mark.parametrize(("shift", "factor"), [(2, 1), (0, 2), (-100, 0.5)])
def test_a_new_level_and_spread_are_followed(model, shift, factor):
    x, mean, noise = rows(2000, 1)
    y = mean + shift + factor * noise
    predicted = model.recalibrate(x[:500], y[:500]).predict_distribution(x[500:])
    assert np.mean(predicted.mean() - mean[500:]) == pytest.approx(shift, abs=0.2 * factor)
    assert predicted.std().mean() == pytest.approx(factor, rel=0.12)
    assert covered(model, x[500:], y[500:]) == pytest.approx(0.9, abs=0.04)


def test_a_few_rows_that_show_no_change_change_little(fitted):
    x, moves = rows(1, 0)[0], []
    for seed in range(1, 21):
        new, mean, noise = rows(15, seed)
        moves.append(
            copy.copy(fitted).recalibrate(new, mean + noise).predict(x) - fitted.predict(x)
        )
    assert np.mean(np.equal(moves, 0)) > 0.6
    assert np.sqrt(np.mean(np.square(moves))) < 0.6 / np.sqrt(15)


def test_censored_outcomes_are_not_taken_at_their_word(model):
    x, mean, noise = rows(600, 1)
    y = mean + 2 + noise
    model.recalibrate(x, np.minimum(y, 2), event=y < 2)
    assert np.mean(model.predict(x) - mean) == pytest.approx(2, abs=0.25)


def test_a_slip_of_the_pen_and_a_row_of_no_weight_are_left_out(model):
    x, mean, noise = rows(300, 1)
    y = np.r_[999999, (mean + noise)[1:] + 5 * (np.arange(299) < 100)]
    with pytest.warns(p2.DataWarning, match="left out 1 row whose outcome is far.*row 0"):
        model.recalibrate(x, y, np.r_[1, np.arange(299) >= 100])
    assert model.predict_distribution(x).std().mean() == pytest.approx(1, abs=0.15)


def test_rows_are_used_once(model):
    old, new = ((x, mean + noise) for x, mean, noise in (rows(250, 0), rows(250, 1)))
    with pytest.raises(p2.InputError, match="fitted or recalibrated on"):
        model.recalibrate(*old)
    p2.certify(model, *new)
    model.recalibrate(*new)
    for seen in (old, new):
        with pytest.raises(p2.InputError, match="holds training rows"):
            p2.certify(model, *seen)


def test_too_little_is_refused_and_changes_nothing(model):
    (x, y, _), before = rows(20, 1), model.model_
    with pytest.raises(p2.InputError, match="needs at least 10"):
        model.recalibrate(x[:9], y[:9])
    with pytest.raises(p2.InputError, match="no observed event"):
        model.recalibrate(x, y, event=np.zeros(20))
    with pytest.raises(p2.InputError, match="20 rows but y has 19"):
        model.recalibrate(x, y[1:])
    assert model.model_ is before


def test_a_conformal_model_covers_even_where_its_shape_is_wrong():
    x, mean, noise = rows(150, 0)
    model = PAC2Regressor(learners="gaussian-process", likelihood="normal", conformal=True)
    model.fit(x, mean + noise)
    x, mean, noise = rows(4000, 1)
    y = mean + 1 + 2 * np.sign(noise) + 0.3 * noise  # A normal interval would hold them all.
    model.recalibrate(x[:1000], y[:1000])
    assert len(model.model_.adjustments[-1].scores) == 500
    assert covered(model, x[1000:], y[1000:]) == pytest.approx(0.9, abs=0.04)


def test_counts_follow_their_new_rates_one_by_one():
    rng, x = np.random.default_rng(0), rows(900, 0)[0]
    rates = np.exp(1 + 0.5 * x)
    model = PAC2Regressor(learners="trees", likelihood="poisson")
    model.fit(x[:300], rng.poisson(rates[:300]))
    y = rng.poisson(rates[300:] * [1.5, 0.7])
    assert model.recalibrate(x[300:], y).predict(x[300:]).sum(0) == pytest.approx(
        y.sum(0), rel=0.02
    )


def test_classes_follow_their_new_rates():
    def labelled(count, seed, shift):
        x, rng = rows(count, seed)[0], np.random.default_rng(seed + 100)
        logits = np.column_stack([2 * x, np.full(count, shift)])
        return x, np.array([7, 3, 5])[(logits + rng.gumbel(size=logits.shape)).argmax(axis=1)]

    model = PAC2Classifier(learners="trees").fit(*labelled(300, 0, 0))
    x, y = labelled(2000, 2, 2)
    before = model.predict_distribution(x).log_prob(y).mean()
    model.recalibrate(*labelled(500, 1, 2))
    rates = np.mean(y[:, None] == model.classes_, axis=0)
    assert model.predict_proba(x).mean(axis=0) == pytest.approx(rates, abs=0.04)
    assert model.predict_distribution(x).log_prob(y).mean() > before + 0.1
    with pytest.warns(p2.DataWarning), pytest.raises(p2.InputError, match="a class that the model"):
        model.recalibrate(x, y + 1)
