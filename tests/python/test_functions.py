"""Python functions as operators. The simulator takes no LTO-IR, so only a GPU runs them."""

import importlib.util
import math
import pickle
import sys

import numpy as np
import pytest

import kstitch as ks
from conftest import on_gpu, python
from kstitch._functions import PythonFunction, fingerprint

needs_numba = pytest.mark.skipif(
    not importlib.util.find_spec("numba_cuda"), reason="needs numba-cuda"
)
STATS = np.dtype([("count", "int32"), ("seen", "bool"), ("sums", "float64", 2)], align=True)
OFFSET = 1


def add(a, b):
    return a + b


def shift(x):
    return x + OFFSET


def lift(x, gain, table):
    return 1, x > 2, (gain * x, table[x % 2])


def merge(a, b):
    return a[0] + b[0], a.seen or b.seen, (a.sums[0] + b.sums[0], a.sums[1] + b.sums[1])


def times(k):
    return lambda x: x * k


def test_a_fingerprint_follows_all_that_is_compiled(monkeypatch):
    def mark(function, signature="float32"):
        return fingerprint(PythonFunction(function).frozen, signature)

    functions = [add, shift, times(1), times(1.0), times(2), times(np.ones(2)), times(np.ones(3))]
    functions += [
        lambda x: math.sin(x),
        lambda x: math.cos(x),
        lambda x: np.sin(x),
        lambda x, k=2: k,
    ]
    marks = [mark(function) for function in functions] + [mark(add, "int32")]
    monkeypatch.setattr(sys.modules[__name__], "OFFSET", 2)
    marks.append(mark(shift))
    assert None not in marks
    assert len(set(marks)) == len(marks)
    assert mark(times(2)) == marks[4]
    for unknown in lambda x: pytest.k * x, lambda x: shift(x), times([1]), times(object()):
        assert mark(unknown) is None


def test_an_operator_keeps_the_values_of_its_making(monkeypatch):
    before = PythonFunction(shift)
    assert pickle.loads(pickle.dumps(before)) == before
    monkeypatch.setattr(sys.modules[__name__], "OFFSET", 2)
    assert PythonFunction(shift) != before
    assert (before.frozen(0), PythonFunction(shift).frozen(0)) == (1, 2)


def test_without_numba_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "kstitch._numba", None)
    with pytest.raises(ks.NoCompilerError, match="op: a Python function needs numba-cuda"):
        ks.Plan("reduce", input="int16", op=lambda a, b: a ^ b)


@needs_numba
@pytest.mark.slow
def test_the_next_process_needs_neither_numba_nor_a_compile(tmp_path):
    code = """
        import math, sys
        op = lambda a, b: math.hypot(a, b)
        items = ks.map("int32", lambda x, k={}: max(x, 0) * k, "float32")
        plan = ks.Plan("reduce", input=items, op=op)
        print(plan.warm("sm_90"), "numba" in sys.modules)
    """
    runs = [python(code.format(k), KSTITCH_CACHE=tmp_path / "cache.db") for k in (2, 2, 3)]
    assert runs == ["1 True", "0 False", "1 True"]


@needs_numba
@pytest.mark.slow
def test_structs_and_state_link_and_mistakes_are_named():
    items = ks.map("int32", ks.Op(lift, state={"gain": 0.5, "table": {"array": "int8"}}), STATS)
    ks.Plan("reduce", input=items, op=merge).warm("sm_90")
    for op, message in (lambda a, b: (a, b), "it returns"), (lambda a: a, "argument"):
        with pytest.raises(ks.CompileError, match=f"(?s)op: numba-cuda cannot compile.*{message}"):
            ks.Plan("reduce", input="int32", op=op)
    with pytest.raises(ks.InvalidError, match="op: its value does not fit int32"):
        ks.Plan("transform", input="int32", op=lambda x: x * 0.5).warm("sm_90")
    ks.Plan("transform", input="int32", op=lambda x: x + 1).warm("sm_90")


@on_gpu
@needs_numba
def test_functions_give_right_results(monkeypatch):
    x = ks.buffer([1, 2, 3], "int32")
    assert ks.segmented_reduce(x, add, offsets=ks.buffer([0, 2, 3]), init=10).tolist() == [13, 13]
    state = {"gain": np.float32(0.5), "table": ks.buffer([10, 100], "int8")}
    count, seen, sums = ks.reduce(ks.map(x, ks.Op(lift, state=state), STATS), merge).item()
    assert (count, seen, sums.tolist()) == (3, True, [3, 210])
    assert ks.reduce(ks.map(x, shift), "sum").item() == 9
    monkeypatch.setattr(sys.modules[__name__], "OFFSET", 2)
    assert ks.reduce(ks.map(x, shift), "sum").item() == 12
    wide = ks.map(ks.buffer([1e9, -1e9, math.nan, 2.5]), times(2), "int8")
    assert ks.segmented_reduce(wide, "sum", length=1).tolist() == [127, -128, 0, 5]
    plan = pickle.loads(pickle.dumps(ks.Plan("reduce", input="float16", op=lambda a, b: a * b)))
    assert plan(input=ks.buffer([2, 3], "float16")).item() == 6
