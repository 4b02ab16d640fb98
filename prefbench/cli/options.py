"""Options that several commands share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import prefbench
from prefbench.api.names import DEFAULT_EMBEDDER, FAMILIES, data_names

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]


def together(*options: Decorator) -> Decorator:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def count_option(
    flag: str, default: int, text: str, *, least: int = 1, most: int | None = None
) -> Decorator:
    kind = click.IntRange(least, most)
    return click.option(flag, type=kind, default=default, show_default=True, help=text)


def choice_option(flag: str, choices: list[str], text: str | None = None) -> Decorator:
    """The first choice is the default."""
    kind = click.Choice(choices)
    return click.option(flag, type=kind, default=choices[0], show_default=True, help=text)


def output_option(flag: str, text: str, **details: Any) -> Decorator:
    """A file to write."""
    return click.option(flag, type=click.Path(dir_okay=False, path_type=Path), help=text, **details)


def figure_option(drawn: str) -> Decorator:
    return output_option("--out", f"Draw {drawn} in this .png, .svg or .pdf file.")


def seed_option(text: str = "Fixes the split, queries and fits.") -> Decorator:
    return click.option("--seed", default=0, show_default=True, help=text)


def given_options(text: str) -> Decorator:
    return together(
        click.option("--given", metavar="ANSWER|FILE", multiple=True, help=text),
        click.option(
            "--asked", is_flag=True, help="The given items were put to the person, not picked."
        ),
    )


jobs_option = click.option(
    "--jobs",
    type=click.IntRange(min=1),
    help="Worker processes on this machine.  [default: one per core, up to 8]",
)
engine_options = together(
    jobs_option,
    click.option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster at this address."),
)

device_option = choice_option("--device", ["auto", "cpu", "cuda"], "Where to compute.")
size_option = count_option("--size", 2, "Items in a question.", least=2, most=3)
model_file_argument = click.argument("model_file", type=click.Path(path_type=Path))
family_option = click.option(
    "--family", metavar="FILE.py", help="The file that defines the model, if it is your own."
)

fit_options = together(
    click.option(
        "--model",
        "models",
        metavar="NAME",
        multiple=True,
        shell_complete=lambda _, __, typed: [name for name in FAMILIES if name.startswith(typed)],
        help=f"{', '.join(FAMILIES)}, or FILE.py. May be repeated. Options go in brackets, and | "
        'gives a column for each value: "latent-class[classes=2|4]".  [default: chosen by the kind '
        "of data; the first five on the paper's rows]",
    ),
    click.option(
        "--features",
        metavar="CHOICE",
        help="onehot, default, llm, or a file of attributes or embeddings.  "
        "[default: onehot; llm for reward data]",
    ),
    click.option(
        "--embedder",
        metavar="NAME",
        default=DEFAULT_EMBEDDER,
        show_default=True,
        help="A sentence-transformers model's name or folder, for llm features.",
    ),
    click.option(
        "--item-texts",
        metavar="FILE",
        help="A table of the items and a column `text`, to embed in place of their names or texts.",
    ),
    click.option(
        "--min-ratings", type=click.IntRange(min=0), help="Keep items with more ratings than this."
    ),
    choice_option(
        "--recipe", ["tuned", "paper"], "Our optimiser settings and shrinkage, or the paper's."
    ),
    choice_option("--observe", ["order", "winner"], "What best-of-three sees of a triple."),
    choice_option(
        "--split", ["users", "items", "prompts"], "Hold out users, or items or prompts as well."
    ),
    click.option(
        "--holdout",
        type=click.FloatRange(0, 1, max_open=True),
        help="The share held out for testing.  [default: 0.1, or five folds where that tests more]",
    ),
    device_option,
)


study_output_options = together(
    click.option(
        "--out",
        type=click.Path(file_okay=False, path_type=Path),
        help="Write the tables and figures to this folder.",
    ),
    choice_option("--figure-format", ["png", "svg", "pdf"]),
)


def seeds_option(default: int) -> Decorator:
    text = "How many test sets, each with its own queries and fits."
    return count_option("--seeds", default, text, most=1000)


def queries_option(default: int) -> Decorator:
    return count_option("--queries", default, "Queries per seed.")


query_options = together(
    count_option(
        "--context",
        4,
        "How much of a person is known: items of their order, or their other answers.",
        least=0,
    ),
    queries_option(100_000),
    click.option(
        "--baseline", metavar="MODEL", help="What differences are taken from.  [default: logit]"
    ),
)
answers_option = output_option(
    "--answers", "Write each query here, with every model's answer.", metavar="FILE.parquet"
)


def complete_data(context: click.Context, _: click.Parameter, typed: str) -> list[Any]:
    """Complete a data set's name or, if none fits, a path."""
    from click.shell_completion import CompletionItem

    names = [name for name in data_names() if name.startswith(typed)]
    return names or [CompletionItem(typed, type="file")]


def model_file_options(command: Command) -> Command:
    """Add MODEL_FILE and --family, and pass the loaded model as the keyword `model`."""

    @model_file_argument
    @family_option
    @functools.wraps(command)
    def loading(model_file: Path, family: str | None, device: Any = "cpu", **keywords: Any) -> Any:
        model = prefbench.load_model(model_file, family=family, device=device)
        return command(model=model, **keywords)

    return loading
