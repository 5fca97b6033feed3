"""The mean and the variance of each segment in one pass, with a struct and an operator of our own.

It runs on the GPU, or with KSTITCH_DEVICE=sim on the simulator. A CuPy array or a PyTorch tensor
can stand wherever a buffer does here.
"""

import numpy as np

import kstitch as ks

MOMENTS = np.dtype([("count", "float64"), ("mean", "float64"), ("spread", "float64")])

MERGE = ks.Op(
    source="""
    moments merge(moments a, moments b) {
      double count = a.count + b.count, step = b.mean - a.mean, share = b.count / count;
      return {count, a.mean + step * share, a.spread + b.spread + step * step * a.count * share};
    }""",
    name="merge",
    types={"moments": MOMENTS},
)


def main() -> None:
    random = np.random.default_rng(1)
    offsets = np.cumsum([0, *random.integers(1, 500, 40)])
    values = random.normal(100, 3, offsets[-1]).astype("float32")

    means, variances = ks.segmented_reduce(
        ks.map(ks.buffer(values), ks.Op(expr="{1, x, 0}"), MOMENTS),
        MERGE,
        offsets=ks.buffer(offsets),
        finish=ks.Op(expr="{x.mean, x.spread / x.count}", to=[("m", "f8"), ("v", "f8")]),
        empty=(np.nan, np.nan),
        out=ks.zip("float64", "float64"),
    )

    segments = np.split(values.astype("float64"), offsets[1:-1])
    np.testing.assert_allclose(means, [segment.mean() for segment in segments])
    np.testing.assert_allclose(variances, [segment.var() for segment in segments])
    print(f"{len(means)} segments; the first has mean {means.tolist()[0]:.2f}")


if __name__ == "__main__":
    main()
