"""The functions of the main namespace, as they are inside a trace."""

# ruff: noqa: F403
from pir.numpy._constants import *
from pir.numpy._creation import *
from pir.numpy._dtypes import *
from pir.numpy._einsum import *
from pir.numpy._elementwise import *
from pir.numpy._indexing import *
from pir.numpy._joining import *
from pir.numpy._manipulation import *
from pir.numpy._products import *
from pir.numpy._reductions import *
from pir.numpy._searching import *
from pir.numpy._statistics import *
