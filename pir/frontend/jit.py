"""`jit` and `trace`: a Python function as compiled code, or as a program."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial, wraps
from typing import Any, TypeAlias

import numpy as np

from pir.dialects.builtin import INPUT
from pir.errors import Error, InputError, ProgramError
from pir.frontend import trees
from pir.frontend.arrays import as_input, type_of
from pir.frontend.eager import exact, foreign_device
from pir.frontend.staging import Abstract, Staged, check_callable, stage
from pir.frontend.tracing import Tracer, active_trace, current_trace, is_weak
from pir.ir import Builder, Operation, Program, Rewriter, Value
from pir.ir.types import SPELLINGS, Array, DType, Shape, TensorType
from pir.location import caller
from pir.providers import provider

_SIGNATURES_KEPT = 128

_Signature: TypeAlias = tuple[tuple[Shape, DType, bool], ...]
"""The shape, dtype and weakness of each leaf of the arguments."""


def jit(function: Callable[..., Any] | None = None, *, engine: str = "native") -> Any:
    """Compile a function of arrays, or of tuples, lists and dicts of them.

    It is traced and compiled once for each set of shapes and dtypes, whatever the values or the
    trips they lead to. The results are NumPy arrays that the caller owns. `engine` is "native"
    or "interpreter". Inside another traced function, it is simply called.

    Given the arrays of another array API library, it runs the interpreter on their device, and
    the results stay there.
    """
    provider("engines").check_engine(engine)
    if function is None:
        return partial(jit, engine=engine)
    check_callable(function)

    @lru_cache(_SIGNATURES_KEPT)
    def compiled(structure: trees.Structure, signature: _Signature, device: Any) -> tuple[Any, ...]:
        staged = _stage_call(function, structure, signature)
        closure = "an array that it closes over"
        devices, other = provider("devices"), foreign_device((closure, x) for x in staged.hidden)
        device = devices.common_device([("its arguments", device), (closure, other)])
        if device is devices.RANKS:
            run = provider("distributed").compile_program(staged.program, engine)
        elif device:
            run = devices.compile_program(staged.program, device)
        else:
            run = provider("engines").compile_program(staged.program, engine)
        return run, staged.hidden, _shapes(staged.hidden), staged.structure

    @wraps(function)
    def jitted(*args: Any, **kwargs: Any) -> Any:
        if current_trace() is not None:
            return function(*args, **kwargs)
        arrays, structure, signature, device = _read_arguments(function, args, kwargs)
        run, hidden, shapes, results = compiled(structure, signature, device)
        if hidden:
            if _shapes(hidden) != shapes:  # one was resized in place
                compiled.cache_clear()
                return jitted(*args, **kwargs)
            arrays += exact(hidden)
        return results.unflatten(run(arrays))

    return jitted


def trace(function: Callable[..., Any], *example_args: Any) -> Program:
    """The program that a function amounts to, for arguments of these shapes and dtypes.

    Its inputs have the names of the function's parameters, and its outputs are out0, out1, and so
    on. It stands alone: the arrays that the function closes over are constants in it.
    """
    check_callable(function)
    _, structure, signature, _ = _read_arguments(function, example_args, {})
    return standalone(_stage_call(function, structure, signature))


def standalone(staged: Staged) -> Program:
    """The program, with constants in place of its hidden inputs."""
    if not all(isinstance(x, np.ndarray) for x in staged.hidden):
        raise ProgramError("expected a function that closes over NumPy arrays only", caller())
    hidden = list(staged.program.inputs.values())[len(staged.program.inputs) - len(staged.hidden) :]
    return _Embedder(dict(zip(hidden, staged.hidden, strict=True))).run(staged.program)


class _Embedder(Rewriter):
    def __init__(self, arrays: dict[Value, Array]) -> None:
        super().__init__(Builder())
        self.arrays = arrays

    def copy(self, op: Operation) -> Sequence[Value]:
        if op.definition is INPUT and op.result in self.arrays:
            return [self.builder.constant(self.arrays[op.result])]
        return super().copy(op)


def _shapes(hidden: Sequence[Any]) -> list[Any]:
    return [(x.shape, x.dtype) for x in hidden if isinstance(x, np.ndarray)]


def _read_arguments(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[list[Any], trees.Structure, _Signature, Any]:
    """Their leaves as arrays, their structure and signature, and their device if not the host."""
    leaves, structure = trees.flatten((args, kwargs))
    arrays, signature, device = leaves.copy(), [], None
    for position, leaf in enumerate(leaves):
        if type(leaf) is np.ndarray and leaf.dtype in SPELLINGS:
            signature.append((leaf.shape, leaf.dtype, False))
            continue
        if isinstance(leaf, Tracer):
            active_trace()
        try:
            arrays[position] = array = as_input(leaf)
            given = array if isinstance(array, np.ndarray) else type_of(array)
        except Error as error:
            name = trees.argument_names(function, structure)[position]
            raise InputError(f"argument {name}: {error.message}", caller()) from None
        signature.append((given.shape, given.dtype, is_weak(leaf)))
        if given is not array and device is None:
            devices = provider("devices")
            places = map(devices.device_of, leaves)
            device = devices.common_device(
                zip(trees.argument_names(function, structure), places, strict=True)
            )
    return arrays, structure, tuple(signature), device


def _stage_call(
    function: Callable[..., Any], structure: trees.Structure, signature: _Signature
) -> Staged:
    def flat(*leaves: Tracer) -> Any:
        args, kwargs = trees.unflatten(structure, leaves)
        return function(*args, **kwargs)

    arguments = [Abstract(TensorType(shape, dtype), weak) for shape, dtype, weak in signature]
    return stage(flat, arguments, trees.argument_names(function, structure))
