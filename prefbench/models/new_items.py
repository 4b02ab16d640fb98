"""A model that learned from embeddings, for items that it never saw."""

from prefbench.data import features
from prefbench.data.observations import Items
from prefbench.errors import InputError, UnsupportedError, option
from prefbench.models.base import Model


def for_new_items(model: Model, items: Items, vectors: "features.Source | None" = None) -> Model:
    """The same model with these items, which it knows by their embeddings alone."""
    origin = model.record.origin
    described = origin.get("feature_description") or {}
    if "mean_weights" not in model.arrays or not (
        described.get("kind") == "llm" or described.get("vectors")
    ):
        raise UnsupportedError(
            f"This model cannot read texts. Train it with {option('--features', 'llm')}, or with "
            "your embeddings."
        )
    if vectors is not None:
        matrix = features.build(items, vectors).matrix
    elif described["kind"] != "llm":
        raise InputError(
            "This model learned from your embeddings. Give the new ones with "
            f"{option('--features')}."
        )
    elif features.identity("llm", origin["embedder"])["embedder"] != described.get("identity"):
        raise InputError(
            f"The embedder {origin['embedder']} has changed since this model was trained."
        )
    else:
        matrix = features.embed(items.details["text"], origin["embedder"], model.device)
    if matrix.shape[1] != (wanted := len(model.arrays["mean_weights"])):
        raise InputError(
            f"These embeddings have {matrix.shape[1]} dimensions, and the model's {wanted}."
        )
    return model.with_features(matrix)
