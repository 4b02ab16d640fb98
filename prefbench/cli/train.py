"""`prefbench train`."""

from pathlib import Path
from typing import Any

import click

from prefbench.cli import options, output
from prefbench.cli.read_options import read_options
from prefbench.render.sheet import Cell, Heading, Marked, Number, Sheet, sentence


@click.command("train")
@click.argument("data", shell_complete=options.complete_data)
@options.fit_options
@options.seed_option
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="Save the model here.")
@options.jobs_option
@output.format_option
@read_options
def command(data: str, form: str, **settings: Any) -> None:
    """Fit models to DATA, a data set's name or a file, and store them.

    \b
    Example:
      prefbench train sushi-a --model probit-best-of-three --out sushi.npz
    """
    from prefbench.api.train import train

    trained = train(data, **settings)
    output.say_what_was_read([trained])
    rows: list[list[Cell]] = []
    for model in trained["models"]:
        if model["status"] != "ok":
            rows.append([Marked(model["model"], [model["reason"]]), model["status"], None, None])
            continue
        converged = "converged" if model["converged"] else "NOT converged"
        name = Marked(model["model"], model["caveats"])
        rows.append([name, converged, Number(model["fit_seconds"], ".2f"), model["path"]])
        if settings["out"] and model["holds_ratings"]:
            output.note(f"{model['path']} holds people's ratings. Share it only as you would them.")
    header = ["model", "fit", Heading("seconds", "fit_seconds"), "file"]
    notes = list(map(sentence, trained["caveats"]))
    output.emit(form, trained, Sheet(header, rows, f"Models of {trained['data']}", notes, 4))
    output.fail_if_any_failed(trained["models"])
