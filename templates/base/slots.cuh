// A run's slots, as a kernel reads them, and the report of a fault.
#include "templates/base/fault.h"
#include "templates/base/slots.h"

namespace kst {

struct slots {
  // Pointers, since the compiler then knows that those read from here lead to global memory.
  char *word[KST_SLOT_WORDS];
  uint64 label; // fault.h gives its bits
};

template <class T, int At>
KST_DEVICE const T &slot(const slots &s) {
  return *(const T *)((const char *)&s + At);
}

#if KST_HAS_KERNELS
// A table compiles sooner than a choice among the texts does.
KST_DEVICE const char *describe(kst_fault fault) {
#define KST_FAULT_TEXT(name, cause) "a run met " cause,
  static const char texts[][128] = {"", KST_FAULT_LIST(KST_FAULT_TEXT)};
  return texts[fault];
#undef KST_FAULT_TEXT
}

// A gather reports from inside a kernel's loops. If a thread could end there, the assembler would
// not trust warps to stay converged, and the loops would be up to an eighth slower. So a program
// that gathers fails its assertions when the kernel ends. That ends the context too, so nothing
// need clear the fault.
#if KST_GATHERS && !KST_SIMULATOR
static __device__ kst_fault pending_fault;

KST_DEVICE void assert_fault(kst_fault fault) { pending_fault = fault; }
KST_DEVICE void assert_pending_fault(const slots &s) {
  if (s.label & KST_LABEL_ASSERTS && pending_fault) fail_assertion(describe(pending_fault));
}
#else
KST_DEVICE void assert_fault(kst_fault fault) { fail_assertion(describe(fault)); }
KST_DEVICE void assert_pending_fault(const slots &) {}
#endif

// This can return, and the kernel must then go on with no stray access.
KST_DEVICE void report(const slots &s, kst_fault fault) {
#if KST_SIMULATOR
  assert(s.label & KST_LABEL_PRESENT); // else kst_spec_may_fault has overlooked this fault
#endif
  volatile uint64 *word = (volatile uint64 *)s.word[0];
  // The earliest run's fault is kept, because later runs may have read that run's output.
  if (!*word) *word = s.label | fault;
  if (s.label & KST_LABEL_ASSERTS) assert_fault(fault);
}
#endif

} // namespace kst
