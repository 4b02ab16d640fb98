"""`prefbench.example`."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

from prefbench import disk
from prefbench.errors import InputError, option

if TYPE_CHECKING:
    import pandas as pd

ExampleName = Literal["drinks", "votes", "conjoint", "maxdiff", "labels", "embeddings"]
NAMES: tuple[ExampleName, ...] = get_args(ExampleName)


def example(name: ExampleName, *, out: str | Path | None = None, seed: int = 0) -> "pd.DataFrame":
    """A small generated study, in the layout of a user's file. No real person gave its answers.

    The frame's `attrs` say what it `holds`, and the `truth` that it was drawn from. Another `seed`
    draws other people from the same truth. `out` names a CSV file to write as well.
    """
    if name not in NAMES:
        raise InputError(f"There is no example '{name}'. Choose from: {', '.join(NAMES)}.")
    if seed < 0:
        raise InputError(f"Give {option('--seed')} as 0 or more.")
    import numpy as np

    from prefbench.data.examples import EXAMPLES

    frame = EXAMPLES[name].draw(np.random.default_rng(seed))
    frame.attrs = {"holds": EXAMPLES[name].holds, "truth": EXAMPLES[name].truth}
    if out is not None:
        text = frame.to_csv(index=False, lineterminator="\n")
        # An example has the layout of real data, so only the very same bytes show that it is ours.
        same = disk.Output(
            "this example", (".csv",), lambda file: file.read(len(text) + 1) == text.encode()
        )
        disk.write_output(Path(out), same, text)
    return frame
