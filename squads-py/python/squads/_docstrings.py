"""Reads what a docstring says of a function and of its parameters, in Google's, NumPy's or Sphinx's style."""

from __future__ import annotations

import re
import textwrap

_TITLE = r"(?:Keyword |Other )?(?:Arg(?:ument)?s|Param(?:eter)?s)"
# The indented lines under `Args:`.
_GOOGLE = re.compile(rf"^{_TITLE}:[ \t]*\n((?:[ \t]+.*\n|\n)*)", re.MULTILINE)
# All up to the next underlined title.
_NUMPY = re.compile(rf"^{_TITLE}\n-+\n((?:(?!.*\n-+\n).*\n)*)", re.MULTILINE)
# One field, with the indented lines that continue it.
_SPHINX = re.compile(r"^:(param|type) (?:[^:\n]* )?(\w+):(.*\n(?:[ \t]+.*\n)*)", re.MULTILINE)

_GOOGLE_ENTRY = re.compile(r"^(\w+)(?: \(.*?\))?:(.*\n(?:[ \t]+.*\n)*)", re.MULTILINE)
_NUMPY_ENTRY = re.compile(r"^(\w+)(?: *:.*)?\n((?:[ \t]+.*\n)+)", re.MULTILINE)


def parse(docstring: str) -> tuple[str, dict[str, str]]:
    """The docstring without its parameters, and what it says of each of them."""
    text = docstring + "\n"
    entries = [(name, words) for field, name, words in _SPHINX.findall(text) if field == "param"]
    for section, entry in ((_GOOGLE, _GOOGLE_ENTRY), (_NUMPY, _NUMPY_ENTRY)):
        for lines in section.findall(text):
            entries += entry.findall(textwrap.dedent(lines))
    rest = _SPHINX.sub("", _NUMPY.sub("", _GOOGLE.sub("", text)))
    return rest.strip(), {name: " ".join(words.split()) for name, words in entries}
