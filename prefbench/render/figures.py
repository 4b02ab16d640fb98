"""The look that all figures share, and how they are saved. Only drawing imports matplotlib."""

import logging
import re
import textwrap
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from prefbench import disk
from prefbench.render.sheet import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

log = logging.getLogger(__name__)

# Okabe and Ito's palette, which readers with colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")
DASHES = ("-", "--", ":", "-.")
# Okabe and Ito's colours, then Paul Tol's. The place in this list also gives marker and dashes.
_MODEL_COLOURS = {
    "logit": "#000000",
    "matrix-completion": "#E69F00",
    "direct": "#CC79A7",
    "probit-pairwise": "#56B4E9",
    "probit-best-of-three": "#0072B2",
    "probit-ranking": "#D55E00",
    "probit-independent": "#009E73",
    "mixed-logit": "#332288",
    "latent-class": "#882255",
    "nested-logit": "#999933",
    "probit-moments": "#44AA99",
    "neural": "#AA4499",
    "oracle": "#888888",
}
_PLUG_IN_COLOURS = ("#117733", "#CC3311", "#663333", "#EE3377", "#225555")
_NOT_THE_REAL_DATA = re.compile("stand-in|partial copy", re.IGNORECASE)

_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "savefig.dpi": 200,
    "pdf.fonttype": 42,
    "svg.hashsalt": "prefbench",
    # An item called "$5 or $6" is a name, not a formula.
    "text.parse_math": False,
}


@contextmanager
def new_figure(width: float, height: float) -> Iterator["Figure"]:
    """A figure of this size in inches, to be drawn inside the `with` block."""
    import matplotlib as mpl
    from matplotlib.figure import Figure

    with mpl.rc_context(_STYLE):
        yield Figure(figsize=(width, height), layout="constrained")


def line_style(index: int) -> dict[str, Any]:
    """Colour, marker and dashes for the index-th line, so that none relies on colour alone."""
    return {
        "color": COLOURS[index % len(COLOURS)],
        "marker": MARKERS[index % len(MARKERS)],
        "linestyle": DASHES[index % len(DASHES)],
        "markersize": 4,
        "linewidth": 1.2,
    }


def model_styles(models: Iterable[str]) -> dict[str, dict[str, Any]]:
    """Each model's line. Its colour follows from its name alone, so it is one in every figure.

    Models that share a colour, as those of a sweep do, differ in marker and dashes.
    """
    styles: dict[str, dict[str, Any]] = {}
    places = {name: place for place, name in enumerate(_MODEL_COLOURS)}
    for model in dict.fromkeys(models):
        family = model.partition("[")[0]
        number = zlib.crc32(family.encode())
        colour = _MODEL_COLOURS.get(family, _PLUG_IN_COLOURS[number % len(_PLUG_IN_COLOURS)])
        alike = sum(style["color"] == colour for style in styles.values())
        styles[model] = line_style(places.get(family, number) + alike) | {"color": colour}
    return styles


def describe(figure: "Figure", notes: Iterable[str], *, stand_ins: Iterable[str] = ()) -> None:
    """Give a figure its caption, which is not drawn.

    `stand_ins` are the data's caveats. Those on a stand-in or a partial copy are drawn as well,
    so that no copy of the figure loses them.
    """
    caveats = [printable(text) for text in stand_ins]
    figure.set_label(" ".join(dict.fromkeys([*map(printable, notes), *caveats])))
    _write_below(figure, [text for text in caveats if _NOT_THE_REAL_DATA.search(text)])


def caption(figure: "Figure") -> str:
    return str(figure.get_label())


def short_label(item: Any, width: int = 44) -> str:
    """Cut words from the middle, as sequels differ at their ends."""
    text, half = printable(str(item)), width // 2
    if len(text) <= width:
        return text
    return f"{text[:half].rsplit(' ', 1)[0]} … {text[-half:].split(' ', 1)[-1]}"


def _write_below(figure: "Figure", notes: Sequence[str]) -> None:
    """Put sentences under a figure, and make it taller to hold them."""
    width, height = figure.get_size_inches()
    lines = [line for note in notes for line in textwrap.wrap(printable(note), int(15 * width))]
    if lines:
        figure.set_size_inches(width, height + 0.13 * len(lines))
        figure.supxlabel("\n".join(lines), x=0.01, ha="left", fontsize=7.5)


def write_figure(figure: "Figure", file: IO[bytes], form: str) -> None:
    import matplotlib as mpl

    maker = "Software" if form == "png" else "Creator"
    with mpl.rc_context(_STYLE):
        figure.savefig(file, format=form, metadata={maker: disk.STAMP})


def save_figure(figure: "Figure", path: Path) -> None:
    """Save in the format that the path's ending names, and log the caption."""
    with disk.writing(path, disk.FIGURE) as file:
        write_figure(figure, file, path.suffix.lower().removeprefix("."))
    if caption(figure):
        log.info("%s: %s", path.name, caption(figure))
