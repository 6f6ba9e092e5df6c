"""Checks on the options that many functions share, so that each mistake has one message."""

import inspect
import math
from collections.abc import Callable, Collection
from numbers import Integral, Real
from typing import Any, TypeGuard

import numpy as np

_MOST_VALUES = 10**8  # in one requested array: 800 MB


def _is_number(value: object) -> TypeGuard[float]:
    return isinstance(value, (float, Real)) and not isinstance(value, bool)


def check_fraction(value: object, name: str) -> float:
    """Return a level, error rate or share that lies strictly between 0 and 1."""
    if _is_number(value) and 0 < value < 1:
        return float(value)
    looks_like_percent = _is_number(value) and 1 < value < 100
    mend = f" For {value}%, write {name}={value / 100:g}." if looks_like_percent else ""  # type: ignore[operator]
    raise ValueError(f"{name} must be a number strictly between 0 and 1, not {value!r}.{mend}")


def check_finite(value: object, name: str) -> float:
    """Return one finite number."""
    if _is_number(value) and math.isfinite(value):
        return float(value)
    raise ValueError(f"{name} must be a finite number, not {value!r:.60}.")


def check_positive(value: object, name: str) -> float:
    """Return a finite number above zero."""
    if _is_number(value) and 0 < value < math.inf:
        return float(value)
    raise ValueError(f"{name} must be a finite number above 0, not {value!r}.")


def check_count(value: object, name: str, *, minimum: int = 1) -> int:
    """Return a whole number that is at least `minimum`."""
    if isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= minimum:
        return int(value)
    raise ValueError(f"{name} must be a whole number, at least {minimum}, not {value!r}.")


def check_shape(value: object, name: str) -> tuple[int, ...]:
    """Return the shape of an array that can be held, given as a count or as a tuple of counts."""
    counts = value if isinstance(value, (tuple, list)) else (value,)
    shape = tuple(check_count(count, name, minimum=0) for count in counts)
    if math.prod(shape) > _MOST_VALUES:
        raise ValueError(
            f"{name} asks for {math.prod(shape):,} values, which is too many to hold. Keep it to "
            f"{_MOST_VALUES:,} or fewer."
        )
    return shape


def check_choice(value: object, name: str, choices: Collection[str | None]) -> None:
    """Refuse anything but one of the listed options."""
    if not (value is None or isinstance(value, str)) or value not in choices:
        listed = ", ".join(repr(choice) for choice in choices)
        raise ValueError(f"{name} must be one of {listed}, not {value!r}.")


def check_flag(value: object, name: str) -> bool:
    """Return True or False. Any text, "no" included, would otherwise count as true."""
    if isinstance(value, (Integral, np.bool_)) and value in (0, 1):
        return bool(value)
    raise ValueError(f"{name} must be True or False, not {value!r:.60}.")


def check_options(method: Callable[..., object], options: Collection[str], whose: str) -> None:
    """Refuse the options that `method` does not take. `whose` names it in the message."""
    parameters = inspect.signature(method).parameters.values()
    if any(one.kind is one.VAR_KEYWORD for one in parameters):
        return
    known = [one.name for one in parameters][1:]
    if unknown := [name for name in options if name not in known]:
        raise ValueError(
            f"{whose} has no option {unknown[0]}=. It takes {', '.join(known) or 'none'}."
        )


def as_generator(rng: Any) -> np.random.Generator:
    """The generator for a seed. One that is already a generator is returned as it is."""
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise ValueError(
            f"rng must be a whole number from 0 up, a numpy Generator or None, not {rng!r:.60}."
        ) from None


def fresh_stream(rng: np.random.Generator) -> np.random.Generator:
    """A generator for added noise or fakes, which must not copy data simulated with that seed."""
    return np.random.default_rng(rng.integers(2**63, size=2))
