"""The look that all figures share, and how they are saved."""

import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import matplotlib as mpl
from matplotlib.figure import Figure

from prefbench.disk import atomic_write
from prefbench.errors import InputError
from prefbench.render.sheet import printable

FORMATS = ("png", "svg", "pdf")
# Okabe and Ito's palette, which readers with colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")
DASHES = ("-", "--", ":", "-.")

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
def new_figure(width: float, height: float) -> Iterator[Figure]:
    """A figure of this size in inches, to be drawn inside the `with` block."""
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


def short_label(item: Any, width: int = 44) -> str:
    """Cut words from the middle, as sequels differ at their ends."""
    text, half = printable(str(item)), width // 2
    if len(text) <= width:
        return text
    return f"{text[:half].rsplit(' ', 1)[0]} … {text[-half:].split(' ', 1)[-1]}"


def add_footnotes(figure: Figure, notes: Sequence[str]) -> None:
    """Put sentences under a figure, and make it taller to hold them."""
    width, height = figure.get_size_inches()
    lines = [line for note in notes for line in textwrap.wrap(printable(note), int(15 * width))]
    if lines:
        figure.set_size_inches(width, height + 0.13 * len(lines))
        figure.supxlabel("\n".join(lines), x=0.01, ha="left", fontsize=7.5)


def write_figure(figure: Figure, file: IO[bytes], form: str) -> None:
    with mpl.rc_context(_STYLE):
        figure.savefig(file, format=form)


def save_figure(figure: Figure, path: Path) -> None:
    """Save in the format that the path's ending names."""
    form = path.suffix.lower().removeprefix(".")
    if form not in FORMATS:
        raise InputError(f"{path}: a figure's name must end in .png, .svg or .pdf.")
    with atomic_write(path) as file:
        write_figure(figure, file, form)
