import pytest

from tools.docs import function_reference, op_reference


@pytest.mark.parametrize("reference", [op_reference, function_reference])
def test_the_page_is_not_stale(reference):
    found = reference.PAGE.read_text(encoding="utf-8")
    assert found == reference.page(), "run `python -m tools.docs.op_reference`"


def test_few_ops_return_to_python():
    by_scipy = {"tensor.solve_sylvester", "tensor.sparse_lu", "tensor.sqrtm"}
    assert op_reference.calls_python() == {"cf.callback", "tensor.print", "tensor.sort", *by_scipy}
