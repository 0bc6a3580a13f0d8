"""What the parser imports until it looks the op up by name."""

from pir.ir.dtypes import BOOL
from pir.ir.types import TensorType
from pir.paddle.dialect import DEFINITIONS

FLAG = TensorType((1,), BOOL)
HAS_ELEMENTS_FLAG = DEFINITIONS["pd_op.has_elements"]
