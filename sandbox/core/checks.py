"""Running a user's check or floor, and explaining a bare `assert` that failed."""

import ast
import builtins
import inspect
import linecache
from collections.abc import Callable, Iterator
from functools import lru_cache
from textwrap import dedent
from traceback import walk_tb
from types import CodeType, FrameType

from sandbox.core.equality import Incomparable
from sandbox.core.outcome import Outcome
from sandbox.core.records import Finding, FindingKind
from sandbox.core.wording import sentence
from sandbox.errors import InputError
from sandbox.files.code import crash_report

Check = Callable[[Outcome], object]


class Violation(AssertionError):
    """A failed assertion that knows which call is to blame."""

    def __init__(self, message: str, call: int | None = None, final: bool = False) -> None:
        super().__init__(message)
        self.call = call
        self.final = final  # no later call could mend it


def require_check(check: object) -> Check:
    """Refuse a function whose body would never run, and so could never fail."""
    lazy = inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction
    if not callable(check) or isinstance(check, type) or any(test(check) for test in lazy):
        raise InputError(f"a check must be a plain function of the outcome, not {check!r:.80}")
    return check


def check_name(check: Check) -> str:
    named = getattr(check, "func", check)  # functools.partial
    return getattr(named, "__name__", type(named).__name__)


def apply(check: Check, outcome: Outcome, kind: FindingKind) -> Finding | None:
    """None if the check holds, a finding of this kind if not, an error if it has a bug."""
    try:
        result = check(outcome)
        if result is None and inspect.isfunction(check) and _can_only_say_yes(check.__code__):
            raise TypeError(
                "it returned None, and nothing in it can fail. End it with `return False`"
            )
        if result is None or result is True:
            return None
        if result is not False:
            raise TypeError(f"it returned {result!r:.80}, where a check asserts")
        problem, call = "it returned False", None
    except AssertionError as error:
        problem, call = str(error) or _explain(error), getattr(error, "call", None)
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        if type(error).__name__ != "Failed":  # what pytest.fail and pytest.raises raise
            why = (isinstance(error, Incomparable) and str(error)) or crash_report(error)
            return Finding.error("world", why, subject=f"check {check_name(check)}")
        problem, call = str(error), None
    return Finding(kind, check_name(check), _message(check, kind, problem.strip())[:10_000], call)


@lru_cache(maxsize=1024)
def _can_only_say_yes(code: CodeType) -> bool:
    """As `if is_right: return True` can."""
    try:
        nodes = list(ast.walk(ast.parse(dedent(inspect.getsource(code)))))
    except (OSError, SyntaxError):  # there is no file, or it is part of a line
        return False
    results = {ast.unparse(one.value) for one in nodes if isinstance(one, ast.Return) and one.value}
    return results == {"True"} and not any(map(_may_assert, nodes))


def _may_assert(node: ast.AST) -> bool:
    match node:
        case ast.Assign(value=ast.Call(ast.Name(name))):
            return not hasattr(builtins, name)
        case ast.Assert() | ast.Raise() | ast.With() | ast.Expr(ast.Call()):
            return True
    return False


def _message(check: Check, kind: FindingKind, problem: str) -> str:
    if getattr(check, "is_path_rule", False):  # its own words say which rule it is
        return sentence(problem)
    purpose = (inspect.getdoc(check) or "").partition("\n")[0] if inspect.isfunction(check) else ""
    name = f'"{purpose.removesuffix(".")}" ({check_name(check)})' if purpose else check_name(check)
    broke = f"The rule {name} was broken" if kind == "floor" else f"The check {name} failed"
    if not problem or problem.startswith("assert ") or "\n" in problem:  # these are detail
        return f"{broke}.\n{problem}".strip()
    return sentence(f"{broke}: {problem}")


def _explain(error: AssertionError) -> str:
    """The failed assertion and its values. Checks only read, so its parts can be run again."""
    *_, (frame, line) = walk_tb(error.__traceback__)
    source = "".join(linecache.getlines(frame.f_code.co_filename, frame.f_globals))
    test = _assertions(source).get(line)
    if test is None:
        return f"an assertion failed in {frame.f_code.co_name}, line {line}"
    values = dict(_values(test, frame))
    lines = (f"  {part} = {value}" for part, value in values.items() if part != value)
    return "\n".join([f"assert {ast.unparse(test)}", *lines])


@lru_cache(maxsize=64)
def _assertions(source: str) -> dict[int, ast.expr]:
    try:
        nodes = ast.walk(ast.parse(source))
    except SyntaxError:  # the file changed after it was imported
        return {}
    return {
        line: node.test
        for node in nodes
        if isinstance(node, ast.Assert)
        for line in range(node.lineno, (node.end_lineno or node.lineno) + 1)
    }


def _values(node: ast.expr, frame: FrameType) -> Iterator[tuple[str, str]]:
    parts: list[ast.expr] = []
    match node:
        case ast.Compare():
            parts = [node.left, *node.comparators]
        case ast.BoolOp():
            parts = node.values
        case ast.UnaryOp():
            parts = [node.operand]
        case _:
            try:
                code = compile(ast.Expression(node), "<assert>", "eval")
                value = eval(code, frame.f_globals | dict(frame.f_locals))
            except Exception:  # a part that the assertion itself never reached
                return
            if not inspect.isgenerator(value) and not isinstance(value, Outcome):
                yield ast.unparse(node), f"{value!r:.400}"
            if isinstance(node, ast.BinOp):
                parts = [node.left, node.right]
            elif isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
                parts = node.args
    for part in parts:
        yield from _values(part, frame)
