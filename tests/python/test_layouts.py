"""Arrays of any shape and strides, against NumPy."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kstitch as ks
from producers import Interface

seeds = st.integers(0, 2**32)
many = settings(max_examples=120)

# Appending digits is associative and not commutative, so it shows any change of order.
APPEND = ks.Op(expr="(a >> 32) * (b >> 32) << 32 | uint32(uint32(a) * (b >> 32) + b)")
EMPTY_TEXT = 1 << 32


class View(Interface):
    """A NumPy view's twin on the device, with the same strides into a copy of the same memory."""

    def __init__(self, host, base):
        super().__init__(base.reshape(-1), shape=host.shape, strides=host.strides)
        self.host, self.base = host, base
        self.share_memory_of(self)

    def share_memory_of(self, other):
        self.memory = other.memory
        start = self.host.ctypes.data - self.base.ctypes.data if self.host.size else 0
        self.__cuda_array_interface__["data"] = self.memory._address + start, False

    def check(self, expected):
        """The view holds `expected`, and the memory around it is untouched."""
        self.host[...] = expected
        np.testing.assert_array_equal(self.memory.numpy(), self.base.reshape(-1))


def draw_shape(random, least_axes=1):
    extents = [0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 8, 8, 16, 37]
    while True:
        shape = tuple(random.choice(extents, random.integers(least_axes, 5)).tolist())
        if np.prod(shape) <= 6000:
            return shape


def draw_view(random, shape, dtype, written=False):
    """A permuted, sliced, reversed and perhaps broadcast view of that shape."""
    is_sliced = random.random() < 0.6
    steps = [random.choice([1, 1, 1, 2, -1]) if is_sliced else 1 for _ in shape]
    margins = [random.choice([0, 0, 1, 4]) if is_sliced else 0 for _ in shape]
    own = [1 if not written and n and random.random() < 0.1 else n for n in shape]
    whole = [n * abs(step) + margin for n, step, margin in zip(own, steps, margins, strict=True)]
    order = random.permutation(len(shape)) if random.random() < 0.6 else range(len(shape))
    base = random.integers(0, 50, [whole[axis] for axis in order]).astype(dtype)
    if dtype == "uint64":
        base |= np.uint64(51 << 32)
    base = np.asarray(base)
    host = base.transpose(np.argsort(order).astype(int))
    for axis, (step, margin) in enumerate(zip(steps, margins, strict=True)):
        host = host[(slice(None),) * axis + (slice(margin, None),)]
        host = host[(slice(None),) * axis + (slice(None, None, step),)]
    return View(host if written else np.broadcast_to(host, shape), base)


def draw_axes(random, ndim):
    if random.random() < 0.2:
        return None
    axes = random.permutation(ndim)[: random.integers(0, ndim + 1)]
    return tuple((axes - ndim * random.integers(0, 2, len(axes))).tolist())


def as_segments(host, axes):
    """With the axes moved to the end, in C order, as one."""
    axes = range(host.ndim) if axes is None else sorted(axis % host.ndim for axis in axes)
    kept = [axis for axis in range(host.ndim) if axis not in axes]
    length = int(np.prod([host.shape[axis] for axis in axes]))
    return host.transpose([*kept, *axes]).reshape([host.shape[axis] for axis in kept] + [length])


def append_all(items):
    """The prefixes of APPEND along the last axis, after EMPTY_TEXT."""
    scale, text = np.ones(items.shape[:-1], "uint64"), np.zeros(items.shape[:-1], "uint64")
    prefixes = [scale << 32]
    for item in np.moveaxis(items, -1, 0):
        scale, text = scale * 51 & 0xFFFFFFFF, text * 51 + item & 0xFFFFFFFF
        prefixes.append(scale << 32 | text)
    return np.stack(prefixes, -1)


def same(result, expected):
    np.testing.assert_array_equal(result.numpy(), np.asarray(expected), strict=True)


@pytest.fixture(params=["on", "off"])
def variants(request, configure):
    configure(small_variants=request.param)


@many
@given(seeds)
def test_a_sum_over_any_axes(variants, seed):
    random = np.random.default_rng(seed)
    x = draw_view(random, draw_shape(random, 0), "int16")
    axes, keepdims = draw_axes(random, x.host.ndim), bool(random.integers(2))
    expected = x.host.sum(axes, "int64", keepdims=keepdims)
    same(ks.reduce(x, "sum", axis=axes, keepdims=keepdims), expected)
    out = draw_view(random, np.shape(expected), "int64", written=True)
    assert ks.reduce(x, "sum", axis=axes, keepdims=keepdims, out=out, init=1) is out
    out.check(expected + 1)


@pytest.mark.filterwarnings("ignore:overflow")
@many
@given(seeds)
def test_an_operator_that_is_not_commutative_sees_c_order(variants, seed):
    random = np.random.default_rng(seed)
    x = draw_view(random, draw_shape(random), "uint64")
    axes = draw_axes(random, x.host.ndim)
    result = ks.reduce(x, APPEND, axis=axes, empty=EMPTY_TEXT)
    same(result, append_all(as_segments(x.host, axes))[..., -1])


@many
@given(seeds)
def test_argmax_counts_in_c_order_and_takes_the_first(variants, seed):
    random = np.random.default_rng(seed)
    x = draw_view(random, draw_shape(random), "float32")
    axes = draw_axes(random, x.host.ndim)
    items = as_segments(x.host, axes)
    expected = items.argmax(-1) if items.shape[-1] else np.full(items.shape[:-1], -1)
    same(ks.reduce(x, "argmax", axis=axes), expected)


@pytest.mark.parametrize("chunk", [None, 1000])
@pytest.mark.parametrize("axes", [(0, 1, 2), (0, 1), (0, 2), (1, 2)])
@pytest.mark.parametrize("shape", [(3, 9, 1100), (40, 70, 5)])
def test_ties_go_to_the_first_in_c_order_however_axes_are_permuted(configure, shape, axes, chunk):
    configure(small_variants="off", chunk=chunk)
    random = np.random.default_rng(len(axes))
    base = random.integers(0, 200, shape).astype("float32")
    base[0, random.integers(0, shape[1], 3), random.integers(0, shape[2], 3)] = np.nan
    for order in itertools.permutations(range(3)):
        x = View(base.transpose(order), base)
        items = as_segments(x.host, axes)
        same(ks.reduce(x, "argmax", axis=axes), items.argmax(-1))
        least, first_least = ks.reduce(x, ["min", "argmin"], axis=axes)
        same(least, items.min(-1))
        same(first_least, items.argmin(-1))


@pytest.mark.filterwarnings("ignore:overflow")
@many
@given(seeds)
def test_a_scan_along_any_axis_keeps_its_order(variants, seed):
    random = np.random.default_rng(seed)
    x = draw_view(random, draw_shape(random), "uint64")
    axis = random.choice([None, *range(-x.host.ndim, x.host.ndim)])
    prefixes = append_all(as_segments(x.host, None if axis is None else [axis]))[..., 1:]
    expected = np.moveaxis(prefixes, -1, axis or 0)
    same(ks.scan(x, APPEND, axis=axis), expected)
    out = draw_view(random, expected.shape, "uint64", written=True)
    ks.scan(x, APPEND, axis=axis, out=out)
    out.check(expected)


@many
@given(seeds)
def test_a_new_result_is_zero_outside_the_scanned_segments(seed):
    random = np.random.default_rng(seed)
    x = draw_view(random, draw_shape(random), "int16")
    axis = int(random.integers(x.host.ndim))
    offsets = np.sort(random.integers(0, x.host.shape[axis] + 1, 3))
    expected = np.zeros(x.host.shape, "int64")
    for ends in itertools.pairwise(offsets):
        part = (slice(None),) * axis + (slice(*ends),)
        expected[part] = x.host[part].cumsum(axis)
    same(ks.segmented_scan(x, "sum", offsets=ks.buffer(offsets), axis=axis), expected)


@many
@given(seeds)
def test_segments_cut_any_axis(seed):
    random = np.random.default_rng(seed)
    x = draw_view(random, draw_shape(random), "int16")
    axis = int(random.integers(-x.host.ndim, x.host.ndim))
    offsets = np.sort(random.integers(0, x.host.shape[axis] + 1, random.integers(2, 6)))
    parts = [x.host.take(range(*ends), axis) for ends in itertools.pairwise(offsets)]
    expected = np.stack([part.sum(axis, "int64") for part in parts], axis)
    same(ks.segmented_reduce(x, "sum", offsets=ks.buffer(offsets), axis=axis), expected)
    out = draw_view(random, expected.shape, "int64", written=True)
    ks.segmented_reduce(x, "sum", offsets=ks.buffer(offsets), axis=axis, out=out)
    out.check(expected)


@many
@given(seeds)
def test_a_zip_broadcasts_and_pairs_with_the_leading_axes(variants, seed):
    random = np.random.default_rng(seed)
    shape = draw_shape(random, 2)
    other = [n if random.random() < 0.6 else 1 for n in shape[: random.integers(len(shape) + 1)]]
    x, y = draw_view(random, shape, "float32"), draw_view(random, tuple(other), "int16")
    expected = 64 * x.host + y.host.reshape(other + [1] * (len(shape) - len(other)))
    combine = ks.Op(expr="64 * x.v0 + x.v1")
    same(ks.transform(ks.zip(x, y), combine), expected)
    out = draw_view(random, shape, "float32", written=True)
    ks.transform(ks.zip(x, y), combine, out=out)
    out.check(expected)


@many
@given(seeds)
def test_any_view_can_be_transformed_in_place(seed):
    random = np.random.default_rng(seed)
    x = draw_view(random, draw_shape(random, 0), "float32", written=True)
    ks.transform(x, ks.Op(expr="x + 1"), out=x)
    x.check(x.host + 1)


@given(seeds)
def test_a_sequence_pairs_with_the_first_axis(seed):
    random = np.random.default_rng(seed)
    x = draw_view(random, draw_shape(random, 2), "int16")
    axes = draw_axes(random, x.host.ndim)
    marked = ks.map(ks.zip(x, ks.counting(5)), ks.Op(expr="x.v0 * x.v1"))
    expected = (x.host.T * (5 + np.arange(len(x.host)))).T
    same(ks.reduce(marked, "sum", axis=axes), expected.sum(axes))


@given(seeds)
def test_whole_rows_of_a_view_are_gathered_and_scattered(seed):
    random = np.random.default_rng(seed)
    shape = draw_shape(random, 2)
    x, out = draw_view(random, shape, "int16"), draw_view(random, shape, "int16", written=True)
    index = random.permutation(shape[0])
    same(ks.transform(ks.gather(x, ks.buffer(index))), x.host[index])
    ks.transform(ks.reverse(x), out=ks.scatter(out, ks.buffer(index)))
    out.check(x.host[::-1][np.argsort(index)])


def custom_output(store, count=None):
    source = "__device__ void put(const kst_state &s, int64 i, int64 x) { s.store[i] = x; }"
    return ks.custom("int64", source=source, write="put", state={"store": store}, count=count)


@many
@given(seeds)
def test_a_custom_output_numbers_the_results_in_c_order(seed):
    random = np.random.default_rng(seed)
    x = draw_view(random, draw_shape(random), "int16")
    axis = int(random.integers(x.host.ndim))
    length = x.host.shape[axis]
    sums = x.host.sum(axis, "int64")
    offsets = ks.buffer([0, length, length])
    cases = [
        (lambda out: ks.reduce(x, "sum", axis=axis, out=out), sums),
        (
            lambda out: ks.segmented_reduce(x, "sum", offsets=offsets, axis=axis, out=out),
            np.stack([sums, 0 * sums], axis),
        ),
    ]
    if length:
        ends = np.stack([x.host.min(axis), x.host.max(axis)])
        cases.append((lambda out: ks.quantile(x, [0, 1], axis=axis, out=out), ends))
    for call, expected in cases:
        store = ks.buffer(np.full(expected.size + 1, -1))
        call(custom_output(store))
        same(store, np.append(expected, -1))


def test_a_sequence_is_not_taken_past_its_count():
    x, store = ks.empty((6, 4), "int16"), ks.empty(24, "int64")
    for call, message in [
        (lambda: ks.transform(ks.zip(x, ks.shuffle(1))), r"\(1,\), and input.zip.0 has \(6, 4\)"),
        (lambda: ks.transform(ks.zip(ks.counting(count=1), x)), r"has shape \(1,\), and"),
        (lambda: ks.transform(x, out=custom_output(store, 5)), r"\[5, 4\], and .* \[6, 4\]"),
        (lambda: ks.reduce(x, "sum", axis=1, out=custom_output(store, 5)), "count of 5, .* has 6"),
    ]:
        with pytest.raises(ks.InvalidError, match=message):
            call()


def test_no_segments_of_rows_sort_to_nothing():
    keys, moved = ks.sort(ks.empty((0, 5), "int16"), values=ks.empty((0, 5, 3), "float32"))
    assert (keys.shape, moved.shape) == ((0, 5), (0, 5, 3))


@many
@given(seeds)
def test_a_sort_along_any_axis_is_stable(seed):
    random = np.random.default_rng(seed)
    shape = draw_shape(random)
    x, values = draw_view(random, shape, "int16"), draw_view(random, shape, "float32")
    axis = random.choice([None, *range(-len(shape), len(shape))])
    order = np.argsort(x.host, axis, kind="stable")
    keys, moved = ks.sort(x, axis=axis, values=values)
    same(keys, np.take_along_axis(x.host, order, axis))
    same(moved, np.take_along_axis(values.host, order, axis))


@given(seeds)
def test_other_algorithms_take_all_items_in_c_order(seed):
    random = np.random.default_rng(seed)
    shape = draw_shape(random)
    x, flags = draw_view(random, shape, "int16"), draw_view(random, shape, "bool")
    same(ks.histogram(x, bins=5, low=0, high=50), np.histogram(x.host, 5, (0, 50))[0])
    chosen, count = ks.select(x, flags=flags)
    same(chosen[: int(count)], x.host[flags.host])
    steps = np.arange(0, 50, 7, "int16")
    same(ks.lower_bound(ks.buffer(steps), x), np.searchsorted(steps, x.host))


@pytest.mark.parametrize("length", [64, 96, 768, 1000, 4099, 40000])
@pytest.mark.parametrize("margin", [0, 3])
def test_long_rows_of_one_length_are_folded_whatever_their_alignment(configure, length, margin):
    configure(small_variants="off", chunk=4)
    random = np.random.default_rng(length)
    base = random.integers(0, 500, (7, length + margin)).astype("float32")
    base[1, -1] = base[2, margin] = 500
    base[3, length // 2 :] = np.nan
    x = View(base[:, margin:], base)
    same(ks.reduce(x, "argmax", axis=1), x.host.argmax(1))
    np.testing.assert_allclose(ks.reduce(x, "var", axis=1), x.host.var(1), rtol=1e-5)
    # What lies beside a row in its first and last strips must not win, even against infinity.
    base += 1
    base[5] = np.inf
    x = View(base[:, margin:], base)
    same(ks.reduce(x, "argmin", axis=1), x.host.argmin(1))


@pytest.mark.parametrize("seed", range(30))
def test_long_segments_in_short_runs_are_folded(configure, seed):
    configure(small_variants="off")
    random = np.random.default_rng(seed)
    run = random.choice([2, 3, 13, 20, 49, 343, 1025])
    runs = random.integers(1536, 4000) // run + 1
    step, margin = random.choice([1, 1, 1, 2, -1]), random.choice([0, 0, 3])
    shape = random.integers(1, 4), 2, runs + 1, random.integers(1, 4), run * abs(step) + margin
    base = random.integers(0, 50, shape).astype(random.choice(["float32", "uint8"]))
    host = base[:, 0, 1:, :, margin:][:, :: random.choice([1, -1]), :, ::step]
    x, axes = View(host, base), [(1, 3), (0, 1, 3), (0, 1, 2, 3)][random.integers(3)]
    segments = np.moveaxis(host, axes, range(-len(axes), 0))
    segments = segments.reshape(*segments.shape[: -len(axes)], -1)
    np.testing.assert_array_equal(ks.reduce(x, "sum", axis=axes), segments.sum(-1))
    np.testing.assert_array_equal(ks.reduce(x, "argmax", axis=axes), segments.argmax(-1))


@pytest.mark.parametrize("step", [2, -1, -3])
def test_long_segments_of_spaced_items_are_folded(configure, step):
    configure(small_variants="off", chunk=4)
    base = np.random.default_rng(5).integers(0, 500, (7, 6000)).astype("float32")
    host = base.reshape(-1)[::step].reshape(7, -1)
    same(ks.reduce(View(host, base), "argmax", axis=1), host.argmax(1))
    same(ks.reduce(View(host, base), "sum", axis=1), host.sum(1))


def test_one_item_or_none_is_broadcast_in_a_zip():
    x, add = ks.buffer([1, 2, 3]), ks.Op(expr="x.v0 + x.v1")
    assert ks.transform(ks.zip(x, ks.buffer([10])), add).tolist() == [11, 12, 13]
    assert ks.transform(ks.zip(ks.reduce(x, "sum"), x), add).tolist() == [7, 8, 9]
    assert ks.transform(ks.zip(x[:0], x[:1]), add).tolist() == []


@given(seeds)
def test_a_sequence_that_is_not_zipped_numbers_all_the_items(seed):
    random = np.random.default_rng(seed)
    shape = draw_shape(random, 2)
    x, flags = draw_view(random, shape, "int16"), draw_view(random, shape, "bool")
    chosen, count = ks.select(ks.counting(), flags=flags)
    same(chosen[: int(count)], np.flatnonzero(flags.host))
    axis = random.choice([None, *range(len(shape))])
    places = np.arange(x.host.size).reshape(shape)
    order = np.argsort(x.host, axis, kind="stable")
    same(ks.sort(x, axis=axis, values=ks.counting())[1], np.take_along_axis(places, order, axis))


def test_only_a_zip_repeats_an_array_along_the_axes_that_it_lacks():
    square, vector = ks.empty((4, 4), "int16"), ks.empty(4, "int16")
    for call in [
        lambda: ks.histogram(square, weights=vector, bins=2, low=0, high=1),
        lambda: ks.histogram(vector, weights=square, bins=2, low=0, high=1),
        lambda: ks.sort(square, values=vector),
        lambda: ks.select(vector, flags=square),
        lambda: ks.select(ks.counting(count=4), flags=square),
        lambda: ks.group_reduce(vector, "sum", keys=square),
    ]:
        with pytest.raises(ks.InvalidError, match=r"has shape \(4,\), and \w+ has \(4, 4\)"):
            call()


@pytest.mark.parametrize("fold", [ks.reduce_by_key, ks.group_reduce])
@pytest.mark.parametrize("width", [1, 2])
def test_a_fold_by_keys_takes_no_rows_of_any_width(fold, width):
    with pytest.raises(ks.InvalidError, match=rf"\(4, {width}\), and keys has \(4,\); .* no rows"):
        fold(ks.empty((4, width), "int16"), "sum", keys=ks.empty(4, "int16"))


@given(seeds)
def test_a_table_of_results_may_have_any_strides(seed):
    random = np.random.default_rng(seed)
    x = random.integers(0, 50, (random.integers(1, 5), 6)).astype("int16")
    greatest = np.sort(x)[:, :-4:-1]
    out = draw_view(random, greatest.shape, "int16", written=True)
    ks.top_k(ks.buffer(x.ravel()), 3, length=6, out=out)
    out.check(greatest)
    ends = np.stack([x.min(1), x.max(1)])
    out = draw_view(random, ends.shape, "float64", written=True)
    ks.quantile(ks.buffer(x.ravel()), [0, 1], length=6, out=out)
    out.check(ends)


def test_a_tuple_of_outputs_is_a_zip_of_them():
    out = ks.empty(2, "int64"), ks.empty(2, "int64")
    assert ks.reduce(ks.buffer([[1, 4], [3, 2]]), ["min", "max"], axis=0, out=out) is out
    assert [each.tolist() for each in out] == [[1, 2], [3, 4]]


def test_state_with_no_axes_is_a_scalar():
    x = ks.buffer([1, 3], "float32")
    share = ks.Op(expr="x / total", state={"total": ks.reduce(x, "sum")})
    same(ks.transform(x, share), np.float32([0.25, 0.75]))


def test_the_host_loop_moves_views_on(configure):
    configure(chunk=5)
    base = np.arange(7 * 9 * 4, dtype="int16").reshape(7, 9, 4)
    x = View(base[:, 1:, :3], base)
    same(ks.reduce(x, "sum", axis=2), x.host.sum(2, "int64"))
    same(ks.reduce(x, "sum", axis=1), x.host.sum(1, "int64"))
    same(ks.transform(x), x.host)


def test_a_shaped_plan_serves_every_layout():
    plan = ks.Plan("reduce", shaped=True, input="int16", op="sum")
    base = np.arange(24, dtype="int16").reshape(2, 3, 4)
    for host in base, base.T, base[:, ::2], base[0, 0]:
        same(plan(input=View(host, base), axis=0), host.sum(0, "int64"))


def test_a_warmed_shaped_spec_serves_every_layout_with_no_compiler(configure, tmp_path):
    configure(cache=str(tmp_path / "cache.db"))
    assert ks.Plan("transform", shaped=True, input="int8").warm() == 1
    configure(cache=str(tmp_path / "cache.db"), jit="off")
    base = np.arange(24, dtype="int8").reshape(2, 3, 4)
    for host in base, base.T, base[:, ::2], base[0, 0]:
        same(ks.transform(View(host, base)), host)


def test_shapes_that_do_not_fit_are_refused_with_the_shapes():
    x, cube, wrong = (ks.empty(shape, "int64") for shape in [(6, 4), (2, 3, 4), (3, 5)])
    base = np.zeros(4, "int64")
    repeated = View(np.broadcast_to(base, (6, 4)), base)
    rows = ks.Plan("reduce", input={"rows": "int64"}, op="sum")
    for call, message in [
        (lambda: ks.reduce(x, "sum", axis=2), r"axis: 2 is no axis of shape \(6, 4\)"),
        (
            lambda: ks.reduce(x, "sum", axis=(1, -1)),
            r"\(1, -1\) names axis 1 of shape \(6, 4\) twice",
        ),
        (lambda: ks.reduce(ks.reverse(x), "sum", axis=2), r"2 is no axis of shape \(n, 4\)"),
        (lambda: ks.sort(x, end_bit=8), "end_bit: only a sort of all the items"),
        (lambda: ks.argsort(x[0], length=2, end_bit=8), "segments take no window of bits"),
        (lambda: ks.reduce(x, "sum", axis=1.0), "axis: expected an integer"),
        (lambda: ks.sort(x, axis=(0, 1)), r"sort takes one axis of shape \(6, 4\), not 2"),
        (
            lambda: ks.reduce(cube, "sum", axis=0, out=wrong),
            r"\(3, 5\), and the result has \(3, 4\)",
        ),
        (lambda: ks.segmented_reduce(x, "sum", length=2, out=wrong), r"\(3, 5\), and .* \(3, 4\)"),
        (lambda: ks.transform(cube, out=x), r"\(6, 4\), and the result has \(2, 3, 4\)"),
        (
            lambda: ks.sort(x, out=ks.empty((6, 5), "int64")),
            r"\(6, 5\), and the result has \(6, 4\)",
        ),
        (lambda: ks.transform(ks.zip(cube, x)), r"\(6, 4\), and input.zip.0 has \(2, 3, 4\)"),
        (lambda: ks.sort(x, values=x[:1]), r"values: has shape \(1, 4\), and input has \(6, 4\)"),
        (lambda: ks.transform(x, out=repeated), r"\(6, 4\) and strides \(0, 8\); .* overlap"),
        (
            lambda: ks.reduce(x, "sum", axis=0, out=ks.reverse(ks.empty(4, "int64"))),
            r"\(4,\); a scatter or a reversal moves whole rows",
        ),
        (lambda: ks.reduce(ks.reverse(x), "sum", axis=1), "works only along axis 0"),
        (
            lambda: ks.segmented_sort(x, length=2),
            r"\(6, 4\), and here segmented_sort takes one dim",
        ),
        (lambda: ks.top_k(ks.empty((6, 1), "int64"), 1, length=2), r"\(6, 1\), and here top_k"),
        (lambda: ks.segmented_reduce(x, "sum", offsets=x), "positions have one dimension"),
        (
            lambda: rows(input=View(repeated.host.T, base)),
            r"\(4, 6\) and strides \(8, 0\), .*shaped",
        ),
    ]:
        with pytest.raises(ks.InvalidError, match=message):
            call()


@given(seeds)
def test_an_output_may_lie_in_the_gaps_of_its_input(seed):
    random = np.random.default_rng(seed)
    base = random.integers(0, 50, (6, 6, 6))
    cut, axis = random.integers(3, size=2)
    parts = [np.s_[:3, 3:, 2:5], np.s_[::2, 1::2, 4::-2]][random.integers(2)]
    x, out, overlapping = (View(base[(slice(None),) * cut + (part,)], base) for part in parts)
    for view in out, overlapping:
        view.share_memory_of(x)
    ks.scan(x, "sum", axis=axis, out=out)
    out.check(x.host.cumsum(axis))
    with pytest.raises(ks.InvalidError, match="output: overlaps input"):
        ks.scan(x, "sum", axis=axis, out=overlapping)


def test_an_output_that_is_its_input_transposed_is_refused():
    base = np.zeros((4, 4), "float32")
    x = View(base, base)
    turned = View(base.T, base)
    turned.share_memory_of(x)
    with pytest.raises(ks.InvalidError, match="output: overlaps input"):
        ks.transform(x, out=turned)


def test_sums_of_a_view_depend_on_its_address_only_modulo_16_bytes(configure):
    configure(small_variants="off")
    values = np.random.default_rng(5).normal(size=(20, 3000)).astype("float32")
    found = set()
    for start in 0, 4, 8, 12:
        base = np.zeros(values.size + 12, "float32")
        matrix = base[start : start + values.size].reshape(values.shape)
        matrix[...] = values
        found.add(ks.reduce(View(matrix[:, :2901], base), "sum", axis=1).numpy().tobytes())
    assert len(found) == 1


@pytest.mark.parametrize("margin", [0, 3])
@pytest.mark.parametrize(("length", "width"), [(30011, 3), (9001, 18), (2050, 70), (1500, 300)])
def test_long_columns_are_folded_once_and_in_order(configure, length, width, margin):
    configure(small_variants="off")
    shape = 3, length + margin, width + margin
    base = np.random.default_rng(width).integers(0, 5000, shape).astype("int16")
    x = View(base[:, margin:, margin:], base)
    same(ks.reduce(x, "argmax", axis=1), x.host.argmax(1))
    same(ks.reduce(x, "sum", axis=1), x.host.sum(1))
    first_large = ks.Op(expr="a < 4995 ? b : a")
    is_large = x.host >= 4995
    is_large[:, -1] = True
    expected = np.take_along_axis(x.host, is_large.argmax(1, keepdims=True), 1)[:, 0]
    same(ks.reduce(x, first_large, axis=1, empty=0), expected)
