"""The reference pages, from the commands' help and the public names' signatures and docstrings."""

import ast
import dataclasses
import functools
import inspect
import math
import re
import textwrap
import typing
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import click

import prefbench
from prefbench.cli import program
from prefbench.data.readers.options import FLAGS
from prefbench.models.estimates import CodedModel
from prefbench.models.registry import FAMILIES, find_family

FOLDER = Path(__file__).parents[1] / "reference"
_MADE = "This page is made from the code, by `python -m docs.refresh`."
# An option of this many commands is described once.
_SHARED_BY = 4
_WIDTH = 100
_ALIASES = {
    "DataChoice": "A data set's name, a path, a DataFrame or `Observations`",
    "ModelChoice": 'A family\'s name, file or class, or `{"model": ..., OPTION: ...}`',
    "Source": "`onehot`, `default`, `llm`, or [features of your own](../data.md#item-features)",
    "Table": "As an argument, a path, a DataFrame or `Observations`",
}
# Where a class has members that only the package needs, these are the ones for users.
_FOR_USERS = {
    "Observations": """from_rows from_orders item_counts is_anonymous unit person_count counts
        stranger_counts survey_weight influence weights digest owners select rows_of take take_rows
        without_items keep_items""",
    "Model": """fit condition answer probabilities task_probabilities beliefs utilities
        choice_shares writes taste_names coding check with_features caveats coded predict
        choice_probabilities save""",
}


def pages() -> dict[Path, str]:
    parts = {"commands.md": _commands_page(), "python.md": _python_page()}
    return {FOLDER / name: "\n\n".join(filter(None, page)) + "\n" for name, page in parts.items()}


def _table(header: str, rows: Iterable[Iterable[str]]) -> str:
    lines = [" | ".join(cell.replace("|", r"\|") for cell in row) for row in rows]
    rule = "|---" * (header.count("|") + 1) + "|"
    return "\n".join([f"| {header} |", rule, *(f"| {line} |" for line in lines)]) if lines else ""


def _commands(group: click.Group, *path: str) -> Iterator[tuple[str, click.Command]]:
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from _commands(command, *path, name)
        else:
            yield " ".join([*path, name]), command


def _options(command: click.Command) -> list[tuple[str, str]]:
    options = [option for option in command.params if isinstance(option, click.Option)]
    records = [option.get_help_record(click.Context(command)) for option in options]
    return [(f"`{call}`", " ".join(text.split())) for call, text in filter(None, records)]


def _flag(option: tuple[str, str]) -> str:
    return re.search(r"--[\w-]+", option[0])[0]


def _commands_page() -> Iterator[str]:
    commands = dict(_commands(program))
    options = {name: _options(command) for name, command in commands.items()}
    uses = Counter(option for own in options.values() for option in own)
    everywhere = [option for option, count in uses.items() if count == len(commands)]
    reading = [x for x, count in uses.items() if count >= _SHARED_BY and _flag(x) in FLAGS.values()]
    shared = [
        x for x, count in uses.items() if count >= _SHARED_BY and x not in everywhere + reading
    ]

    yield f"# Commands\n\n{_MADE}"
    yield " · ".join(f"[{name}](#{name.replace(' ', '-')})" for name in commands)
    yield "Every command takes these options."
    yield _table("Option | Use", everywhere)
    for name, command in commands.items():
        arguments = command.collect_usage_pieces(click.Context(command))
        yield f"## {name}\n\n`{' '.join(['prefbench', name, *arguments])}`"
        for paragraph in inspect.cleandoc(command.help).split("\n\n"):
            is_laid_out = paragraph.startswith("\b\n")
            yield f"```text{paragraph[1:]}\n```" if is_laid_out else paragraph
        own = [x for x in options[name] if x not in everywhere + reading + shared]
        yield _table("Option | Use", own)
        if flags := [f"`{_flag(option)}`" for option in options[name] if option in shared]:
            yield f"[Shared options](#shared-options): {', '.join(flags)}."
        if set(options[name]) & set(reading):
            yield "It takes the [reading options](#reading-options)."
    yield "## Shared options"
    yield _table("Option | Use", shared)
    yield "## Reading options\n\n[Your own data](../own-data.md) explains the layouts."
    yield _table("Option | Use", reading)


def _definition(thing: Any) -> Any:
    """Its source, parsed: annotations keep the aliases that they were written with."""
    return ast.parse(textwrap.dedent(inspect.getsource(thing))).body[0]


def _type(annotation: ast.expr) -> str:
    is_quoted = isinstance(annotation, ast.Constant) and isinstance(annotation.value, str)
    return annotation.value if is_quoted else ast.unparse(annotation)


def _fields(kind: type) -> list[ast.AnnAssign]:
    return [line for line in _definition(kind).body if isinstance(line, ast.AnnAssign)]


def _signature(name: str, function: Any, width: float = _WIDTH) -> str:
    """With each argument on a line of its own, if they do not fit on one."""
    source, parts = _definition(function), []
    kinds = {x.arg: x.annotation for x in ast.walk(source.args) if isinstance(x, ast.arg)}
    for given in inspect.signature(function).parameters.values():
        if given.name in ("self", "cls"):
            continue
        if given.kind is given.KEYWORD_ONLY and not any(part[0] == "*" for part in parts):
            parts.append("*")
        stars = {given.VAR_POSITIONAL: "*", given.VAR_KEYWORD: "**"}.get(given.kind, "")
        default = "" if given.default is given.empty else f" = {given.default!r}"
        parts.append(f"{stars}{given.name}: {_type(kinds[given.name])}{default}")
    end = f") -> {_type(source.returns)}".removesuffix(" -> None")
    line = f"{name}({', '.join(parts)}{end}"
    if len(line) > width:
        line = "".join([f"{name}(\n", *(f"    {part},\n" for part in parts), end])
    return line.replace("'", '"')


def _members(kind: type) -> Iterator[tuple[str, str]]:
    """Public methods and properties, where they have a docstring of their own."""
    for name, member in vars(kind).items():
        member = getattr(member, "__func__", member)
        is_method = inspect.isfunction(member)
        is_property = isinstance(member, property | functools.cached_property)
        is_public = name[0] != "_" and name in _FOR_USERS.get(kind.__name__, name).split()
        if is_public and (is_method or is_property) and member.__doc__:
            call = _signature(name, member, math.inf) if is_method else name
            yield f"`{call}`", " ".join(member.__doc__.split())


def _keyword_groups(functions: Iterable[Any]) -> list[type]:
    """The TypedDicts that `**keywords` unpack, and those that they extend, smallest first."""
    kinds = [
        typing.get_args(given.annotation)[0]
        for function in functions
        for given in inspect.signature(function).parameters.values()
        if typing.get_origin(given.annotation) is typing.Unpack
    ]
    for kind in kinds:
        kinds += filter(typing.is_typeddict, getattr(kind, "__orig_bases__", ()))
    return sorted(set(kinds), key=lambda kind: (len(kind.__annotations__), kind.__name__))


def _python_page() -> Iterator[str]:
    public = {name: getattr(prefbench, name) for name in prefbench.__all__ if name != "nn"}
    for name, value in vars(prefbench.nn).items():
        if name[0] != "_" and getattr(value, "__module__", "") == "prefbench.nn":
            public[f"nn.{name}"] = value
    functions = {name: value for name, value in public.items() if inspect.isfunction(value)}
    classes = {name: value for name, value in public.items() if inspect.isclass(value)}

    yield f"# Python\n\n{_MADE} Every name is under `prefbench`."
    yield _table("In a signature | Is", [(f"`{name}`", text) for name, text in _ALIASES.items()])
    links = [f"[{name}](#{name.lower().replace('.', '')})" for name in functions | classes]
    yield " · ".join(
        [
            *links,
            "[coefficients](#coefficients)",
            "[keywords](#keywords)",
            "[families' options](#families-options)",
        ]
    )
    for name, value in (functions | classes).items():
        yield f"## {name}"
        called = value if name in functions else vars(value).get("__init__")
        if called and not dataclasses.is_dataclass(value):
            yield f"```text\n{_signature(name, called)}\n```"
        yield inspect.cleandoc(value.__doc__ or "")
        if name in classes:
            yield _table("Member | Is", _members(value))

    yield "## Coefficients\n\nThe logit families have these, and so does a probit with attributes."
    yield _table("Member | Is", _members(CodedModel))

    yield "## Keywords\n\nEach stands for the [command's option](commands.md) of like name."
    for kind in _keyword_groups(functions.values()):
        base = _definition(kind).bases[0].id
        own = ", ".join(f"`{x.target.id}: {_type(x.annotation)}`" for x in _fields(kind))
        yield f"**{kind.__name__}:** {f'those of {base}, and ' * (base != 'TypedDict')}{own}."

    yield "## Families' options\n\n[The methods](../methods/README.md) say what each does."
    yield _table("Family | Options", _family_options())


def _family_options() -> Iterator[list[str]]:
    for name in FAMILIES:
        kinds = reversed(find_family(name).model_class().Options.__mro__)
        fields = {x.target.id: x for k in kinds if dataclasses.is_dataclass(k) for x in _fields(k)}
        if fields:
            yield [f"`{name}`", ", ".join(f"`{ast.unparse(field)}`" for field in fields.values())]
