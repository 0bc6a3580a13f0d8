"""Mutation, placeholders, arrays and stacks, in programs small enough to follow by hand."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import pir
from executor import Executor

START = """
(%x) = data () {name:"x"} -> tensor<2xf64>
(%n) = data () {name:"n"} -> tensor<1xi64>
(%i) = full () {dtype:int64,shape:[1],value:0} -> tensor<1xi64>
(%go) = less_than (%i, %n) -> tensor<1xb>
"""
NEXT = """
(%j) = increment_ (%i) {value:1} -> tensor<1xi64>
(%again) = less_than (%i, %n) -> tensor<1xb>
"""


def program(body):
    """The ops after `START`, whose `%y` is the output. A name without a dialect is `pd_op`'s."""
    text = f'{{{START}{body}\n() = builtin.shadow_output (%y) {{output_name:"y"}}\n}}'
    text = re.sub(r"\) = (\w+) ", r") = pd_op.\1 ", text)
    return pir.parse(re.sub(r"\) = ([\w.]+) ", r') = "\1" ', text))


def run(body, engine, n=3):
    return Executor(program(body), engine).run({"x": [2, 3], "n": [n]})["y"].tolist()


def test_a_result_written_in_place_is_its_operand(engine):
    body = """
    (%a) = assign (%x) -> tensor<2xf64>
    (%b) = add_ (%a, %x) -> tensor<2xf64>
    () = if (%go) {
        (%c) = multiply_ (%a, %x) -> tensor<2xf64>
        () = cf.yield ()
    } else { }
    () = if (%go) {} -> { } else { () = cf.yield () }
    (%y) = subtract (%b, %x) -> tensor<2xf64>"""
    assert run(body, engine) == [6, 15]
    assert run(body, engine, n=0) == [2, 3]


@pytest.mark.parametrize("hint", ["f32", "2xf64", "-1x-1xf32"])
def test_a_placeholder_takes_the_type_that_the_loop_gives_it(engine, hint):
    body = f"""
    (%unset) = full () {{dtype:float32,shape:[],value:0}} -> tensor<{hint}>
    (%last, %y) = while (cond=%go, inputs=%x, %unset) {{ ^%a, %t
        (%b) = multiply (%a, %x) -> tensor<2xf64>
        (%u) = if (%go) -> tensor<2xf64> {{ () = cf.yield (%b) }} else {{ () = cf.yield (%t) }}
        {NEXT}
        () = cf.yield (%again, %b, %u)
    }}"""
    assert run(body, engine) == [16, 81]


@pytest.mark.parametrize("start", [0, 5])
def test_state_that_changes_its_rank_keeps_its_first_value(engine, start):
    body = f"""
    (%s) = full () {{dtype:float64,shape:[],value:{start}}} -> tensor<f64>
    (%y) = while (cond=%go, inputs=%s) {{ ^%a
        (%size) = numel (%a) -> tensor<i64>
        (%b) = add (%a, %x) -> tensor<2xf64>
        (%c) = add (%b, %size) -> tensor<2xf64>
        {NEXT}
        () = cf.yield (%again, %c)
    }}"""
    assert run(body, engine) == [start + 6 + 5, start + 9 + 5]
    assert run(body, engine, n=0) == [start]


@pytest.mark.parametrize("use_stack", ["true", "false"])
def test_a_gradient_is_cut_up_and_added_to_an_array(use_stack):
    array, how = "pd_op.tensor_array<f64>", f"{{axis:0,use_stack:{use_stack}}}"
    body = f"""
    (%a) = create_array () -> {array}
    (%b) = array_write_ (%a, %x, %n) -> {array}
    (%joined, %sizes) = array_to_tensor (%a) {how} -> tensor<-1xf64>, tensor<-1xi32>
    (%g) = square (%joined) -> tensor<-1xf64>
    (%cut) = tensor_to_array (%a, %g) {how} -> {array}
    (%both) = builtin.combine (%a, %cut) -> vec[{array},{array}]
    (%total) = add_n_array (%both) -> {array}
    (%y) = array_read (%total, %n) -> tensor<-1xf64>"""
    assert run(body, "interpreter") == [6, 12]


def test_an_array_that_a_loop_hands_on_is_still_the_same_array(engine):
    body = f"""
    (%array) = create_array () {{dtype:Undefined}} -> pd_op.tensor_array<f32>
    (%after) = while (cond=%go, inputs=%array) {{ ^%a
        {NEXT}
        (%b) = array_write_ (%a, %x, %i) -> pd_op.tensor_array<f32>
        () = cf.yield (%again, %b)
    }}
    (%y, %sizes) = array_to_tensor (%array) {{axis:0}} -> tensor<-1xf64>, tensor<-1xi32>"""
    assert run(body, engine, n=2) == [0, 0, 2, 3, 2, 3]
    assert run(body, engine, n=0) == []


def test_a_backward_loop_pops_vecs_arrays_and_axes(engine):
    body = f"""
    (%stack, %inlet, %outlet) = cf.stack_create () -> cf.stack, cf.inlet, cf.outlet
    (%array) = create_array () -> pd_op.tensor_array<f64>
    (%cube) = while (cond=%go, inputs=%x) {{ ^%a
        (%b) = multiply (%a, %x) -> tensor<2xf64>
        (%pair) = builtin.combine (%a, %x) -> vec[tensor<2xf64>,tensor<2xf64>]
        (%written) = array_write_ (%array, %a, %i) -> pd_op.tensor_array<f64>
        (%axis) = full_int_array () {{value:[0]}} -> tensor<1xi64>
        () = cf.tuple_push (%inlet, %pair, %written, %axis)
        {NEXT}
        () = cf.yield (%again, %b)
    }}
    (%any) = cf.has_elements (%stack) -> tensor<1xb>
    (%y) = while (cond=%any, inputs=%x) {{ ^%g
        (%saved, %copy, %along) = cf.tuple_pop (%outlet)
            -> vec[tensor<2xf64>,tensor<2xf64>], pd_op.tensor_array<f64>, tensor<1xi64>
        (%first) = builtin.slice (%saved) {{index:0}} -> tensor<2xf64>
        (%ones) = create_array_like (%copy) {{val:1}} -> pd_op.tensor_array<f64>
        (%one) = array_read (%ones, %along) -> tensor<-1xf32>
        (%by_a, %unwanted) = multiply_grad (%one, %first, %g) -> tensor<2xf64>, <<NULL TYPE>>
        (%more) = cf.has_elements (%stack) -> tensor<1xb>
        () = cf.yield (%more, %by_a)
    }}"""
    assert run(body, engine) == [2**7, 3**7]


def test_an_axis_that_is_out_of_range_at_run_time(engine):
    body = "(%y) = cumsum (%x, %n) -> tensor<2xf64>"
    assert run(body, engine, n=-1) == [2, 5]
    with pytest.raises(pir.Error, match="axis is out of range"):
        run(body, engine, n=1)


@pytest.mark.parametrize("op", ["cumsum (%x, %n)", "set_value_grad (%x)"])
def test_an_op_that_would_raise_is_dropped_if_it_is_dead(engine, op):
    body = f"""
    (%dead) = {op} -> tensor<2xf64>
    (%y) = assign (%x) -> tensor<2xf64>"""
    assert run(body, engine, n=1) == [2, 3]


def test_an_assertion_is_checked(engine):
    body = """
    (%none) = builtin.combine () -> vec[]
    () = assert (%go, %none)
    (%y) = memcpy (%x) -> tensor<2xf64>"""
    assert run(body, engine) == [2, 3]
    with pytest.raises(pir.Error, match="assertion failed"):
        run(body, engine, n=0)


def test_detach_stops_the_gradient():
    p = program("""
    (%fixed) = share_data_ (%x) -> tensor<2xf64>
    (%y) = dot (%fixed, %x) -> tensor<f64>""")
    np.testing.assert_array_equal(
        pir.grad(lambda x: p(x, np.array([0])))(np.array([2.0, 3])), [2, 3]
    )


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("(%y) = sin (%x)", "expected a signature"),
        ("(%y) = add (%x) -> tensor<f64>", "expected 2 operands, found 1"),
        ("(%y) = add (%x, <<NULL VALUE>>) -> tensor<f64>", "'y' to be a tensor, but it is absent"),
        ("(%y) = stack (%x) -> tensor<f64>", "'x' to be a vec, but it is a tensor"),
        ("(%y) = transpose (%x) -> tensor<f64>", "expected an attribute 'perm'"),
        ("(%y) = transpose (%x) {perm:[1,0]} -> tensor<f64>", "a permutation of 1 axes"),
        ("(%y, %z) = sin (%x) -> tensor<f64>, tensor<f64>", "expected 1 result, found 2"),
        ("(%y) = set_value_grad (%x) -> tensor<2xf64>", "Paddle's gradient of this write is wrong"),
        (
            '(%y, %m) = dropout (%x, <<NULL VALUE>>, %n) {mode:""} -> tensor<f64>, tensor<u8>',
            r"call `eval\(\)`",
        ),
    ],
)
def test_faults_are_located(body, message):
    with pytest.raises(pir.Error, match=f"<text>:6:1: .*{message}"):
        run(body, "interpreter")


def test_the_docs_list_every_op():
    root = Path(__file__).parents[2]
    listed = subprocess.run(
        [sys.executable, "-m", "tools.paddle.list_ops"], cwd=root, capture_output=True, text=True
    )
    assert listed.stdout and listed.stdout in (root / "docs" / "paddle.md").read_text("utf-8")


def test_a_mask_of_rank_0_selects_all_or_nothing(engine):
    body = """
    (%s) = mean_all (%x) -> tensor<f64>
    (%mask) = all (%go) -> tensor<b>
    (%y) = masked_select (%s, %mask) -> tensor<-1xf64>"""
    assert run(body, engine) == [2.5]
    assert run(body, engine, n=0) == []
