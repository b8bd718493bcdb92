"""Code that singles out a method does so by its name, so a rename would silently drop what it does for that method."""

import ast
import re
from importlib import import_module
from pathlib import Path

import pytest

import modelspec
from modelspec.methods.registry import methods

ROOT = Path(modelspec.__file__).parent
NAME = re.compile(r"method[._]name\b")


def is_name(node):
    return isinstance(node, ast.Name | ast.Attribute) and NAME.search(ast.unparse(node))


def matched_against_names(tree):
    """The other side of `method.name == ...` and `method.name in ...`, and the table of `....get(method.name)`."""
    for node in ast.walk(tree):
        match node:
            case ast.Compare(left=left, comparators=[other]) if is_name(left):
                yield other
            case ast.Call(func=ast.Attribute(value=table, attr="get"), args=[key, *_]) if is_name(key):
                yield table


def names_singled_out(path):
    """Those written in place, and those in the module's constants."""
    module = import_module(".".join(path.relative_to(ROOT.parent).with_suffix("").parts))
    found = set()
    for other in matched_against_names(ast.parse(path.read_text(encoding="utf-8"))):
        for node in ast.walk(other):
            match node:
                case ast.Constant(value=str(name)):
                    found.add(name)
                case ast.Name(id=constant) if constant.isupper():
                    found.update(getattr(module, constant))
                case ast.Attribute(value=ast.Name(id=owner), attr=constant) if constant.isupper():
                    found.update(getattr(getattr(module, owner), constant))
    return found


@pytest.mark.parametrize(
    "path",
    [path for path in sorted(ROOT.rglob("*.py")) if NAME.search(path.read_text(encoding="utf-8"))],
    ids=lambda path: path.relative_to(ROOT).as_posix(),
)
def test_every_method_that_is_singled_out_exists(path):
    assert names_singled_out(path) - methods().keys() == set()


@pytest.mark.parametrize(
    ("file", "names"),
    [
        ("doubts.py", {"welch_t", "kendall", "trimmed_repeated", "mm"}),
        ("principles.py", {"lad", "lts", "point_biserial", "one_variance"}),
        ("resampled/replicates.py", {"paired_t"}),
        ("resampled/permutation.py", {"student_t", "bartlett", "signed_rank"}),
    ],
)
def test_the_search_sees_the_planners_names(file, names):
    assert names <= names_singled_out(ROOT / "planner" / file)
