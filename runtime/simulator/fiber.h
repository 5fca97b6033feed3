/* Stacks, and switches between them with no system call. One host thread uses them at a time. */
#ifndef KST_SIMULATOR_FIBER_H
#define KST_SIMULATOR_FIBER_H

#include <stddef.h>

/* A zeroed one stands for the host thread that switches away from it. */
typedef struct kst_fiber {
  void *stack_pointer;
  struct kst_fiber *next; /* for its owner's lists */
  void (*entry)(void);
  /* For the sanitizers. */
  const void *stack;
  size_t stack_size;
  void *fake_stack, *race_context;
} kst_fiber;

/* `entry` never returns. NULL if memory ran out. */
kst_fiber *kst_fiber_create(void (*entry)(void));

/* Abandons whatever the fiber was doing: its next run starts at its entry. */
void kst_fiber_restart(kst_fiber *fiber);

void kst_fiber_switch(kst_fiber *from, kst_fiber *to);

#endif
