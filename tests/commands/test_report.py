import os
import re
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import pytest

from tests.generated import NAMES, pairs_frame, ratings_frame

MARKUP = ["<b>x</b>", "<script>document.title='run'</script>", "$5 & $6"]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.sources, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_report_stands_alone_and_shows_names_as_text(cli_json, ratings, tmp_path):
    ratings_frame(1000, names=[*MARKUP, *NAMES[3:]]).to_csv(ratings, index=False)
    call = ("report", ratings, "--seeds", 1, "--queries", 2000, "--jobs", 1, "--out", "report.html")
    assert cli_json(*call) == {"path": "report.html"}
    page = Page(Path("report.html").read_text())
    assert all(source.startswith(("data:", "#")) for source in page.sources)
    assert page.tags.count("img") == 4
    assert not {"b", "script"} & set(page.tags)
    for words in (
        *MARKUP,
        "Calibration",
        "Menus",
        "prefbench table ratings.csv --seeds 1 --queries 2000",
        "torch",
    ):
        assert words in page.text

    if not (browser := shutil.which("chromium")):
        pytest.skip("the rest needs Chromium")
    # A frame around the page asks the browser what it made of it.
    Path("probe.html").write_text(
        '<iframe src="report.html" onload="const page = this.contentDocument; document.title = '
        "[[...page.images].filter(image => image.naturalWidth > 0).length, page.title, "
        "page.querySelectorAll('b').length, "
        "page.body.innerText.includes('&lt;b&gt;x&lt;/b&gt;')]\"></iframe>"
    )
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync allow-file-access-from-files dump-dom"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [
        browser,
        *(f"--{flag}" for flag in flags.split()),
        f"--user-data-dir={tmp_path}/browser",
    ]
    shown = subprocess.run(
        [*command, (tmp_path / "probe.html").as_uri()], capture_output=True, text=True, timeout=120
    )
    assert re.search("<title>(.*?)</title>", shown.stdout)[1] == "4,prefbench report,0,true"


def test_a_report_on_anonymous_pairs_says_what_it_leaves_out(cli, ratings):
    pairs_frame(300, 5)[["winner", "loser"]].to_csv(ratings, index=False)
    cli("report", ratings, "--seeds", 1, "--queries", 500, "--jobs", 1, "--out", "report.html")
    text = Page(Path("report.html").read_text()).text
    assert all(f"no {part}" in text for part in ("context curve", "correlations", "menus"))
