"""The README's code is what the tests build and run."""

import re
from pathlib import Path

from conftest import python

ROOT = Path(__file__).parents[2]


def block(language):
    (code,) = re.findall(rf"```{language}\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    return code


def test_the_c_example_is_the_one_that_is_built():
    assert block("c") == (ROOT / "examples/first.c").read_text()


def test_the_python_example_prints_what_it_says():
    assert python(block("python")) == "5 7 9"


def test_the_manual_lists_every_page():
    linked = set(re.findall(r"\(docs/([\w-]+\.md)\)", (ROOT / "README.md").read_text()))
    assert linked == {page.name for page in (ROOT / "docs").glob("*.md")}
