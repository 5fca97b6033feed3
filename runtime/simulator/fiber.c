#include "simulator/fiber.h"

#include <stdint.h>
#include <sys/mman.h>

/* A CUDA thread has at most 512 KiB of local memory. Untouched pages cost nothing. */
enum { STACK_BYTES = 640 << 10, GUARD_BYTES = 64 << 10 };

/* Weak, because a program may bring a sanitizer that this library was not built with. */
/* NOLINTBEGIN(bugprone-reserved-identifier) */
#define WEAK __attribute__((weak, visibility("default")))
WEAK void __sanitizer_start_switch_fiber(void **fake_stack, const void *stack, size_t size);
WEAK void __sanitizer_finish_switch_fiber(void *fake_stack, const void **stack, size_t *size);
WEAK void __asan_unpoison_memory_region(const volatile void *address, size_t size);
WEAK void *__tsan_get_current_fiber(void);
WEAK void *__tsan_create_fiber(unsigned flags);
WEAK void __tsan_switch_to_fiber(void *fiber, unsigned flags);
/* NOLINTEND(bugprone-reserved-identifier) */

/* Pushes the registers that a call must keep, changes stacks, and pops the other side's. */
void kst_fiber_jump(void **save, void *stack_pointer);
/* The outermost frame: calls the function in the frame's first word with the second. */
void kst_fiber_base(void);

#define FUNCTION(name, body)                                                                       \
  __asm__(".pushsection .text\n.p2align 4\n.globl " #name "\n.hidden " #name "\n.type " #name      \
          ", %function\n" #name ":\n" body ".size " #name ", .-" #name "\n.popsection\n")

#if defined(__x86_64__)
enum { FRAME_WORDS = 7, RETURN_WORD = 6 };
FUNCTION(kst_fiber_jump, "push %rbp; push %rbx; push %r15; push %r14; push %r13; push %r12\n"
                         "mov %rsp, (%rdi); mov %rsi, %rsp\n"
                         "pop %r12; pop %r13; pop %r14; pop %r15; pop %rbx; pop %rbp; ret\n");
FUNCTION(kst_fiber_base, ".cfi_startproc; .cfi_undefined rip\n"
                         "mov %r13, %rdi; call *%r12; ud2; .cfi_endproc\n");
#elif defined(__aarch64__)
enum { FRAME_WORDS = 20, RETURN_WORD = 11 };
#define PAIRS(move)                                                                                \
  move " x19, x20, [sp]\n" move " x21, x22, [sp, 16]\n" move " x23, x24, [sp, 32]\n" move          \
       " x25, x26, [sp, 48]\n" move " x27, x28, [sp, 64]\n" move " x29, x30, [sp, 80]\n" move      \
       " d8, d9, [sp, 96]\n" move " d10, d11, [sp, 112]\n" move " d12, d13, [sp, 128]\n" move      \
       " d14, d15, [sp, 144]\n"
#define SAVE "sub sp, sp, 160\n" PAIRS("stp")
#define RESTORE PAIRS("ldp") "add sp, sp, 160\n"
FUNCTION(kst_fiber_jump, SAVE "mov x2, sp; str x2, [x0]; mov sp, x1\n" RESTORE "ret\n");
FUNCTION(kst_fiber_base, ".cfi_startproc; .cfi_undefined x30\n"
                         "mov x0, x20; blr x19; brk 0; .cfi_endproc\n");
#else
#error "The simulator's fibers are written for x86-64 and AArch64."
#endif

static kst_fiber *left; /* by the switch that is under way */

static void arrive(kst_fiber *fiber) {
  if (__sanitizer_finish_switch_fiber)
    __sanitizer_finish_switch_fiber(fiber->fake_stack, &left->stack, &left->stack_size);
}

static void begin(kst_fiber *fiber) {
  arrive(fiber);
  fiber->entry();
}

void kst_fiber_switch(kst_fiber *from, kst_fiber *to) {
  left = from;
  if (__sanitizer_start_switch_fiber)
    __sanitizer_start_switch_fiber(&from->fake_stack, to->stack, to->stack_size);
  void **save = &from->stack_pointer, *stack_pointer = to->stack_pointer;
  if (from->race_context != to->race_context) {
    from->race_context = __tsan_get_current_fiber();
    __tsan_switch_to_fiber(to->race_context, 0);
  }
  kst_fiber_jump(save, stack_pointer);
  arrive(from);
}

void kst_fiber_restart(kst_fiber *fiber) {
  if (__asan_unpoison_memory_region && fiber->stack_pointer)
    __asan_unpoison_memory_region(fiber->stack_pointer,
                                  (size_t)((char *)fiber - (char *)fiber->stack_pointer));
  uintptr_t *frame = (uintptr_t *)fiber - FRAME_WORDS;
  for (int i = 0; i < FRAME_WORDS; i++) frame[i] = 0;
  frame[0] = (uintptr_t)begin;
  frame[1] = (uintptr_t)fiber;
  frame[RETURN_WORD] = (uintptr_t)kst_fiber_base;
  fiber->stack_pointer = frame;
}

kst_fiber *kst_fiber_create(void (*entry)(void)) {
  /* To ThreadSanitizer all fibers are one thread: it could not afford thousands. */
  static void *race_context;
  if (__tsan_create_fiber && !race_context) race_context = __tsan_create_fiber(0);

  char *guard = mmap(NULL, GUARD_BYTES + STACK_BYTES, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (guard == MAP_FAILED) return NULL;
  if (mprotect(guard, GUARD_BYTES, PROT_NONE) != 0) {
    munmap(guard, GUARD_BYTES + STACK_BYTES);
    return NULL;
  }
  /* The fiber lies above its stack. Staggered tops keep a warp's frames in different cache sets. */
  static size_t made;
  char *stack = guard + GUARD_BYTES;
  kst_fiber *fiber = (kst_fiber *)(stack + STACK_BYTES - 64 - made++ * 448 % 4096);
  *fiber = (kst_fiber){
      .entry = entry, .stack = stack, .stack_size = STACK_BYTES, .race_context = race_context};
  kst_fiber_restart(fiber);
  return fiber;
}
