"""Checking values against their declared types and ranges. msgspec does it for recipes, options and records alike."""

import sys
from typing import Annotated, Any

import msgspec
from msgspec import Meta

# Every number that nmt stores is a count or a measure, so none is negative or infinite.
Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Measure = Annotated[float, Meta(ge=0, le=sys.float_info.max)]


def check(value: Any, declared: Any) -> Any:
    """`value` as the `declared` type. If it does not fit, this raises a `ValueError` that says where."""
    return msgspec.convert(value, declared)


def describe(declared: Any) -> str:
    """The values that fit a type of single values, in words, such as `a whole number, at least 1`."""
    from msgspec import inspect

    info = inspect.type_info(declared)
    if isinstance(info, inspect.UnionType):
        [info] = [option for option in info.types if not isinstance(option, inspect.NoneType)]
    if isinstance(info, inspect.LiteralType):
        return " or ".join(map(str, info.values))
    if isinstance(info, inspect.BoolType):
        return "true or false"
    if not isinstance(info, inspect.IntType | inspect.FloatType):
        return "text"
    noun = "a whole number" if isinstance(info, inspect.IntType) else "a number"
    bounds = {"at least": info.ge, "above": info.gt, "at most": info.le, "below": info.lt}
    limits = " and ".join(f"{words} {bound:,.0f}" for words, bound in bounds.items() if bound is not None)
    return f"{noun}, {limits}" if limits else noun
