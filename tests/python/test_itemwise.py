import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import kstitch as ks

lengths = st.integers(0, 3000)


@given(arrays("int32", lengths), st.integers(-9, 9))
def test_a_transform_takes_several_inputs_and_works_in_place(x, k):
    a, b = ks.buffer(x), ks.buffer(x[::-1].astype("int8"))
    op = ks.Op(expr="(uint32)a * k + b", state={"k": ("int32", k)}, unpack=True)
    assert ks.transform(ks.zip(a=a, b=b), op, out=a) is a
    np.testing.assert_array_equal(a, x * k + x[::-1].astype("int8"), strict=True)


def test_a_transform_with_no_op_converts():
    copy = ks.transform(ks.counting(3, "int8", count=2), dtype="float32")
    np.testing.assert_array_equal(copy, np.float32([3, 4]), strict=True)


def test_for_each_acts_through_state():
    seen = ks.buffer(np.zeros(3, "int32"))
    op = ks.Op(expr="atomicAdd(&seen[x], 1)", state={"seen": seen})
    assert ks.for_each(ks.buffer([2, 0, 2]), op) is None
    np.testing.assert_array_equal(seen, [1, 0, 2])


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int8", "int32"])
@settings(max_examples=60)
@given(st.floats(-100, 100), st.floats(0.01, 100), st.integers(1, 2000))
def test_even_bins_agree_with_numpy_on_and_beside_every_edge(dtype, low, span, bins):
    limits = low, low + span
    try:
        edges = np.histogram_bin_edges(np.zeros(0, dtype), bins, limits)
    except ValueError:  # too many bins for this type
        assume(False)
    if np.issubdtype(dtype, np.integer):
        x = np.arange(-128, 128, dtype=dtype)
    else:
        beside = [np.nextafter(edges, edges + way) for way in (-np.inf, 0, np.inf)]
        x = np.concatenate([*beside, np.array([np.nan, np.inf, -np.inf], dtype)])
    counts = ks.histogram(ks.buffer(x), bins=bins, low=limits[0], high=limits[1])
    # NumPy's own arithmetic in float16 can stray from its edges.
    expected = np.histogram(x, edges) if dtype == "float16" else np.histogram(x, bins, limits)
    np.testing.assert_array_equal(counts, expected[0], strict=True)


@given(st.data())
def test_given_edges_agree_with_numpy(data):
    edges = sorted(data.draw(st.lists(st.floats(allow_nan=False), min_size=2)))
    with np.errstate(over="ignore"):
        x = np.concatenate([data.draw(arrays("float32", lengths)), np.float32(edges)])
    counts = ks.histogram(ks.buffer(x), edges=ks.buffer(edges))
    np.testing.assert_array_equal(counts, np.histogram(x, edges)[0], strict=True)


@pytest.mark.parametrize(
    ("search", "side", "dtype", "value_type"),
    [(ks.lower_bound, "left", "float16", "float16"), (ks.upper_bound, "right", "int64", "float32")],
)
@given(data=st.data())
def test_bounds_agree_with_searchsorted(search, side, dtype, value_type, data):
    x = np.sort(data.draw(arrays(dtype, lengths)))
    values = np.concatenate([data.draw(arrays(value_type, lengths)), x.astype(value_type)])
    places = search(ks.buffer(x), ks.buffer(values))
    np.testing.assert_array_equal(places, np.searchsorted(x, values, side), strict=True)


def test_a_search_takes_a_comparator_either_way_round():
    by_size = ks.Op(expr="abs(a) < abs(b)")
    x, values = ks.buffer([-9, 5, -5, 1]), ks.buffer([5, 0])
    np.testing.assert_array_equal(ks.upper_bound(x, values, less=by_size, descending=True), [3, 4])
