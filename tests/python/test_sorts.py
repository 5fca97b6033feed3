import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import kstitch as ks

lengths = st.integers(0, 9000)


@given(arrays("float16", lengths))
def test_sort_and_argsort_agree_with_numpy(x):
    order = np.argsort(x, kind="stable")
    np.testing.assert_array_equal(ks.argsort(ks.buffer(x)).numpy(), order, strict=True)
    assert ks.sort(ks.buffer(x)).numpy().tobytes() == x[order].tobytes()


@given(arrays("int32", lengths), st.data())
def test_segments_are_sorted_with_their_values(x, data):
    offsets = [0, *sorted(data.draw(st.lists(st.integers(0, len(x))))), len(x)]
    keys, order = ks.segmented_sort(ks.buffer(x), offsets=ks.buffer(offsets), values=ks.counting())
    expected = np.lexsort((x, np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))))
    np.testing.assert_array_equal(order.numpy(), expected)
    np.testing.assert_array_equal(keys.numpy(), x[expected])


def test_segments_come_by_begin_and_end_and_must_not_overlap():
    x = ks.buffer([9, 8, 7, 6, 5, 4], "int32")
    begin = ks.buffer([3, 0])
    assert ks.segmented_sort(x, begin=begin, end=ks.buffer([6, 2])).tolist() == [8, 9, 7, 4, 5, 6]
    ks.segmented_sort(x, begin=begin, end=ks.buffer([6, 4]))
    with pytest.raises(ks.Error, match="segments that overlap"):
        ks.synchronize()


def test_keys_comparators_and_bits_choose_the_order():
    x = ks.buffer([-6, 3, 8, -3], "int32")
    size = ks.Op(expr="abs(x)")
    assert ks.sort(x, key=size, descending=True).tolist() == [8, -6, 3, -3]
    assert ks.argsort(x, end_bit=2, dtype="int16").tolist() == [2, 3, 0, 1]
    assert ks.sort(x, less=ks.Op(expr="a > b"), out=x) is x
    assert x.tolist() == [8, 3, -3, -6]
    with pytest.raises(ks.InvalidError, match="no range of int32"):
        ks.sort(x, end_bit=33)


def test_dtype_is_the_type_of_the_sorted_items():
    x = ks.buffer([2, 1], "int32")
    for result in ks.sort(x, dtype="float32"), ks.segmented_sort(x, length=2, dtype="float32"):
        assert (result.dtype, result.tolist()) == ("float32", [1, 2])
