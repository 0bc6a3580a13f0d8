"""Ops that compute nothing: inputs and outputs, the packing of vecs, copies and checks."""

from typing import Any

from pir.dialects.builtin import INPUT
from pir.dialects.tensor.shapes import apply
from pir.ir import Value
from pir.ir.traits import Port
from pir.paddle.ops.operands import Data, Tensor, Vec
from pir.paddle.ops.rules import Rule, Site


def _input(key: str) -> Rule:
    """The rule of an input that is named by the attribute `key`."""

    def build(site: Site, **given: Any) -> Value:
        named = {"name": given.pop(key), **given}
        return site.builder.create(INPUT, [], named, types=site.hints).result

    fields = {key: INPUT.attributes["name"], "default": INPUT.attributes["default"]}
    return Rule(build, {}, fields, takes_site=True, port=Port(is_input=True, key=key))


def _fetch(x: Data, *, name: str) -> Value:
    x.builder.output(name, x)
    return x


def _shadow_output(x: Data, *, output_name: str) -> tuple[()]:
    x.builder.output(output_name, x)
    return ()


def _combine(*x: Data) -> list[Value]:
    return list(x)


def _split(x: Vec) -> tuple[Value, ...]:
    return tuple(x)


def _slice_vec(x: Vec, *, index: int) -> Value:
    return x[index]


def assign(x: Data) -> Value:
    return x


def _detach(x: Tensor) -> Value:
    return apply("stop_gradient", x)


def _check(condition: Tensor, data: Vec) -> tuple[()]:
    condition.builder.op("cf.assert", apply("all", condition), message="an assertion failed")
    return ()


def _assign_out(x: Data, output: Data) -> Value:
    return x


OTHER_RULES = {
    "memcpy": assign,
    "print": assign,
    "pd_op.assign_out_": Rule.of(_assign_out, writes={0: 1}),
    "pd_op.data": _input("name"),
    "builtin.parameter": _input("parameter_name"),
    "pd_op.fetch": Rule.of(_fetch, port=Port(is_input=False)),
    "builtin.shadow_output": Rule.of(_shadow_output, port=Port(is_input=False, key="output_name")),
    "pd_op.share_data_": Rule.of(_detach),
    "pd_op.assert": Rule.of(_check),
    "builtin.combine": Rule.of(_combine),
    "builtin.split": Rule.of(_split),
    "builtin.slice": Rule.of(_slice_vec),
}
