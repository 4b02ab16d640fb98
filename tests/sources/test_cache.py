import errno
import os
import subprocess
import sys

import pytest

from prefbench.data.sources import cache, container
from prefbench.data.sources.fetch import fetch
from prefbench.errors import InputError, PrefbenchError, UnavailableError
from tests.sources import copies
from tests.sources.server import serving


def test_a_source_can_be_listed_and_removed(saved):
    copy = fetch("sushi", saved(copies.sushi()))
    assert (copy.users, copy.items, copy.ratings) == (40, 30, 800)
    assert cache.fetched() == [copy] and cache.stored_bytes("sushi") > 800
    cache.remove("sushi")
    assert cache.fetched() == [] and cache.stored_bytes("sushi") == 0
    with pytest.raises(UnavailableError, match="Run: prefbench fetch sushi"):
        cache.describe("sushi")


def test_the_digest_follows_the_items_too(saved):
    files = copies.sushi()
    renamed = files | {"sushi3.idata": files["sushi3.idata"].replace(b"dish_20", b"other")}
    assert fetch("sushi", saved(files)).digest != fetch("sushi", saved(renamed)).digest


def test_a_reader_keeps_what_it_opened(saved):
    first = fetch("sushi", saved(copies.sushi(0)))
    data = cache.load("sushi", "a", first.digest)
    before = data.item.tolist()
    fetch("sushi", saved(copies.sushi(1)))
    assert data.item.tolist() == before != cache.load("sushi", "a").item.tolist()
    with pytest.raises(PrefbenchError, match="fetched anew"):
        cache.load("sushi", "a", first.digest)


def test_an_unverified_copy_does_not_cost_the_official_one(saved, publish, cli, cli_json):
    archive = copies.zipped(copies.sushi(0))
    publish(archive)
    official = cli_json("fetch", "sushi", "--from", saved({"any name": archive}) / "any name")
    assert official["sources"][0]["official"]
    result = cli("fetch", "sushi", "--from", saved(copies.sushi(1)))
    assert "unverified" in result.stdout and "The official copy is kept" in result.stderr
    assert not cache.describe("sushi").official
    assert cli_json("fetch", "sushi") == official


def test_a_copy_without_user_ids_says_so_until_it_is_fetched_again(
    saved, publish, caplog, monkeypatch
):
    archive = copies.zipped(copies.sushi() | {"sushi3.udata": b"7\t0\n" * 40})
    publish(archive)
    copy = fetch("sushi", saved({"sushi.zip": archive}))
    path = cache.copy_path("sushi", official=True)
    with path.open("rb") as file:
        reader = container.Reader(file)
        sections = {name: reader.section(name) for name in reader.places if "users" not in name}
    container.write(path, reader.facts, sections)
    assert cache.load("sushi", "a").people.labels == list(range(1, 41))
    assert "numbered from 1" in caplog.text

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with serving(lambda request: (200, archive, {})) as address:
        publish(archive, address)
        assert fetch("sushi") == copy
    assert cache.load("sushi", "a").people.labels == [7] * 40


def test_one_failed_source_does_not_stop_the_next(saved, cli):
    result = cli("fetch", "jester", "sushi", "--from", saved(copies.sushi()), exit_code=2)
    assert "has no jester-data" in result.stderr and "Kamishima" in result.stdout


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:100],
        lambda data: data[:-1],
        lambda data: b"[1]\n" + data,
        lambda data: data.replace(b'"users": 40', b'"users": 41'),
        lambda data: data.replace(b'"toro"', b'"tora"'),
        lambda data: data.replace(bytes(range(10, 0, -1)), bytes(10), 1),
    ],
)
def test_a_damaged_cache_is_reported_and_mended(damage, saved):
    folder = saved(copies.sushi())
    copy, path = fetch("sushi", folder), cache.copy_path("sushi", official=False)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=r"is damaged.*prefbench fetch sushi"):
        cache.load("sushi", "a")
    assert fetch("sushi", folder) == copy and len(cache.load("sushi", "a")) == 40


def test_a_newer_format_is_refused(saved, monkeypatch):
    fetch("sushi", saved(copies.sushi()))
    monkeypatch.setattr(container, "FORMAT_VERSION", container.FORMAT_VERSION - 1)
    with pytest.raises(InputError, match="Upgrade prefbench"):
        cache.describe("sushi")


def test_a_full_disk_loses_nothing(saved, monkeypatch):
    def fail(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    copy = fetch("sushi", saved(copies.sushi(0)))
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(PrefbenchError, match=r"No space left.*PREFBENCH_HOME"):
        fetch("sushi", saved(copies.sushi(1)))
    assert cache.describe("sushi") == copy and len(list(cache.folder("sushi").iterdir())) == 1


def test_a_home_that_cannot_be_written_is_explained(saved, home, cli):
    home.write_text("not a folder")
    result = cli("fetch", "sushi", "--from", saved(copies.sushi()), exit_code=1)
    assert "Cannot write" in result.stderr and "PREFBENCH_HOME" in result.stderr


def test_a_fetch_killed_while_writing_loses_nothing_and_is_cleared_up(saved):
    copy, other = fetch("sushi", saved(copies.sushi(0))), saved(copies.sushi(1))
    script = (
        "import os, prefbench.cli; os.fsync = lambda _: os.kill(os.getpid(), 9);"
        "prefbench.cli.main()"
    )
    killed = subprocess.run([sys.executable, "-c", script, "fetch", "sushi", "--from", other])
    assert killed.returncode == -9 and len(list(cache.folder("sushi").iterdir())) == 2
    assert len(cache.load("sushi", "a", copy.digest)) == 40
    assert fetch("sushi", other) != copy and len(list(cache.folder("sushi").iterdir())) == 1
