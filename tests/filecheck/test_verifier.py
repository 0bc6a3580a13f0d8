"""Every message of the verifier, beside the IR that gets it.

A paragraph of a file in `verifier` is one case if it has a comment `// error: TEXT`, which stands
above the line that is at fault. Each case is verified alone, with the paragraphs that have none.
"""

import re
from pathlib import Path

import pytest

import pir

FILES = sorted(Path(__file__).parent.glob("verifier/*.pir"))
MARK = re.compile(r"// error: (.*)")


def alone(paragraphs, case):
    """The other cases become blank lines, so that every line keeps its number."""
    return "\n\n".join(
        "\n" * text.count("\n") if MARK.search(text) and i != case else text
        for i, text in enumerate(paragraphs)
    )


def cases(path):
    paragraphs = path.read_text("utf-8").split("\n\n")
    for i in range(len(paragraphs)):
        if MARK.search(paragraphs[i]):
            mark = MARK.search(text := alone(paragraphs, i))
            line = text.count("\n", 0, mark.start()) + 2
            yield pytest.param(text, line, mark[1], id=f"{path.name}:{line}")


@pytest.mark.parametrize(("text", "line", "message"), [x for path in FILES for x in cases(path)])
def test_message(text, line, message):
    with pytest.raises(pir.Error) as raised:
        pir.parse(text)
    assert message in raised.value.message
    assert raised.value.location.line == line


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_the_shared_paragraphs_are_sound(path):
    assert pir.parse(alone(path.read_text("utf-8").split("\n\n"), None)).inputs
