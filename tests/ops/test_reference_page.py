import pytest

from tools.docs import function_reference, op_reference


@pytest.mark.parametrize("reference", [op_reference, function_reference])
def test_the_page_is_not_stale(reference):
    found = reference.PAGE.read_text(encoding="utf-8")
    assert found == reference.page(), "run `python -m tools.docs.op_reference`"


def test_only_callbacks_printing_and_long_sorts_return_to_python():
    assert op_reference.calls_python() == {"cf.callback", "tensor.print", "tensor.sort"}
