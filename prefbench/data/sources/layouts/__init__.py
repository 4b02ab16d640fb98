"""One parser for each published layout: from a copy and its text encoding to named parts."""

from collections.abc import Callable
from functools import partial

from prefbench.data.observations import Observations
from prefbench.data.sources.archives import Copy
from prefbench.data.sources.layouts import jester, movielens, netflix, sushi

LAYOUTS: dict[str, Callable[[Copy, str], dict[str, Observations]]] = {
    "sushi": sushi.read,
    "jester": jester.read,
    "netflix": netflix.read,
    "movielens-tab": partial(movielens.read, "u.data", "u.item", "\t"),
    "movielens-dat": partial(movielens.read, "ratings.dat", "movies.dat", "::"),
    "movielens-csv": partial(movielens.read, "ratings.csv", "movies.csv", ","),
}
