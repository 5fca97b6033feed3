#include "support/threads.h"

#include <pthread.h>

enum { MAX_THREADS = 64 };

typedef struct worker {
  pthread_t thread;
  pthread_barrier_t *start;
  thread_work *work;
  void *shared;
  int index;
  bool succeeded;
} worker;

static void *run_worker(void *given) {
  worker *self = given;
  pthread_barrier_wait(self->start);
  self->succeeded = self->work(self->shared, self->index);
  if (!self->succeeded) print_error("thread %d failed: %s\n", self->index, error.message);
  return NULL;
}

void run_threads(int count, thread_work *work, void *shared) {
  assert_in_range(count, 1, MAX_THREADS);
  worker workers[MAX_THREADS];
  pthread_barrier_t start;
  pthread_barrier_init(&start, NULL, (unsigned)count);
  for (int i = 0; i < count; i++) {
    workers[i] = (worker){.start = &start, .work = work, .shared = shared, .index = i};
    assert_int_equal(pthread_create(&workers[i].thread, NULL, run_worker, &workers[i]), 0);
  }
  bool succeeded = true;
  for (int i = 0; i < count; i++) {
    pthread_join(workers[i].thread, NULL);
    succeeded &= workers[i].succeeded;
  }
  pthread_barrier_destroy(&start);
  assert_true(succeeded);
}
