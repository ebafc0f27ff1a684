"""Mechanical faults in Python source. The source is only parsed, never run."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass

Function = ast.FunctionDef | ast.AsyncFunctionDef
DROPPED = (ast.Assign, ast.AugAssign, ast.Return, ast.Raise, ast.Continue, ast.Break, ast.Delete)


@dataclass(frozen=True)
class Mutation:
    kind: str
    line: int
    statement: range
    """The lines of which a run must reach one."""
    start: int
    end: int
    replacement: bytes

    def apply(self, source: bytes) -> bytes:
        return source[: self.start] + self.replacement + source[self.end :]


def is_droppable(node: ast.stmt) -> bool:
    """A line for the log changes nothing that Hermes does."""
    if isinstance(node, ast.Expr):
        is_call = isinstance(node.value, ast.Call | ast.Await)
        return is_call and not ast.unparse(node).startswith(("logger.", "logging."))
    return isinstance(node, DROPPED)


def is_list(node: ast.AST, parent: ast.AST) -> bool:
    """Other tuples are records, of which every part is needed."""
    if isinstance(node, ast.Tuple):
        is_searched = isinstance(parent, ast.Compare | ast.For | ast.comprehension)
        is_named = isinstance(parent, ast.Assign | ast.AnnAssign) and parent.col_offset == 0
        return isinstance(node.ctx, ast.Load) and (is_searched or is_named)
    return isinstance(node, ast.List | ast.Set)


class Module:
    def __init__(self, source: bytes) -> None:
        self.source = source
        self.tree = ast.parse(source)
        self.line_starts = [0]
        for line in source.splitlines(keepends=True):
            self.line_starts.append(self.line_starts[-1] + len(line))

    def span(self, node: ast.expr | ast.stmt) -> tuple[int, int]:
        assert node.end_lineno is not None and node.end_col_offset is not None
        return (
            self.line_starts[node.lineno - 1] + node.col_offset,
            self.line_starts[node.end_lineno - 1] + node.end_col_offset,
        )

    def text(self, node: ast.expr | ast.stmt) -> bytes:
        return self.source[slice(*self.span(node))]

    def mutations(self, top: ast.stmt) -> Iterator[Mutation]:
        """Those within one statement of the module."""
        return self.below(top, self.tree, top, in_function=False)

    def below(
        self, node: ast.AST, parent: ast.AST, statement: ast.stmt, in_function: bool
    ) -> Iterator[Mutation]:
        statement = node if isinstance(node, ast.stmt) else statement
        head = getattr(statement, "test", None) or getattr(statement, "iter", statement)
        lines = range(statement.lineno, (head.end_lineno or head.lineno) + 1)
        if isinstance(node, ast.If | ast.While | ast.IfExp):
            negation = b"(not (" + self.text(node.test) + b"))"
            yield Mutation("negate", node.test.lineno, lines, *self.span(node.test), negation)
        elif isinstance(node, ast.stmt) and in_function and is_droppable(node):
            yield Mutation("drop", node.lineno, lines, *self.span(node), b"pass")
        elif isinstance(node, ast.List | ast.Set | ast.Tuple) and is_list(node, parent):
            for item in node.elts if len(node.elts) > 1 else []:
                yield Mutation("remove", item.lineno, lines, *self.span(item), b"*()")
        in_function = in_function or isinstance(node, Function)
        for child in ast.iter_child_nodes(node):
            yield from self.below(child, node, statement, in_function)
