"""Race prefbench against the paper's method and against other libraries, in one run.

python -m benchmarks.races [RACE]...

With no RACE it runs fit, queries and completion, in about four minutes. The slow rivals, mnp and
winning, and the gpu race run only by name. It needs sushi, jester, netflix and movielens-1m
fetched, and benchmarks/requirements.txt. Rivals may use every core. Our time is the median of three
calls, and includes all tuning unless the row says otherwise.
"""

from dataclasses import asdict

import click
import numpy as np

import prefbench
from benchmarks import paper_way, rivals
from benchmarks.timing import Lap, laps_sheet, timed
from prefbench.cli.output import emit, format_option, note
from prefbench.data.sources.synthetic import truth
from prefbench.evaluation.draws import draw_test_set
from prefbench.evaluation.scores import mark, score
from prefbench.evaluation.splits import split_users
from tests.generated import by_rejection, random_queries

# With the most draws, the rejection sampler may still be short of our error.
FIRST_DRAWS, MOST_DRAWS = 10_000, 1_000_000
FITTED = [
    ("sushi-a", None),
    ("sushi-b", None),
    ("jester", None),
    ("netflix", None),
    ("movielens-1m", 1000),
]


def race_one_fit(name, threshold, seed, device):
    train, test = split_users(prefbench.load(name, min_ratings=threshold), seed, 0.1)
    test_set = draw_test_set(test, 4, 300_000, seed)

    def quality(model):
        scores = score(mark(model.answer(test_set.questions), test_set))
        return f"{scores.accuracy:.4f} {scores.log_loss:.4f}"

    paper_way.fit_best_of_three(train, seed, device, steps=5)  # Neither side pays for start-up.
    ours, model = timed(lambda: prefbench.fit(train, seed=seed, device=device), 3)
    theirs, parameters = timed(lambda: paper_way.fit_best_of_three(train, seed, device))
    work = f"best-of-three, {name} ({len(train.items):,} items), {device}"
    qualities = quality(model), quality(prefbench.Probit(*parameters))
    yield Lap(work, "the paper's recipe", ours, theirs, "accuracy, log-loss", *qualities)
    if device != "cpu":
        on_cpu, model = timed(lambda: prefbench.fit(train, seed=seed, device="cpu"))
        yield Lap(
            work,
            "ours on the CPU",
            ours,
            on_cpu,
            "accuracy, log-loss",
            qualities[0],
            quality(model),
        )


def race_fit(seed):
    for name, threshold in FITTED:
        yield from race_one_fit(name, threshold, seed, "cpu")


def race_gpu(seed):
    yield from race_one_fit("movielens-1m", 100, seed, "cuda")


def race_queries(seed):
    fits = {name: prefbench.fit(name, seed=seed, device="cpu") for name in ("jester", "sushi-a")}
    rng = np.random.default_rng(seed)
    flat = rng.normal(size=(40, 2))
    plane = flat @ flat.T + 1e-4 * np.eye(40)
    truths = {
        **{name: (model.mean, model.covariance) for name, model in fits.items()},
        "two blocks of 4": truth("synthetic-0-bin"),
        "two blocks of 20": truth("synthetic-r-bin", 40),
        "rank 2 of 40": (np.zeros(40), plane),
        "rank 2 of 40, unequal means": (rng.normal(size=40), plane),
    }
    for name, parameters in truths.items():
        yield race_one_model(name, parameters, seed)


def race_one_model(name, parameters, seed, count=100_000, checked=150):
    """The sampler gets the draws that bring it as close to the reference as we are."""
    given, pairs = random_queries(*parameters, 4, count, seed)
    model = prefbench.Probit(*parameters)
    ours, answers = timed(lambda: model.predict(given, pairs), 3)
    exact = by_rejection(*parameters, given[:checked], pairs[:checked], 1_000_000, pools=8)
    our_error = np.abs(answers[:checked] - exact).mean()

    def error_with(draws, pool=0):
        asked = given[:checked], pairs[:checked]
        rough = paper_way.answer_by_rejection(*parameters, *asked, draws, pool)
        return np.abs(rough - exact).mean()

    # Its error falls as one over the root of its draws.
    first_error = np.mean([error_with(FIRST_DRAWS, pool) for pool in range(10)])
    draws = int(min(FIRST_DRAWS * max(1, first_error / our_error) ** 2, MOST_DRAWS))
    error = error_with(draws)
    # That would take many minutes. A small pool is its quickest case, so that time is scaled up.
    some = given[: count // 5], pairs[: count // 5]
    part, _ = timed(lambda: paper_way.answer_by_rejection(*parameters, *some, FIRST_DRAWS))
    theirs = part * 5 * draws / FIRST_DRAWS
    rival = f"rejection, {draws:,} draws (time scaled from {FIRST_DRAWS:,})"
    errors = f"{our_error:.1e}", f"{error:.1e}"
    return Lap(f"{count:,} queries, {name}", rival, ours, theirs, "mean error", *errors)


RACES = {
    "fit": race_fit,
    "queries": race_queries,
    "completion": rivals.race_completion,
    "mnp": rivals.race_mnp,
    "winning": rivals.race_winning,
    "gpu": race_gpu,
}
DEFAULT_RACES = ("fit", "queries", "completion")


@click.command(help=__doc__)
@click.argument("races", nargs=-1, type=click.Choice(list(RACES)))
@click.option("--seed", default=0, show_default=True)
@format_option
def main(races, seed, form):
    laps = []
    for name in races or DEFAULT_RACES:
        for lap in RACES[name](seed):
            note(f"{lap.work} against {lap.rival}: {lap.seconds:.3f} s, {lap.rival_seconds:.2f} s")
            laps.append(lap)
    emit(form, {"laps": list(map(asdict, laps))}, laps_sheet(laps))


if __name__ == "__main__":
    main()
