import numpy as np
import pandas as pd
import pytest
from scipy import stats

from pacsquared._reading.schema import Schema
from pacsquared._reading.table import as_table
from pacsquared._tables.familiarity.drift import drifted
from pacsquared._tables.familiarity.profile import Profile, stacked


def frame(rows, seed):
    rng = np.random.default_rng(seed)
    size = rng.normal(size=rows)
    return pd.DataFrame(
        {
            "size": size,
            "weight": np.exp(0.9 * size + np.sqrt(0.19) * rng.normal(size=rows)),
            "rooms": rng.poisson(2, rows),
            "age": np.where(rng.random(rows) < 0.2, np.nan, rng.random(rows)),
            "new": rng.random(rows) < 0.3,
            "kind": np.array(["mid", "big", "small"])[(size > 0.5) + 2 * (size < -0.5)],
        }
    )


class Described:
    def __init__(self, data):
        table = as_table(data)
        self.schema = Schema.infer(table)
        self.columns = self.schema.columns
        levels = [len(column.levels) for column in self.columns if column.levels]
        self.profile = Profile.fit(self.columns, self.schema.parse(table), levels, None)

    def values(self, data):
        return stacked(self.columns, self.schema.parse(as_table(data)))

    def drift(self, data):
        return drifted(self.profile, self.columns, self.schema.parse(as_table(data)))


@pytest.fixture(scope="module")
def described():
    return Described(frame(2000, 0))


@pytest.mark.parametrize(("before", "now"), [(40, 1000), (1000, 15)])
def test_drift_is_rarely_found_where_there_is_none(before, now):
    alarms = [
        bool(Described(frame(before, seed)).drift(frame(now, 100 + seed))) for seed in range(20)
    ]
    assert sum(alarms) <= 1


@pytest.mark.filterwarnings("ignore:.*not seen in training")
@pytest.mark.parametrize(
    ("column", "change", "size", "words"),
    [
        ("size", lambda x: x + 1, 0.38, "above 0."),
        ("size", lambda x: x - 100, 1.0, "below -3."),
        ("age", lambda x: x * np.nan, 0.8, "missing in 100% of rows, against 19%"),
        ("new", lambda x: ~x, 0.4, "yes in "),
        ("kind", lambda x: "big", 0.69, "'big' in 100%"),
        ("kind", lambda x: "huge", 1.0, "a level not seen before in 100%"),
    ],
)
def test_drift_names_the_column_that_moved(described, column, change, size, words):
    new = frame(1000, 1)
    [drift] = described.drift(new.assign(**{column: change(new[column])}))
    assert drift.column == column
    assert drift.size == pytest.approx(size, abs=0.05)
    assert drift.phrase.startswith(words)
    assert drift.p_value < 1e-6


def test_novelty_is_uniform_on_fresh_rows_and_sees_a_broken_relation(described):
    new = frame(1000, 2)
    assert (
        stats.kstest(described.profile.novelty(described.values(new)), "uniform").statistic < 0.06
    )
    odd = new[:1].assign(size=1.5, weight=np.exp(-1.5), kind="big")
    assert described.profile.novelty(described.values(odd)) > 0.99


def test_a_table_wider_than_long_has_a_small_profile_and_fair_novelty():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(400, 5)) @ rng.normal(size=(5, 500)) + rng.normal(size=(400, 500))
    wide = Described(rows[:200])
    assert wide.profile.copula.loadings.shape[1] <= 48
    assert 0.3 < wide.profile.novelty(wide.values(rows[200:])).mean() < 0.7


def test_imputations_follow_the_conditional_distribution(described):
    values = described.values(frame(1, 3).assign(size=np.nan, weight=np.exp(1.0), kind=None))
    unknown = np.isnan(values)
    filled = described.profile.imputed(values, unknown, 64)[..., 0]
    assert filled[0].mean() == pytest.approx(0.9, abs=0.07)
    assert filled[0].std() == pytest.approx(np.sqrt(0.19), abs=0.05)
    assert np.mean(filled[5] == described.columns[5].levels.index("big")) > 0.6
    assert np.all(filled[1] == np.exp(1.0))


def test_made_up_rows_are_like_the_training_rows(described):
    size, weight, rooms, age, new, _ = described.profile.sample(400)
    assert stats.spearmanr(size, weight).statistic == pytest.approx(0.89, abs=0.04)
    assert (rooms.mean(), np.isnan(age).mean()) == pytest.approx((2, 0.2), rel=0.1)
    assert set(new) == {0, 1}
