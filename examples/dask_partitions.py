"""Reduces partitions on a Dask cluster whose workers share one warmed, read-only cache.

The plan is warmed once and pickled to the workers, which are not allowed to compile. Across
machines, put the file where all can read it, or in their image. It runs on the GPU, or with
KSTITCH_DEVICE=sim on the simulator.
"""

import tempfile
from pathlib import Path

import numpy as np
from distributed import Client, LocalCluster

import kstitch as ks

PARTITIONS, ITEMS = 8, 10_000


def load(index: int) -> np.ndarray:
    return np.random.default_rng(index).normal(size=ITEMS)


def reduce_partition(index: int, plan: ks.Plan) -> float:
    return float(plan(input=ks.buffer(load(index))))


def main() -> None:
    norm = ks.Plan("reduce", input="float64", op=ks.Op(expr="hypot(a, b)", commutative=True))
    with tempfile.TemporaryDirectory() as folder:
        cache = Path(folder, "kernels.db")
        ks.configure(cache=cache)
        norm.warm()  # or for the workers' targets, such as "sm_90", which needs no GPU here
        cache.chmod(0o444)

        with (
            LocalCluster(n_workers=2, host="127.0.0.1", dashboard_address=None) as cluster,
            Client(cluster) as client,
        ):
            client.run(ks.configure, cache="off", cache_readonly=cache, jit="off")
            norms = client.gather(client.map(reduce_partition, range(PARTITIONS), plan=norm))
            workers = client.run(ks.stats).values()
        total = float(norm(input=ks.buffer(norms)))

    np.testing.assert_allclose(total, np.linalg.norm([load(i) for i in range(PARTITIONS)]))
    compiles, hits = (sum(stats[name] for stats in workers) for name in ("compiles", "disk_hits"))
    print(f"norm {total:.4f}; the workers had {hits} disk hits and {compiles} compiles")
    assert hits > 0
    assert compiles == 0


if __name__ == "__main__":
    main()
