"""Conditions such as `score1 > score2`: checked by DuckDB's parser, with a type for each column."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ctxmix_qubo.io.casts import Kind
from ctxmix_qubo.support.errors import InputError

_ALLOWED = {
    *("BETWEEN", "CASE", "CAST", "COLUMN_REF", "COMPARISON", "CONJUNCTION", "CONSTANT"),
    *("FUNCTION", "OPERATOR", "TYPE"),
}
_ON_NUMBERS = {"+", "-", "*", "/", "%", "abs", "greatest", "least", "round", "sign"}
_ON_TEXT = {"~~", "!~~", "~~*", "!~~*", "contains", "ends_with", "lower", "starts_with", "upper"}
_EQUALITIES = {"COMPARE_EQUAL", "COMPARE_NOTEQUAL", "COMPARE_IN", "COMPARE_NOT_IN"}
_PLAIN_SELECT = {"type", "cte_map", "select_list", "from_table", "aggregate_handling"}

# "label" is text in which numbers and letter case are normalised; "blank" is only tested for NULL.
Use = Kind | str


@dataclass(frozen=True)
class Expression:
    sql: str
    columns: dict[str, Use]

    @classmethod
    def parse(cls, connection: Any, text: str) -> "Expression":
        query = "SELECT json_serialize_sql(?, skip_empty := true, skip_null := true)"
        parsed = json.loads(connection.execute(query, [f"SELECT {text}"]).fetchone()[0])
        if parsed["error"]:
            raise InputError(f"cannot read the expression {text!r}: {parsed['error_message']}")
        node = parsed["statements"][0]["node"]
        alone = len(parsed["statements"]) == 1 and set(node) <= _PLAIN_SELECT
        if not alone or len(node["select_list"]) != 1 or node["from_table"]["type"] != "EMPTY":
            raise InputError(f"{text!r} must be one expression, such as: score1 > score2")
        uses: dict[str, set[Use]] = {}
        for name, use in _uses(node["select_list"][0], "flag", text):
            uses.setdefault(name.casefold(), set()).add(use)
        order = ("large", "date", "text", "flag", "label", "blank")
        return cls(f"(\n{text}\n)", {name: min(own, key=order.index) for name, own in uses.items()})


def _children(node: Any) -> Iterator[dict[str, Any]]:
    for value in node.values() if isinstance(node, dict) else node:
        if isinstance(value, dict) and "class" in value:
            yield value
        elif isinstance(value, dict | list):
            yield from _children(value)


def _uses(node: dict[str, Any], use: Use, text: str) -> Iterator[tuple[str, Use]]:
    function = node.get("function_name")
    if node["class"] not in _ALLOWED or function not in {None} | _ON_NUMBERS | _ON_TEXT:
        raise InputError(
            f"{text!r} uses {function or node['class'].lower()}; an expression may compare "
            "columns, do arithmetic, and use AND, OR, NOT, IN, BETWEEN, LIKE, IS NULL and CASE"
        )
    if node["class"] == "COLUMN_REF":
        yield ".".join(node["column_names"]), use
    for child in _children(node):
        yield from _uses(child, _use_within(node), text)


def _use_within(node: dict[str, Any]) -> Use:
    """How the columns directly under a node are meant, going by what they are compared with."""
    if node["class"] == "FUNCTION":
        return "text" if node["function_name"] in _ON_TEXT else "large"
    if node["type"] in ("OPERATOR_IS_NULL", "OPERATOR_IS_NOT_NULL"):
        return "blank"
    if node["class"] in ("CAST", "CASE"):
        return "text" if node["class"] == "CAST" else "label"
    if not node["type"].startswith("COMPARE_"):
        return "flag"
    operands = [child.get("child", child) for child in _children(node)]
    literals = [operand["literal"] for operand in operands if "literal" in operand]
    strings = [literal.get("text", "") for literal in literals if literal["kind"] == "STRING"]
    equality = node["type"] in _EQUALITIES
    if strings and all(re.fullmatch(r"\d{4}-\d\d-\d\d([ T][\d:.]+)?", s) for s in strings):
        return "date"
    if strings and (equality or not all(re.fullmatch(r"[-+]?[\d.]+", s) for s in strings)):
        return "text"
    if not equality:
        return "large"
    if all(operand["class"] == "COLUMN_REF" for operand in operands):
        return "label"
    if any(operand.get("function_name") in _ON_TEXT for operand in operands):
        return "text"
    return (
        "flag" if all(x.get("text") in ("0", "1", "true", "false") for x in literals) else "large"
    )
