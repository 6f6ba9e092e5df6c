"""From the text of a formula to its response and terms.

Each column or function call is replaced by a plain alias before formulaic sees it, so a name is
never parsed or evaluated. Only the summands that have operators of their own go to formulaic,
whose time grows with the square of the length of a sum.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, combinations
from typing import Any, TypeAlias

from psi_edu.design.table import unknown_column
from psi_edu.design.transforms import FUNCTIONS, Expression, python_word
from psi_edu.design.values import clean

Variable: TypeAlias = str | Expression
Product: TypeAlias = tuple[Variable, ...]

MAX_PRODUCTS = 100_000
_LETTER = r"""[^\s+\-*/:^~|&%(){}\[\],<>=!'"`]"""
_NUMBER = re.compile(r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?")
_WORD = re.compile(_LETTER + "+")
_QUOTED = re.compile(r"""`[^`]*`|(?<![\w.])Q\(\s*(?:"[^"]*"|'[^']*')\s*\)""")
_STRING = re.compile(r""""[^"]*"|'[^']*'""")
_TOKEN = re.compile(
    rf"{_QUOTED.pattern}|{_STRING.pattern}|{_NUMBER.pattern}(?!{_LETTER})|{_WORD.pattern}"
    r"|\*\*|//|%in%|[<>=!]=|\S"
)
_DEPTH = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}
_OPERATORS = {"+", "-", "*", "/", ":", "^", "**", "%in%", "(", ")"}


@dataclass(frozen=True)
class Formula:
    """A response and terms, each a product of variables: column names or expressions.

    `variables` lists those of all the terms. `intercept` is None unless the formula says.
    `dotted` lists the columns that only the dot brought in.
    """

    response: Variable
    terms: tuple[Product, ...]
    variables: tuple[Variable, ...]
    intercept: bool | None
    dotted: tuple[str, ...]


def columns_of(variable: Variable) -> tuple[str, ...]:
    """The columns of the data that a variable needs."""
    return (variable,) if isinstance(variable, str) else variable.columns


@lru_cache(maxsize=16)
def parse_formula(text: str, names: tuple[str, ...]) -> Formula:
    """Read a formula for data that have columns of these names.

    Examples
    --------
    >>> parse_formula("y ~ .^2 - a", ("a", "b c", "y")).terms
    (('b c',), ('a', 'b c'))
    """
    reader = _Reader(clean(text), names)
    left, right = reader.sides()
    response = reader.response(left)
    dot = [name for name in reader.names if name not in columns_of(response)]
    terms: dict[frozenset[Variable], Product] = {}
    intercept = None
    for added, summand in reader.summands(right):
        if reader.source(summand) in ("0", "1"):
            intercept = reader.wants_intercept(summand, added)
            continue
        for product in reader.expand(summand, dot):
            if added:
                terms.setdefault(frozenset(product), product)
            else:
                terms.pop(frozenset(product), None)
    ordered = tuple(sorted(terms.values(), key=len))
    used = dict.fromkeys(chain.from_iterable(ordered))
    if response in used:
        raise ValueError(f"The response {str(response)!r} is also among the predictors.")
    dotted = tuple(name for name in dot if name in used and name not in reader.mentioned)
    return Formula(response, ordered, tuple(used), intercept, dotted)


class _Reader:
    """The tokens of one formula. Its methods take ranges of their positions."""

    def __init__(self, text: str, names: tuple[str, ...]) -> None:
        self.text, self.names = text, dict.fromkeys(names)
        self.mentioned: set[str] = set()
        self.matches = list(_TOKEN.finditer(text))
        self.tokens = [match[0] for match in self.matches]
        self.depths = [0]  # how many brackets are open before each token, and after the last
        for token in self.tokens:
            self.depths.append(self.depths[-1] + _DEPTH.get(token, 0))
        if self.depths[-1] or min(self.depths) < 0 or {"`", "'", '"'} & set(self.tokens):
            raise self.error("has a bracket or a quote that is not matched")

    def error(self, problem: str) -> ValueError:
        return ValueError(f"The formula {self.text!r:.100} {problem}.")

    def source(self, span: range) -> str:
        return self.text[self.matches[span[0]].start() : self.matches[span[-1]].end()]

    def outermost(self, span: range, *wanted: str) -> list[int]:
        return [i for i in span if self.tokens[i] in wanted and self.depths[i] == 0]

    def sides(self) -> tuple[range, range]:
        tildes = self.outermost(range(len(self.tokens)), "~")
        if len(tildes) != 1 or tildes[0] in (0, len(self.tokens) - 1):
            raise self.error("must read 'response ~ predictors', as in 'y ~ a + b' or 'y ~ .'")
        return range(tildes[0]), range(tildes[0] + 1, len(self.tokens))

    def response(self, span: range) -> Variable:
        """As in R, the left side is arithmetic: ``post - pre ~ .`` models a difference."""
        if self.source(span) in self.names:
            return self.column(self.source(span))
        if self.outermost(span, "+", ",") or self.tokens[span[0]] == "cbind":
            raise self.error(
                "must have one response. For a sum write I(a + b); for grouped binomial data, "
                "give a row for each trial"
            )
        return self.variable(span)

    def summands(self, span: range) -> Iterator[tuple[bool, range]]:
        """The parts between the outermost signs, and whether each is added or removed."""
        start, added = span.start, True
        for sign in [*self.outermost(span, "+", "-"), span.stop]:
            if sign > start:
                yield added, range(start, sign)
                added = True
            elif sign == span.stop:
                raise self.error("ends in a sign")
            if sign < span.stop and self.tokens[sign] == "-":
                added = not added
            start = sign + 1

    def wants_intercept(self, span: range, added: bool) -> bool:
        digit = self.source(span)
        if digit in self.names:
            raise self.error(
                f"is ambiguous, as a column is named {digit}. Write `{digit}` for the column, or "
                "pass intercept=False to remove the intercept"
            )
        return added == (digit == "1")

    def column(self, name: str) -> str:
        name = name.strip()
        if name not in self.names:
            raise unknown_column(name, list(self.names))
        self.mentioned.add(name)
        return name

    def is_word(self, i: int) -> bool:
        return _WORD.fullmatch(self.tokens[i]) is not None

    def variable(self, span: range) -> Variable:
        """A column, whose name may be quoted or be several words, or else an expression."""
        token = self.tokens[span[0]]
        if len(span) == 1 and (_QUOTED.fullmatch(token) or _STRING.fullmatch(token)):
            return self.column(_unquote(token))
        if all(map(self.is_word, span)):
            return self.column(self.source(span))
        aliases: dict[str, str] = {}
        code = " ".join(self.python(range(i, span.stop), aliases) for i in span)
        if not aliases:
            raise self.error(f"has {self.source(span)!r}, which uses no column")
        name = _QUOTED.sub(lambda match: _unquote(match[0]), self.source(span))
        return Expression(code, tuple(aliases), name)

    def python(self, rest: range, aliases: dict[str, str]) -> str:
        """The next token of an expression as Python, a column becoming _0, _1, ..."""
        i = rest.start
        token, following = self.tokens[i], self.tokens[i + 1] if len(rest) > 1 else ""

        def alias(name: str) -> str:
            return aliases.setdefault(self.column(name), f"_{len(aliases)}")

        if _QUOTED.fullmatch(token):
            return alias(_unquote(token))
        if not self.is_word(i):
            # R adds two conditions up, where NumPy would join them by "or".
            closes_operand = token == ")" and following in ("+", "-")
            return ") * 1" if closes_operand else {"^": "**", "{": "(", "}": ")"}.get(token, token)
        if _NUMBER.fullmatch(token) or following == "=":
            return token
        if token in self.names and following != "(":
            return alias(token)
        if python_word(token):
            return python_word(token)
        if following != "(":
            return alias(token)
        owner, _, method = token.rpartition(".")
        if owner in self.names or (token.startswith(".") and not owner):
            return f"{owner and alias(owner)}.{method}"
        raise self.error(
            f"calls {token}(), which is not among {', '.join(FUNCTIONS)} or np.*. Compute the "
            "column beforehand; if it is part of a column's name, put that name in backticks"
        )

    def end_of_variable(self, start: int, stop: int) -> int:
        end = start + 1
        while self.is_word(start) and end < stop and self.is_word(end):
            end += 1
        if end == start + 1 < stop and self.is_word(start) and self.tokens[end] == "(":
            end += 1
        while self.depths[end] > self.depths[start]:
            end += 1
        return end

    def expand(self, span: range, dot: list[str]) -> list[Product]:
        """The terms of one summand."""
        if self.source(span) == ".":
            return [(name,) for name in dot]
        variables: dict[Variable, str] = {}
        skeleton: list[str] = []
        i = span.start
        while i < span.stop:
            token, end = self.tokens[i], i + 1
            if token in _OPERATORS or token == "." or self.is_power(i):
                skeleton.append(token)
            else:
                end = self.end_of_variable(i, span.stop)
                self.check_operand(range(i, end))
                variable = self.variable(range(i, end))
                skeleton.append(variables.setdefault(variable, f"v{len(variables)}"))
            i = end
        if skeleton == ["v0"]:
            return [tuple(variables)]
        if skeleton[:2] in ([".", "^"], [".", "**"]) and "".join(skeleton[2:]).isdecimal():
            power = min(int(skeleton[2]), 64)  # formulaic would take seconds on these
            if len(dot) ** power <= MAX_PRODUCTS:
                return [term for k in range(power) for term in combinations(dot, k + 1)]
        available = [variables.setdefault(name, f"v{len(variables)}") for name in dot]
        meaning = {alias: variable for variable, alias in variables.items()}
        products = self.multiply_out(" ".join(skeleton), available, span)
        return [tuple(meaning[alias] for alias in product) for product in products]

    def is_power(self, i: int) -> bool:
        """Whether this is the 2 of ``(a + b)^2``. The 2 of ``a^2`` would silently do nothing."""
        if self.tokens[i - 1] not in ("^", "**"):
            return False
        group = i - 2
        while self.depths[group] > self.depths[i]:
            group -= 1
        sums = self.tokens[group] == "(" and not self.is_word(group - 1) and i - group > 4
        if not (sums or "." in self.tokens[group:i]) or not self.tokens[i].lstrip("0").isdigit():
            raise self.error(
                "has a power outside I(). Write I(x**2) for a square, (a + b)^2 for interactions"
            )
        return True

    def check_operand(self, span: range) -> None:
        text = self.source(span)
        if "|" in self.tokens[span.start : span.stop + 1 : len(span)]:
            raise self.error("has a |, but random effects and multipart formulas are not supported")
        if text in ("0", "1"):
            raise self.error(f"has {text} inside a term. Put '0 +' or '- 1' outside all brackets")
        if text[0] in "<>=!&%,[~" or (_NUMBER.fullmatch(text) and text not in self.names):
            raise self.error(f"has {text!r} among its terms. Put arithmetic inside I(...)")

    def multiply_out(self, skeleton: str, dot: list[str], span: range) -> list[list[str]]:
        from formulaic.errors import FormulaicError
        from formulaic.parser import DefaultFormulaParser

        parser = DefaultFormulaParser(include_intercept=False)
        context = {"__formulaic_variables_available__": dot, "__formulaic_variables_used_lhs__": []}
        try:
            if _count_products(parser.get_ast(skeleton), len(dot)) > MAX_PRODUCTS:
                raise self.error(
                    f"asks for more than {MAX_PRODUCTS:,} products. Name the columns that may "
                    "interact, as in '. + (a + b + c)^2'"
                )
            terms = parser.get_terms(skeleton, context=context).root
        except FormulaicError:
            raise self.error(f"lacks an operator or a term in {self.source(span)!r}") from None
        return [[factor.expr for factor in term.factors] for term in terms]


def _unquote(token: str) -> str:
    return (token[2:-1].strip() if token.startswith("Q") else token)[1:-1]


def _count_products(tree: Any, dot: int) -> int:
    """How many products formulaic would form for its syntax tree, which may be very deep."""
    nodes = [tree]
    for node in nodes:
        nodes.extend(getattr(node, "args", ()))
    counts: dict[int, int] = {}
    for node in reversed(nodes):
        symbol = node.operator.symbol if hasattr(node, "operator") else ""
        sizes = [counts[id(arg)] for arg in getattr(node, "args", ())]
        if symbol in ("^", "**"):
            power = int(getattr(node.args[1], "token", MAX_PRODUCTS))
            count = max(sizes[0], 2) ** min(power, 64)
        elif symbol in (":", "*"):
            count = sizes[0] * sizes[1] + (sum(sizes) if symbol == "*" else 0)
        else:
            count = dot if symbol == "." else max(sum(sizes), 1)
        counts[id(node)] = count
    return counts[id(tree)]
