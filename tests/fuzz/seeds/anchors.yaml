x-base: &base {algorithm: reduce, options: {fast_math: yes}}
types:
  inner: {bits: "uint8[3]", wide: {type: float64, offset: 8}, sizeof: 16}
  outer: {<<: {first: inner}, second: complex64}
targets: SM_62, 9.0
kernels:
- <<: [*base]
  input: &pairs {zip: [{reverse: outer}, {gather: {of: float16, index: {counting: int64}}}]}
  op:
    name: f
    headers: {a.h: "#pragma once\r\n"}
    state: {table: {array: inner}}
    source: >
      #include "a.h"
- {<<: *base, input: {map: {of: *pairs, to: int8, ltoir: ed434e7f, name: g}}, op: argmin}
