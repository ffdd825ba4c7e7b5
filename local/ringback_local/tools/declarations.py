"""Reads a tool's name, description and parameters from its file's syntax, without running it.

So no tool code runs before the gate has admitted a caller, or the owner has approved a draft.
"""

import ast
import re
from functools import lru_cache
from typing import Any

from ringback_runtime.errors import RingbackError
from ringback_runtime.text.literal import encodable
from ringback_runtime.tools.toolbox import NAME, Declaration, Parameter

SETTINGS = "settings"
"""The parameter that Ringback fills from the tool's TOML file."""

_LARGEST_DECLARATION = 3000
_A_NAME = "up to 40 small letters, digits and underscores, starting with a letter"
_PLAIN_TYPES = ("str", "int", "float", "bool")


def require_name(name: str) -> None:
    """Raises unless `name` is a valid name for a tool or a parameter."""
    if not re.fullmatch(NAME, name):
        raise RingbackError(f"the name {name} must be {_A_NAME}")


@lru_cache(maxsize=64)
def declaration_in(source: str, name: str) -> Declaration:
    """Returns what a tool's source declares, or raises an error that says what is wrong with it."""
    function, decorator = _marked(_parsed(source), name)
    try:
        parameters = _parameters(function.args)
    except RecursionError:
        raise RingbackError("a parameter's type is nested too deeply") from None
    if not (description := " ".join((ast.get_docstring(function) or "").split())):
        raise RingbackError(f"{name} needs a docstring, which tells the model what it is for")
    declaration = Declaration(
        name=name,
        description=encodable(description),
        parameters=parameters,
        **_options(decorator),
    )
    if len(declaration.model_dump_json().encode()) > _LARGEST_DECLARATION:
        raise RingbackError("its docstring and parameters are too long to give to the model")
    return declaration


def _parsed(source: str) -> ast.Module:
    """Parses Python source, turning any failure into a message for the owner."""
    try:
        return ast.parse(source)
    except SyntaxError as error:
        raise RingbackError(f"line {error.lineno or 1} is not valid Python: {error.msg}") from None
    except (ValueError, RecursionError, MemoryError):
        raise RingbackError("it is not valid Python") from None


def _marked(
    module: ast.Module, name: str
) -> tuple[ast.FunctionDef | ast.AsyncFunctionDef, ast.expr]:
    """Returns the one function marked `@tool`, and its decorator. It must be called `name`."""
    marked = [
        (function, decorator)
        for function in module.body
        if isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef)
        for decorator in function.decorator_list
        if _is_named(decorator.func if isinstance(decorator, ast.Call) else decorator, "tool")
    ]
    if [function.name for function, _ in marked] != [name]:
        raise RingbackError(f"it must have one function marked @tool, named {name} like the file")
    return marked[0]


def _options(decorator: ast.expr) -> dict[str, bool]:
    """Returns the arguments of a `@tool` decorator, with the default for any that is not given."""
    options = {"needs_pin": True, "only_reads": False}
    given = [*decorator.args, *decorator.keywords] if isinstance(decorator, ast.Call) else []
    for each in given:
        match each:
            case ast.keyword(str(name), ast.Constant(bool(value))) if name in options:
                options[name] = value
            case _:
                raise RingbackError("@tool takes only needs_pin and only_reads, each True or False")
    return options


def _parameters(signature: ast.arguments) -> tuple[Parameter, ...]:
    """Returns the parameters that a tool's caller supplies, which is all but `settings`."""
    if signature.posonlyargs or signature.vararg or signature.kwarg:
        raise RingbackError("its parameters are given by name, so it cannot have /, *args or **")
    lacking = [None] * (len(signature.args) - len(signature.defaults))
    defaults = [*lacking, *signature.defaults, *signature.kw_defaults]
    parameters = []
    for each, default in zip([*signature.args, *signature.kwonlyargs], defaults, strict=True):
        if each.arg != SETTINGS:
            require_name(each.arg)
            kind = _type(each.arg, each.annotation)
            parameters.append(Parameter(name=each.arg, is_required=default is None, **kind))
    return tuple(parameters)


def _type(name: str, annotation: ast.expr | None) -> dict[str, Any]:
    """Returns the type, and any description and choices, that a parameter's annotation gives."""
    match annotation:
        case ast.Name(plain) if plain in _PLAIN_TYPES:
            return {"type": plain}
        case ast.BinOp(inner, ast.BitOr(), ast.Constant(None)):
            return _type(name, inner)
        case ast.Subscript(outer, inner) if _is_named(outer, "Optional"):
            return _type(name, inner)
        case ast.Subscript(outer, ast.Tuple([inner, ast.Constant(str(description))])) if _is_named(
            outer, "Annotated"
        ):
            return _type(name, inner) | {"description": encodable(description)}
        case ast.Subscript(outer, inner) if _is_named(outer, "Literal"):
            items = inner.elts if isinstance(inner, ast.Tuple) else [inner]
            values = [each.value if isinstance(each, ast.Constant) else None for each in items]
            choices = [encodable(each) for each in values if isinstance(each, str)]
            if choices and len(choices) == len(items):
                return {"type": "str", "choices": choices}
    raise RingbackError(f"{name} needs a type: str, int, float, bool or a Literal of strings")


def _is_named(node: ast.expr, name: str) -> bool:
    """Whether an expression is `name`, either alone or as in `module.name`."""
    match node:
        case ast.Name(found) | ast.Attribute(attr=found):
            return found == name
    return False
