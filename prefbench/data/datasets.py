"""From DATA, as a user names it, to observations. Finding data is cheap; loading it may not be."""

import difflib
import hashlib
import pickle
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path

from prefbench.data.observations import ORDERED_KINDS, Observations
from prefbench.data.readers.options import DEFAULTS, PARQUET, ReadOptions
from prefbench.data.sources import cache, catalog, synthetic
from prefbench.disk import file_digest, json_digest
from prefbench.errors import InputError, PrefbenchError, UnavailableError, option

GROUPED_PREFIX = "split-"
UNVERIFIED = "unverified copy: no checksum confirms this data"
PARTIAL = "partial copy: this is not all of the published data"
STAND_IN = "generated stand-in: these accuracies are not real results"
CAVEATS = (UNVERIFIED, PARTIAL, STAND_IN)
_FEWEST_ITEMS = 6


@dataclass(frozen=True)
class Data:
    """Data that has been found, and is known by its content."""

    # As the user wrote it, less any "split-".
    name: str
    # Of the source or the file, before any threshold.
    content: str
    min_ratings: int = 0
    reading: ReadOptions = DEFAULTS
    dataset: catalog.Dataset | None = None
    path: Path | None = None
    # Whether training users are to be cut into anonymous groups of five.
    grouped: bool = False
    official: bool = False
    caveats: tuple[str, ...] = ()
    # Whether it came as a DataFrame or as observations, and so exists only in `held`.
    in_memory: bool = False
    # A file's observations, once it has been read. They travel to workers, which need no reader.
    held: list[Observations] = field(default_factory=list, compare=False, repr=False)

    @property
    def digest(self) -> str:
        part = self.dataset and self.dataset.part
        how = self.path and [self.path.suffixes[-2:], asdict(self.reading)]
        return json_digest([self.content, part, how, self.min_ratings])

    def load(self) -> Observations:
        if self.held:
            data = self.held[0]
        elif self.dataset:
            data = cache.load(self.dataset.source, self.dataset.part, self.content)
        elif self.path:
            from prefbench.data.readers.files import read_file

            data = read_file(self.path, self.reading)
            if _content(self.path) != self.content:
                raise PrefbenchError(f"{self.path} changed during this run. Run it again.")
            self.held.append(data)
        else:
            data = synthetic.generate(self.name)
        advice = None
        if self.dataset and PARTIAL in self.caveats:
            advice = f"For the full data, run: prefbench fetch {self.dataset.source}"
        data = above_threshold(data, self.min_ratings, advice)
        return replace(data, notes=tuple(dict.fromkeys([*data.notes, *self.caveats])))


def above_threshold(
    data: Observations, min_ratings: int, advice: str | None = None
) -> Observations:
    """Only the items with more than `min_ratings` ratings."""
    if not min_ratings:
        return data
    if data.kind not in ORDERED_KINDS:
        raise InputError(
            f"{option('--min-ratings')} applies to ratings and rankings, not to {data.kind}."
        )
    keep = data.item_counts > min_ratings
    if keep.sum() < min(_FEWEST_ITEMS, len(keep)):
        advice = advice or f"Set a lower {option('--min-ratings')}."
        raise UnavailableError(
            f"{keep.sum()} items have more than {min_ratings:,} ratings, and a query takes "
            f"{_FEWEST_ITEMS}. {advice}"
        )
    note = f"Kept the {keep.sum():,} of {len(keep):,} items with more than {min_ratings:,} ratings."
    return replace(data.keep_items(keep), notes=(*data.notes, note))


def find(
    data: str | Path, *, min_ratings: int | None = None, reading: ReadOptions = DEFAULTS
) -> Data:
    """A name wins over a file of the same name, which `./NAME` reaches."""
    name = str(data)
    if isinstance(data, str):
        plain = name.removeprefix(GROUPED_PREFIX)
        is_file = Path(name).is_file()
        if plain != name and not is_file:
            return replace(find(plain, min_ratings=min_ratings, reading=reading), grouped=True)
        if name in synthetic.NAMES:
            return Data(name, f"{name} {synthetic.VERSION}", min_ratings or 0, official=True)
        if (name in catalog.dataset_names() or not is_file) and (
            dataset := catalog.find_dataset(name)
        ):
            return _fetched(name, dataset, min_ratings)
    path = Path(data).expanduser()
    if not (path.is_file() or _parts(path)):
        names = [*catalog.dataset_names(), *synthetic.NAMES]
        close = difflib.get_close_matches(name, names, n=1)
        hint = f"Did you mean {close[0]}?" if close else f"The names are: {', '.join(names)}."
        raise InputError(f"'{name}' is neither a file nor a data set's name. {hint}")
    try:
        return Data(name, _content(path), min_ratings or 0, reading, path=path.resolve())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def _parts(folder: Path) -> list[Path]:
    found = (path for path in folder.rglob("*") if path.suffix.lower() in PARQUET)
    return sorted(filter(Path.is_file, found))


def _content(path: Path) -> str:
    parts = {part.relative_to(path).as_posix(): file_digest(part) for part in _parts(path)}
    return json_digest(parts) if parts else file_digest(path)


def in_memory(data: Observations, name: str) -> Data:
    """Observations that the caller already holds, known by their content."""
    values = [getattr(data, part.name) for part in fields(data)]
    content = hashlib.sha256(pickle.dumps(values, protocol=5)).hexdigest()
    caveats = tuple(text for text in CAVEATS if text in data.notes)
    return Data(name, content, caveats=caveats, in_memory=True, held=[data])


def _fetched(name: str, dataset: catalog.Dataset, min_ratings: int | None) -> Data:
    if dataset.min_ratings and min_ratings not in (None, dataset.min_ratings):
        raise InputError(
            f"{name} has its own threshold. Use {dataset.source} "
            f"{option('--min-ratings', min_ratings)}."
        )
    copy = cache.describe(dataset.source)
    marks = {UNVERIFIED: not copy.official, PARTIAL: not copy.complete}
    return Data(
        name,
        copy.digest,
        min_ratings or dataset.min_ratings,
        dataset=dataset,
        official=copy.official,
        caveats=(STAND_IN,) if copy.stand_in else tuple(text for text in marks if marks[text]),
    )


def load(
    data: str | Path, *, min_ratings: int | None = None, reading: ReadOptions = DEFAULTS
) -> Observations:
    """All the observations of a named data set or a file. A `split-` name gives groups of five."""
    found = find(data, min_ratings=min_ratings, reading=reading)
    if not found.grouped:
        return found.load()
    from prefbench.data.shuffles import cut_into_groups

    return cut_into_groups(found.load(), seed=0)
