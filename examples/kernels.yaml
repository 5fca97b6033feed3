# The kernels of a program that summarises sensor readings, one segment for each sensor.
#   kstitch warm examples/kernels.yaml --cache kernels.db
targets: [sm_62, sm_87, sm_90]

types:
  moments: {count: float32, mean: float32, squares: float32}

kernels:
  # A type's name alone is an array of that type.
  - name: peak
    algorithm: reduce
    input: int16
    op: max

  # State is declared here and given with each run, so a new limit needs no new kernel.
  - name: alarms_per_sensor
    algorithm: segmented_reduce
    input: {map: {of: float32, to: int32, expr: "fabsf(x) > limit", state: {limit: float32}}}
    offsets: int32
    output: int32
    op: sum

  # Windows may overlap. The operator keeps the later reading unless that is NaN.
  - name: latest_in_window
    algorithm: segmented_reduce
    input: float32
    begin: int64
    end: int64
    op: {expr: "b == b ? b : a"}

  # No offsets: each run gives one length for all segments.
  - name: variance_per_block
    algorithm: segmented_reduce
    input: {map: {of: float32, to: moments, expr: "moments{1, x, 0}"}}
    op: {name: pool, commutative: true, source: {file: pool_moments.cu}}
