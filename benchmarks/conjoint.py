"""The mixed logit on conjoint studies: `python -m benchmarks.conjoint [peers] [scale] [recovery]`.

`peers` needs xlogit, Rscript with bayesm on the PATH, and the studies in PREFBENCH_TEST_DATA. It
takes about ten minutes, and the other two about a minute each. With no argument, all three run.
"""

import multiprocessing
import resource
import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import prefbench
from benchmarks.conjoint_peers import fit_bayesm, fit_xlogit, predict
from benchmarks.conjoint_studies import generated, studies, truth
from benchmarks.timing import timed
from prefbench.render.sheet import Interval, Number, Sheet, as_markdown

OURS = ("logit", "latent-class", "probit-independent", "probit-ranking", "mixed-logit")
PEERS = {"xlogit": fit_xlogit, "bayesm": fit_bayesm}


def our_fit(study, train, model):
    """Reading the frame is timed too."""
    frame = study.as_table(train)
    return timed(lambda: prefbench.fit(frame, model, device="cpu"))


def difference(ours, theirs, user):
    """The mean difference in log-loss, and its 95% interval over people."""
    gaps = (ours - theirs).groupby(user).mean()
    error = 1.96 * gaps.sem()
    return [Number(gaps.mean(), "+.3f"), Interval(gaps.mean() - error, gaps.mean() + error, "+.3f")]


def peers(fitters=PEERS):
    losses, gaps, times = [], [], []
    our_fit(study := generated(*truth(3, 1, 1, 0), 50, 8, 3, 0), study.rows, "mixed-logit")
    for name, study in studies().items():
        train, given, asked = study.split()
        seconds, chances = {}, {}
        for model in OURS:
            seconds[model], fitted = our_fit(study, train, model)
            chances[model] = fitted.choice_probabilities(
                study.as_table(asked).drop(columns="chosen"), given=study.as_table(given)
            )
        for peer, fit in fitters.items():
            seconds[peer], tastes = fit(train, study.attributes)
            chances[peer] = predict(tastes, given, asked, study.attributes)
        picked = asked.chosen == 1
        loss = asked[[]].assign(**chances)[picked].apply(lambda chance: -np.log(chance))
        user, ours = asked.user[picked], loss["mixed-logit"]
        mean = loss.groupby(user).mean().mean()
        losses.append([name, *map(Number, mean)])
        gaps.append([name, *difference(ours, loss[mean[list(fitters)].idxmin()], user)])
        gaps[-1] += difference(loss["probit-ranking"], ours, user)
        times.append([name, *(Number(x, ".2f") for x in seconds.values())])
        times[-1] += [f"{seconds[peer] / seconds['mixed-logit']:.0f}x" for peer in fitters]
    models, compared = (
        [*OURS, *fitters],
        ("mixed-logit − better peer", "probit-ranking − mixed-logit"),
    )
    return [
        Sheet(["study", *models], losses, "Log-loss of held-out people's choices, given six tasks"),
        Sheet(["study", compared[0], "95%", compared[1], "95%"], gaps, "Paired differences"),
        Sheet(["study", *models, *(f"{peer} / ours" for peer in fitters)], times, "Seconds to fit"),
    ]


def population_covariance(model):
    belief = model.average_tastes()
    return belief.factor @ belief.factor.T


def relative_error(found, true):
    return np.linalg.norm(found - true) / np.linalg.norm(true)


def _at_scale(people):
    mean, covariance = truth(20, 0.7, 0.7, 0)
    study = generated(mean, covariance, people, 15, 3, 0)
    seconds, model = our_fit(study, study.rows, "mixed-logit")
    return [
        people,
        Number(seconds, ".1f"),
        Number(1000 * seconds / people, ".2f"),
        Number(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20, ".2f"),
        Number(relative_error(model.coefficients.estimate[:20], mean), ".1%"),
        Number(relative_error(population_covariance(model), covariance), ".1%"),
        model.converged,
    ]


def scale(sizes=(5_000, 20_000)):
    """Each size has a process of its own, whose peak memory includes making the data."""
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        rows = list(pool.map(_at_scale, sizes))
    header = ["people", "seconds", "ms a person", "peak GB", "means' error", "covariance's error"]
    return [Sheet([*header, "converged"], rows, "15 tasks of 3 products with 20 attributes")]


# Attributes, the size of independent and of shared differences, people, tasks, and studies.
TRUTHS = {
    "correlated": (5, 1.0, 1.0, 300, 12, 60),
    "independent": (5, 1.0, 0.0, 300, 12, 50),
    "everyone alike": (8, 0.0, 0.0, 300, 12, 20),
    "few people": (4, 1.0, 1.0, 60, 12, 60),
    "many people": (5, 1.0, 1.0, 2000, 10, 20),
    "16 attributes, weak differences": (16, 0.4, 0.4, 300, 15, 20),
    "strong differences": (10, 1.5, 1.5, 300, 15, 20),
}


def recovery(share=1.0):
    rows = []
    for name, (attributes, own, shared, people, tasks, count) in TRUTHS.items():
        found = []
        for seed in range(round(count * share)):
            mean, covariance = truth(attributes, own, shared, seed)
            study = generated(mean, covariance, people, tasks, 3, seed + 1000)
            _, model = our_fit(study, study.rows, "mixed-logit")
            table, true = model.coefficients, np.append(mean, np.sqrt(covariance.diagonal()))
            covered = ((table.estimate - true).abs() < 1.96 * table.std_error).to_numpy()
            found.append(
                [
                    relative_error(table.estimate[:attributes], mean),
                    relative_error(population_covariance(model), covariance) if own else np.nan,
                    *covered.reshape(2, -1).mean(1),
                    model.converged,
                ]
            )
        rows.append(
            [
                name,
                people,
                len(found),
                *(Number(x if x >= 0 else None, ".1%") for x in np.mean(found, 0)),
            ]
        )
    header = ["truth", "people", "studies", "means' error", "covariance's error"]
    header += ["means covered", "standard deviations covered", "converged"]
    return [Sheet(header, rows, "Recovery, and the coverage of 95% intervals")]


if __name__ == "__main__":
    parts = {part.__name__: part for part in (peers, scale, recovery)}
    for part in sys.argv[1:] or parts:
        print(*map(as_markdown, parts[part]()), sep="\n\n", end="\n\n", flush=True)
