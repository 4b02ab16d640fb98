"""Items as rows of numbers: from a source's attributes, a user's table, or text embeddings.

Importing this package is cheap, so that a stored result can be found without array libraries.
"""

import hashlib
import logging
import os
import pickle
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from prefbench.data.features.embeddings import embed, embedder_identity
from prefbench.disk import file_digest, keys_file
from prefbench.errors import InputError, UnsupportedError, option

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from prefbench.data.observations import Items

__all__ = ["DEFAULT_EMBEDDER", "Features", "Source", "build", "embed", "identity", "name"]

# A name or a path; or vectors or texts in memory, by the items' labels, ids or texts.
Source: TypeAlias = (
    "str | Path | np.ndarray | pd.DataFrame | pd.Series | Mapping[Any, Any] "
    "| tuple[Sequence[Any], Any]"
)
DEFAULT_EMBEDDER = "Qwen/Qwen3-Embedding-0.6B"
log = logging.getLogger("prefbench")


@dataclass(frozen=True, eq=False)
class Features:
    # One float32 row for each item.
    matrix: "np.ndarray"
    # False for a movie that has no clear match on TMDB. Its row is zero.
    usable: "np.ndarray"
    description: dict[str, Any]


def identity(
    choice: Source, embedder: str = DEFAULT_EMBEDDER, texts: "Source | None" = None
) -> dict[str, Any]:
    """What decides the features, apart from the items themselves."""
    kind = choice if isinstance(choice, str) and choice in ("onehot", "default", "llm") else "file"
    if texts is not None and kind != "llm":
        raise InputError(
            f"{option('--item-texts')} are for embedding, and so need "
            f"{option('--features', 'llm')}."
        )
    if kind == "file":
        return {"kind": kind, "digest": _digest(choice, "Choose onehot, default, llm or a file.")}
    if kind != "llm":
        return {"kind": kind}
    found = {"kind": kind, "embedder": embedder_identity(embedder), "tmdb": bool(_token())}
    if texts is not None:
        found |= {"tmdb": False, "texts": _digest(texts, f"Correct {option('--item-texts')}.")}
    return found


def name(source: Source) -> str:
    """What a table calls these features or texts."""
    return Path(source).name if isinstance(source, str | Path) else f"your {type(source).__name__}"


def _digest(source: Source, remedy: str) -> str:
    if not isinstance(source, str | Path):
        return hashlib.sha256(pickle.dumps(source, protocol=5)).hexdigest()
    try:
        digest, keys = file_digest(path := Path(source)), keys_file(path)
        return digest + (
            file_digest(keys) if path.suffix.lower() == ".npy" and keys.exists() else ""
        )
    except OSError as error:
        raise InputError(f"Cannot read {source}: {error.strerror}. {remedy}") from error


def build(
    items: "Items",
    choice: Source,
    embedder: str = DEFAULT_EMBEDDER,
    texts: "Source | None" = None,
    device: str = "auto",
) -> Features:
    """The features that `choice` names or holds. With "llm", `texts` replace the items' own."""
    import numpy as np

    from prefbench.data.features import attributes

    usable = np.ones(len(items), bool)
    description = identity(choice, embedder, texts)
    if description["kind"] == "llm":
        found, origin = _texts(items, texts)
        usable = np.array([text is not None for text in found])
        vectors = embed([text for text in found if text is not None], embedder, device)
        matrix = np.zeros((len(items), vectors.shape[1]), np.float32)
        matrix[usable] = vectors
        description = {"kind": "llm", "text": origin, "embedder": embedder}
        description |= {"identity": embedder_identity(embedder), "dropped": int((~usable).sum())}
    elif description["kind"] == "file":
        from prefbench.data.features.tables import feature_matrix

        matrix, as_given = feature_matrix(choice, items)
        description |= {"file": name(choice), "vectors": as_given}
    elif description["kind"] == "default" and items.attributes:
        matrix = attributes.encode(items.attributes, "The data's attribute table")
    else:
        raise UnsupportedError(
            f"This data has no attribute table. Use {option('--features', 'onehot')}, llm or a "
            "table's path."
        )
    return Features(matrix, usable, description | {"dimensions": matrix.shape[1]})


def _texts(items: "Items", own: "Source | None") -> tuple[Sequence[str | None], str]:
    """Each item's text, or None for an item to leave out, and where the texts come from."""
    if own is not None:
        from prefbench.data.features.tables import item_texts

        return item_texts(own, items), f"the texts in {name(own)}"
    details = items.details
    if "text" not in details:
        log.info("These items have no text, so their names are embedded.")
        return [str(label) for label in items.labels], "item names"
    if "tmdb" not in details:
        return details["text"], "item text"
    origin = "title, year and genres" if items.attributes else "title and year"

    from prefbench.data.features import tmdb

    if not _token():
        tmdb.forget_old_answers()
        return details["text"], origin
    log.info(tmdb.NOTICE, option("--item-texts"))
    found = tmdb.overviews(_token(), details["title"], details["year"], details["tmdb"])
    if lost := [label for label, text in zip(items.labels, found, strict=True) if text is None]:
        log.warning(
            "TMDB has no clear match for %s of %s movies, such as %s. They are left out.",
            *(f"{len(lost):,}", f"{len(items):,}", lost[0]),
        )
    if len(lost) == len(items):
        raise UnsupportedError("TMDB matches none of these movies. Unset TMDB_TOKEN.")
    texts = [
        None if overview is None else f"{text}\n{overview}".strip()
        for text, overview in zip(details["text"], found, strict=True)
    ]
    return texts, f"{origin}, with TMDB's overview"


def _token() -> str:
    return os.environ.get("TMDB_TOKEN", "").strip()
