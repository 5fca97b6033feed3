"""Cold compiles of a custom operator, beside NVIDIA's c.parallel through cuda.compute.

usage: compile.py LIBRARY [ALGORITHM...]

Each side compiles for sm_90 in a process of its own, with no cache; neither needs a GPU. The first
compile also loads the compiler; "next" is the median of three further operators.
"""

import ctypes
import importlib.util
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

EXPRESSIONS = ["a + b", "fmaxf(a, b)", "a * b", "fminf(a, b)"]

FOLD = {"input": "float32", "op.expr": "{}"}
PAIR = {"input.zip.a": "float32", "input.zip.b": "float32", "op.unpack": "true", "op.expr": "{}"}
RUNS = {"input": "float32", "keys": "float32"}
SHIFTED = {
    "input.map.of": "float32",
    "input.map.expr": "x + ({})",
    "input.map.state.a": "float32",
    "input.map.state.b": "float32",
}

# The settings, with {} for the expression, and the target: how many times faster than the peer.
CASES: dict[str, tuple[dict[str, str], int]] = {
    "reduce": (FOLD, 10),
    "segmented_reduce": (FOLD | {"offsets": "int32"}, 7),
    "segmented_reduce rows": ({"input.rows": "float32", "op.expr": "{}", "offsets": "int32"}, 7),
    "scan": (FOLD, 10),
    "unique": (RUNS | {"equal.expr": "{} < a"}, 10),
    "transform": (PAIR, 10),
    "histogram": (SHIFTED, 10),
    "lower_bound": ({"input": "float32", "values": "float32", "less.expr": "{} < a"}, 10),
    "sort by radix": (SHIFTED, 4),
    "sort by merging": ({"input": "float32", "less.expr": "{} < a"}, 4),
    "segmented_sort": (SHIFTED | {"offsets": "int32"}, 4),
}


class Setting(ctypes.Structure):
    _fields_ = (("key", ctypes.c_char_p), ("value", ctypes.c_char_p), ("size", ctypes.c_uint64))


class Placeholder:
    """An array that is never read. The peer's merge sort fails with its own ProxyArray."""

    def __init__(self, dtype: str) -> None:
        self.__cuda_array_interface__ = {
            "version": 3,
            "shape": (8,),
            "strides": None,
            "typestr": dtype,
            "data": (4096, False),
        }


def our_compiler(path: str, algorithm: str) -> Callable[[str], Callable[[], object]]:
    kstitch = ctypes.CDLL(path)

    def create(function: str, *arguments: object, more: tuple[object, ...] = ()) -> ctypes.c_void_p:
        handle, error = ctypes.c_void_p(), ctypes.create_string_buffer(4096)
        if getattr(kstitch, function)(*arguments, ctypes.byref(handle), *more, error):
            sys.exit(error.raw[256:].split(b"\0")[0].decode())
        return handle

    def settings(values: dict[str, str]) -> tuple[object, ctypes.c_size_t]:
        rows = [Setting(key.encode(), value.encode()) for key, value in values.items()]
        return (Setting * len(rows))(*rows), ctypes.c_size_t(len(rows))

    library = create("kst_library_create", *settings({"cache": "off"}))
    size = (ctypes.byref(ctypes.c_size_t()),)

    def prepare(expression: str) -> Callable[[], object]:
        spec = {key: text.format(expression) for key, text in CASES[algorithm][0].items()}
        given = settings(spec | {"algorithm": algorithm.split()[0]})
        return lambda: create(
            "kst_emit", library, create("kst_spec_create", *given), b"sm_90", b"cubin", more=size
        )

    return prepare


def peer_compiler(algorithm: str) -> Callable[[str], Callable[[], object]]:
    import numpy
    from cuda import compute
    from cuda.core import Program, ProgramOptions

    items, offsets = Placeholder("<f4"), Placeholder("<i4")
    init = numpy.zeros(1, "float32")
    keys = {"d_in_keys": items, "d_out_keys": items, "d_in_values": None, "d_out_values": None}
    ascending = compute.SortOrder.ASCENDING
    builders: dict[str, Callable[..., Any]] = {
        "reduce": lambda **given: compute.make_reduce_into(h_init=init, **given),
        "segmented_reduce": lambda **given: compute.make_segmented_reduce(
            start_offsets_in=offsets, end_offsets_in=offsets, h_init=init, **given
        ),
        "scan": compute.make_inclusive_scan,
        "unique": lambda d_in, d_out, op, **target: compute.make_unique_by_key(
            d_in_keys=d_in,
            d_in_items=d_in,
            d_out_keys=d_out,
            d_out_items=d_out,
            d_out_num_selected=offsets,
            op=op,
            **target,
        ),
        "transform": lambda d_in, **given: compute.make_binary_transform(
            d_in1=d_in, d_in2=d_in, **given
        ),
        "histogram": lambda d_in, d_out, op, **target: compute.make_histogram_even(
            d_samples=d_in,
            d_histogram=offsets,
            h_num_output_levels=numpy.array([9], "int32"),
            h_lower_level=init,
            h_upper_level=init + 1,
            num_samples=8,
            **target,
        ),
        "lower_bound": lambda d_in, d_out, op, **target: compute.make_lower_bound(
            d_data=d_in, d_values=d_in, d_out=Placeholder("<u8"), comp=op, **target
        ),
        "sort by radix": lambda d_in, d_out, op, **target: compute.make_radix_sort(
            **keys, order=ascending, **target
        ),
        "sort by merging": lambda d_in, d_out, op, **target: compute.make_merge_sort(
            **keys, op=op, **target
        ),
        "segmented_sort": lambda d_in, d_out, op, **target: compute.make_segmented_sort(
            **keys, start_offsets_in=offsets, end_offsets_in=offsets, order=ascending, **target
        ),
    }

    # The operator's own compile to LTO-IR, and the loading of NVRTC with it, are not counted.
    def prepare(expression: str) -> Callable[[], object]:
        source = f"""extern "C" __device__ void op(void *x, void *y, void *out) {{
            float a = *(float *)x, b = *(float *)y; *(float *)out = {expression}; }}"""
        options = ProgramOptions(
            arch="sm_90", relocatable_device_code=True, link_time_optimization=True
        )
        ltoir = bytes(Program(source, "c++", options).compile("ltoir").code)
        compute.clear_all_caches()  # a histogram takes no operator that could tell it apart
        op = compute.op.RawOp(ltoir=ltoir, name="op")
        return lambda: builders[algorithm.removesuffix(" rows")](
            d_in=items, d_out=items, op=op, compute_capability=90
        )

    return prepare


def time_side(side: str, algorithm: str) -> None:
    prepare = peer_compiler(algorithm) if side == "peer" else our_compiler(side, algorithm)
    times = []
    for expression in EXPRESSIONS:
        build = prepare(expression)
        start = time.perf_counter()
        build()
        times.append(1e3 * (time.perf_counter() - start))
    print(json.dumps([times[0], statistics.median(times[1:])]))


def time_in_process(side: str, algorithm: str) -> list[float]:
    command = [sys.executable, __file__, "--side", side, algorithm]
    environment = os.environ | {"CUDA_CACHE_DISABLE": "1"}
    done = subprocess.run(command, stdout=subprocess.PIPE, env=environment, check=False)
    return [float("nan")] * 2 if done.returncode else json.loads(done.stdout)


def main(library: str, *chosen: str) -> None:
    names = chosen or tuple(CASES)
    if not importlib.util.find_spec("cuda.compute"):
        print("cuda.compute is not installed, so the peer's times are missing")
    for name in names:
        first, later = time_in_process(library, name)
        peer_first, peer_later = time_in_process("peer", name)
        ratio, target = peer_later / later, CASES[name][1]
        print(
            f"{name:22} first {first:.0f} next {later:.0f} ms; c.parallel first {peer_first:.0f} "
            f"next {peer_later:.0f} ms; {ratio:.1f}x"
            + (f" (MISSES {target})" if ratio < target else ""),
            flush=True,
        )


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    if sys.argv[1] == "--side":
        time_side(*sys.argv[2:])
    else:
        main(*sys.argv[1:])
