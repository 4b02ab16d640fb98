import re
import shlex

import click
import pytest

from prefbench.cli.read_options import read_options
from prefbench.data.readers.files import read_file
from prefbench.data.readers.options import ReadOptions
from prefbench.errors import InputError, naming_flags


@pytest.fixture
def saved(tmp_path):
    """Write text or bytes to a file."""

    def save(content, name="votes.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.fixture
def read(saved):
    return lambda text, name="votes.csv", **more: read_file(saved(text, name), ReadOptions(**more))


@pytest.fixture
def refusal(read):
    """The message with which a file is refused."""

    def message(*args, **options):
        with naming_flags(), pytest.raises(InputError) as caught:
            read(*args, **options)
        return str(caught.value)

    return message


@pytest.fixture(scope="session")
def as_advised():
    """A file, read by the one call that its refusal prints, and that call."""
    parse = click.command()(read_options(lambda reading: reading))

    def follow(path, **options):
        with naming_flags(), pytest.raises(InputError) as caught:
            read_file(path, ReadOptions(**options))
        [call] = re.findall("`(.*?)`", str(caught.value))
        given = parse(shlex.split(call), standalone_mode=False)
        return read_file(path, ReadOptions(**given) if isinstance(given, dict) else given), call

    return follow


@pytest.fixture
def advised(saved, as_advised):
    return lambda text, **options: as_advised(saved(text), **options)


@pytest.fixture(scope="session")
def orders():
    """Each observation as text such as "a > b = c", after checking what the store promises."""

    def spell(data):
        assert data.item_counts.all() and (data.sizes > 1).all()
        assert len(set(data.items.labels)) == len(data.items)
        spelled = []
        for start, stop in zip(data.offsets, data.offsets[1:], strict=False):
            names = [str(data.items.labels[code]) for code in data.item[start:stop]]
            levels = data.level[start:stop]
            assert len(set(data.item[start:stop])) == len(names)
            assert (levels[1:] <= levels[:-1]).all()
            signs = ["", *(" = " if tie else " > " for tie in levels[1:] == levels[:-1])]
            spelled.append("".join(map(str.__add__, signs, names)))
        return spelled

    return spell
