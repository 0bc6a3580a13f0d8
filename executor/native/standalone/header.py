"""The C header, which says how to call the function and what to link it with."""

from collections.abc import Iterator, Sequence
from textwrap import indent

from executor.native.llvm.code import Module
from executor.native.standalone.signature import Parameter, Signature, Status
from pir.ir.dtypes import DTYPES, is_complex

_TEMPLATE = """\
/* Written by pir, for {target}.
 *
 * Link with: {name}.o{libraries}
 */

#ifndef PIR_FUNCTION_{name}
#define PIR_FUNCTION_{name}

#include <stdbool.h>
#include <stdint.h>
{extras}
#ifndef PIR_STATUS
#define PIR_STATUS
enum {{ {statuses} }};
#endif

#ifdef __cplusplus
extern "C" {{
#endif

/* Arrays are row-major, and no output may overlap another argument. Any number of threads may call
 * this at once. It returns 0 for success; after any other status the outputs hold no result.
 *
{arguments}
 */
int {name}({parameters});

/* Why this thread's last call failed; or after a success, a warning or "". */
const char *{message}(void);

#ifdef __cplusplus
}}
#endif

#endif
"""
_COMPLEX_TYPES = """
#ifdef __cplusplus
#include <complex>
typedef std::complex<float> pir_complex64;
typedef std::complex<double> pir_complex128;
#else
typedef float _Complex pir_complex64;
typedef double _Complex pir_complex128;
#endif
"""


def _declarations(signature: Signature) -> Iterator[str]:
    for x in signature.inputs:
        yield f"const {DTYPES[x.type.dtype].c} *{x.name}"
        yield from (f"int64_t {size}" for size in x.sizes.values())
    for x in signature.outputs:
        yield f"{DTYPES[x.type.dtype].c} {'**' if x.sizes else '*'}{x.name}"
        yield from (f"int64_t *{size}" for size in x.sizes.values())


def _describe(x: Parameter, is_input: bool) -> str:
    shape = "".join(f"[{x.sizes.get(axis, n)}]" for axis, n in enumerate(x.type.shape))
    note = "; or NULL for its saved value" if x.default is not None else ""
    note += "; from malloc, for the caller to free" if x.sizes and not is_input else ""
    return f"{'in ' if is_input else 'out'}  {x.name}: {x.type.dtype}{shape}{note}"


def header(signature: Signature, module: Module, libraries: Sequence[str]) -> str:
    target, tensors = module.target, [*signature.inputs, *signature.outputs]
    described = [_describe(x, i < len(signature.inputs)) for i, x in enumerate(tensors)]
    has_complex = any(is_complex(x.type.dtype) for x in tensors)
    return _TEMPLATE.format(
        name=signature.name,
        message=signature.message_function,
        target=f"{target.triple} with a processor of at least {target.cpu}",
        libraries="".join(f" -l{library}" for library in libraries),
        extras=_COMPLEX_TYPES * has_complex + target.system.header_text,
        statuses=", ".join(f"PIR_{status.name} = {status.value}" for status in Status),
        arguments=indent("\n".join(described), " *   "),
        parameters=", ".join(_declarations(signature)),
    )
