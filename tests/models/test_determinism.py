"""A GPU runs in deterministic mode, where some operators raise. The CPU sees the same operators."""

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import prefbench
from prefbench.models.registry import FAMILIES
from tests.generated import NAMES, choices_frame, ratings_frame

# From the docstring of `torch.use_deterministic_algorithms`, less what only images need.
# Older releases of torch list `kthvalue` too.
ALWAYS = {"histc", "put", "kthvalue", "nll_loss2d_forward", "_ctc_loss_backward"}


def is_forbidden(operator, arguments, keywords):
    name = operator.overloadpacket.__name__.rstrip("_")
    names = (argument.name for argument in operator._schema.arguments)
    given = dict(zip(names, arguments, strict=False)) | keywords
    if name in ("median", "nanmedian"):
        return "dim" in given
    if name == "cumsum":
        return (given.get("dtype") or given["self"].dtype).is_floating_point
    if name == "bincount":
        return given.get("weights") is not None
    if name == "scatter_reduce":
        return given["reduce"] == "prod"
    if name == "_embedding_bag_backward":
        return given["mode"] == 2
    return name in ALWAYS


class Watch(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.forbidden = set()

    def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
        if is_forbidden(operator, arguments, keywords or {}):
            self.forbidden.add(str(operator))
        return operator(*arguments, **(keywords or {}))


def test_the_watch_sees_what_is_forbidden_and_only_that():
    codes = torch.arange(3)
    values = codes.float()
    with Watch() as watch:
        values.median(), codes.cumsum(0), codes.bincount()
        assert not watch.forbidden
        values.nanmedian(0), values.cumsum(0), codes.bincount(values), values.put(codes, values)
    assert len(watch.forbidden) == 4


def priced():
    frame = choices_frame(20, 4, 3)
    return frame.assign(price=np.random.default_rng(0).normal(2, 1, len(frame)) - frame.chosen)


@pytest.mark.parametrize("family", sorted(FAMILIES.keys() - {"oracle"}))
def test_fitting_and_predicting_use_no_forbidden_operator(family):
    with Watch() as watch:
        model = prefbench.fit(ratings_frame(20), family, device="cpu")
        model.predict([NAMES[:3]], [NAMES[3:5]])
    assert not watch.forbidden


@pytest.mark.parametrize(
    ("family", "options"),
    [(name, {}) for name in ("logit", "nested-logit", "latent-class", "probit-ranking", "neural")]
    + [("mixed-logit", {"lognormal": "price"})],
)
def test_nor_do_they_with_attributes(family, options):
    with Watch() as watch:
        model = prefbench.fit(priced(), family, device="cpu", **options)
        model.choice_probabilities(priced().drop(columns="chosen"), given=priced())
    assert not watch.forbidden
