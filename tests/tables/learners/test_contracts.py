"""One contract for every learner of tables and its members, a user's own included."""

import pickle
import re
from dataclasses import dataclass, replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pacsquared as p2
from pacsquared._core.targets.heads import Heads
from pacsquared._storage.codec import decode, encode
from pacsquared._tables.learners import linear
from pacsquared._tables.learners.baseline import Baseline
from pacsquared._tables.learners.executor import Executor
from pacsquared._tables.learners.learner import Fold
from pacsquared._tables.learners.network.gated import Gated
from pacsquared._tables.learners.process.fitting import GaussianProcess
from pacsquared._tables.learners.trees.boosting import Trees
from pacsquared.sklearn import PAC2Regressor

pytestmark = pytest.mark.usefixtures("quick_compilation")


@dataclass(frozen=True, eq=False)
class Line(p2.Member):
    slopes: np.ndarray
    log_sd: np.ndarray

    def predict(self, features):
        mean = np.einsum("ri,io->ro", features.dense, self.slopes)
        return np.stack([mean, np.broadcast_to(self.log_sd, mean.shape)])


@dataclass(frozen=True)
class Ridge(p2.TableLearner):
    penalty: float = 1.0

    def train(self, problem):
        x, y, members = problem.features.dense, problem.y, []
        for fold in problem.folds:
            weighted = x.T * fold.weights
            slopes = np.linalg.solve(weighted @ x + self.penalty * np.eye(len(x.T)), weighted @ y)
            variance = np.average((y - x @ slopes) ** 2, axis=0, weights=fold.weights)
            members.append([Line(slopes, np.log(variance) / 2)])
        return [problem.candidate("ridge", members)]


LEARNERS = [
    Baseline(),
    Ridge(),
    Trees(),
    linear.Ridge(),
    GaussianProcess(),
    Gated("auto", 2, (5,), 100, 0.05),
    Gated("auto", 2, (32,), 100, 0.05),  # Wide enough for BLAS to work in tiles.
]
RNG = np.random.default_rng(0)
X = RNG.normal(size=(210, 3)).astype(np.float32)
Y = X[:, :2] * [3, -1] + 0.3 * RNG.normal(size=(210, 2))


@pytest.fixture(scope="module")
def problem():
    rows, ones = np.arange(len(Y)), np.ones(len(Y))
    features = p2.Features(X, np.tanh(X), np.zeros((len(Y), 0), np.int32), np.zeros(len(Y), "f"))
    folds = [Fold(1.0 * (rows % 3 != k), rows[k::3]) for k in range(3)]
    outcomes, executor = p2.Outcomes.of(Y), Executor.start(None, None, None)
    samples = (p2.Sample(outcomes.output(j), features.log_exposure) for j in range(2))
    target = p2.Target.joined([p2.Target.fit(sample, p2.Normal()) for sample in samples])
    return p2.Problem(features, target.encoded(outcomes)[0], target, folds, 1, 0, executor, ones)


@pytest.fixture(scope="module", params=LEARNERS, ids=lambda learner: type(learner).__name__)
def trained(request, problem):
    return request.param, request.param.train(problem)[-1]


def test_a_learner_predicts_each_folds_held_out_rows(trained, problem):
    learner, candidate = trained
    assert len(candidate.members) == len(candidate.held_out) == len(problem.folds)
    for fold, heads in zip(problem.folds, candidate.held_out, strict=True):
        assert heads.raw.shape == (2, len(heads.shares), len(fold.held), 2)
        assert_allclose(heads.shares.sum(axis=0), 1)
        error = np.std(problem.response.centre(heads)[0] - problem.y[fold.held], axis=0)
        assert (error < (1.3 if isinstance(learner, Baseline) else 0.6)).all()


def test_a_learner_does_not_learn_from_the_rows_that_it_predicts(trained, problem):
    """Folds share a few choices, such as when to stop, but nothing that follows a row's outcome."""
    learner, candidate = trained
    y, held = problem.y.copy(), problem.folds[0].held
    y[held] += (change := np.random.default_rng(1).choice([-0.5, 0.5], (len(held), 1)))
    again = learner.train(replace(problem, y=y))[-1]
    before, after = (problem.response.centre(each.held_out[0])[0] for each in (candidate, again))
    assert abs(np.mean((after - before) * change) / 0.5**2) < 0.04
    if isinstance(learner, Baseline | Ridge):
        assert_allclose(after, before)


def test_a_member_answers_alike_wherever_a_row_stands(trained, problem):
    member, order = trained[1].members[0][0], np.random.default_rng(0).permutation(len(Y))
    np.testing.assert_equal(
        Heads.of(member.predict(problem.features.take(order))),
        Heads.of(member.predict(problem.features)).take(order),
    )


def test_a_member_answers_alike_for_any_rows_and_after_storing(trained, problem):
    member, arrays = trained[1].members[0][0], {}
    whole, stored = (
        Heads.of(member.predict(problem.features)),
        decode(encode(member, arrays), arrays),
    )
    np.testing.assert_equal(
        Heads.of(member.predict(problem.features.take([137]))), whole.take([137])
    )
    np.testing.assert_equal(Heads.of(stored.predict(problem.features)), whole)


def test_a_users_learner_fits_a_table_and_is_saved(tmp_path):
    model = PAC2Regressor(learners=[Ridge(0.5)]).fit(X, 100 * Y[:, 0])
    d = model.predict_distribution([[1.0, 0, 0]])
    assert_allclose([d.mean(), d.std()], [[300], [30]], rtol=0.2)
    assert model.selection_.learners["ridge"] > 0.99
    model.save(tmp_path / "m.p2")
    for copy in (PAC2Regressor.load(tmp_path / "m.p2"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.predict(X), model.predict(X))
        assert list(copy.learners) == [Ridge(0.5)]


def test_a_pickle_names_no_private_class():
    pickled = pickle.dumps(
        PAC2Regressor(learners=[Ridge()], likelihood=p2.StudentT(), objective=p2.Mixture())
    )
    pickled += pickle.dumps(PAC2Regressor(learners=[Ridge()], adjustments=[p2.Scale()]).fit(X, Y))
    assert not re.search(rb"pacsquared(\.\w+)*\._", pickled)
