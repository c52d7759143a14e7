"""combine, on arrays, files, classifiers and votes."""

import json

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from scipy import special, stats
from sklearn.datasets import load_wine
from sklearn.linear_model import RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from pacsquared import DataWarning, Distribution, InputError, bounds, combine
from pacsquared.cli import run

NAMES = ["low", "high", "far"]


@pytest.fixture(scope="module")
def log_lik():
    """Rows from two modes, 55 to 45, under a model of each and a useless one."""
    rng = np.random.default_rng(0)
    y = rng.normal(np.where(rng.random(1500) < 0.55, -0.8, 0.8))
    return stats.norm.logpdf(y, np.array([[-0.8], [0.8], [6.0]]))


@pytest.fixture(scope="module")
def result(log_lik):
    return combine(log_lik)


@pytest.fixture(scope="module")
def wine():
    x, y = load_wine(return_X_y=True)
    y = np.array(["red", "amber", "white"])[y]
    return x[::2], y[::2], x[1::2], y[1::2]


@pytest.fixture(scope="module")
def ballots():
    """Three fair voters who err apart, and three copies of a poor one."""
    rng = np.random.default_rng(1)
    truth = rng.integers(0, 2, 900)
    wrong = rng.random((4, 900)) < np.array([[0.1], [0.1], [0.1], [0.35]])
    return truth ^ wrong[[0, 1, 2, 3, 3, 3]], truth


def command(capsys, *arguments):
    status = run(["combine", *map(str, arguments)])
    return status, *capsys.readouterr()


def test_averaging_collapses_while_the_others_mix(log_lik, result):
    assert result.weights["averaging"] == pytest.approx(special.softmax(log_lik.sum(axis=1)))
    assert result.weights["averaging"].max() > 0.999
    assert result.weights["second-order"] == pytest.approx(bounds.best_weights(log_lik, order=2))
    assert result.weights["stacking"] == pytest.approx([0.55, 0.45, 0], abs=0.05)
    scores = result.scores
    assert scores["stacking"] < scores["second-order"] < scores["averaging"] - 0.1
    assert result.best == "stacking"


def test_scores_and_errors_are_paired_by_row():
    log_lik = np.vstack([np.linspace(-2, -1, 20), np.linspace(-9, -3, 20)])
    result = combine(log_lik)
    equal = np.log(2) - np.logaddexp(*log_lik)
    assert result.scores["equal"] == pytest.approx(equal.mean())
    assert result.standard_errors["equal"] == pytest.approx(stats.sem(equal + log_lik[0]))
    assert result.model_scores == pytest.approx([1.5, 6])


def test_a_row_is_scored_under_weights_that_never_saw_it():
    noise = np.random.default_rng(0).normal(-3, 1, (4, 9))
    without = special.softmax(noise.sum(axis=1, keepdims=True) - noise, axis=0)
    expected = -special.logsumexp(noise, b=without, axis=0).mean()
    assert combine(noise, folds=9).scores["averaging"] == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore:.*looks like data")
@pytest.mark.parametrize("form", ["dict", "frame", "npy", "csv", "savetxt"])
def test_every_form_of_input_gives_the_same_weights(form, log_lik, tmp_path):
    log_lik = log_lik[:, :40].copy()
    log_lik[2, 5] = -np.inf
    frame, path = pd.DataFrame(log_lik.T, columns=NAMES), tmp_path / f"scores.{form}"
    if form == "npy":
        np.save(path, log_lik)
    elif form == "csv":
        frame.to_csv(path, index=False)
    elif form == "savetxt":
        np.savetxt(path, log_lik, delimiter=",")
    given = {"dict": dict(zip(NAMES, log_lik, strict=True)), "frame": frame}.get(form, path)
    result, expected = combine(given), combine(log_lik)
    assert result.names == (expected.names if form in ("npy", "savetxt") else tuple(NAMES))
    for method, weights in expected.weights.items():
        assert result.weights[method] == pytest.approx(weights)


def test_models_that_each_rule_out_a_row_can_still_be_mixed():
    log_lik = np.full((2, 20), -1.0)
    log_lik[0, :4] = log_lik[1, 10:15] = -np.inf
    result = combine(log_lik)
    assert result.weights["averaging"] == pytest.approx([1, 0])
    assert result.scores["averaging"] == np.inf
    assert result.scores["stacking"] < 2


def test_classifiers_are_aligned_by_label_and_the_mixture_predicts(wine):
    x, y, held, truth = wine
    partial = DecisionTreeClassifier(random_state=0).fit(x[y != "amber"], y[y != "amber"])
    bayes = GaussianNB().fit(x, y)
    result = combine({"tree": partial, "bayes": bayes}, held, truth, smoothing=0.03)
    mixture = bayes.predict_proba(held) / 2
    mixture[:, 1:] += partial.predict_proba(held) / 2
    expected = 0.97 * mixture + 0.01
    assert result.classes_.tolist() == ["amber", "red", "white"]
    assert result.predict_proba(held, "equal") == pytest.approx(expected)
    likelihoods = expected[truth[:, None] == result.classes_]
    assert result.scores["equal"] == pytest.approx(-np.log(likelihoods).mean())
    assert np.mean(result.predict(held) == truth) > 0.9


def test_regressors_of_one_number_are_told_what_they_lack_and_distributions_are_combined(wine):
    x, _, held, _ = wine
    models = [LGBMRegressor(n_estimators=n, verbose=-1).fit(x[:, 1:], x[:, 0]) for n in (1, 30)]
    with pytest.raises(InputError, match="LGBMRegressor predicts no probabilities, only one num"):
        combine(models, held[:, 1:], held[:, 0])
    with pytest.raises(InputError, match="LGBMRegressor is not fitted"):
        combine([LGBMRegressor()] * 2, held[:, 1:], held[:, 0])
    normals = [stats.norm([model.predict(held[:, 1:])], 0.6) for model in models]
    result = combine(list(map(Distribution, normals)), y=held[:, 0])
    assert result.model_scores == pytest.approx([-n.logpdf(held[:, 0]).mean() for n in normals])


def test_the_tandem_vote_beats_one_voter_and_an_equal_vote(ballots):
    labels, truth = ballots
    result = combine(labels, y=truth, votes=True)
    weights = result.weights["tandem"]
    assert weights[3:].sum() < 0.2
    assert result.scores["tandem"] < min(result.scores["single"], result.scores["equal"]) - 0.03
    assert result.bound == pytest.approx(bounds.tandem(labels != truth, weights))
    assert result.scores["tandem"] < result.bound < bounds.tandem(labels != truth)


def test_classifiers_without_probabilities_vote(wine):
    x, y, held, truth = wine
    voters = [RidgeClassifier().fit(x, y), GaussianNB().fit(x[:, :13], y[::-1])]
    with pytest.raises(InputError, match="votes=True"):
        combine(voters, held, truth)
    result = combine(voters, held, truth, votes=True)
    assert result.predict(held, "tandem").tolist() == voters[0].predict(held).tolist()


def test_the_command_reads_log_likelihoods(capsys, log_lik, result, tmp_path):
    np.save(tmp_path / "scores.npy", log_lik)
    status, out, _ = command(capsys, tmp_path / "scores.npy", "--json")
    assert (status, json.loads(out)) == (0, result.to_json())
    pd.DataFrame(log_lik.T, columns=["a\x1b[2J", "b", "c"]).to_csv(tmp_path / "s.csv", index=False)
    status, out, _ = command(capsys, tmp_path / "s.csv")
    assert "\x1b" not in out
    assert f"{result.scores['stacking']:.4f}" in out


def test_the_command_reads_votes(capsys, ballots, tmp_path):
    labels, truth = ballots
    frame = pd.DataFrame(labels.T, columns=list("abcdef")).assign(truth=truth.astype(float))
    frame.to_csv(tmp_path / "votes.csv", index=False)
    _, out, _ = command(capsys, tmp_path / "votes.csv", "--votes", "truth", "--json")
    assert json.loads(out)["bound"] == pytest.approx(combine(labels, y=truth, votes=True).bound)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "a,b\n" + "-1,-2\n" * 9 + "-1,\n", "line 11: column 'b'"),
        ("a.csv", "a,b\n" + "-1,red\n" * 9, "column 'b' has 'red'"),
        ("a.csv", "a,b\n", "no rows"),
        ("a.npy", "not an array", "np.save"),
    ],
)
def test_a_bad_file_is_refused_in_one_line(capsys, tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    status, out, err = command(capsys, tmp_path / name)
    assert (status, out) == (1, "")
    assert message in err.splitlines()[-1]


@pytest.mark.parametrize(
    ("models", "options", "message"),
    [
        (-np.ones((1, 20)), {}, "2 to"),
        (-np.ones((50, 3)), {}, r"\[models, rows\]"),
        ([[-1] * 9, [-1] * 8], {}, "as many"),
        ([[-np.inf] + [-1] * 9] * 2, {}, "row 0 probability 0"),
        (-np.ones((2, 20)), {"y": [0] * 20}, "neither"),
        (-np.ones((2, 20)), {"y": [0] * 20, "votes": True}, "no model ever"),
        ([["a"] * 9] * 2, {"y": [0] * 9, "votes": True}, "differ in type"),
        ([GaussianNB()] * 2, {"x": [[0]], "y": [0]}, "not fitted"),
        (GaussianNB().fit([[0], [1]], [0, 1]), {}, "cannot combine"),
    ],
)
def test_bad_input_is_refused(models, options, message):
    with pytest.raises(InputError, match=message):
        combine(models, **options)


def test_losses_passed_for_log_likelihoods_are_noticed(log_lik):
    with pytest.warns(DataWarning, match="no value is below 0"):
        combine(-log_lik[:, :20])
