"""The attributes of each of Paddle's ops, read from the C++ headers in its wheel."""

import re
from pathlib import Path

import paddle

_HEADERS = Path(paddle.__file__).parent / "include/paddle/fluid/pir/dialect/operator/ir"
_NAME = re.compile(r'name\(\) \{\s*return "(pd_op\.\w+)"')
_BUILDER = re.compile(r"static void Build\((.*?)\);", re.DOTALL)
_PARAMETER = re.compile(r"([^,=]*?)(\w+)\s*(?:=\s*(?:\{.*?\}|[^,]+))?\s*(?:,|$)")


def attributes():
    """The names of each op's attributes."""
    found = {}
    for header in "pd_op.h", "manual_op.h":
        for declaration in (_HEADERS / header).read_text().split("\nclass "):
            builders = [_plain(x) for x in _BUILDER.findall(declaration) if "AttributeMap" not in x]
            if builders and (name := _NAME.search(declaration)):
                # The others take as numbers what the op itself takes as operands.
                found[name[1]] = min(builders, key=len)
    return found


def _plain(parameters):
    listed = _PARAMETER.findall(re.sub(r"//.*", "", parameters))
    return [name for type, name in listed if "pir::" not in type]
