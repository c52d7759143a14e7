import numpy as np
import pytest

import pacsquared as p2
from pacsquared._core.likelihoods.scaling import resolution
from pacsquared._core.validation.stacking import stack
from pacsquared._reading.table import as_table
from pacsquared._tables.fitting import fit_table
from pacsquared._tables.settings import Roles, Settings
from pacsquared._tables.targets import choose_task, infer_targets


@pytest.mark.parametrize(
    ("values", "likelihood", "task"),
    [
        (["cat", "dog", "eel"] * 20, "normal", "classification"),
        ([True, False] * 30, "normal", "classification"),
        ([0.0, 1.0, 2.0] * 20, "normal", "classification"),
        ([0, 1, 2] * 20, "poisson", "regression"),
        ([0.5, 1.0, 1.5] * 20, "normal", "regression"),
        (list(range(11)) * 6, "normal", "regression"),
        ([3, 9, 4, 1, 7], "normal", "regression"),
    ],
)
def test_the_task_is_told_from_the_target(values, likelihood, task):
    found, _ = choose_task(as_table({"y": values}), Roles(("y",)), Settings(likelihood=likelihood))
    assert found == task


def test_classes_are_sorted_as_numbers_and_limited():
    (column,) = infer_targets(as_table({"y": [10, 9, 10, -1]}), ["y"], "classification")
    assert column.levels == ("-1", "9", "10")
    with pytest.raises(p2.InputError, match="1,001 different labels"):
        infer_targets(as_table({"y": list(range(1001)) * 3}), ["y"], "classification")


def test_too_wide_a_table_is_refused_before_its_columns_are_typed(monkeypatch):
    monkeypatch.delattr("pacsquared._reading.schema.Schema.infer")
    table = as_table(np.random.default_rng(0).normal(size=(5, 20_000)))
    with pytest.raises(p2.InputError, match="the limit is 4,000,000"):
        fit_table(table, Roles(("x0",)), Settings())


def test_resolution_is_the_rounding_step():
    assert resolution(np.array([0, 0, 0, 1, 2, 3, 7, 19.0])) == 1
    assert resolution(np.array([0.1 + 0.2, 0.3, 0.4, 0.5, 0.9])) == pytest.approx(0.1)


def test_stacking_recovers_the_shares_of_models_that_each_explain_their_own_rows():
    log_lik = np.where(np.eye(3)[:, [0, 0, 0, 1]], 0.0, -np.inf)
    assert stack(log_lik) == pytest.approx([0.75, 0.25, 0])
    assert stack(log_lik, np.array([1, 1, 0, 2])) == pytest.approx([0.5, 0.5, 0])
