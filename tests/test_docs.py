"""The docs' commands and examples run as written, at a smaller size."""

import re
import shlex
import shutil
from pathlib import Path

import click
import pandas as pd
import pytest

from prefbench.cli import program
from tests.generated import pairs_frame, ratings_frame

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Added to each command that has the option and does not give it.
SMALLER = {"--seeds": "1", "--queries": "300", "--jobs": "1", "--runs": "2", "--device": "cpu"}
# Published data that the tests cannot have, and what serves in its place.
INSTEAD = {"nf-100k": "sushi-b", "ml-10k": "sushi-b"}
# These take long, and have tests of their own.
ONLY_PARSED = (
    "study coarsening --out",
    "study recovery",
    "inspect netflix",
    "inspect movielens",
    "table 1",
    "table 2",
    "table 6",
)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def commands(page):
    """The arguments of each prefbench command: those in blocks first, then those in tables."""
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    lines += re.findall(r"\| `(prefbench [^`]*)` \|", page.read_text("utf-8"))
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("prefbench ")]


def parsed(words):
    """The command that these words name. Wrong options raise."""
    command, context = program, click.Context(program)
    while isinstance(command, click.Group):
        command, words = command.get_command(context, words[0]), words[1:]
    command.make_parser(click.Context(command)).parse_args(list(words))
    return command


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_commands_parse(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        text = (page.parent / target if target else page).read_text("utf-8")
        headings = [
            re.sub(r"[^\w -]", "", h).lower().replace(" ", "-")
            for h in re.findall(r"^#+ (.*)", text, re.M)
        ]
        assert not anchor or anchor in headings, (target, anchor)
    assert all(parsed(words) for words in commands(page))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if commands(page)], ids=lambda page: page.name
)
def test_the_pages_commands_and_examples_run(page, cli, real_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "docs/examples", "docs/examples")
    shutil.copy(real_data / "movielens/ml-1m.zip", ".")
    ratings_frame(60).to_csv("my.csv", index=False)
    pairs_frame(40, 5).to_csv("matches.csv", index=False)
    Path("queries.csv").write_text("given,a,b\nuni > toro,ebi,ika\n")
    Path("items.txt").write_text("tea\ncoffee\ncocoa\nwater\n")
    Path("grid.yaml").write_text("".join(blocks(page, "yaml")[:1]))
    cli("fetch", "sushi", *["movielens-1m"] * (page.name == "aggregation.md"), "--from", real_data)

    for words in commands(page):
        if " ".join(words).startswith(ONLY_PARSED):
            continue
        words = [INSTEAD.get(word, word) for word in words]
        offered = {flag for option in parsed(words).params for flag in option.opts}
        if words[0] == "fetch":
            words = [word for word in words if word != "jester"]
            words += [] if "--from" in words else ["--from", real_data]
        elif words[0] != "predict":
            words += [
                word
                for flag in (offered & SMALLER.keys()) - {*words}
                for word in (flag, SMALLER[flag])
            ]
        if "survey.csv" in words and words[0] == "train":
            sheet = pd.read_csv("survey.csv")
            sheet.assign(rank=sheet.groupby(["user", "task"]).cumcount() + 1).to_csv(
                "survey.csv", index=False
            )
        assert cli(*words).stdout
    for block in blocks(page, "python"):
        exec(block, {})
