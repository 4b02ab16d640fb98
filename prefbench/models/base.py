"""What every model can do. A family subclasses `Model`, and writes `fit` and a `Posterior`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self, Unpack

import numpy as np
import torch

from prefbench import limits
from prefbench.data.observations import KINDS, Items, Kind, Observations, People
from prefbench.data.readers.options import ReadKeywords, ReadOptions
from prefbench.errors import InputError
from prefbench.evaluation.questions import Forecast, Questions
from prefbench.models import archive, plug_ins, posterior
from prefbench.models.coding import Coding
from prefbench.models.header import CoefficientTable, FitRecord, Header
from prefbench.models.labels import Labels
from prefbench.models.plug_ins import Queries
from prefbench.models.population import PopulationPosterior
from prefbench.models.settings import Settings
from prefbench.models.stated import StatedPosterior
from prefbench.models.users_answers import Table, answer_table
from prefbench.numerics.belief import Belief
from prefbench.optim.backend import Solution

UNCONVERGED = "the fit did not converge"


@dataclass(frozen=True)
class NoOptions:
    pass


class Model:
    """A fitted model: named arrays, item labels and a record of the fit."""

    learns_from: ClassVar[tuple[Kind, ...]] = KINDS
    # The axes of the arrays to check on loading: "n" is the items, and other letters must agree.
    axes: ClassVar[dict[str, str]] = {}
    # Whether the arrays reveal individual people's ratings.
    holds_ratings: ClassVar[bool] = False
    # Whether `fit` is to be given item features, and whether it reads the rows' attributes.
    uses_features: ClassVar[bool] = False
    uses_attributes: ClassVar[bool] = False
    # Whether its answers depend on the context, and whether it learns which tastes go together.
    personal: ClassVar[bool] = True
    correlated: ClassVar[bool] = False
    # A frozen dataclass of the family's own options, which `fit` finds in `settings.options`.
    Options: ClassVar[type] = NoOptions
    # Whether the noise on each occasion is standard Gumbel, rather than normal.
    gumbel: ClassVar[bool] = False
    # What it expects of people, given their answers. The default calls the plug-in methods.
    Posterior: ClassVar[type[posterior.Posterior]] = plug_ins.PlugInPosterior

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        is_native = cls.Posterior is not plug_ins.PlugInPosterior
        if is_native and (unused := [name for name in plug_ins.METHODS if name in vars(cls)]):
            raise TypeError(f"{cls.__name__} has a Posterior, so {unused[0]} would go unused.")

    def __init__(self, **arrays: Any) -> None:
        self.arrays: dict[str, np.ndarray] = {
            name: value.cpu().numpy() if isinstance(value, torch.Tensor) else np.asarray(value)
            for name, value in arrays.items()
        }
        self.items: list[Any] = []
        # Items in different groups were never compared, even through others. None means one group.
        self.groups: np.ndarray | None = None
        self.record = FitRecord()
        # None where each item has a constant and that is all, and where there are no coefficients.
        self.own_coding: Coding | None = None
        self.coefficient_table: CoefficientTable | None = None
        # Any other JSON that is to be saved with the arrays.
        self.metadata: dict[str, Any] = {}
        self.device = "cpu"
        # True for what `with_features` makes, whose scale and origin stay those of training.
        self.has_new_items = False

    @classmethod
    def fit(cls, data: Observations, settings: Settings) -> Self:
        """The family's model of these training answers, made as `cls(name=array, ...)`."""
        raise NotImplementedError

    def condition(self, given: Observations) -> posterior.Posterior:
        """What the model expects of each of `given.people`, after their answers.

        Everything that it says of a person comes from here. People with no covariates are taken
        to be drawn from the training people.
        """
        if not given.covariates and self.coding.population:
            return PopulationPosterior(self, given)
        return self.Posterior(self, given)

    @classmethod
    def abilities(cls) -> posterior.Abilities:
        return cls.Posterior.abilities(cls)

    def forecast(self, questions: Questions) -> Forecast:
        distinct, sets, rows = questions.distinct
        found = posterior.checked_forecast(self.condition(distinct.given), distinct.shown)
        unmatched = None if found.unmatched is None else found.unmatched[sets]
        return Forecast(found.probability[rows], unmatched)

    def answer(self, queries: Queries | Questions) -> np.ndarray:
        """`probabilities` or `task_probabilities`, checked. A repeated query is answered once."""
        if isinstance(queries, Queries):
            return self.answer(queries.as_questions(Items(self.items)))[::2]
        return self.forecast(queries).probability

    def probabilities(self, queries: Queries) -> np.ndarray:
        """P(each pair's first item beats its second, given the context), by item code.

        A plug-in writes this or `task_probabilities`, and gets the other from it.
        """
        return self.answer(queries)

    def task_probabilities(self, tasks: Questions) -> np.ndarray:
        """Each shown row's chance of being the best of its set, given its person's answers."""
        return self.answer(tasks)

    def beliefs(self, given: Observations) -> Iterator[Belief]:
        """The tastes of each person of `given.people`, after that person's answers."""
        return self.condition(given).beliefs()

    def utilities(self, context: Queries) -> np.ndarray:
        """Every item's expected utility, given the statements of the one query in `context`."""
        return next(self.beliefs(context.as_questions(Items(self.items)).given)).mean

    def choice_shares(self, context: Queries, offered: np.ndarray) -> np.ndarray:
        """The chance that each offered item is the best of them, given the one query's context."""
        return self.answer(replace(context, pairs=offered[None]).as_questions(Items(self.items)))

    @classmethod
    def writes(cls, method: str) -> bool:
        """Whether the family has a method of this name of its own."""
        return getattr(cls, method) is not getattr(Model, method)

    @property
    def coding(self) -> Coding:
        """What multiplies the tastes. With none saved, each item has a constant and that is all."""
        return self.own_coding or Coding(len(self.items))

    @property
    def taste_names(self) -> list[Any]:
        """What each entry of a belief is: the items, then the coefficients of any attributes."""
        return self.coding.taste_names(self.items)

    @property
    def has_item_utilities(self) -> bool:
        return self.taste_names[: len(self.items)] == self.items

    @property
    def is_identified(self) -> bool:
        """False where other covariances would explain what it learned from equally well."""
        return True

    @property
    def latent_classes(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Where people fall into classes: their shares, and their tastes, (tastes, classes)."""
        return None

    def nobody(self) -> Observations:
        return Observations.nothing_from(People([0]), Items(self.items))

    def average_tastes(self) -> Belief:
        """How tastes are spread among people of average covariates."""
        return next(self.Posterior(self, self.nobody()).beliefs())

    def check(self) -> None:
        """Raise ValueError if arrays from a file cannot be this family's."""

    def with_features(self, features: np.ndarray) -> Self:
        """The model of other items, numbered from 0, that are known by their features alone."""
        # Shifts by covariates belong to the old items, so the new ones are the average person's.
        arrays = {k: x for k, x in self.arrays.items() if k not in ("tastes", "shift")}
        for name in {"mean", "factor"} & arrays.keys():
            arrays[name] = (features - arrays.get("feature_centre", 0)) @ arrays[f"{name}_weights"]
        for name in {"diagonal", "persistence"} & arrays.keys():
            arrays[name] = np.full(len(features), arrays[name].mean())
        model = type(self)(**arrays)
        model.items = list(range(len(features)))
        model.record, model.device = self.record, self.device
        model.has_new_items = True
        return model

    def solved_by(self, solution: Solution) -> Self:
        self.record.converged, self.record.steps = bool(solution.converged), solution.steps
        return self

    @property
    def converged(self) -> bool:
        return self.record.converged

    @property
    def caveats(self) -> list[str]:
        """What must be said wherever this model's numbers appear."""
        record = self.record
        unconverged = [] if record.converged else [UNCONVERGED]
        return [*record.origin.get("caveats", []), *unconverged, *record.caveats]

    @cached_property
    def labels(self) -> Labels:
        return Labels(self.items)

    def coded(self, given: Any, pairs: Any) -> tuple[np.ndarray, np.ndarray]:
        """The arguments of `predict` as item codes, checked."""
        pair = self.labels.codes(pairs)
        pair = pair.reshape(0, 2) if pair.size == 0 else pair
        if pair.ndim != 2 or pair.shape[1] != 2:
            raise InputError(f"pairs must have shape (queries, 2), not {pair.shape}.")
        order = self.labels.codes([] if given is None else given)
        order = order.reshape(len(pair), 0) if order.size == 0 else order
        if order.ndim != 2 or len(order) != len(pair):
            raise InputError(f"given must have shape ({len(pair)}, k), not {order.shape}.")
        limits.require_within(order.shape[1], limits.CONTEXT_ITEMS, "Given items", "Give fewer.")
        self.labels.require_distinct(order, "given order")
        self.labels.require_distinct(pair, "pair")
        return order, pair

    def predict(self, given: Any, pairs: Any) -> np.ndarray:
        """p[q] = P(pairs[q][0] beats pairs[q][1] | the order given[q], best first), by label."""
        order, pair = self.coded(given, pairs)
        distinct, _, rows = Questions.of_orders(Items(self.items), order, pair).distinct
        return StatedPosterior(self, distinct.given).choice(distinct.shown)[rows][::2].copy()

    def choice_probabilities(
        self, tasks: Table, given: "Table | None" = None, **reading: Unpack[ReadKeywords]
    ) -> np.ndarray:
        """The chance that each row of `tasks` is chosen in its task, given that user's answers.

        `tasks` is in the choices layout, with no need of `chosen`, and `given` is in any layout.
        """
        return answer_table(self, tasks, given, ReadOptions(**reading))

    def save(self, path: str | Path) -> None:
        """Write plain arrays and JSON, which `prefbench.load_model` reads."""
        header = Header(
            self.items, self.record, self.own_coding, self.coefficient_table, self.metadata
        )
        groups = {} if self.groups is None else {archive.GROUPS: self.groups}
        archive.write(Path(path), header.as_json(), self.arrays | groups)
