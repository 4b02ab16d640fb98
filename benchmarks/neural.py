"""Is a Gaussian enough? The network against the logit and the correlated probit.

    python -m benchmarks.neural [SEED]...

It needs `prefbench fetch movielens-1m`. Each seed takes about 80 seconds.
"""

import sys

import numpy as np

import prefbench
from benchmarks.timing import timed
from prefbench.evaluation.draws import draw_test_set
from prefbench.evaluation.scores import log_loss_gain, mark, score
from prefbench.evaluation.splits import split_users
from prefbench.render.sheet import Interval, Number, Sheet, as_markdown

CONTEXTS = (4, 16)
MODELS = ("probit-ranking", "neural", "neural[selection=false]")


def rows(data, seed, models):
    training, test = split_users(data, seed, 0.1)
    test_sets = [draw_test_set(test, k, 50_000, seed, longest=max(CONTEXTS)) for k in CONTEXTS]

    def scores(model):
        return [score(mark(model.answer(x.questions), x)) for x in test_sets]

    logit = scores(prefbench.fit(training, "logit", seed=seed, device="cpu"))
    for name in models:
        seconds, model = timed(
            lambda name=name: prefbench.fit(training, name, seed=seed, device="cpu")
        )
        gains = map(log_loss_gain, scores(model), logit)
        cells = [(Number(x.value, ".4f"), Interval(*x.interval(), ".4f")) for x in gains]
        yield [name, seed, *np.ravel(cells), Number(seconds, ".1f")]


def main(seeds, models=MODELS):
    data = prefbench.load("movielens-1m", min_ratings=100)
    header = ["model", "seed", *(x for k in CONTEXTS for x in (f"{k} known", "95%")), "fit s"]
    found = [row for seed in seeds for row in rows(data, seed, models)]
    print(as_markdown(Sheet(header, found, "MovieLens 1M: log-loss below the logit's")))


if __name__ == "__main__":
    main(list(map(int, sys.argv[1:])) or [1])
