"""What a Python file says, apart from its comments, docstrings and layout."""

import ast
import hashlib
import warnings
from typing import NamedTuple

_LONGEST_PATH = 255


class Source(NamedTuple):
    digest: str
    #: The top-level packages that it imports, wherever it does.
    imports: list[str]
    #: Its strings, which may name files, and its attributes' names, which may stand for variables.
    words: list[str]


def read_source(content: bytes) -> Source:
    try:
        with warnings.catch_warnings(action="ignore"):
            return _read_tree(ast.parse(content), keeps_docstrings=b"__doc__" in content)
    except (SyntaxError, ValueError, RecursionError):  # The last comes of a generated sum of hundreds of terms.
        return Source(hashlib.sha256(content).hexdigest(), [], [])


def _read_tree(tree: ast.Module, keeps_docstrings: bool) -> Source:
    imports, words = set(), set()
    for node in ast.walk(tree):
        if isinstance(getattr(node, "body", None), list) and not keeps_docstrings:
            node.body = [line for line in node.body if not _is_docstring(line)]  # type: ignore[attr-defined]
        match node:
            case ast.Import(names=names):
                imports |= {each.name.partition(".")[0] for each in names}
            case ast.ImportFrom(module=str(module), level=0):
                imports.add(module.partition(".")[0])
            case ast.Constant(value=str(word)) | ast.AnnAssign(target=ast.Name(id=word)):
                words.add(word)
    paths = sorted(word for word in words if 0 < len(word) <= _LONGEST_PATH and word.isprintable())
    # Text, since the tree's own form differs between releases of Python.
    return Source(hashlib.sha256(ast.unparse(tree).encode(errors="replace")).hexdigest(), sorted(imports), paths)


def _is_docstring(line: ast.AST) -> bool:
    return isinstance(line, ast.Expr) and isinstance(line.value, ast.Constant) and isinstance(line.value.value, str)
