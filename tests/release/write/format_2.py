"""The files of release 0.2.0 (commit 98605dd)."""

import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pacsquared as p2
from pacsquared.sklearn import PAC2Classifier, PAC2Regressor, crps_scorer, log_scorer

from .. import recorded, users
from ..recorded import FILES
from . import writer

SMALL = {"learners": "network", "hidden": (4,), "members": 2, "steps": 120, "learning_rate": 0.03}
PLAIN, MIXED = ["a", "b"], ["a", "gappy", "flag", "colour", "day", "shop"]
ALL, TREES, PROCESS = ({"learners": each} for each in ("auto", "trees", "gaussian-process"))
STARS = ["poor", "fair", "good", "great"]

# Name: features, target, and arguments beyond SMALL.
ESTIMATORS = {
    "default-blend": (["a", "b", "colour"], "rugged", ALL),
    "default-classes": (["a", "b", "colour"], "kind", ALL),
    "regressor": (MIXED, "sales", {"conformal": True, "categorical": ("colour",)}),
    "classifier": (PLAIN, "grade", {"conformal": True}),
    "two-classes-trees": (["a", "shop"], "passed", TREES),
    "three-classes-trees": (PLAIN, "kind", TREES),
    "two-classes-process": (PLAIN, "passed", PROCESS),
    "ordered": (PLAIN, "stars", ALL | {"ordered": STARS}),
    "ordered-logit": (PLAIN, "grade", ALL | {"ordered": [10, -1, 2], "steps": 5}),
    "level-means": (["a", "shop"], "sales", TREES),
    "lognormal": (["a"], "size", {"likelihood": "lognormal"}),
    "lognormal-with-zeros": (["a"], "loss", PROCESS),
    "rounded-lognormal": (["a"], "nights", PROCESS),
    "piles-at-bounds": (PLAIN, "share", {"bounds": (0, 10)}),
    "rounded": (PLAIN, "marks", {}),
    "gamma-object": (["a"], "size", {"likelihood": p2.Gamma()}),
    "hurdle-gamma": (["a", "hours"], "claim", {"likelihood": "hurdle-gamma", "exposure": "hours"}),
    "negative-binomial": (["a", "hours"], "count", TREES | {"exposure": "hours"}),
    "zero-inflated-poisson": (["a"], "sparse", {"likelihood": "zero-inflated-poisson"}),
    "student-t": (["a"], "real", {"likelihood": "student-t"}),
    "lognormal-object": (["a"], "size", {"likelihood": p2.LogNormal()}),
    "bernoulli-object": (["a"], "hit", {"likelihood": p2.Bernoulli()}),
    "fixed-scale-object": (["a"], "real", {"likelihood": p2.Normal(0.5)}),
    "censored": (["a"], "watched", {}),
    "several-targets": (PLAIN, ["real", "size"], {"learners": ["network", "gaussian-process"]}),
    "several-targets-trees": (PLAIN, ["real", "size"], TREES | {"conformal": True}),
    "muted-trend": (["a", "day"], "seasonal", {"time": "day"}),
    "trend-in-hours": (["a", "moment"], "growing", {"time": "moment"}),
    "weighted-groups": (PLAIN, "real", {"objective": "crps"}),
    "collinear-unnamed": (["a", "b", "twin"], "real", {"hidden": (4, 3), "random_state": 3}),
    "separate-networks": (MIXED, "sales", {"objective": "pac2t"}),
    "mean-field": (["a"], "real", {"objective": "pac2t", "posterior": "mean-field"}),
    "linear-classes": (PLAIN, "grade", {"hidden": ()}),
    "own-likelihood": (["a"], "real", {"likelihood": users.LogisticNoise()}),
    "own-learner": (MIXED[:5], "sales", {"learners": [users.LeastSquares(0.5)]}),
}
# Those that are fitted in folds, and the columns for their further arguments.
IN_FOLDS = {
    "default-blend": {},
    "classifier": {},
    "censored": {"event": "event"},
    "muted-trend": {},
    "trend-in-hours": {},
    "weighted-groups": {"sample_weight": "hours", "groups": "shop"},
}
PICKLED = ("regressor", "classifier", "gamma-object", "mean-field", "own-learner")

# Name: features, target, flags, and the columns that those name.
COMMANDS = {
    "command-intervals": (["a"], "watched", ["--upper", "at_most"], ["at_most"]),
    "command-ordered": (["a"], "stars", ["--ordered", ",".join(STARS)], []),
}


def extended(rows, seed):
    """Add a target for each kind of outcome."""
    rng, a, b = np.random.default_rng(seed), rows["a"], rows["b"]
    noise, days = rng.normal(size=len(rows)), (rows["day"] - pd.Timestamp("2022-01-01")).dt.days
    hour, watch = rng.integers(0, 24, len(rows)), rng.uniform(0.5, 4, len(rows)).round(2)
    ended, smooth = rows["size"] < watch, np.sin(2 * a) + (rows["colour"] == "red")
    return rows.assign(
        moment=rows["day"] + pd.to_timedelta(hour, "h"),
        rugged=smooth + 1.5 * (b > 0.2) + 0.3 * noise * (1 + (a > 0)),
        claim=np.exp(a + 0.5 * noise) * (rng.random(len(rows)) < 0.8),
        loss=np.maximum(np.exp(1.2 * a + 0.4 * noise) - 0.3, 0).round(2),
        nights=np.ceil(np.exp(1 + 0.7 * a + 0.3 * noise)).astype(int),
        share=np.clip(rows["real"] * 2 - 5, 0, 10),
        marks=rows["real"].round().astype(int),
        hit=rows["passed"].astype(int),
        stars=np.array(STARS)[np.digitize(a + a * b / 2 + b / 2 + 0.4 * noise, [-1, 0, 1])],
        watched=np.minimum(rows["size"], watch),
        event=ended,
        at_most=np.where(ended, rows["size"] + 0.5 * rows["flag"], np.nan),
        seasonal=a + np.sin(days / 58) + 0.3 * noise,
        growing=a + days / 100 + np.cos(hour / 4) + 0.3 * noise,
    ).round(dict.fromkeys(["rugged", "claim", "share", "at_most", "seasonal", "growing"], 2))


def new_rows():
    """Familiar rows: within the range, with gaps only where training had many."""
    new = writer.synthetic(8, seed=1)
    new["shop"] = ["s0", "s9", "s8", "s29", "s5", "s17", "s1", "s2"]
    new["gappy"] = [np.nan, -0.29, np.nan, 1.2, 0.4, -1.1, 0.05, 0.7]
    new = extended(new, seed=3)
    new.loc[5:, "moment"] += pd.Timedelta(days=500)  # What a model in time is for.
    return new


def write_estimator(case, estimator, columns, target):
    name = f"format-2/{case}"
    unfamiliar = recorded.widths(estimator, recorded.table(name), columns)
    commands = not case.startswith("own")  # They cannot import a user's classes.
    more = {"commands": commands, "unfamiliar": unfamiliar}
    writer.write_estimator(name, estimator, columns, target, case in PICKLED, **more)


def write_estimators():
    done = {}
    for case, (columns, target, arguments) in ESTIMATORS.items():
        fit = f"format-2/{case}", columns, target, SMALL | arguments, case in IN_FOLDS
        done[case] = writer.fitted(*fit, **IN_FOLDS.get(case, {}))
        write_estimator(case, done[case], columns, target)

    train = recorded.table("format-2/regressor", "train")
    for case, source in {"distilled": "default-blend", "distilled-classes": "ordered"}.items():
        columns, target, _ = ESTIMATORS[source]
        student = done[source].distill(train[columns], hidden=(6,), steps=200)
        write_estimator(case, student, columns, target)

    recent = writer.synthetic(60, seed=4)
    recent["sales"] = 1.3 * recent["sales"] + 1
    recent.loc[:25, "grade"] = 2
    for source in ("regressor", "classifier"):
        columns, target, _ = ESTIMATORS[source]
        updated = done[source].recalibrate(recent[columns], recent[target])
        write_estimator(f"recalibrated-{source}", updated, columns, target)


def write_other_pickles():
    name = "format-2/pipeline"
    train, new = recorded.table(name, "train"), recorded.table(name)
    pipeline = make_pipeline(StandardScaler(), PAC2Regressor(**SMALL))
    writer.write_pickles(name, pipeline.fit(train[PLAIN], train["real"]))
    writer.record(name, {"predict": pipeline.predict(new[PLAIN])})

    likelihoods = [p2.Normal(0.5), p2.StudentT(0.01), p2.LogNormal(), p2.Gamma(), p2.Bernoulli()]
    likelihoods += [p2.ZeroInflated(p2.Poisson()), p2.NegativeBinomial()]
    unfitted = {
        "unfitted": [
            PAC2Regressor(learners="trees", bounds=(0, None), posterior="low-rank", n_jobs=1),
            PAC2Classifier(learners=["trees"], ordered=STARS, conformal=True, random_state=5),
        ],
        "unfitted-objects": [PAC2Regressor(likelihood=each) for each in likelihoods],
    }
    for case, estimators in unfitted.items():
        writer.write_pickles(f"format-2/{case}", estimators)
        found = {str(i): recorded.attributes(each) for i, each in enumerate(estimators)}
        writer.record(f"format-2/{case}", found)

    name, scorers = "format-2/search", {"crps": crps_scorer, "log": log_scorer}
    grid = {"learners": [[users.LeastSquares()]]}
    search = GridSearchCV(PAC2Regressor(), grid, scoring=scorers, refit="crps", cv=2)
    writer.write_pickles(name, search.fit(train[PLAIN], train["real"]))
    writer.record(name, {"score": search.score(new[PLAIN], new["real"])})


def write_engine():
    for case in ("network", "own-model", "network-crps"):
        writer.write_checkpoint(f"format-2/{case}", in_folder=case.endswith("crps"))
    posteriors = {
        "network-ensemble": p2.Ensemble(2),
        "network-point": p2.Point(),
        "network-low-rank": p2.LowRank(2, draws=2),
        "own-model-mean-field": p2.MeanField(draws=2),
        "own-model-full-rank": p2.FullRank(draws=2),
    }
    for case, posterior in posteriors.items():
        fitted = recorded.engine_fit(case, posterior=posterior)
        fitted.save(FILES / f"format-2/{case}.fit")
        writer.record(f"format-2/{case}", recorded.engine_results(case, fitted))
    recorded.checkpointed_table_fit("format-2/table", FILES / "format-2/table-checkpoints")


def write_predictors():
    rng = np.random.default_rng(0)
    for case in ("numpyro", "numpyro-row-latents", "pymc", "bambi"):
        name = f"format-2/{case}"
        library, model, new = recorded.bayesian_problem(name)
        if case == "numpyro":
            rows = recorded.table(name, "train")
            data = rows["a"].to_numpy(), rows["real"].to_numpy()
            predictor = library.fit(model, data, objective=p2.Mixture(0.9), draws=6)
        elif case == "numpyro-row-latents":
            draws = {"slope": rng.normal(0.7, 0.1, 6)}
            predictor = library.Predictor.from_samples(model, draws, row_latents=["own"], key=3)
        else:
            predictor = library.fit(model, draws=6)
        predictor.save(FILES / f"{name}.predictor")
        writer.record(name, recorded.bayesian_results(predictor, new))


def main():
    train = extended(writer.synthetic(150, seed=0), seed=2)
    writer.write_tables("format-2", "0.2.0", train, new_rows())
    write_estimators()
    small = ["--learners=network", "--hidden=4", "--members=2", "--steps=120"]
    for case, (columns, target, flags, roles) in COMMANDS.items():
        writer.write_command(f"format-2/{case}", columns, target, [*small, *flags], roles)
    writer.write_certificates("format-2")
    write_other_pickles()
    write_engine()
    write_predictors()


if __name__ == "__main__":
    main()
