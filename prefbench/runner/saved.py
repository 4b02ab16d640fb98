"""Score a saved model: on the users that it held out, or on other data."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from prefbench.data.datasets import Data
from prefbench.data.observations import ORDERED_KINDS, Observations
from prefbench.errors import InputError, UnsupportedError, option
from prefbench.evaluation import overlap
from prefbench.evaluation.splits import Folds
from prefbench.models.base import Model
from prefbench.models.new_items import for_new_items
from prefbench.models.registry import family_of
from prefbench.models.settings import Settings
from prefbench.models.users_answers import with_model_items
from prefbench.runner.fitting import Fold, split_of
from prefbench.runner.grid import Outcome
from prefbench.runner.heads import row_head
from prefbench.runner.results import Options
from prefbench.runner.rows import FeatureChoice, RowRequest
from prefbench.runner.run import Plan, Protocol
from prefbench.runner.scoring import score_folds
from prefbench.runner.tables import ScoredRow


def score_model(
    model: Model, plan: Plan, seed: int, test: RowRequest | None
) -> tuple[Options, ScoredRow]:
    origin, family = model.record.origin, family_of(model)
    # As in a table, `--observe` does not rename a model.
    label = family.name if family.typed == f"observe={origin.get('observe')}" else family.label
    caveats = origin.get("caveats", [])
    if test is not None:
        found = test.find_data()
        whole = found.load()
        scored, data = aligned(model, whole, test.features)
        if _is_same_source(model, found) or _has_seen(model, whole, data):
            own = f", or leave {option('--test')} out for those it held out."
            raise InputError(
                f"The model was trained on answers in {test.name}. Test it on other people"
                + (own if origin.get("holdout") else ".")
            )
        fold, model = Fold(data, data, data, Settings()), scored
        official, caveats = found.official, [*caveats, *found.caveats]
    elif origin.get("holdout"):
        fold, seed = split_of(model), origin["seed"]
        official = not (origin["path"] or caveats)
    else:
        raise InputError(
            "This model held out nobody. Give it new people's data with "
            f"{option('--test', 'FILE')}."
        )
    model.device, described = plan.device, origin.get("feature_description")
    record, answers = score_folds([(model, fold)], Protocol(plan, Folds(seed)), described)
    if record["status"] != "ok":
        raise UnsupportedError(record["reason"])
    outcomes = {label: [Outcome(record | {"seed": seed}, answers=answers)]}
    request = test or RowRequest(origin["data"], shuffled=origin["shuffled"])
    head = row_head(request, described["kind"] if described else "onehot", outcomes, plan)
    head |= {"official": official, "caveats": list(dict.fromkeys(caveats))}
    options: Options = {
        "recipe": origin.get("recipe"),
        "observe": origin.get("observe"),
        "split": origin.get("split"),
        "holdout": origin.get("holdout"),
        "seeds": [seed],
        "device": plan.device,
        "queries": plan.queries,
    }
    return options, ScoredRow(head, outcomes)


def _is_same_source(model: Model, found: Data) -> bool:
    """Sushi A and B are one source and the same people. A workbook's sheets may be anything."""
    origin = model.record.origin
    sheet = origin.get("reading", {}).get("sheet")
    return (found.content, found.reading.sheet) == (origin.get("content"), sheet)


def _has_seen(model: Model, whole: Observations, known: Observations) -> bool:
    """`known` is the part of `whole` that the model can score."""
    origin = model.record.origin
    trained = origin.get("answers")
    if trained is None:
        # Format 1 has no sketch, but its data may still be where it was.
        with suppress(InputError):
            trained = overlap.sketch(split_of(model).whole)
    if trained is None:
        # Its digest is blind to counts.
        return whole.weight is None and whole.digest() == origin.get("observations")
    return any(overlap.repeats(trained, data) for data in {whole, known})


def aligned(model: Model, data: Observations, own: FeatureChoice) -> tuple[Model, Observations]:
    """The model and the data with the same item codes. Items that it cannot score are dropped."""
    if data.items.responses:
        origin, vectors = model.record.origin, own.source
        if vectors is None and origin.get("feature_description", {}).get("vectors"):
            # The file that it learned from may hold these responses too.
            vectors = origin.get("features")
        return for_new_items(model, data.items, vectors), data
    if own.source is not None:
        raise InputError(
            f"A model file fixes its own {option('--features')}. Leave the option out."
        )
    if not (data.items.named or model.uses_attributes):
        raise UnsupportedError(
            "This model reads no attributes, and these alternatives have no names."
        )
    unknown = np.array([model.labels.find(label, -1) < 0 for label in data.items.labels])
    if data.items.named and unknown.any():
        note = f"Left out {unknown.sum():,} of {len(unknown):,} items that the model does not know."
        if data.kind in ORDERED_KINDS:
            data = data.without_items(unknown)
        else:
            # A choice among the rest of a set is not the event that was observed.
            data = data.select(np.bincount(data.owners(), unknown[data.item], len(data)) == 0)
        data = replace(data, notes=(*data.notes, note)).select(data.sizes >= 2)
    if not len(data):
        raise InputError("Nobody in the test data compared two items that the model knows.")
    return model, with_model_items(model, data)
