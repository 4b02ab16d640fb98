"""The races against other libraries. Each is imported only when its race runs."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import torch

import prefbench
from benchmarks.timing import Lap, timed
from prefbench.cli.output import note
from prefbench.data.observations import Observations
from prefbench.evaluation.draws import draw_test_set
from prefbench.evaluation.splits import split_users
from prefbench.models.baselines.factorisation import Ratings, standardised
from prefbench.models.baselines.factorisation_search import FIRST_RIDGE, factorise_tuned
from prefbench.models.tuning import loss_on, set_aside
from prefbench.optim.backend import repeatable

# MNP measures utilities from the last item's, and reports draws of their means and covariance.
MNP_SCRIPT = """
suppressMessages(library(MNP)); set.seed({seed})
y <- as.matrix(read.csv("levels.csv"))
seconds <- system.time(fit <- mnp(y ~ 1, n.draws = 5000, burnin = 1000))
cat(seconds[["elapsed"]], colMeans(fit$param))
"""


def on_sushi(seed):
    """The training orders, and a function from a rival's time and model to its lap against ours."""
    train, test = split_users(prefbench.load("sushi-a"), seed, 0.1)
    test_set = draw_test_set(test, 4, 200_000, seed)
    ours, model = timed(lambda: prefbench.fit(train, seed=seed, device="cpu"), 3)

    def lap(name, theirs, rival):
        losses = (f"{loss_on(test_set, x):.4f}" for x in (model, rival))
        return Lap("full-covariance probit, sushi-a", name, ours, theirs, "log-loss", *losses)

    return train.item.reshape(len(train), -1), lap


def race_winning(seed):
    from winning.mnprobit import MNProbit

    orders, lap = on_sushi(seed)
    # All the users would take it many minutes.
    choices, n = orders[:1000, 0], orders.shape[1]
    theirs, fit = timed(lambda: MNProbit(np.zeros((len(choices), n, 0)), choices).fit())
    rival = prefbench.Probit(np.r_[0, fit.params_], fit.V_ @ fit.V_.T + np.eye(n))
    yield lap("winning, 1,000 first choices", theirs, rival)


def race_mnp(seed):
    if not shutil.which("Rscript"):
        note("R is not installed, so MNP does not race.")
        return
    orders, lap = on_sushi(seed)
    n = orders.shape[1]
    with tempfile.TemporaryDirectory() as folder:
        levels = pd.DataFrame(n - orders.argsort(1), columns=[f"item{k}" for k in range(n)])
        levels.to_csv(Path(folder) / "levels.csv", index=False)
        script = MNP_SCRIPT.format(seed=seed)
        run = subprocess.run(
            ["Rscript", "-e", script], cwd=folder, capture_output=True, text=True, check=True
        )
    theirs, *values = map(float, run.stdout.splitlines()[-1].split())
    upper = np.zeros((n, n))
    upper[np.triu_indices(n - 1)] = values[n - 1 :]
    rival = prefbench.Probit([*values[: n - 1], 0], upper + np.triu(upper, 1).T)
    yield lap("MNP, 5,000 draws", theirs, rival)


def race_completion(seed):
    import cornac
    import surprise

    data = prefbench.load("movielens-1m")
    frame = pd.DataFrame({"user": data.owners(), "item": data.item, "rating": data.level}).astype(
        int
    )
    # The rivals take rows in the order given, and ours are sorted by rating.
    frame = frame.sample(frac=1, random_state=seed)
    held = np.random.default_rng(seed).random(len(frame)) < 0.1
    train, test = frame[~held], frame[held & frame["item"].isin(frame["item"][~held])]
    asked = list(zip(test["user"], test["item"], strict=True))

    def error(predicted):
        return f"{np.sqrt(np.mean((np.clip(predicted, 1, 5) - test['rating']) ** 2)):.4f}"

    # Every side is timed from its own kind of training set to its fitted factors.
    raw = Observations.from_rows("ratings", data.items, *train.to_numpy().T)
    store, pairs = standardised(raw), torch.tensor(asked).T

    def with_ten_factors():
        ratings = Ratings(store, "cpu")
        ridge = ratings.noise_edge() * FIRST_RIDGE
        return ratings.solve(ratings.widened(ratings.biases(ridge), 10, ridge, seed), ridge)

    def with_tuning():
        return factorise_tuned(store, *set_aside(store, seed), seed, "cpu")[1]

    prepared = surprise.Dataset.load_from_df(train, surprise.Reader()).build_full_trainset()
    svd_seconds, svd = timed(lambda: surprise.SVD(random_state=seed).fit(prepared))
    svd_error = error([svd.predict(*pair).est for pair in asked])
    rows = cornac.data.Dataset.from_uir(list(train.itertuples(index=False)), seed=seed)
    mf_seconds, mf = timed(lambda: cornac.models.MF(seed=seed).fit(rows), 3)
    mf_error = error([mf.score(rows.uid_map[user], rows.iid_map[item]) for user, item in asked])

    for how, fit in {"10 factors": with_ten_factors, "rank and ridge tuned": with_tuning}.items():
        with repeatable("cpu"):
            ours, factors = timed(fit, 3)
        work, measure = f"factorising movielens-1m, {how}", "held-out RMSE"
        our_error = error(raw.level.mean() + raw.level.std() * factors.predict(*pairs).numpy())
        yield Lap(work, "Cornac MF, 10 factors", ours, mf_seconds, measure, our_error, mf_error)
        yield Lap(work, "Surprise SVD", ours, svd_seconds, measure, our_error, svd_error)
