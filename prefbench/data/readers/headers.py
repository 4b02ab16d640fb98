"""Which row is the header, which column plays which role, and so which layout a table has."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import chain

from prefbench.data.readers.options import ROLES, ReadOptions
from prefbench.data.readers.table import Table
from prefbench.data.readers.text import listed, quoted
from prefbench.errors import InputError

# The header is sought in this many rows.
HEAD_ROWS = 50

# Where a table has two of a role's names, the earlier wins. Each may end in "id" or "name".
_NAMES = {
    "user": "user person respondent participant rater voter judge annotator reviewer customer "
    "subject individual worker uid evaluator labeler labeller assessor grader panelist respid "
    "respnum sysrespnum household hh consumer shopper visitor pid sessionid",
    "item": "item movie product alternative option candidate film book song joke title alt iid "
    "isbn asin concept profile",
    "rating": "rating ratings score stars bookrating",
    "rank": "rank ranks ranking",
    "task": "task choiceset choicesituation chid set question trial",
    "winner": "winner preferred",
    "loser": "loser rejected",
    "count": "count counts weight frequency freq wins n",
    "chosen": "chosen choice selected picked ischosen chose purchased bought",
    "best": "best most isbest",
    "worst": "worst least isworst",
    "tie": "tie tied istie draw isdraw",
    "available": "available avail av availability isavailable shown offered instock",
    "time": "timestamp time datetime date ratedat createdat tstamp ts unixreviewtime",
}
_SPELLINGS = {
    role: [name + ending for name in names.split() for ending in ("", "id", "name")]
    for role, names in _NAMES.items()
}
PERSON_WORDS = {*_NAMES["user"].split(), "email", "ip", "session", "who", "member", "expert"}
# A saved index, or a column that only says where a row was shown.
POSITIONS = {"index", "unnamed0", "row", "rowid", "rownames", "alt", "altid", "alternative"}
SUMMARIES = {"total", "grandtotal", "sum", "mean", "average", "avg", "median"}


def key_of(name: object) -> str:
    """A header without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", str(name).casefold())


def words_of(name: object) -> list[str]:
    """The words and numbers of a header such as "workerId" or "model_2", in lower case."""
    return re.findall(r"[^\W\d_]+|\d+", re.sub("(?<=[a-z])(?=[A-Z])", " ", str(name)).casefold())


def names_of(role: str) -> list[str]:
    """The keys of the headers that stand for a role."""
    return _SPELLINGS[role]


def known_names(options: ReadOptions) -> set[str]:
    """The keys of the headers that mean something to some reader."""
    named = [key_of(name) for role in ROLES if (name := getattr(options, role))]
    # These are also common as cells, so they do not show a header.
    common = ("best", "worst", "tie", "available", "time")
    spellings = (name for role in _SPELLINGS if role not in common for name in _SPELLINGS[role])
    return {*named, *spellings, "given", "prompt", "response"}


def header_row(rows: Sequence[Sequence[str]], known: Collection[str]) -> tuple[int, int]:
    """Where the header is among a table's first rows, and how many known names it holds."""
    filled = [{c for c, cell in enumerate(row) if cell.strip()} for row in rows]
    widest = max(map(len, filled), default=0)
    uses = Counter(column for columns in filled for column in columns)
    # The first column may go unnamed, as an index does.
    needed = set(sorted(c for c, count in uses.items() if 2 * count > sum(map(bool, filled)))[1:])
    wide = [r for r, columns in enumerate(filled) if 2 * len(columns) > widest]
    names = [set(map(key_of, set(row))) & {*known} for row in rows]
    # A word that many rows hold is an item, such as "Book", and no header.
    common = {name for name, count in Counter(chain(*names)).items() if count > 2}
    hits = {r: len(found - common) for r, found in enumerate(names)}
    first = next((r for r in wide if needed <= filled[r] or hits[r]), wide[0] if wide else 0)
    best = max(hits, key=hits.__getitem__, default=0)
    return (best, hits[best]) if hits.get(best, 0) >= 2 else (first, hits.get(first, 0))


def column_named(table: Table, name: str) -> int:
    """The column that an option names."""
    for same in (str, key_of):
        found = [c for c, title in enumerate(table.header) if same(title) == same(name)]
        if found and same(name):
            return _only(table, found)
    raise InputError(
        f"{table.source} has no column {quoted(name)}. Its columns are {listed(table.header)}."
    )


def find_column(table: Table, keys: Sequence[str], taken: Collection[int] = ()) -> int | None:
    """The column whose header has the first of these keys that any has."""
    titles = table.remember("keys", lambda: list(map(key_of, table.header)))
    for key in filter(set(titles).__contains__, keys):
        if found := [c for c, title in enumerate(titles) if title == key and c not in taken]:
            return _only(table, found)
    return None


def _only(table: Table, found: list[int]) -> int:
    if len(found) > 1:
        name = quoted(table.header[found[0]])
        raise InputError(f"{table.source} has {len(found)} columns {name}. Rename all but one.")
    return found[0]


def find_roles(table: Table, options: ReadOptions) -> dict[str, int]:
    """The column of each role that the options or the headers name."""
    named = {role: name for role in ROLES if (name := getattr(options, role)) is not None}
    # In wide choices this names one column for each alternative, as AV does TRAIN_AV and CAR_AV.
    stem = key_of(named.get("available", ""))
    keys = list(map(key_of, table.header))
    if stem and stem not in keys and any(stem in key for key in keys):
        del named["available"]
    roles = {role: column_named(table, name) for role, name in named.items()}
    if len(set(roles.values())) < len(roles):
        raise InputError("Two options name the same column. Give each role its own.")
    describing = {*map(key_of, (*(options.attributes or ()), *options.covariates))}
    taken = [column for column, key in enumerate(keys) if key in describing]
    for role, spellings in _SPELLINGS.items():
        found = None if role in roles else find_column(table, spellings, {*roles.values(), *taken})
        if found is not None:
            roles[role] = found
    if "loser" in roles and "winner" not in roles and "chosen" in roles:
        roles["winner"] = roles.pop("chosen")
    return roles
