"""Free text, embeddings and sparse matrices as features."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import pacsquared as p2
from pacsquared._reading.files import read_table
from pacsquared._reading.wide.ngrams import counted
from pacsquared.sklearn import PAC2Classifier, PAC2Regressor

ALPHABETS = {"latin": (ord("a"), 26, " "), "cyrillic": (0x430, 32, " "), "han": (0x4E00, 900, "")}
LINEAR = {"learners": "linear", "likelihood": "normal"}


def notes(rows, seed, script="latin"):
    """Eight of 60 words a row. A third of the words raise the outcome, and a third lower it."""
    (first, letters, gap), rng = ALPHABETS[script], np.random.default_rng(seed)
    spelt = np.random.default_rng(0).integers(letters, size=(60, 5 if gap else 2)) + first
    words, used = np.array(["".join(map(chr, x)) for x in spelt]), rng.integers(60, size=(rows, 8))
    x = pd.DataFrame({"note": [gap.join(x) for x in words[used]], "size": rng.normal(size=rows)})
    return x, (used % 3 - 1).sum(axis=1) + x["size"] + 0.3 * rng.normal(size=rows)


(X, Y), (NEW, TRUTH) = notes(400, 1), notes(300, 2)


@pytest.fixture(scope="module")
def fitted():
    x = X.assign(mail=[f"user{i}@example.org" for i in range(len(X))])
    x.loc[:3, "note"] += " quixotry"
    x.loc[4:8, "note"] += " zugzwang"
    with pytest.warns(p2.DataWarning, match="left out 'mail', for having a different value"):
        return PAC2Regressor(**LINEAR).fit(x, Y)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("script", ALPHABETS)
def test_text_is_found_and_learned_in_any_script(script):
    model, (new, y) = PAC2Regressor(**LINEAR).fit(*notes(400, 1, script)), notes(300, 2, script)
    low, high = model.predict_distribution(new).interval(0.9)
    assert model.score(new, y) > 0.85  # Without the text, 0.15.
    assert np.mean((low < y) & (y < high)) == pytest.approx(0.9, abs=0.07)


@pytest.mark.parametrize("kind", ["rows", "copies", "groups"])
def test_text_that_tells_nothing_does_not_flatter_the_fit(kind):
    rng = np.random.default_rng(0)
    words, noise = rng.integers(10**5, 10**5 + 900, size=(500, 20)), rng.normal(size=500)
    each = np.arange(500).repeat(1 if kind == "rows" else 3)
    x = pd.DataFrame({"note": [" ".join(map(str, row)) for row in words[each]]})
    x, groups = (x.assign(size=rng.normal(size=1500)), each) if kind == "groups" else (x, None)
    model = PAC2Regressor(text="note", **LINEAR).fit(x, noise[each], groups=groups)
    assert model.selection_.nll > np.log(noise.std()) + 1.419 - 0.05


def test_a_score_does_not_give_outcomes_away_beside_the_directions_that_span_it():
    rng = np.random.default_rng(0)
    causes = rng.normal(size=(800, 16))
    x, noise = pd.DataFrame({"v": list(causes @ rng.normal(size=(16, 100)))}), rng.normal(size=800)
    model = PAC2Regressor(**LINEAR).fit(x, causes[:, 0] + noise)
    assert model.selection_.nll > np.log(noise.std()) + 1.419 - 0.03


def test_a_model_knows_only_the_terms_that_five_rows_share(fitted):
    (summary,), stored = fitted.model_.schema.summaries, pickle.dumps(fitted)
    rare, common = (set(counted([x]).indices.tolist()) for x in ("quixotry", "zugzwang"))
    assert {x for x in common if x % 2} <= set(summary.terms.tolist())
    assert not {x for x in rare if x % 2} & set(summary.terms.tolist())
    assert not any(x.encode() in stored for x in ["zugzwang", *X["note"][0].split()])
    assert_array_equal(pickle.loads(stored).predict(NEW), fitted.predict(NEW))


def test_a_text_is_read_alone_and_may_be_odd(fitted):
    assert_array_equal(fitted.predict(NEW[7:8]), fitted.predict(NEW)[7:8])
    start = NEW["note"][0][:-2]
    accented = fitted.predict(pd.DataFrame({"note": [f"{start}é", f"{start}e\u0301"], "size": 0.0}))
    assert accented[0] == accented[1]
    odd = pd.DataFrame({"note": [None, "NA", "🙂", "\x00", "word " * 10**5], "size": 0.0})
    with pytest.warns(p2.DataWarning, match="had none of, in 'note' and .* range in 'note';"):
        found = fitted.predict(odd)
    assert found[0] == found[1]
    assert np.abs(found[:4]).max() < Y.max()
    assert np.isfinite(found[4])


def test_explain_and_evaluate_take_a_text_as_one_column(fitted):
    rows, background = NEW[:5], NEW[5:6]
    found = fitted.explain(rows, background=background)
    with_other_text = fitted.predict(rows.assign(note=background["note"].item()))
    assert_allclose(found.values[:, 0], fitted.predict(rows) - with_other_text, atol=0.02)
    assert_allclose(fitted.explain(rows).prediction, fitted.predict(rows), atol=1e-4)
    assert fitted.explain(rows).values.shape == (5, 3)
    assert not fitted.evaluate(NEW, TRUTH).drift
    with pytest.warns(p2.DataWarning, match="holds training rows"):
        fitted.evaluate(X[9:], Y[9:])
    with pytest.raises(p2.InputError, match="'note' holds texts"):
        p2.plots.dependence(fitted, NEW, "note")


def test_text_names_the_columns_that_are_text():
    x = X.assign(code=[f"{'XY'[y > 0]}-{i}" for i, y in enumerate(Y)])
    with pytest.warns(p2.DataWarning, match="left out 'note', for having free text"):
        model = PAC2Regressor(text="code", **LINEAR).fit(x, Y)
    assert model.score(x, Y) > 0.5


def test_an_embedding_is_one_column_from_pandas_polars_or_parquet(tmp_path):
    rng = np.random.default_rng(0)
    causes = rng.normal(size=(600, 3))
    vectors = causes @ rng.normal(size=(3, 384)) + 3 * rng.normal(size=(600, 384))
    x, y = pd.DataFrame({"photo": list(vectors)}), causes[:, 0] * causes[:, 1] > 0
    model = PAC2Classifier(learners="trees").fit(x[:450], y[:450])
    assert model.score(x[450:], y[450:]) > 0.75
    x.to_parquet(tmp_path / "x.parquet")
    for same in (pl.DataFrame({"photo": vectors}), read_table(tmp_path / "x.parquet")):
        assert_array_equal(model.predict_proba(same), model.predict_proba(x))
    with pytest.raises(p2.InputError, match="row 0: column 'photo' must hold a list of 384"):
        model.predict(pd.DataFrame({"photo": [[1.0, 2.0]]}))
    with pytest.warns(p2.DataWarning, match="missing values"):
        assert model.predict(pd.DataFrame({"photo": [None]})).shape == (1,)


@pytest.mark.filterwarnings("error")
def test_an_embedding_of_unit_length_may_come_in_half_precision():
    vectors = np.random.default_rng(0).normal(size=(300, 50))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    full, half = (pd.DataFrame({"v": list(vectors.astype(kind))}) for kind in ("f4", "f2"))
    model = PAC2Regressor(**LINEAR).fit(full, 7 * vectors[:, 0] + X["size"][:300])
    assert_allclose(model.predict(half), model.predict(full), atol=0.01)


def test_a_wide_sparse_matrix_stays_sparse_and_keeps_its_full_columns():
    rng, rows = np.random.default_rng(0), 900
    used, age = rng.integers(60, size=(rows, 6)), rng.uniform(20, 80, rows)
    places = np.column_stack([used * 10**5 + 1, rng.integers(1, 10**7, size=rows), [0] * rows])
    values = np.column_stack([np.ones((rows, 7)), age])
    x = sparse.csr_array((values.ravel(), places.ravel(), 8 * np.arange(rows + 1)), (rows, 10**7))
    y = (used % 3).sum(axis=1) + 3 * np.sin(age / 6)
    model = PAC2Regressor(learners="trees").fit(x[:700], y[:700])
    assert model.n_features_in_ == 10**7
    assert pickle.loads(pickle.dumps(model)).score(x[700:].tocoo(), y[700:]) > 0.85
    with pytest.raises(p2.InputError, match="expecting 10000000 features"):
        model.predict(x[:, :300])


def test_a_narrow_sparse_matrix_is_its_dense_one():
    x = sparse.random_array((60, 5), density=0.5, rng=0)
    models = [PAC2Regressor(**LINEAR).fit(each, Y[:60]) for each in (x, x.toarray())]
    assert_array_equal(models[0].predict(x), models[1].predict(x))
