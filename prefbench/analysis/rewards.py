"""A reward model's view of new responses, for anyone or for one annotator."""

from dataclasses import replace

import numpy as np

from prefbench.analysis.person import Person
from prefbench.data import features
from prefbench.data.observations import Items, Observations
from prefbench.errors import InputError, option
from prefbench.models.base import Model
from prefbench.models.new_items import for_new_items


def rewards(
    model: Model, responses: Items, labels: Observations | None, vectors: "features.Source | None"
) -> tuple[np.ndarray, np.ndarray]:
    """Each response's mean reward and its standard deviation, after one annotator's labels."""
    if labels is not None and not labels.items.responses:
        raise InputError(
            f"With {option('--texts')}, {option('--given')} is a file of prompts with chosen and "
            "rejected responses."
        )
    items, codes = _joined([responses, *([labels.items] if labels else [])])
    model, asked = for_new_items(model, items, vectors), codes[0]
    if not model.personal:
        return model.arrays["mean"][asked], np.zeros(len(asked))
    given = labels and replace(labels, items=Items(model.items), item=codes[1][labels.item])
    belief = Person(model, given or ()).belief
    return belief.mean[asked], np.sqrt(belief.variance)[asked]


def _joined(parts: list[Items]) -> tuple[Items, list[np.ndarray]]:
    """Each text once, and the codes of every part's items among them."""
    texts = [text for part in parts for text in part.details["text"]]
    _, first, code = np.unique(np.array(texts, object), return_index=True, return_inverse=True)
    shared = set.intersection(*(set(part.details) for part in parts))
    details = {name: [value for part in parts for value in part.details[name]] for name in shared}
    every = Items([label for part in parts for label in part.labels], details, responses=True)
    return every.take(first), np.split(code, np.cumsum([len(part) for part in parts])[:-1])
