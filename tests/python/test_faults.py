"""Nobody reads a value from a run that met bad offsets or indices."""

import contextlib
import pickle

import numpy as np
import pytest

import kstitch as ks
from conftest import on_gpu, on_simulator, python
from producers import Interface

CAUSE = "segmented_reduce.* met offsets outside the input"


def bad_sums(**keywords):
    return ks.segmented_reduce(ks.buffer([1, 2, 3]), "sum", offsets=ks.buffer([0, 9]), **keywords)


def test_a_stream_reports_a_fault_once():
    bad_sums(stream=(stream := ks.Stream()))
    with pytest.raises(ks.FaultError, match=CAUSE):
        ks.synchronize()
    ks.synchronize(stream)


@pytest.mark.parametrize(
    "read",
    [
        ks.Buffer.tolist,
        float,
        np.asarray,
        pickle.dumps,
        lambda sums: sums[0],
        lambda sums: sums[:1].item(),
        lambda sums: sums.__dlpack__(stream=1),
        lambda sums: ks.scan(sums, "sum").tolist(),
        lambda sums: ks.reduce(ks.counting(count=3), "sum", init=sums).item(),
    ],
)
def test_every_read_of_a_faulted_buffer_raises(read):
    sums = bad_sums()
    for _ in range(3):
        with pytest.raises(ks.FaultError, match=CAUSE):
            read(sums)


def test_results_that_were_queued_behind_a_fault_raise_only_if_they_depend_on_it(deferred):
    x = ks.buffer([1, 2, 3])
    sums = bad_sums()
    derived, unrelated = ks.scan(sums, "sum", stream=ks.Stream()), ks.scan(x, "sum")
    with pytest.raises(ks.FaultError, match=CAUSE):
        derived.tolist()
    with pytest.raises(ks.FaultError, match=CAUSE):
        ks.synchronize()
    assert unrelated.tolist() == [1, 3, 6]


def test_a_faulted_buffer_can_be_written_again_or_read_as_it_is():
    x = ks.buffer([3, 1, 2])
    for remedy in ks.Buffer.clear_fault, lambda x: ks.transform(ks.buffer([1, 2, 3]), out=x):
        ks.segmented_sort(x, offsets=ks.buffer([0, 9]), out=x)
        with contextlib.suppress(ks.FaultError):
            ks.synchronize()
        with pytest.raises(ks.FaultError, match="segmented_sort"):
            x.tolist()
        remedy(x)
        assert sorted(x.tolist()) == [1, 2, 3]


def test_a_fault_spoils_state_that_is_written_beside_an_output_but_not_a_table():
    seen, table = ks.buffer([0]), ks.buffer([5, 6])
    note = ks.Op(expr="seen[0] = table[x & 1]", state={"seen": seen, "table": table})
    ks.transform(ks.gather(ks.buffer([1, 2]), ks.buffer([0, 9])), note)
    with contextlib.suppress(ks.FaultError):
        ks.synchronize()
    with pytest.raises(ks.FaultError, match="transform"):
        seen.tolist()
    assert table.tolist() == [5, 6]


@on_simulator
def test_the_call_itself_raises_for_another_librarys_array_on_the_simulator():
    x, index, lent = np.arange(10.0), np.array([1, -1, 10]), ks.empty(1, "int64")
    np.from_dlpack(lent)
    note = ks.Op(expr="seen[0] = x", state={"seen": np.zeros(1)})
    for call, cause in (
        (lambda: ks.transform(ks.gather(x, index)), "transform.* met a gather or scatter index"),
        (lambda: ks.for_each(ks.gather(x, index), note), "for_each"),
        (lambda: bad_sums(out=Interface([0])), CAUSE),
        (lambda: bad_sums(out=lent), CAUSE),
    ):
        with pytest.raises(ks.FaultError, match=cause):
            call()
    ks.synchronize()


@on_gpu
@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("ks.segmented_reduce(x, 'sum', offsets=index[:2])", "offsets outside the input"),
        ("ks.transform(ks.gather(x, index))", "a gather or scatter index"),
        ("ks.reduce(ks.gather(x.view(-1, 8), index), 'sum', axis=0)", "a gather or scatter index"),
        (
            "ks.reduce_by_index(x.view(-1, 8), 'sum', index=index, size=9)",
            "an `index` out of range",
        ),
    ],
)
def test_a_fault_in_a_tensor_fails_an_assertion_that_names_it(call, cause):
    pytest.importorskip("torch")
    code = f"""
        import os, torch
        os.dup2(1, 2)
        x = torch.ones(800_000, device="cuda")
        index = torch.zeros(100_000, dtype=torch.int64, device="cuda")
        index[1] = 900_000
        try:
            print("gave", {call}.sum().item())
        except (RuntimeError, ks.Error):
            print("failed", flush=True)
        os._exit(0)
    """
    output = python(code)
    assert f"a run met {cause}" in output
    assert "gave" not in output


def test_faults_can_be_reported_for_every_array(configure):
    configure(faults="report")
    bad_sums(out=Interface([0]))
    with pytest.raises(ks.FaultError, match=CAUSE):
        ks.synchronize()
    assert ks.reduce(ks.buffer([1, 2]), "sum").item() == 3
    with pytest.raises(ks.InvalidError, match='faults: expected "assert" or "report"'):
        configure(faults="ignore")
