"""The progress bar that all long work shares. Quick work pays nothing for it."""

from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from contextlib import AbstractContextManager, nullcontext
from time import monotonic
from typing import Any, TypeVar

Item = TypeVar("Item")
Tick = Callable[[int], object]
_STYLE: dict[str, Any] = {"delay": 2, "leave": False}


class _Bar:
    """Counts steps, and opens a tqdm bar once the delay has passed."""

    def __init__(self, label: str, total: int | None) -> None:
        self.label, self.total, self.done = label, total, 0
        self.due = monotonic() + _STYLE["delay"]
        self.shown: Any = None

    def tick(self, steps: int) -> None:
        if self.shown is None:
            if monotonic() < self.due:
                self.done += steps
                return
            from tqdm import tqdm

            style = _STYLE | {"delay": 0}
            self.shown = tqdm(desc=self.label, total=self.total, initial=self.done, **style)
        self.shown.update(steps)

    def __enter__(self) -> Tick:
        return self.tick

    def __exit__(self, *error: object) -> None:
        if self.shown is not None:
            self.shown.close()


def track(
    items: Iterable[Item], label: str, *, progress: bool = True, total: int | None = None
) -> Iterable[Item]:
    """Yield `items`, showing a bar once they have taken two seconds."""

    def counted() -> Iterator[Item]:
        with _Bar(label, len(items) if isinstance(items, Sized) and not total else total) as tick:
            for item in items:
                yield item
                tick(1)

    return counted() if progress else items


def batches(
    items: Sequence[Item], size: int, label: str, *, progress: bool = True
) -> Iterator[Sequence[Item]]:
    """Yield `size` of the items at a time, with the same bar."""
    for first in track(range(0, len(items), size), label, progress=progress):
        yield items[first : first + size]


def uncounted(steps: int) -> None:
    """The tick of work that has no bar."""


def counter(
    label: str, *, progress: bool = True, total: int | None = None
) -> AbstractContextManager[Tick]:
    """The same bar, for work that is not one loop: call what this yields with the steps done."""
    return _Bar(label, total) if progress else nullcontext(uncounted)
