"""A row of a table: data and features, as a user asks for them and as they are found."""

from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from prefbench.data import datasets, features
from prefbench.data.datasets import GROUPED_PREFIX, Data
from prefbench.data.features import DEFAULT_EMBEDDER, Features, Source
from prefbench.data.observations import Observations
from prefbench.data.readers.options import DEFAULTS, ReadOptions
from prefbench.disk import json_digest
from prefbench.errors import PrefbenchError
from prefbench.evaluation.splits import user_count
from prefbench.runner import paper, store
from prefbench.runner.engines import Shared


@dataclass(frozen=True, eq=False)
class FeatureChoice:
    # None means llm where there are texts to embed, and onehot for anything else.
    source: "Source | None" = None
    embedder: str = DEFAULT_EMBEDDER
    texts: "Source | None" = None

    def settled(self, responses: bool) -> "FeatureChoice":
        default = "llm" if responses or self.texts is not None else "onehot"
        return self if self.source is not None else replace(self, source=default)

    @property
    def name(self) -> str:
        source = self._source
        return str(source) if isinstance(source, str | Path) else features.name(source)

    @property
    def _source(self) -> Source:
        return "onehot" if self.source is None else self.source

    @cached_property
    def identity(self) -> dict[str, Any]:
        return features.identity(self._source, self.embedder, self.texts)

    def build(self, data: Observations, device: str) -> Features | None:
        if self.identity["kind"] == "onehot":
            return None
        built = features.build(data.items, self._source, self.embedder, self.texts, device)
        is_file = isinstance(self.source, str | Path) and self.identity["kind"] == "file"
        if is_file and features.identity(self._source) != self.identity:
            raise PrefbenchError(f"{self.name} changed during this run. Run it again.")
        return built

    def paths(self) -> tuple[str | None, str | None]:
        """Where a saved model can find them again. What was only in memory is lost."""

        def place(source: "Source | None") -> str | None:
            return str(Path(source).resolve()) if isinstance(source, str | Path) else None

        named = place(self.source) if self.identity["kind"] == "file" else self.name
        return named, place(self.texts)


@dataclass(frozen=True)
class Profile:
    """What decides a row's default models and its folds."""

    kind: str
    users: int
    items: int
    separate: bool
    # The most items in one answer, and whether anyone is known to have given several answers.
    largest: int
    repeated: bool
    attributes: bool
    responses: bool

    @classmethod
    def of(cls, data: Observations) -> "Profile":
        return cls(
            data.kind,
            user_count(data),
            len(data.items),
            bool(data.separate),
            int(data.sizes.max(initial=0)),
            data.has_repeats,
            bool(data.attributes),
            data.items.responses,
        )


@dataclass(frozen=True)
class RowRequest:
    """A row before its data is looked for."""

    data: str | Path | Data
    features: FeatureChoice = field(default_factory=FeatureChoice)
    min_ratings: int | None = None
    reading: ReadOptions = DEFAULTS
    # Give each item another's features, to show what the real ones are worth.
    shuffled: bool = False

    @property
    def name(self) -> str:
        return self.data.name if isinstance(self.data, Data) else str(self.data)

    @property
    def is_papers(self) -> bool:
        return isinstance(self.data, str) and paper.has_row(self.data)

    def find_data(self) -> Data:
        if isinstance(self.data, Data):
            return replace(self.data, min_ratings=self.min_ratings or 0)
        return datasets.find(self.data, min_ratings=self.min_ratings, reading=self.reading)

    def find(self) -> "Row":
        data, profile = self.find_data(), None
        if not self.is_papers:
            shared = Row(data, self.features).shared_data
            facts = store.remembered(data.digest, lambda: asdict(Profile.of(shared.load())))
            profile = Profile(**facts)
        chosen = self.features.settled(profile is not None and profile.responses)
        return Row(data, chosen, self.shuffled, profile)


@dataclass(frozen=True, eq=False)
class Row:
    data: Data
    features: FeatureChoice
    shuffled: bool = False
    # None for the paper's rows, which keep the paper's models and splits.
    profile: Profile | None = None

    @property
    def name(self) -> str:
        return GROUPED_PREFIX * self.data.grouped + self.data.name

    @property
    def has_features(self) -> bool:
        return bool(self.features.identity["kind"] != "onehot")

    @property
    def drops_items(self) -> bool:
        """Every family loses the movies that TMDB cannot match, whether or not it uses features."""
        return bool(self.data.dataset and self.features.identity.get("tmdb"))

    @property
    def shared_data(self) -> "SharedData":
        return SharedData(replace(self.data, grouped=False))

    def shared_features(self, device: str) -> "SharedFeatures":
        identity = json_digest(self.features.identity)
        return SharedFeatures(self.shared_data, identity, device, self.features)


@dataclass(frozen=True)
class SharedData(Shared):
    data: Data

    # Runs go row by row, so remembering the last data, and the last features, is enough.
    @lru_cache(maxsize=1)  # noqa: B019
    def load(self) -> Observations:
        return self.data.load()


@dataclass(frozen=True)
class SharedFeatures(Shared):
    source: SharedData
    identity: str
    device: str
    choice: FeatureChoice = field(compare=False)

    @lru_cache(maxsize=1)  # noqa: B019
    def load(self) -> Features | None:
        return self.choice.build(self.source.load(), self.device)
