"""How often the logit families' 95% intervals hold the truth, on generated studies."""

import numpy as np

import prefbench
from prefbench.analysis.coefficients import findings_of
from prefbench.render.sheet import Number, Sheet, as_markdown
from tests.conjoint import TASTES, study

STUDIES = 80
NESTS = [["ash", "birch"]]
CAMPS = {"price": [-1.6, -0.4], "size": [1.2, -0.2], "ash": [1.5, -0.5]}
# The family, its options, how the study is made, and the truth where it is not TASTES.
CASES = {
    "logit": ("logit", {}, {}, {}),
    "logit, each answer given 3 times": ("logit", {}, {"repeats": 3}, {}),
    "logit, survey weights": ("logit", {}, {"weighted": True}, {}),
    "logit, best-worst": ("logit", {}, {"worst": True}, {}),
    "logit, one real effect of 3 covariates": ("logit", {}, {"shift": 0.3}, {"price × age": 0.3}),
    "nested-logit": ("nested-logit", {"nests": NESTS}, {"scale": 0.5}, {"lambda(ash, birch)": 0.5}),
    "latent-class, 2 classes": ("latent-class", {"classes": 2}, {"camps": CAMPS}, {}),
}


def covered(case, people, seed):
    """For each interval of one study, by name, whether it holds the truth."""
    family, options, design, truth = CASES[case]
    covariates = ["age", "income", "children"] if "shift" in design else []
    data = prefbench.load(study(people, seed, **design), covariates=covariates)
    found, truth = findings_of(prefbench.fit(data, family, base="date", **options)), TASTES | truth
    worth = {name: -value / truth["price"] for name, value in truth.items()}
    return {
        (kind, row["name"]): row["interval"][0] <= values.get(row["name"], 0) <= row["interval"][1]
        for kind, rows, values in (
            ("coefficient", found["coefficients"], truth),
            ("worth", found["willingness_to_pay"], worth),
        )
        for row in rows
        if row["interval"]
    }


def main():
    rows = []
    for case in CASES:
        for people in (40, 300):
            held = {}
            for seed in range(STUDIES):
                for key, holds in covered(case, people, seed).items():
                    held.setdefault(key, []).append(holds)
            rates = {key: np.mean(holds) for key, holds in held.items()}
            kinds = [
                [x for key, x in rates.items() if key[0] == k] for k in ("coefficient", "worth")
            ]
            shares = [*map(np.mean, kinds), min(rates.values())]
            rows.append([case, people, *(Number(float(share), ".1%") for share in shares)])
    header = ["study", "people", "coefficients", "willingness to pay", "the worst single interval"]
    print(as_markdown(Sheet(header, rows, f"Coverage of 95% intervals, {STUDIES} studies a row")))


if __name__ == "__main__":
    main()
