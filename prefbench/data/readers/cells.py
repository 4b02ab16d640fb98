"""A column's cells as labels, numbers or marks. Only its distinct values are ever looked at."""

import math
import warnings
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from prefbench.data.readers.labels import BLANK, coded_texts, sorted_labels
from prefbench.data.readers.table import Table, cell_text, is_blank
from prefbench.data.readers.text import NUMBER, quoted
from prefbench.data.readers.vocabulary import (
    NO_ANSWER,
    is_number,
    mark_of,
    place_of,
    typed_numbers,
    word,
)
from prefbench.errors import option

# Text in a column with this share of numbers is a slip of the hand, and no category.
_MOSTLY = 0.95
_ARROW_TEXT = (pa.string(), pa.large_string())
_WORTH_THREADS = 100_000


def encoded(table: Table, column: int) -> tuple[np.ndarray, Any]:
    """Each row's position among the column's values as they are stored, or BLANK for a null."""
    return table.remember(("encoded", column), lambda: _encode(table.columns[column]))


def encode_together(table: Table, columns: Iterable[int]) -> None:
    """Arrow hashes a column on one thread, so give each of these its own."""
    if len(table) > _WORTH_THREADS:
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            list(pool.map(partial(encoded, table), set(columns)))


def _encode(cells: pd.Series) -> tuple[np.ndarray, Any]:
    try:
        if isinstance(cells.array, pd.arrays.ArrowExtensionArray):
            found = pa.chunked_array(cells.array.__arrow_array__()).dictionary_encode()
            found = found.combine_chunks()
            return found.indices.cast(pa.int32()).fill_null(BLANK).to_numpy(), found.dictionary
        return pd.factorize(cells.array)
    except (TypeError, pa.ArrowException):  # Lists and the like cannot be hashed.
        return np.arange(len(cells)), cells


def distinct(table: Table, column: int) -> tuple[np.ndarray, list]:
    """Each row's position in a list of the column's values, whose last entry is None."""
    codes, values = encoded(table, column)
    return codes, [*values.tolist(), None]


def seen(table: Table, column: int) -> set[str]:
    """The answers in a sample of the column, in lower case."""
    return set(map(word, distinct(table.sample, column)[1])) - NO_ANSWER


def texts(table: Table, column: int) -> np.ndarray:
    codes, values = distinct(table, column)
    return np.array(list(map(cell_text, values)), object)[codes]


def labels(table: Table, *columns: int) -> tuple[list[np.ndarray], list]:
    """Each column's codes, or BLANK, in one sorted list of labels."""
    encode_together(table, columns)
    found = [encoded(table, column) for column in columns]
    if all(getattr(values, "type", None) in _ARROW_TEXT for _, values in found):
        every = pa.concat_arrays([values.cast(pa.large_string()) for _, values in found])
        new, ordered = coded_texts(every, _plain if table.typed else cell_text)
    else:
        plain = [label for column in columns for label in _plain_labels(table, column)]
        ordered = sorted_labels(set(plain) - {""})
        code_of = {label: code for code, label in enumerate(ordered)} | {"": BLANK}
        new = np.array([code_of[label] for label in plain], np.int32)
    parts = np.split(new, np.cumsum([len(values) for _, values in found])[:-1])
    tables = (np.append(part, np.int32(BLANK)) for part in parts)
    return [new.take(codes) for new, (codes, _) in zip(tables, found, strict=True)], ordered


def _plain_labels(table: Table, column: int) -> list:
    codes, values = distinct(table, column)
    if {list, dict, set, np.ndarray} & set(map(type, values)):
        nested = np.array([isinstance(v, list | dict | set | np.ndarray) for v in values])
        name = quoted(table.header[column])
        raise table.error(nested[codes].argmax(), f"{name} holds several values. Give one.")
    return list(map(_plain if table.typed else cell_text, values[:-1]))


def _plain(value: Any) -> Any:
    if is_blank(value):
        return ""
    value = value.item() if isinstance(value, np.number | np.str_ | np.bool_) else value
    return value if isinstance(value, str | int | float) else cell_text(value)


def require_filled(table: Table, column: int, codes: np.ndarray, needed: np.ndarray) -> None:
    if (blank := needed & (codes == BLANK)).any():
        raise table.error(
            blank.argmax(),
            f"{quoted(table.header[column])} is blank. Fill it in, or delete the row if it is "
            "a total or a remark.",
        )


def numbers(
    table: Table, column: int, missing: str | None = None, whole: bool = False, ranks: bool = False
) -> np.ndarray:
    """The column as floats, with NaN for no answer.

    `whole` expects no fractions, and `ranks` accepts "1st choice" and the like.
    """
    cells = table.columns[column]
    found = None
    if pd.api.types.is_numeric_dtype(cells.dtype) and cells.dtype.kind != "c":
        found = cells.to_numpy(np.float64, na_value=np.nan)
    elif cells.dtype != object and pd.api.types.is_string_dtype(cells.dtype) and not whole:
        found = _plain_numbers(pa.array(cells.array))
    if found is None:
        found = _typed_numbers(table, column, missing, whole, ranks)
    if (infinite := np.isinf(found)).any():
        row = infinite.argmax()
        raise table.error(row, f"{table.cell(row, column)} is not finite. Correct or clear it.")
    if missing and NUMBER.fullmatch(missing):
        return np.where(found == float(missing), np.nan, found)
    return found


def _plain_numbers(words: pa.Array) -> np.ndarray | None:
    """The quick way, for text that a program wrote."""
    with suppress(pa.ArrowException):
        return pc.cast(words, pa.float64()).to_numpy(zero_copy_only=False)
    with suppress(pa.ArrowException):
        words = pc.if_else(pc.is_in(words, pa.array(["", "NA"], words.type)), None, words)
        return pc.cast(words, pa.float64()).to_numpy(zero_copy_only=False)
    return None


def _typed_numbers(
    table: Table, column: int, missing: str | None, whole: bool, ranks: bool
) -> np.ndarray:
    codes, values = distinct(table, column)
    words, no_answer = list(map(word, values)), NO_ANSWER | {word(missing)}
    found = typed_numbers([(ranks and place_of(text)) or text for text in words], whole)
    for code, (text, number) in enumerate(zip(words, found, strict=True)):
        if text in no_answer:
            found[code] = None
        elif number is None or math.isnan(number):
            problem = "may have a decimal or a thousands mark. Write it as 1234 or as 1.2340."
            if number is None:
                problem = (
                    f"is not a number. Correct or clear it, or name it with {option('--missing')}."
                )
            row, name = (codes == code).argmax(), quoted(table.header[column])
            raise table.error(row, f"{table.cell(row, column)} under {name} {problem}")
    return np.array(found, float)[codes]


def holds_numbers(table: Table, column: int) -> bool:
    """Whether the column is one of numbers, perhaps with a slip here and there."""
    dtype = table.columns[column].dtype
    if pd.api.types.is_numeric_dtype(dtype) or isinstance(dtype, pd.CategoricalDtype):
        return pd.api.types.is_numeric_dtype(dtype)
    codes, values = distinct(table.sample, column)
    words = list(map(word, values))
    # "None" is a level, as of a warranty.
    filled = np.array([text not in NO_ANSWER or text == "none" for text in words])[codes]
    return bool(np.array(list(map(is_number, words)))[codes].sum() >= _MOSTLY * filled.sum())


def measures(table: Table, column: int) -> np.ndarray:
    """What a column says of an item or a person: floats with NaN, or categories with ""."""
    if holds_numbers(table, column):
        return numbers(table, column)
    codes, values = distinct(table, column)
    names = ["" if name == "NA" else name for name in map(cell_text, values)]
    truth = {"true": 1.0, "false": 0.0, "": np.nan}
    if all(name.lower() in truth for name in names):
        return np.array([truth[name.lower()] for name in names])[codes]
    return np.array(names, str)[codes]


def blanks(values: np.ndarray) -> np.ndarray:
    """Where `measures` found nothing."""
    return np.isnan(values) if values.dtype == float else values == ""


def holds_marks(table: Table, column: int) -> bool:
    return None not in map(mark_of, seen(table, column))


def marks(table: Table, column: int) -> np.ndarray:
    """Which rows are marked with a yes."""
    codes, values = distinct(table, column)
    found = [mark_of(word(value)) for value in values]
    if None in found:
        row = (codes == found.index(None)).argmax()
        raise table.error(
            row,
            f"{table.cell(row, column)} under {quoted(table.header[column])} is neither yes "
            "nor no. Write 1 for yes and 0 for no.",
        )
    return np.array(found)[codes]


def dates(texts: pd.Series, **form: Any) -> pd.Series:
    """The texts as times, with NaT where one does not have the form."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return pd.to_datetime(texts, errors="coerce", utc=True, **form)


def empty(table: Table, column: int) -> np.ndarray:
    """Which cells hold nothing at all."""
    cells = table.columns[column]
    if cells.dtype == object:
        codes, values = distinct(table, column)
        return np.array(list(map(is_blank, values)))[codes]
    is_text = pd.api.types.is_string_dtype(cells.dtype)
    return (cells.isna() | (cells == "") if is_text else cells.isna()).to_numpy(bool)
