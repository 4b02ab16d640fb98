"""Item labels, as people type them, to the codes that models use."""

import difflib
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from prefbench.errors import InputError


class Labels:
    def __init__(self, labels: list[Any]) -> None:
        self.labels = labels
        self._codes = {label: code for code, label in enumerate(labels)}

    @cached_property
    def _by_text(self) -> dict[str, int]:
        return {str(label): code for code, label in enumerate(self.labels)}

    @cached_property
    def _by_number(self) -> np.ndarray:
        """The code of the label k at k + 1, and −1 elsewhere, which includes both ends."""
        numbers = (int(text) for text in self._by_text if text.isdecimal() and len(text) < 7)
        codes = {number: self.find(number, -1) for number in numbers}
        table = np.full(max(codes, default=0) + 3, -1)
        table[np.array(list(codes), np.int64) + 1] = list(codes.values())
        return table

    def find(self, label: Any, default: int) -> int:
        """A label's code. Its text does as well, since a command line has nothing else."""
        return (
            self._codes[label] if label in self._codes else self._by_text.get(str(label), default)
        )

    def code(self, label: Any) -> int:
        if (code := self.find(label, -1)) >= 0:
            return code
        typed, folded = str(label).casefold(), {text.casefold(): text for text in self._by_text}
        close = difflib.get_close_matches(typed, folded, n=3)
        close += [text for text in folded if typed in text and text not in close][:3]
        hint = " or ".join(f'"{folded[text]}"' for text in close[:3])
        remedy = f"Did you mean {hint}?" if close else "`prefbench inspect` lists its items."
        raise InputError(f'The model has no item "{label}". {remedy}')

    def codes(self, labels: Any) -> np.ndarray:
        """The codes of an array of labels, in its shape."""
        # A list may mix numbers with text, which numpy would otherwise turn into text.
        array = np.asarray(labels, dtype=None if hasattr(labels, "shape") else object)
        if array.dtype.kind in "iu" and array.size:
            codes = self._by_number.take(
                np.add(array, 1, dtype=np.int64, casting="unsafe"), mode="clip"
            )
            if codes.min() >= 0:
                return codes
        flat = array.ravel().tolist()
        try:
            known = {label: self.code(label) for label in dict.fromkeys(flat)}
        except TypeError as error:
            raise InputError("Every row of labels must have the same length.") from error
        return np.fromiter(map(known.__getitem__, flat), np.int64, len(flat)).reshape(array.shape)

    def distinct_codes(self, labels: Sequence[Any], what: str) -> list[int]:
        codes = [self.code(label) for label in labels]
        if len(set(codes)) < len(codes):
            self.require_distinct(np.array([codes]), what)
        return codes

    def require_distinct(self, codes: np.ndarray, what: str) -> None:
        """Refuse a row of `codes` that names an item twice."""
        columns = np.ascontiguousarray(codes.T)
        for place in range(1, len(columns)):
            if (repeated := (columns[:place] == columns[place]).any(0)).any():
                label = self.labels[columns[place, repeated.argmax()]]
                raise InputError(f'"{label}" appears twice in one {what}. Remove one of them.')
