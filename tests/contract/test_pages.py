"""What users read about a verb, method, option or function comes from its declaration, and is current."""

import re

import pytest

from modelspec.design.functions import FUNCTIONS
from modelspec.methods.registry import methods
from modelspec.verbs.declare import verbs
from tests.contract import pages


@pytest.mark.parametrize("name", pages.PAGES)
def test_the_page_is_current(name):
    is_current = (pages.DOCS / name).read_text("utf-8") == pages.current(name)
    assert is_current, "Run: python -m tests.contract.pages"


def test_everything_declared_has_help():
    assert [name for each in (verbs(), methods(), FUNCTIONS) for name in each if not each[name].help] == []


def test_every_method_is_in_the_tables_and_linked_to_its_entry():
    linked = set(re.findall(r"reference\.md#(\w+)", pages.current("methods.md")))
    assert methods().keys() <= linked
    assert linked - {"verbs", "methods"} <= set(re.findall(r"^### (\w+)$", pages.current("reference.md"), re.MULTILINE))
