from tools.docs import op_reference


def test_the_page_is_not_stale():
    found = op_reference.PAGE.read_text(encoding="utf-8")
    assert found == op_reference.page(), "run `python -m tools.docs.op_reference`"


def test_only_callbacks_printing_and_long_sorts_return_to_python():
    assert op_reference.calls_python() == {"cf.callback", "tensor.print", "tensor.sort"}
