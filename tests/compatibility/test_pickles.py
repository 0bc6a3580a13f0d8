"""A pickle names classes by their modules, so those names are part of what users store."""

import pickle

import numpy as np
import pytest

import pir


@pytest.mark.parametrize("name", ["pir.frontend.eager\nArray", "pir.numpy._eager\nEagerArray"])
def test_a_pickled_result_loads_under_every_name_of_its_class(name):
    result = pir.grad(lambda x: (x * x).sum())(np.array([1.0, 2.0]))
    current = f"{type(result).__module__}\n{type(result).__name__}".encode()
    stored = pickle.dumps(result, protocol=0)
    assert current in stored
    loaded = pickle.loads(stored.replace(current, name.encode()))
    assert loaded.at[0].set(7.0).tolist() == [7, 4]


def test_a_pickled_mesh_loads():
    stored = (
        b"ccopy_reg\n_reconstructor\n(cpir.dialects.dist.layouts\nMesh\nc__builtin__\nobject\nNtR"
        b"(dVshape\n(I2\ntsVranks\n(I0\nI1\ntsV_takes_all\nI01\nsb."
    )
    assert pickle.loads(stored) == pir.Mesh([2])
