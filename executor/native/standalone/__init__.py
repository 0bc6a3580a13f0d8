"""A program as an object file and a C header, which need no Python to run.

Read `entry.py` first, which writes the function that `header.py` declares. `linking.py` puts in the
object all that the code would have imported from this process.
"""

from typing import NamedTuple

from executor.native.llvm.code import Module, writing
from executor.native.llvm.machine import emit_object, standalone_target
from executor.native.standalone.entry import define_entry
from executor.native.standalone.header import header
from executor.native.standalone.linking import link
from executor.native.standalone.signature import Signature
from pir.ir import Program
from pir.passes import lower
from pir.passes.pipeline import Options, prepare_for_engine
from pir.progress import doing
from pir.scopes import collector_paused


class Library(NamedTuple):
    image: bytes
    header: str


def compile_program(program: Program, name: str, triple: str | None, cpu: str | None) -> Library:
    target = standalone_target(triple, cpu)
    lowered = lower(program)
    program = prepare_for_engine(lowered, "native", Options())
    signature = Signature.of(name, program, lowered.defaults)
    with doing("writing native code"), collector_paused(), writing(Module(target)) as module:
        define_entry(signature, program)
        libraries = link(signature.name)
    return Library(emit_object(module), header(signature, module, libraries))
