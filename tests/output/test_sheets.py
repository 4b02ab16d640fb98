import csv
import io
import os
import shutil
import subprocess
import sys
from dataclasses import asdict, make_dataclass

import numpy as np
import pytest

from prefbench.cli.output import emit
from prefbench.render.figures import caption, describe, model_styles, new_figure
from prefbench.render.latex import as_latex
from prefbench.render.result import Result
from prefbench.render.sheet import Heading, Interval, Marked, Number, Sheet, as_markdown, as_text

SHEET = Sheet(
    ["model", Heading("Δ log-\nloss", "change"), Heading("95% interval", "change"), "people"],
    [
        [Marked("logit", ["Not converged."]), Number(-1e-9), None, 2400],
        ["probit", Marked(Number(np.float64(-0.01204)), star="Best."), Interval(-0.031, -0.002), 7],
        ["direct", Number(None, absent="n/a"), Interval(), None],
    ],
    "Differences",
    ["A note."],
    lead=["The probit wins."],
)
RED = "\x1b[31mred\x1b[0m\r"


def test_readers_get_the_conclusion_first_then_rounded_numbers_and_marks():
    assert as_text(SHEET).splitlines() == [
        "The probit wins.",
        "",
        "Differences",
        "",
        "             Δ log-",
        "model          loss      95% interval  people",
        "---------  --------  ----------------  ------",
        "logit [a]     0.000                     2,400",
        "probit     * -0.012  [-0.031, -0.002]       7",
        "direct          n/a",
        "",
        "* Best.",
        "[a] Not converged.",
        "A note.",
    ]
    assert as_markdown(SHEET).startswith("The probit wins.\n\nDifferences\n\n| model |")


def test_csv_holds_plain_numbers_both_ends_and_no_marks(capsys):
    emit("csv", {}, SHEET)
    printed = capsys.readouterr()
    assert printed.out.splitlines() == [
        "model,change,change_low,change_high,people,remarks",
        "logit,-1e-09,,,2400,Not converged.",
        "probit,-0.01204,-0.031,-0.002,7,change: Best.",
        "direct,,,,,",
    ]
    assert printed.err == "The probit wins.\nA note.\n"


def test_piped_csv_keeps_labels_but_for_formulas(capsys):
    emit("csv", {}, Sheet(["item"], [[RED], ["寿司"], ["-3"], ["=1+1"]]))
    printed = capsys.readouterr()
    rows = csv.reader(io.StringIO(printed.out, newline=""))
    assert [label for (label,) in rows] == ["item", RED, "寿司", "-3", "'=1+1"]
    assert "spreadsheet" in printed.err


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a terminal")
def test_csv_sends_no_escape_to_a_terminal(monkeypatch):
    screen, keyboard = os.openpty()
    with os.fdopen(keyboard, "w") as terminal, os.fdopen(screen, "rb", buffering=0) as shown:
        monkeypatch.setattr(sys, "stdout", terminal)
        emit("csv", {}, Sheet(["item"], [[RED]]))
        text = b""
        while b"red" not in text:
            text += shown.read(1000)
    assert b"\x1b" not in text and rb"\x1b[31mred" in text


def test_a_notebook_gets_users_text_as_text_and_only_the_start_of_a_long_table():
    script = "<script>"
    rows = [[Marked(script, [script])], ["x" * 100_000], *([f"row {k}"] for k in range(3, 5001))]
    sheet = Sheet([script], rows, script, [script], lead=[script])
    page = Result({}, lambda _: sheet, notes=(script,), failure=script)._repr_html_()
    assert script not in page and page.count("&lt;script&gt;") == 8
    assert "row 60<" in page and "row 61" not in page and "first 60 of 5,000 rows" in page
    assert len(page) < 5000


def test_a_result_can_be_rebuilt_from_its_pairs_as_any_dictionary_can():
    record = make_dataclass("Record", ["result"])(Result({"a": [1]}, lambda _: SHEET))
    assert asdict(record) == {"result": {"a": [1]}}


def test_latex_has_true_minus_signs_a_caption_and_a_label_of_its_own():
    text = as_latex(SHEET, SHEET, Sheet(["item"], [["-1 or gpt-4"]]))
    assert "{[}$-$0.031, $-$0.002{]}" in text and "-1 or gpt-4" in text
    assert r"\caption{Differences}\label{tab:differences}" in text
    assert r"\label{tab:differences-2}" in text and r"\caption{item}" in text


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="TeX is not installed")
@pytest.mark.parametrize("alone", [True, False])
def test_latex_compiles_whatever_the_labels(tmp_path, alone):
    characters = [*map(chr, range(0x400)), *"–—‘’“”…€−≤≥≈≻→∞寿😀"]
    labels = ["".join(characters[start : start + 12]) for start in range(0, len(characters), 12)]
    odd = Sheet(["[item]"], [[x] for x in [*labels, "[1]", "*", r"\fi\end{x}"]], "寿司 100% #1")
    text = as_latex(SHEET, odd)
    if not alone:
        text = rf"\documentclass{{article}}\begin{{document}}{text} \typeout{{on}}\end{{document}}"
    (tmp_path / "t.tex").write_text(text, encoding="utf-8")
    call = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-draftmode", "t.tex"]
    done = subprocess.run(call, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-1500:]
    assert "too large" not in done.stdout and (alone or "\non\n" in done.stdout)


def test_a_model_keeps_its_colour_whatever_is_beside_it():
    many = model_styles(["mine", "logit", "latent-class[classes=2]", "latent-class[classes=4]"])
    few = model_styles(["logit", "mine"])
    assert all(few[name]["color"] == many[name]["color"] for name in few)
    assert len({(style["color"], style["marker"]) for style in many.values()}) == 4


def test_only_a_stand_in_is_marked_inside_a_figure():
    with new_figure(4, 3) as figure:
        describe(figure, ["Medians."], stand_ins=["Unverified.", "A partial copy."])
    assert caption(figure) == "Medians. Unverified. A partial copy."
    assert [text.get_text() for text in figure.texts] == ["A partial copy."]
