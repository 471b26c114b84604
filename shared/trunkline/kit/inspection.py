"""What the code of a skill or a step shows: whether it may write, and whether it has changed."""

import ast
import hashlib
import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from types import CodeType
from typing import Any

from pydantic import BaseModel

_OPERATIONS = {"tool", "delegate", "fan_out", "require_approval", "handoff", "memory", "_ctx"}
_PURE = {"str", "int", "float", "bool", "len", "sum", "min", "max", "round", "sorted", "range"}
_PLAIN = str | bytes | int | float | None
_OPTIONAL = ast.IfExp, ast.BoolOp, ast.Lambda, ast.comprehension


def reaches_a_write(
    function: Callable[..., Any], writes: Callable[[str], bool], within: tuple[object, ...] = ()
) -> bool:
    """False if it could write only in its own body, or if the skill's source cannot be read.

    `writes` says whether the tool of that name does. The call is followed into the functions
    that take it as their first argument. Wherever else it goes, it may be written with.
    """
    function = inspect.unwrap(function, stop=_uses_an_operation)
    if hasattr(function, "__wrapped__"):  # a decorator that asks for approval, for example
        return True
    if function in within:
        return False
    if (definition := definition_of(function)) is None:
        return bool(within)
    if not (parameters := [*definition.args.posonlyargs, *definition.args.args]):
        return True
    call = parameters[inspect.ismethod(function)].arg
    parents = {child: node for node in ast.walk(definition) for child in ast.iter_child_nodes(node)}

    def may_write(use: ast.Name) -> bool:
        match parents[use], parents.get(parents[use]):
            case ast.Attribute(attr="tool") as tool, ast.Call(
                called, [ast.Constant(str(name)), *_]
            ) if called is tool:
                return writes(name)
            case ast.Attribute(attr="memory"), ast.Attribute(attr="get" | "all"):
                return False
            case ast.Attribute(attr=member), _:
                return member in _OPERATIONS
            case ast.Call(ast.Name(name), [first, *_]), _ if first is use:
                if inspect.isfunction(helper := _named(function, name)):
                    return reaches_a_write(helper, writes, (*within, function))
        return True

    uses = [node for node in parents if isinstance(node, ast.Name) and node.id == call]
    return any(map(may_write, uses))


@lru_cache(maxsize=1024)
def may_write_itself(function: Callable[..., Any]) -> bool:
    """False only if all that it calls is its `Call`, steps, pydantic models and pure builtins."""
    plain = inspect.isfunction(function) and not hasattr(function, "__wrapped__")
    if not plain or (definition := definition_of(function)) is None:
        return True
    call = function.__code__.co_varnames[0]

    def is_unseen(node: ast.AST) -> bool:
        match node:
            case ast.Call(ast.Attribute(ast.Name(name) | ast.Attribute(ast.Name(name), "memory"))):
                return name != call
            case ast.Call(ast.Name(name)):
                called = _named(function, name)
                is_model = inspect.isclass(called) and issubclass(called, BaseModel)
                return not (is_model or hasattr(called, "decider") or name in _PURE)
            case ast.Attribute(ctx=context) | ast.Subscript(ctx=context):
                return not isinstance(context, ast.Load)
        return isinstance(node, ast.Call | ast.Global | ast.Nonlocal | ast.With | ast.AsyncWith)

    return any(is_unseen(node) for line in definition.body for node in ast.walk(line))


def sure_steps(function: Callable[..., Any], within: tuple[object, ...] = ()) -> Iterator[str]:
    """The name of each step that it calls whatever happens, short of an error."""
    function = inspect.unwrap(function)
    if function in within or (definition := definition_of(function)) is None:
        return
    for line in definition.body:
        nodes = list(ast.walk(line))
        plain = isinstance(line, ast.Expr | ast.Assign | ast.AnnAssign | ast.Return)
        for node in nodes if plain and not any(isinstance(n, _OPTIONAL) for n in nodes) else ():
            match node:
                case ast.Await(ast.Call(ast.Name(name))):
                    if inspect.isfunction(called := _named(function, name)):
                        yield getattr(called, "label", "")
                        yield from sure_steps(called, (*within, function))
        if any(isinstance(node, ast.Return) for node in nodes):
            return


def check_approvals_awaited(function: Callable[..., Any]) -> None:
    """Without `await`, Python only warns, and the code goes on as if people had agreed."""
    function = inspect.unwrap(function)
    asks = inspect.isfunction(function) and "require_approval" in _names(function.__code__)
    if not asks or (definition := definition_of(function)) is None:
        return
    nodes = list(ast.walk(definition))
    read = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)}
    for node in nodes:
        unused: ast.expr | None = None
        match node:
            case ast.Assign([ast.Name(name)], value) if name not in read:
                unused = value
            case ast.Expr(value) | ast.If(value) | ast.Assert(value) | ast.UnaryOp(_, value):
                unused = value
        match unused:
            case ast.Call(ast.Attribute(attr="require_approval") as called):
                why = f"nobody would be asked; write `await {ast.unparse(called)}(...)`"
                raise TypeError(f"{function.__name__} does not await its approval, so {why}")


def _uses_an_operation(wrapper: Callable[..., Any]) -> bool:
    names = wrapper.__code__.co_names if inspect.isfunction(wrapper) else ()
    return not _OPERATIONS.isdisjoint(names)


def definition_of(function: Callable[..., Any]) -> ast.FunctionDef | ast.AsyncFunctionDef | None:
    try:
        source = inspect.getsource(function)
        # Unlike dedenting, this works on a function with a string that reaches the margin.
        tree = ast.parse(f"if True:\n{source}" if source[0].isspace() else source)
    except (OSError, TypeError, SyntaxError):
        return None
    kinds = ast.FunctionDef, ast.AsyncFunctionDef
    found = (node for node in ast.walk(tree) if isinstance(node, kinds))
    return next((each for each in found if each.name == function.__code__.co_name), None)


def _named(function: Callable[..., Any], name: str) -> object:
    code = function.__code__
    if name in code.co_freevars:
        return inspect.getclosurevars(function).nonlocals[name]
    return None if name in code.co_varnames + code.co_cellvars else function.__globals__.get(name)


def fingerprint(function: Callable[..., Any] | None) -> str:
    """The same in each process that runs the same code, wherever in its file that is."""
    if function is None:
        return ""
    parts = list(_parts(function, package_of(function), set()))
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def package_of(function: Callable[..., Any]) -> str:
    return (function.__module__ or "").partition(".")[0]


def _parts(value: object, package: str, seen: set[object]) -> Iterator[object]:
    if isinstance(value, _PLAIN):
        yield value
    elif isinstance(value, tuple | frozenset):
        items = [repr(list(_parts(item, package, seen))) for item in value]
        yield items if isinstance(value, tuple) else sorted(items)
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names
        yield from _parts(value.co_consts, package, seen)
    elif inspect.isfunction(value) and value not in seen:
        seen.add(value)
        function = inspect.unwrap(value)
        if inspect.isfunction(function) and package_of(function) == package:
            for part in function.__code__, *_used_by(function):
                yield from _parts(part, package, seen)


def _used_by(function: Callable[..., Any]) -> Iterator[object]:
    for name in _names(function.__code__):
        yield function.__globals__.get(name)
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # it has no value yet
            yield cell.cell_contents


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)
