"""SQL92 filters over message properties: `region = 'eu' AND amount BETWEEN 100 AND 200`.

Logic has three values, with None for a missing property. Properties are strings, and are read as the type of
the literal that they meet. One that cannot be read so, such as `1.5` against `1`, fails the whole filter.
"""

import operator
import re
from collections.abc import Callable, Mapping
from typing import Any

from lark import Lark, LarkError, Token, Tree

from engine.protocol.errors import Malformed

MAX_LENGTH = 16_384
MAX_DEPTH = 100
_PARSER = Lark(
    r"""
    ?any: all ("OR"i all)*
    ?all: equality ("AND"i equality)*
    ?equality: comparison
        | equality (EQUAL | UNEQUAL) comparison -> compare
        | equality "IS"i "NULL"i -> is_null
        | equality "IS"i "NOT"i "NULL"i -> is_not_null
    ?comparison: unary
        | comparison ORDER unary -> compare
        | comparison "BETWEEN"i unary "AND"i unary -> between
        | comparison "NOT"i "BETWEEN"i unary "AND"i unary -> not_between
        | comparison "IN"i "(" STRING ("," STRING)* ")" -> within
        | comparison "NOT"i "IN"i "(" STRING ("," STRING)* ")" -> not_within
    ?unary: "NOT"i unary -> negate | "(" any ")" | NUMBER | STRING | NAME | TRUE | FALSE | NULL
    TRUE: "TRUE"i
    FALSE: "FALSE"i
    NULL: "NULL"i
    EQUAL: "="
    UNEQUAL.2: "<>"
    ORDER: ">=" | "<=" | ">" | "<"
    NUMBER: /[-+]?(\d+\.\d*(e[-+]?\d+)?|\.\d+(e[-+]?\d+)?|\d+e[-+]?\d+|\d{1,19}l?)/i
    STRING: /'(''|[^'])*'/
    NAME: /[a-z_$][a-z0-9_$]*/i
    %ignore /\s+/
    """,
    start="any",
    parser="lalr",
)
_ORDERS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}
_KEYWORDS = {"TRUE": True, "FALSE": False, "NULL": None}
Value = Callable[[Mapping[str, str]], Any]


def compile_expression(text: str) -> Callable[[Mapping[str, str]], bool]:
    if len(text) > MAX_LENGTH:
        raise Malformed(f"the SQL92 expression is over {MAX_LENGTH} characters")
    try:
        tree = _PARSER.parse(text)
    except LarkError as error:
        raise Malformed(f"the SQL92 expression does not parse at column {getattr(error, 'column', 1)}") from None
    condition = _condition(tree, 0)

    def matches(properties: Mapping[str, str]) -> bool:
        try:
            return condition(properties) is True
        except (ValueError, TypeError):
            return False

    return matches


def _literal(token: Token) -> Any:
    if token.type == "STRING":
        return token[1:-1].replace("''", "'")
    if token.type == "NUMBER":
        return float(token) if re.search("[.eE]", token) else int(token.rstrip("lL"))
    return _KEYWORDS[token.type]


def _condition(node: Any, depth: int) -> Value:
    if isinstance(node, Token) and node.type in ("NUMBER", "STRING"):
        raise Malformed(f"Expression will not result in a boolean value: {node}")
    value = _value(node, depth)
    if isinstance(node, Token) and node.type == "NAME":
        return lambda p: None if value(p) is None else value(p).lower() == "true"
    return value


def _value(node: Any, depth: int) -> Value:
    if depth > MAX_DEPTH:
        raise Malformed(f"the SQL92 expression is nested more than {MAX_DEPTH} deep")
    if isinstance(node, Token):
        if node.type == "NAME":
            return lambda p: p.get(str(node))
        constant = _literal(node)
        return lambda p: constant
    kind, parts = str(node.data), node.children
    if kind in ("any", "all"):
        return _logic(kind == "any", [_condition(part, depth + 1) for part in parts])
    if kind == "negate":
        return _negated(_condition(parts[0], depth + 1))
    if kind == "compare":
        return _comparison(parts[0], str(parts[1]), parts[2], depth + 1)
    if kind.endswith("between"):
        bounds = [_literal(part) for part in parts[1:] if isinstance(part, Token) and part.type == "NUMBER"]
        if len(bounds) == 2 and bounds[0] > bounds[1] and kind == "between":
            raise Malformed("Illegal values of between, left value must less than or equal to right value")
        test = _logic(
            False,
            [_comparison(parts[0], sign, end, depth + 1) for sign, end in zip((">=", "<="), parts[1:], strict=True)],
        )
        return test if kind == "between" else _negated(test)
    subject = _value(parts[0], depth + 1)
    if kind.endswith("null"):
        return lambda p: (subject(p) is None) == (kind == "is_null")
    if not (isinstance(parts[0], Token) and parts[0].type == "NAME"):
        raise Malformed("Expected a property for In expression")
    choices = {_literal(part) for part in parts[1:]}
    return lambda p: None if subject(p) is None else (subject(p) in choices) == (kind == "within")


def _negated(value: Value) -> Value:
    return lambda p: None if (result := value(p)) is None else not result


def _logic(decisive: bool, operands: list[Value]) -> Value:
    """OR is decided by one true operand, and AND by one false."""

    def evaluate(properties: Mapping[str, str]) -> bool | None:
        unknown = False
        for operand in operands:
            result = operand(properties)
            if result is not None and bool(result) == decisive:
                return decisive
            unknown |= result is None
        return None if unknown else not decisive

    return evaluate


def _comparison(left: Any, sign: str, right: Any, depth: int) -> Value:
    for side in (left, right):
        kind = "TREE" if isinstance(side, Tree) else side.type
        if kind == "NULL" or (sign in _ORDERS and kind not in ("NAME", "NUMBER")):
            raise Malformed(f"Value '{side}' cannot be compared.")
    one, other = _value(left, depth), _value(right, depth)

    def evaluate(properties: Mapping[str, str]) -> bool | None:
        a, b = one(properties), other(properties)
        if sign in _ORDERS:
            if a is None or b is None:
                return None
            a, b = (float(a), float(b)) if isinstance(a, str) and isinstance(b, str) else (_like(a, b), _like(b, a))
            return bool(_ORDERS[sign](a, b))
        if a is None and b is not None:
            return None
        return bool(_like(a, b) == _like(b, a)) == (sign == "=")

    return evaluate


def _like(value: Any, other: Any) -> Any:
    if not isinstance(value, str) or other is None or isinstance(other, str):
        return value
    return value.lower() == "true" if isinstance(other, bool) else type(other)(value)
