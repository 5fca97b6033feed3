// What CUDA code takes for granted. Plain CUDA, so NVRTC takes it too.

__constant__ int table[2] = {4, 5};

__host__ __device__ __noinline__ int sum(const int *__restrict__ values) {
  int total = 0;
#pragma unroll 2
  for (int i = 0; i < 2; i++) total += __ldg(values + i);
  return total;
}

__device__ __forceinline__ bool near(double value, double expected) {
  return fabs(value - expected) < 1e-6;
}

__device__ void check_language(int *global) {
  struct __align__(32) aligned {
    char byte;
  };
  static_assert(alignof(aligned) == 32 && alignof(float2) == 8 && alignof(uchar4) == 4 &&
                    alignof(int4) == 16 && alignof(double2) == 16 && sizeof(float3) == 12,
                "");
  memcpy(global, table, sizeof table);
  assert(sum(global) == 9 && make_int4(1, 2, 3, 4).w == 4);
  assert(threadIdx.x == 0 && blockDim.x == 1 && gridDim.y == 1);
  assert(global[0] + 2147483647 < global[0]);
}

__device__ void check_mathematics() {
  static_assert(sizeof(sqrt(1.f)) == 4 && sizeof(pow(1.f, 2)) == 4 && sizeof(abs(1.f)) == 4 &&
                    sizeof(max(1.f, 1.)) == 8 && sizeof(rsqrt(1.f)) == 4,
                "");
  volatile float two = 2;
  float sine, cosine, not_a_number = nanf("");
  sincosf(two, &sine, &cosine);
  assert(near(sine, 0.9092974) && near(cosine, -0.4161468) && near(__expf(two), 7.389056));
  assert(near(rsqrtf(two), 0.7071068) && __fdividef(1, two) == 0.5f &&
         near(normcdf(1.), 0.8413447));
  assert(sinpif(two) == 0 && cospif(two + 0.5f) == 0 && cospi(3.) == -1 && sinpi(-2.5) == -1);
  assert(min(not_a_number, 1.f) == 1 && max(1.f, not_a_number) == 1 && max(-1, 1u) == ~0u);
  assert(min(-1L, 1L) == -1 && abs(-2.5) == 2.5 && abs(-3LL) == 3);
  assert(isnan(not_a_number) && isinf(1 / (two - 2)) && !isfinite(1 / (two - 2)) && signbit(-0.));
  assert(__saturatef(not_a_number) == 0 && __saturatef(two) == 1);
  assert(__float2int_rn(2.5f) == 2 && __float2int_rd(-0.5f) == -1 && __float2uint_ru(0.1f) == 1);
  assert(__float2int_rz(3e9f) == 2147483647 && __double2ull_rz(-1) == 0);
}

__device__ void check_bits() {
  assert(__popc(0xf0f) == 8 && __popcll(~0ull) == 64 && __ffs(0) == 0 && __ffsll(1LL << 40) == 41);
  assert(__clz(0) == 32 && __clz(1) == 31 && __clzll(0) == 64 && __clzll(-1) == 0);
  assert(__brev(0x80000003) == 0xc0000001 && __brevll(6) == 3ull << 61);
  assert(__funnelshift_l(0xa0000000, 1, 36) == 0x1a && __funnelshift_l(1, 2, 32) == 2);
  assert(__funnelshift_r(0x10, 0xb, 4) == 0xb0000001 && __funnelshift_rc(1, 2, 99) == 2);
  assert(__byte_perm(0x33221100, 0x77665544, 0x0617) == 0x00661177);
  assert(__umulhi(~0u, 16) == 15 && __mulhi(-1, 1) == -1 && __umul64hi(~0ull, 16) == 15);
  assert(__mul24(0x1ffffff, 3) == -3 && __umul24(0x1000002, 3) == 6);
  assert(__float_as_uint(-1) == 0xbf800000 && __int_as_float(0x40000000) == 2);
  assert(__double_as_longlong(2) == 1LL << 62 && __hiloint2double(__double2hiint(1.5), 0) == 1.5);
}

__device__ void check_atomics(int *global) {
  unsigned *word = (unsigned *)global;
  memset(global, 0, 8);
  assert(atomicSub(global, 3) == 0 && atomicMax(global, -5) == -3 && atomicMin(global, -5) == -3);
  assert(atomicCAS(global, 0, 1) == -5 && atomicCAS(global, -5, 6) == -5);
  assert(atomicAnd(word, 3) == 6 && atomicOr(word, 9) == 2 && atomicXor(word, 10) == 11);
  assert(atomicInc(word, 2) == 1 && atomicInc(word, 2) == 2 && atomicDec(word, 7) == 0);
  assert(atomicExch(word, 0) == 7 && atomicAdd((float *)global, 1.5f) == 0);
  assert(*(float *)global == 1.5f);
}

__device__ void check_all(int *global) {
  check_language(global);
  check_mathematics();
  check_bits();
  check_atomics(global);
  global[1] = 42;
}
