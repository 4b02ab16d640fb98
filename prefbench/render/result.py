"""What a command returns: the dictionary that it prints as JSON, which also has its tables."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar, cast

from prefbench.render.sheet import Sheet

# A module's function or a `partial` of one, so that results can be pickled.
View = Callable[..., Sheet | Sequence[Sheet]]
Shape = TypeVar("Shape", bound=Mapping[str, Any])


class Result(dict[str, Any]):
    """Its tables are only made when they are shown. Keywords set the attributes below."""

    # The tables for programs, where they are not those that `view` makes for readers.
    csv_view: View | None = None
    # What the views take in place of the dictionary, where they need more than it holds.
    findings: Any = None
    # What the command line says on standard error, and its error if part of the work failed.
    notes: tuple[str, ...] = ()
    failure: str = ""

    def __init__(self, parts: Any = (), view: View | None = None, **attributes: Any) -> None:
        super().__init__(parts)
        self.view = view
        vars(self).update(attributes)

    def as_json(self) -> dict[str, Any]:
        """As a plain dictionary."""
        return dict(self)

    def sheets(self, form: str, **layout: Any) -> Sequence[Sheet]:
        """The tables for this `--format`. `layout` goes to the view."""
        view = self.csv_view if form == "csv" and self.csv_view else self.view
        if view is None:
            return []
        made = view(self if self.findings is None else self.findings, **layout)
        return [made] if isinstance(made, Sheet) else made

    def _repr_html_(self) -> str:
        from prefbench.render.html import for_notebook

        said = Sheet([], [], notes=[*self.notes, *self.failure.splitlines()])
        return for_notebook([*self.sheets("html"), said])


def as_result(parts: Shape, view: View, **attributes: Any) -> Shape:
    """A `Result` that a type checker still reads as the TypedDict that it was made from."""
    return cast(Shape, Result(parts, view, **attributes))
