"""The README and the docs, as a Markdown parser sees them."""

import functools
import re

from markdown_it import MarkdownIt

from tests.support import ROOT

README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").rglob("*.md"))]


@functools.cache
def tokens(page):
    """Each block, and after it what it holds."""
    blocks = MarkdownIt().enable("table").parse(page.read_text("utf-8"))
    return [token for block in blocks for token in (block, *(block.children or ()))]


def examples(page, language):
    return [token.content for token in tokens(page) if token.type == "fence" and token.info == language]


def shell_lines(page):
    """The lines that a page gives to type, without their comments."""
    typed = "".join(examples(page, "sh")).replace("\\\n", "").splitlines()
    prompted = re.findall(r"^\$ (.*)", "".join(examples(page, "console")), re.MULTILINE)
    return [command for line in typed + prompted if (command := re.sub(r"(^|\s)#.*", "", line).strip())]
