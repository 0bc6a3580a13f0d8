"""Loads object code into this process, and binds the symbols that it imports."""

import weakref
from collections.abc import Mapping
from typing import Any, NamedTuple

import llvmlite.binding as llvm

from executor.native.llvm.code import External, Module
from executor.native.llvm.machine import (
    LOCK,
    check_host,
    check_room,
    emit_object,
    host_target,
    new_machine,
)


class ObjectCode(NamedTuple):
    image: bytes
    imports: Mapping[str, External]


def compile_module(module: Module) -> ObjectCode:
    imports = {name: external for name, (external, _) in module.imports.items()}
    return ObjectCode(emit_object(module), imports)


class MachineCode:
    """Code that is ready to run. It is freed with this object, which keeps its imports alive."""

    def __init__(self, code: ObjectCode) -> None:
        check_host()
        self._imports = code.imports
        addresses = {name: external.address() for name, external in code.imports.items()}
        declarations = "\n".join(f"@{name} = external global i8" for name in addresses)
        with LOCK:
            check_room()
            context = llvm.create_context()
            # An engine takes an address only for a declaration, so it is lent a module of those.
            declared = llvm.parse_assembly(declarations, context)
            self._engine = llvm.create_mcjit_compiler(declared, new_machine(host_target()))
            for symbol in declared.global_variables:
                self._engine.add_global_mapping(symbol, addresses[symbol.name])
            self._engine.remove_module(declared)
            declared.close()
            with llvm.ObjectFileRef.from_data(code.image) as file:
                self._engine.add_object_file(file)
            self._engine.finalize_object()
        weakref.finalize(self, _free, self._engine, context).atexit = False

    def address(self, name: str) -> int:
        with LOCK:
            return int(self._engine.get_function_address(name))


def _free(engine: Any, context: Any) -> None:
    with LOCK:
        engine.close()
        context.close()
