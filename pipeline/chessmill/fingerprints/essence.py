"""Reducing a module's syntax tree to the code that can change a result.

This removes docstrings, the text of errors, messages and progress bars, functions marked `@not_fingerprinted`, and
the imports and constants that only those used. Comments and layout are already absent from a syntax tree.
"""

import ast

from chessmill.fingerprints.infrastructure import is_infrastructure

# The position of the message among the arguments of each of chessmill's functions that takes one.
_MESSAGE_ARGUMENT = {"progress": 0, "require": 1}
_LABEL_ARGUMENT = {"map": 2, "map_portable": 1}  # the same for an executor's methods


def _is_text(node: ast.expr) -> bool:
    """Whether an expression visibly builds a string."""
    match node:
        case ast.Constant(value=str()) | ast.JoinedStr():
            return True
        case ast.BinOp(left=one, right=other) | ast.IfExp(body=one, orelse=other):
            return _is_text(one) or _is_text(other)
        case ast.Call(func=ast.Attribute(value=receiver)):  # such as `", ".join(names)`
            return _is_text(receiver)
    return False


def _is_literal(node: ast.expr) -> bool:
    return all(isinstance(part, ast.Constant | ast.Tuple | ast.List | ast.Dict | ast.Load) for part in ast.walk(node))


def _assigns_a_name(node: ast.AST) -> bool:
    return any(isinstance(part, ast.NamedExpr) for part in ast.walk(node))


def _names_read(tree: ast.AST) -> set[str]:
    names = (node for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load))
    updated = (node.target for node in ast.walk(tree) if isinstance(node, ast.AugAssign))
    return {node.id for node in (*names, *updated) if isinstance(node, ast.Name)}


class _WithoutMessages(ast.NodeTransformer):
    """Removes docstrings, messages and marked functions."""

    def __init__(self, tree: ast.Module) -> None:
        imports = (node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom))
        own = (node for node in imports if (node.module or "").startswith("chessmill."))
        self._from_chessmill = {alias.name for node in own for alias in node.names if not alias.asname}

    def _own_name(self, node: ast.expr) -> str | None:
        return node.id if isinstance(node, ast.Name) and node.id in self._from_chessmill else None

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        is_message = isinstance(node.value, ast.Call) and self._own_name(node.value.func) == "say"
        if isinstance(node.value, ast.Constant) or (is_message and not _assigns_a_name(node)):
            return None
        return self.generic_visit(node)

    def visit_Pass(self, node: ast.Pass) -> None:
        return None

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST | None:
        if "not_fingerprinted" in map(self._own_name, node.decorator_list):
            return None
        return self.generic_visit(node)

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        node.msg = None
        return self.generic_visit(node)

    def visit_Raise(self, node: ast.Raise) -> ast.AST:
        if isinstance(node.exc, ast.Call) and ast.unparse(node.exc.func).endswith("Error"):
            self._blank(node.exc, 0)
        return self.generic_visit(node)

    def _blank(self, node: ast.Call, position: int | None) -> None:
        if position is not None and position < len(node.args) and not _assigns_a_name(node.args[position]):
            node.args[position] = ast.Constant("")

    def _message_position(self, node: ast.Call) -> int | None:
        match node.func:
            case ast.Name(id=name) if name.endswith("Error") and node.args and _is_text(node.args[0]):
                return 0
            case ast.Attribute(attr=method, value=receiver) if ast.unparse(receiver).endswith("executor"):
                return _LABEL_ARGUMENT.get(method)
        return _MESSAGE_ARGUMENT.get(self._own_name(node.func) or "")

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self._blank(node, self._message_position(node))
        return self.generic_visit(node)


class _WithoutNames(ast.NodeTransformer):
    """Removes the imports, private names and local variables that only the removed code used."""

    def __init__(self, unused: set[str]) -> None:
        self._unused = unused
        self._in_function = False

    def _can_go(self, name: str) -> bool:
        return name in self._unused and (self._in_function or name.startswith("_"))

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST | None:
        if self._can_go(node.name) and not node.decorator_list:
            return None
        outer = self._in_function
        self._in_function = True
        self.generic_visit(node)
        self._in_function = outer
        return node

    def visit_Assign(self, node: ast.Assign) -> ast.AST | None:
        targets = [one for target in node.targets for one in getattr(target, "elts", [target])]
        all_unused = all(isinstance(one, ast.Name) and self._can_go(one.id) for one in targets)
        has_no_effect = (_is_text(node.value) or _is_literal(node.value)) and not _assigns_a_name(node)
        return None if all_unused and has_no_effect else node

    def visit_Import(self, node: ast.Import | ast.ImportFrom) -> ast.AST | None:
        node.names = [one for one in node.names if (one.asname or one.name.partition(".")[0]) not in self._unused]
        return node if node.names else None

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST | None:
        if node.module != "chessmill" and not node.level and is_infrastructure(node.module or ""):
            return None
        return self.visit_Import(node)


def essence(tree: ast.Module) -> ast.Module:
    """Strip a syntax tree in place, and return it. The result is for hashing, and may not be runnable."""
    read_at_first = _names_read(tree)
    _WithoutMessages(tree).visit(tree)
    unused = None
    while unused != (unused := read_at_first - _names_read(tree)):  # removing one definition may free another
        _WithoutNames(unused).visit(tree)
    return tree
