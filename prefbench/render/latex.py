"""Sheets as LaTeX tables, which compile alone and also inside a document."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from prefbench.render.sheet import Sheet, Strong, for_readers, one_line, printable

_ROWS_ON_A_PAGE = 45
_OPENING = (
    r"% The first and last lines act only when this file is compiled alone.",
    r"\ifdefined\section\else\documentclass{article}\usepackage{booktabs}"
    r"\usepackage[landscape,margin=15mm]{geometry}\begin{document}\def\prefbenchalone{}\fi",
    r"\providecommand{\toprule}{\hline}\providecommand{\midrule}{\hline}"
    r"\providecommand{\bottomrule}{\hline}",
)
_CLOSING = (
    r"\ifdefined\prefbenchalone\def\prefbenchalone{\end{document}}\expandafter\prefbenchalone\fi"
)
_GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"


def _greek(letter: str) -> str:
    name = unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA")
    return rf"$\{name.title() if letter.isupper() else name.lower()}$"


_ESCAPES = str.maketrans(
    {
        **{character: "\\" + character for character in "&%$#_{}"},
        **{character: f"{{{character}}}" for character in "[]*"},
        **{letter: _greek(letter) for letter in _GREEK},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\`{}",
        '"': r"\texttt{\char34}",
        "−": "$-$",
        "±": r"$\pm$",
        "×": r"$\times$",
        "≤": r"$\leq$",
        "≥": r"$\geq$",
        "≈": r"$\approx$",
        "≻": r"$\succ$",
        "→": r"$\to$",
        "∞": r"$\infty$",
    }
)
# What pdfLaTeX cannot set with its default fonts. XeLaTeX and LuaLaTeX get the text itself.
_FOREIGN = re.compile(r"(?:[ÐðÞþĄąĐđĘęĦħĮįĸĿŀŉŊŋŦŧŲų]|[^ -~À-ž–—‘’“”…£€°·§²³½])+")
_MINUS = re.compile(r"(?<![^\s(\[])-(?=\.?\d|inf)")


def _spelled_out(match: re.Match[str]) -> str:
    codes = " ".join(f"U+{ord(character):04X}" for character in match[0])
    return rf"\ifdefined\Umathcode{{}}{match[0]}\else{{}}{codes}\fi{{}}"


def _escape(text: str, *, label: bool = False) -> str:
    escaped = unicodedata.normalize("NFC", printable(text))
    escaped = (escaped if label else _MINUS.sub("−", escaped)).translate(_ESCAPES)
    escaped = _FOREIGN.sub(_spelled_out, re.sub("-(?=-)", "-{}", escaped))
    return rf"\textbf{{{escaped}}}" if isinstance(text, Strong) else escaped


def as_latex(*sheets: Sheet) -> str:
    """Each sheet as a table with a caption and a label. A long one continues over pages."""
    lines, labels = list(_OPENING), set()
    for number, sheet in enumerate(sheets, 1):
        title = sheet.title or ", ".join(map(one_line, sheet.header))
        label = "-".join(re.findall("[a-z0-9]+", title.lower())[:6]) or "prefbench"
        if label in labels:
            label += f"-{number}"
        labels.add(label)
        lines += [rf"{_escape(paragraph)}\par" for paragraph in sheet.lead]
        lines += _tables(sheet, _escape(title), label)
    return "\n".join([*lines, _CLOSING])


def _tables(sheet: Sheet, caption: str, label: str) -> Iterator[str]:
    def line(row: Sequence[str]) -> str:
        cells = (_escape(cell, label=c < sheet.label_columns) for c, cell in enumerate(row))
        return " & ".join(cells) + r" \\"

    rows, notes = for_readers(sheet)
    if not sheet.header:
        yield from (rf"{_escape(note)}\par" for note in notes)
        return
    columns = ("l" * sheet.label_columns).ljust(len(sheet.header), "r")
    for start in range(0, len(rows) or 1, _ROWS_ON_A_PAGE):
        if start:
            yield r"\clearpage"
        yield r"\begin{table}[htbp]"
        yield r"\centering\footnotesize"
        if start:
            yield rf"Table~\ref{{tab:{label}}}, continued\par"
        else:
            yield rf"\caption{{{caption}}}\label{{tab:{label}}}"
        yield from (rf"\begin{{tabular}}{{{columns}}}", r"\toprule")
        yield from (line([one_line(name) for name in sheet.header]), r"\midrule")
        yield from map(line, rows[start : start + _ROWS_ON_A_PAGE])
        yield from (r"\bottomrule", r"\end{tabular}")
        if start + _ROWS_ON_A_PAGE >= len(rows):
            yield from (rf"\par\raggedright {_escape(note)}" for note in notes)
        yield r"\end{table}"
