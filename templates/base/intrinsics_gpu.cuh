// All that the templates ask of the hardware. intrinsics_simulator.cuh offers the same names.

#define KST_DEVICE __device__ __forceinline__

// With this, a function that is out of line can be given the address of the slots. Where CUDA lacks
// it, a kernel that takes their address reads them from a copy, which is slower.
#if KST_ADDRESSES_SLOTS && __CUDA_ARCH__ >= 700 && __CUDACC_VER_MAJOR__ >= 12
#define KST_GRID_CONSTANT __grid_constant__
#else
#define KST_GRID_CONSTANT
#endif

// Every kernel takes its own parameters and the run's slots.
#define KST_KERNEL(name, threads, blocks_per_sm, parameters_type)                                  \
  extern "C" __global__ void __launch_bounds__(threads, blocks_per_sm)                             \
      name(const parameters_type parameters, const KST_GRID_CONSTANT kst::slots slots)

#if KST_HAS_KERNELS
namespace kst {

KST_DEVICE int thread_index() { return threadIdx.x; }
KST_DEVICE unsigned block_index() { return blockIdx.x; }
KST_DEVICE unsigned block_count() { return gridDim.x; }

// Every kernel begins with this, so that its launch can overlap the end of the one before.
KST_DEVICE void await_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// Ends the kernel and its CUDA context, and has the driver print the message. Only the first thread
// to come here fails, so that the message is printed once; the others return.
KST_DEVICE void fail_assertion(const char *message) {
  static unsigned failed;
  if (atomicExch(&failed, 1)) return;
  __assertfail(message, "kstitch", 0, "kstitch", 1);
  // The assembler would otherwise expect the call to return, and spill the caller's registers.
  asm volatile("trap;");
}

// The block's one object of this type, uninitialised.
template <class T>
KST_DEVICE T &shared() {
  __shared__ T storage;
  return storage;
}

// The same shared object, at an address that stays in a register. Left alone, the compiler works
// the address out again in every branch that uses it.
template <class T>
KST_DEVICE T &pinned(T &object) {
#if __CUDACC_VER_MAJOR__ >= 12
  unsigned address = (unsigned)__cvta_generic_to_shared(&object);
  asm("" : "+r"(address));
  return *(T *)__cvta_shared_to_generic(address);
#else
  return object;
#endif
}

// Every thread of the block, or every lane of the warp, must make the same call.
KST_DEVICE void sync_block() { __syncthreads(); }
KST_DEVICE void sync_warp() { __syncwarp(); }
KST_DEVICE unsigned ballot(bool vote) { return __ballot_sync(~0u, vote); }
KST_DEVICE unsigned shuffle_word(unsigned word, int lane) { return __shfl_sync(~0u, word, lane); }
KST_DEVICE unsigned shuffle_word_up(unsigned word, int by) { return __shfl_up_sync(~0u, word, by); }
KST_DEVICE unsigned shuffle_word_down(unsigned word, int by) {
  return __shfl_down_sync(~0u, word, by);
}

// The lanes whose lowest bits equal this lane's. A ballot for each is faster than the instruction
// for it. A multiplication inverts them on a unit that is otherwise idle; blockDim.y is a 1 that
// the compiler cannot fold.
template <int Bits>
KST_DEVICE unsigned match_bits(unsigned word) {
  unsigned same[Bits];
#pragma unroll
  for (int bit = 0; bit < Bits; bit++)
    asm volatile("{.reg .pred set; setp.ne.u32 set, %1, 0; vote.sync.ballot.b32 %0, set, -1;"
                 "@!set mad.lo.s32 %0, %0, %2, -1;}"
                 : "=r"(same[bit])
                 : "r"(word & 1 << bit), "r"(-(int)blockDim.y));
  unsigned peers = same[0] & same[1 - Bits % 2];
#pragma unroll
  for (int bit = 2 - Bits % 2; bit < Bits; bit += 2)
    asm("lop3.b32 %0, %0, %1, %2, 0x80;" : "+r"(peers) : "r"(same[bit]), "r"(same[bit + 1]));
  return peers;
}
KST_DEVICE unsigned match_byte(unsigned word) { return match_bits<8>(word); }

// One instruction each, to within a few units in the last place. Subnormal numbers count as 0.
KST_DEVICE float quick_reciprocal(float x) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
KST_DEVICE float quick_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

// The compiler cannot tell where an address that came out of assembly leads.
KST_DEVICE char *in_global_memory(char *address) {
#if __CUDA_ARCH__ >= 800 // and so a compiler that has these
  __builtin_assume(__isGlobal(address));
#endif
  return address;
}

// The same address, which the compiler will not work out again from its parts.
KST_DEVICE char *settled(char *address) {
#if __CUDA_ARCH__ >= 800
  asm("" : "+l"(address));
#endif
  return in_global_memory(address);
}

// address + i * stride in global memory, as the one instruction that the compiler would take apart.
KST_DEVICE char *strided(char *address, int i, int stride) {
  asm("{.reg .s32 low, high; mov.b64 {low, high}, %0; mad.lo.cc.s32 low, %1, %2, low;"
      "madc.hi.s32 high, %1, %2, high; mov.b64 %0, {low, high};}"
      : "+l"(address)
      : "r"(i), "r"(stride));
  return in_global_memory(address);
}

// An older NVRTC's PTX can stand in for the target's.
#define KST_COPIES_EARLY (KST_HAS_CP_ASYNC && __CUDA_ARCH__ >= 800)

// A copy from global to shared memory, which may still be under way until await_copies.
template <class T>
KST_DEVICE constexpr bool copies_early() {
  return KST_COPIES_EARLY && alignof(T) >= 4 && sizeof(T) <= 64;
}

template <class T>
KST_DEVICE void copy_early(T *to, const T *from) {
  if (!copies_early<T>()) return (void)(*to = *from);
#if KST_COPIES_EARLY
  constexpr int bytes = alignof(T) < 8 ? 4 : 8;
#pragma unroll
  for (int at = 0; at < sizeof(T); at += bytes)
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(
                     (unsigned)__cvta_generic_to_shared(to) + at),
                 "l"((const char *)from + at), "n"(bytes));
#endif
}

KST_DEVICE void await_copies() {
#if KST_COPIES_EARLY
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

// Orders this thread's earlier reads and writes before its later ones, for the whole device.
KST_DEVICE void fence() {
#if KST_HAS_INDEPENDENT_THREAD_SCHEDULING
  asm volatile("fence.acq_rel.gpu;" ::: "memory");
#else
  __threadfence();
#endif
}

// Reads what another block wrote in this launch: the L1 cache may hold an older value.
KST_DEVICE unsigned load_fresh(const unsigned *address) { return __ldcg(address); }

// Keeps the compiler from taking a word apart before this point. It emits no instruction.
KST_DEVICE void keep_whole(unsigned &word) { asm("" : "+r"(word)); }

// Reads four aligned words that will not be needed again.
KST_DEVICE void load_passing(const unsigned *from, unsigned *to) {
  uint4 words = __ldcs((const uint4 *)from);
  to[0] = words.x, to[1] = words.y, to[2] = words.z, to[3] = words.w;
}

// Asks for 16-byte aligned memory to be brought into L2. It never faults on the simulator.
KST_DEVICE void prefetch_bytes(const void *address, unsigned bytes) {
#if KST_HAS_BULK_COPY && __CUDA_ARCH__ >= 900 // an older NVRTC's PTX can stand in
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(address), "r"(bytes));
#endif
}

// Asks for the sector at an address in global memory to be brought into L2.
KST_DEVICE void prefetch_sector(const void *address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

// A 64-bit word that blocks share, read or written whole and in no order with other accesses.
template <class Word>
KST_DEVICE Word load_relaxed(const Word *address) {
  static_assert(sizeof(Word) == 8, "a relaxed access is 64 bits wide");
#if KST_HAS_INDEPENDENT_THREAD_SCHEDULING
  unsigned long long value;
  asm volatile("ld.relaxed.gpu.u64 %0, [%1];" : "=l"(value) : "l"(address) : "memory");
  return value;
#else
  return *(const volatile Word *)address;
#endif
}

template <class Word>
KST_DEVICE void store_relaxed(Word *address, unsigned long long value) {
  static_assert(sizeof(Word) == 8, "a relaxed access is 64 bits wide");
#if KST_HAS_INDEPENDENT_THREAD_SCHEDULING
  asm volatile("st.relaxed.gpu.u64 [%0], %1;" ::"l"(address), "l"(value) : "memory");
#else
  *(volatile Word *)address = value;
#endif
}

// Two such words in one access, aligned to 16 bytes. Each is whole, but they may not be together.
#if KST_HAS_INDEPENDENT_THREAD_SCHEDULING
#define KST_RELAXED ".relaxed.gpu.global.v2.u64 "
#else
#define KST_RELAXED ".volatile.global.v2.u64 "
#endif
KST_DEVICE void load_relaxed_pair(const unsigned long long *from, unsigned long long *to) {
  asm volatile("ld" KST_RELAXED "{%0, %1}, [%2];"
               : "=l"(to[0]), "=l"(to[1])
               : "l"(from)
               : "memory");
}
KST_DEVICE void store_relaxed_pair(unsigned long long *to, const unsigned long long *from) {
  asm volatile("st" KST_RELAXED "[%0], {%1, %2};" ::"l"(to), "l"(from[0]), "l"(from[1]) : "memory");
}
#undef KST_RELAXED

// The same for a 32-bit word.
KST_DEVICE unsigned load_relaxed(const unsigned *address) {
#if KST_HAS_INDEPENDENT_THREAD_SCHEDULING
  unsigned value;
  asm volatile("ld.relaxed.gpu.u32 %0, [%1];" : "=r"(value) : "l"(address) : "memory");
  return value;
#else
  return *(const volatile unsigned *)address;
#endif
}

KST_DEVICE void store_relaxed(unsigned *address, unsigned value) {
#if KST_HAS_INDEPENDENT_THREAD_SCHEDULING
  asm volatile("st.relaxed.gpu.u32 [%0], %1;" ::"l"(address), "r"(value) : "memory");
#else
  *(volatile unsigned *)address = value;
#endif
}

// Goes in every loop that waits for another block or warp, to let that one run.
KST_DEVICE void pause() {
#if KST_HAS_INDEPENDENT_THREAD_SCHEDULING
  __nanosleep(20);
#else
  __threadfence_block();
#endif
}

} // namespace kst
#endif
