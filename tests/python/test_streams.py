"""The simulator runs each kernel at once, so order shows in the waits that are asked for."""

import sys
import time
import types
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

import kstitch as ks
from conftest import on_simulator
from kstitch import _arrays, _core, _streams
from producers import DLPack, Interface, Tensor, install_cupy


@pytest.fixture
def order(monkeypatch):
    """Notes each wait: the later stream, the earlier one, and how many runs came before it."""
    notes, wait = [], ks.Stream.wait

    def noting_wait(later, earlier):
        notes.append((later.handle, earlier.handle, ks.stats()["memory_hits"] - runs))
        wait(later, earlier)

    ks.reduce(ks.buffer([1], "int32"), "sum")
    runs = ks.stats()["memory_hits"]
    monkeypatch.setattr(ks.Stream, "wait", noting_wait)
    return notes


@on_simulator
@pytest.mark.parametrize("quick", [False, True])
def test_a_run_goes_on_the_current_stream_of_its_library(order, monkeypatch, quick):
    cupy, stream = install_cupy(monkeypatch), ks.Stream()
    x, y, default = cupy.array([1, 2], "int32"), cupy.array([0]), _streams.resolve(None, 0)
    if quick:  # as it is on a GPU, where the shape is not even read
        _core.remember(False, _arrays._read_cupy, cupy.cuda.get_current_stream, default)
        monkeypatch.delattr(y, "shape")
    ks.reduce(x, "sum", out=y)
    assert ks.reduce(x, "sum").stream is default
    cupy.current = types.SimpleNamespace(ptr=stream.handle)
    assert ks.reduce(x, "sum").stream is stream
    assert (order, y.memory.item()) == ([], 3)
    _core.forget()


def test_other_arrays_streams_come_before_the_run_and_follow_it(order):
    first, second = ks.Stream(), ks.Stream()
    ks.reduce(Interface([1], "int32", on=first), "sum", out=Interface([0], on=second))
    assert order == [(first.handle, second.handle, 0), (second.handle, first.handle, 1)]


def test_a_named_stream_is_followed_only_by_buffers(order):
    own, named = ks.Stream(), ks.Stream()
    ks.reduce(Interface([1], "int32", on=own), "sum", out=ks.empty(1, "int64"), stream=named)
    run = named.handle
    assert order == [(run, own.handle, 0), (run, 1, 0), (1, run, 1)]


def test_a_capture_waits_for_no_other_stream(order, monkeypatch):
    monkeypatch.setattr(_core, "stream_capturing", lambda stream: True)
    assert ks.reduce(ks.buffer([1], "int32"), "sum", stream=ks.Stream()).item() == 1
    assert order == []


def test_a_dlpack_producer_is_told_the_stream(order):
    x, named = DLPack([1], "int32"), ks.Stream()
    used = [ks.reduce(x, "sum", stream=given).stream.handle for given in (None, named)]
    assert x.asked == used == [1, named.handle]
    assert order == []


def test_a_stream_can_be_given_in_every_usual_form():
    stream, x = ks.Stream(), ks.buffer([1], "int32")
    forms = [{"ptr": stream.handle}, {"cuda_stream": stream.handle}]
    forms.append({"__cuda_stream__": stream.__cuda_stream__})
    for given in [stream, stream.handle, *[types.SimpleNamespace(**form) for form in forms]]:
        assert ks.reduce(x, "sum", stream=given).stream is stream
    for given in 0, 1, 2:
        assert ks.reduce(x, "sum", stream=given).item() == 1
    for given in "default", -1, True, 7:
        with pytest.raises(ks.Error, match="stream"):
            ks.reduce(x, "sum", stream=given)


def test_a_consumer_on_another_stream_follows_and_delays_the_free(monkeypatch):
    ks.trim()
    calls, consumer = [], ks.Stream()
    monkeypatch.setattr(_core, "cuda_stream_wait", lambda later, _: calls.append(later))
    monkeypatch.setattr(_core, "stream_drain_context", lambda _: calls.append("drain"))
    ks.empty(32 << 20, "uint8").__dlpack__(stream=1)
    assert calls == []
    ks.empty(32 << 20, "uint8").__dlpack__(stream=consumer.handle)
    assert calls == [consumer.handle, "drain"]
    whole = ks.empty(32 << 20, "uint8")
    for first in range(3):
        whole[first:][:4].__dlpack__(stream=consumer.handle)
    assert calls.count("drain") == 1
    del whole
    assert calls.count("drain") == 2


def test_arrays_live_until_their_run_is_over_and_no_longer(monkeypatch):
    stream = ks.Stream()
    x = Interface([1, 2], "int32", on=stream)
    alive = weakref.ref(x)
    with monkeypatch.context() as running:
        running.setattr(_core, "event_over", lambda event: False)
        ks.reduce(x, "sum")
        del x
        time.sleep(0.02)
        assert alive()
    for _ in range(2000):
        if not alive():
            break
        time.sleep(0.005)
    assert not alive()


def test_a_burst_of_calls_shares_events_and_leaks_nothing(monkeypatch):
    x, out, op = Interface([1, 2], "int32"), Interface([0]), ks.Op(expr="a + b")
    ks.reduce(x, op, out=out)
    ks.synchronize()
    before = [sys.getrefcount(item) for item in (x, out, op, op._settings)]
    events, create = [], _core.event_create
    monkeypatch.setattr(_core, "event_create", lambda stream: events.append(1) or create(stream))
    start = time.monotonic()
    for _ in range(300):
        ks.reduce(x, op, out=out, init=1)
        with pytest.raises(ks.InvalidError):
            ks.reduce(x, op, out=out, init=0.5)
    ks.synchronize()
    assert 1 <= len(events) <= 2 + (time.monotonic() - start) / 2e-3
    assert [sys.getrefcount(item) for item in (x, out, op, op._settings)] == before


def test_streams_that_nobody_holds_are_closed():
    held = ks.Stream()
    result = ks.reduce(ks.counting(count=4), "sum", stream=ks.Stream())
    made = [weakref.ref(ks.Stream()) for _ in range(40)]
    assert sum(stream() is not None for stream in made) <= 8
    assert {held, result.stream} <= set(_streams.table.values())
    assert result.item() == 6


def test_a_fault_is_raised_once_by_the_next_wait():
    x, stream = ks.buffer([1, 2, 3], "int32"), ks.Stream()
    ks.segmented_reduce(x, "sum", offsets=ks.buffer([0, 9]), stream=stream)
    with pytest.raises(ks.FaultError, match="offsets outside the input"):
        ks.synchronize()
    ks.synchronize(stream)


def test_threads_share_streams_and_buffers():
    x, streams = ks.buffer(range(1000), "int32"), [None, ks.Stream(), ks.Stream(), 2]

    def work(i):
        return ks.reduce(x, "sum", init=i, stream=streams[i % 4]).item()

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(64))) == [499500 + i for i in range(64)]


@on_simulator
def test_a_tensor_on_the_same_stream_as_the_last_is_read_in_c(monkeypatch):
    def read_slowly(tensor, stream):
        raise BufferError("read in Python")

    monkeypatch.setitem(_arrays.readers, Tensor, read_slowly)
    _core.remember(True, read_slowly, Tensor.exchange, _streams.resolve(None, 0))
    assert ks.reduce(Tensor([1, 2, 3]), "sum").item() == 6
    for other in Tensor([[1]]), Tensor([1], negated=True), Tensor([1], requires_grad=True):
        with pytest.raises(ks.InvalidError, match="read in Python"):
            ks.reduce(other, "sum")
    monkeypatch.setattr(Tensor, "current", ks.Stream().handle)
    with pytest.raises(ks.InvalidError, match="read in Python"):
        ks.reduce(Tensor([1]), "sum")
    _core.forget()
