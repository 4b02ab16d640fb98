import os
import re
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import prefbench
from prefbench.api.report import report
from tests.generated import NAMES, pairs_frame, ratings_frame
from tests.truths import Truth, as_frame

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
    models = ("--model", "logit", "--model", "probit-best-of-three")
    call = ("report", ratings, "--seeds", 1, "--queries", 2000, "--jobs", 1, "--out", "report.html")
    assert cli_json(*call, *models) == {"path": "report.html"}
    page = Page(Path("report.html").read_text())
    assert all(source.startswith(("data:", "#")) for source in page.sources)
    assert page.tags.count("img") == 4
    assert not {"b", "script"} & set(page.tags)
    for words in (
        *MARKUP,
        "Calibration",
        "reaches most people",
        "probit-best-of-three --seeds 1 --queries 2000",
        "torch",
    ):
        assert words in page.text
    assert page.text.index("tastes matter? Yes.") < page.text.index("Accuracy")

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


def test_a_report_on_anonymous_pairs_says_what_it_leaves_out(tmp_path):
    frame, out = pairs_frame(300, 5)[["winner", "loser"]], tmp_path / "report.html"
    assert report(frame, out=out, seeds=1, queries=500) == {"path": str(out)}
    text = Page(out.read_text()).text
    assert "no context curve" in text
    assert "Does correlation matter? Unknown. Pairs cannot show it" in text
    assert "prefbench.report(<DataFrame>, out='report.html', seeds=1, queries=500)" in text


def test_a_conjoint_study_shows_what_analysts_take_away(cli_json, tmp_path):
    rng, frame = np.random.default_rng(0), as_frame(Truth.named("logit", 5).choices(60, size=3))
    frame["price"] = rng.uniform(1, 4, len(frame))
    utility = 2 * (frame["item"] == "i0") - frame["price"] + rng.gumbel(size=len(frame))
    frame["chosen"] = (utility == utility.groupby(frame["task"]).transform("max")).astype(int)
    models, out = ["logit", "latent-class[classes=2]"], tmp_path / "report.html"
    report(frame, out=out, models=models, seeds=1, queries=500)
    text = Page(out.read_text()).text
    for part in ("Coefficients", "Willingness to pay", "each class", "Part-worths", "reaches most"):
        assert part in text
    assert "Shares against price" in text
    prefbench.fit(frame, "logit").save(path := tmp_path / "logit.npz")
    found = cli_json("inspect", path)
    assert found["coefficients"][-1]["estimate"] == pytest.approx(-1, abs=0.2)
    assert found["log_likelihood"] < 0


@pytest.mark.parametrize(("count", "has_curve"), [(8, False), (32, True)])
def test_held_out_items_and_their_control_make_one_chapter(count, has_curve, tmp_path):
    rng, names, out = np.random.default_rng(0), [f"i{k}" for k in range(count)], tmp_path / "r.html"
    frame = pd.MultiIndex.from_product([range(40), names], names=["user", "item"]).to_frame(False)
    frame["rating"] = rng.normal(size=len(frame))
    features = pd.DataFrame({"item": names, "size": rng.normal(size=count)})
    options = {"models": "logit", "split": "items", "holdout": 0.4, "context": 2, "queries": 200}
    report(frame, out=out, features=features, seeds=1, **options)
    text = Page(out.read_text()).text
    assert "-shuffled" in text
    assert text.count("The models side by side") == 1
    assert ("no context curve" not in text) == has_curve
