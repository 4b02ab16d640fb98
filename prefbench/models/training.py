"""Fit any family, and load any saved model: what is the same for all of them."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from prefbench.data.observations import Observations
from prefbench.errors import InputError, UnsupportedError, option
from prefbench.models import archive, options
from prefbench.models.base import Model
from prefbench.models.header import Header
from prefbench.models.registry import FAMILIES, KNOWN_PROBIT, Family, installed_family
from prefbench.models.settings import Settings
from prefbench.optim.backend import repeatable
from prefbench.seeds import derive_seed

EXPRESSIVE_FEATURES = (
    "the features have as many dimensions as there are items, so they can express anything"
)
IGNORES_COVARIATES = "it ignores the covariates"
IGNORES_ATTRIBUTES = "it ignores the attributes, and knows each alternative only by its name"


def fit_model(family: Family, data: Observations, settings: Settings) -> Model:
    """Fit on all of `data`. The fit's own seed comes from `settings.seed` and the family's name."""
    model_class = family.model_class()
    settings = replace(
        settings,
        seed=derive_seed(settings.seed, "fit", family.name),
        features=settings.features if model_class.uses_features else None,
        options=settings.options or family.options(),
    )
    _require_support(family, model_class, data, settings)
    started = time.perf_counter()
    with repeatable(settings.device):
        model = model_class.fit(data, settings)
    model.items, model.device = list(data.items.labels), settings.device
    record = model.record
    record.separate, record.options = bool(data.separate), options.changed(settings.options)
    if not model_class.uses_attributes and (data.attributes or data.covariates):
        record.caveats.append(IGNORES_ATTRIBUTES if data.attributes else IGNORES_COVARIATES)
    if settings.features is None:
        is_linked = model_class.uses_attributes and not (
            data.items.named and model.coding.constants
        )
        model.groups = None if is_linked else _unlinked_groups(data)
    elif settings.features.shape[1] >= len(data.items) - 1 and not data.items.responses:
        record.caveats.append(EXPRESSIVE_FEATURES)
    if model.groups is not None:
        across = "" if model.coding.columns else "; `predict` gives ½ across them"
        record.caveats.append(f"some groups of items were never compared{across}")
    record.family, record.seconds = family.name, time.perf_counter() - started
    return model


def _require_support(
    family: Family, model_class: type[Model], data: Observations, settings: Settings
) -> None:
    if not len(data) or data.sizes.max() < 2:
        raise UnsupportedError(
            f"No training user compared two items. Try a lower {option('--holdout')}."
        )
    if data.kind not in model_class.learns_from:
        raise UnsupportedError(
            f"{family.name} learns from {' or '.join(model_class.learns_from)}, "
            f"and this data holds {data.kind}."
        )
    if not (data.items.named or model_class.uses_attributes):
        raise UnsupportedError(
            f"{family.name} reads no attributes, and nothing else tells these alternatives apart."
        )
    if settings.features is None and (settings.new_items or data.items.responses):
        embed = f"Use {option('--features', 'llm')}."
        remedy = embed if model_class.uses_features else "It uses no features."
        raise UnsupportedError(f"{family.name} cannot score items that it has never seen. {remedy}")


def _unlinked_groups(data: Observations) -> np.ndarray | None:
    """Each item's group, if those that were compared with anything fall into several."""
    n = len(data.items)
    group = np.arange(n)
    first, step = 0, 4096
    # Usually the first few observations already link everything.
    while first < len(data):
        last = max(first + 1, np.searchsorted(data.offsets, data.offsets[first] + step) - 1)
        bounds = data.offsets[first : last + 1]
        member = group[data.item[bounds[0] : bounds[-1]]]
        sizes = np.diff(bounds)
        leader = np.repeat(member[(bounds[:-1] - bounds[0])[sizes > 0]], sizes[sizes > 0])
        new = leader != member
        links = coo_array((np.ones(new.sum(), bool), (leader[new], member[new])), shape=(n, n))
        group = connected_components(links, directed=False)[1][group]
        if np.ptp(group) == 0 or np.ptp(group[data.item_counts > 0]) == 0:
            return None
        first, step = last, min(4 * step, 1 << 22)
    return group if (np.bincount(group) > 1).sum() > 1 else None


def load_model(path: str | Path, own_families: Sequence[Family] = ()) -> Model:
    """Read a saved model. A family from a user's file must be among `own_families`."""
    path = Path(path)
    saved, arrays = archive.read(path)
    try:
        header, groups = Header.from_json(saved, arrays), arrays.pop(archive.GROUPS, None)
        model_class = _saved_family(path, header.record.family, own_families).model_class()
        _check_arrays(arrays, model_class.axes, len(header.items))
        if groups is not None and (
            groups.shape != (len(header.items),) or groups.dtype.kind != "i"
        ):
            raise ValueError("its groups do not match its items")
        model = model_class(**arrays)
        model.items, model.groups, model.record = header.items, groups, header.record
        model.own_coding, model.coefficient_table = header.coding, header.coefficient_table
        model.metadata = header.metadata
        model.check()
    except InputError:
        raise
    except KeyError as error:
        raise archive.damaged(path, f"it lacks {error}") from error
    except (LookupError, AttributeError, TypeError, ValueError) as error:
        raise archive.damaged(path, error) from error
    return model


def _saved_family(path: Path, name: str, own_families: Sequence[Family]) -> Family:
    for family in (*own_families, KNOWN_PROBIT):
        if family.name == name:
            return family
    for family in own_families:
        # The same family may have been given as its file then, and as its class now.
        own = family.model_class()
        if name not in FAMILIES and name in (own.__name__, own.__module__.rpartition(".")[2]):
            return family
    try:
        return installed_family(name)
    except InputError as error:
        raise InputError(
            f"{path} holds a '{name}' model, which is not built in or installed. Name the file "
            f"that defines it, with {option('--family', 'FILE.py')}."
        ) from error


def _check_arrays(arrays: dict[str, np.ndarray], axes: dict[str, str], items: int) -> None:
    lengths = {"n": items}
    if "mean_weights" in arrays:
        # Weights on features, whose other axis is that of what they make.
        made = [name for name in ("mean", "factor") if name in axes]
        axes = axes | {f"{name}_weights": axes[name].replace("n", "F") for name in made}
    for name, letters in axes.items():
        array = arrays[name]
        expected = [lengths.setdefault(*axis) for axis in zip(letters, array.shape, strict=False)]
        if array.ndim != len(letters) or list(array.shape) != expected:
            raise ValueError(f"its {name} has the wrong shape")
        if array.dtype.kind not in "fiub" or not np.isfinite(array).all():
            raise ValueError(f"its {name} is not all finite numbers")
