/* Counts, and fails on request, the library's host allocations and driver calls. A test that
 * includes this is linked with --wrap, so the library itself has no hooks. It is for one thread. */
#ifndef TESTS_SUPPORT_INTERPOSE_H
#define TESTS_SUPPORT_INTERPOSE_H

#include <stdbool.h>
#include <stdint.h>

typedef enum call_kind { HOST_ALLOCATION, DRIVER_CALL } call_kind;

uint64_t calls_made(call_kind kind);

/* Fails the nth call from now, counting from 1; 0 fails none. Calls that only give something back
 * to the driver are passed over, since nothing could be done about their failure. */
void fail_call(call_kind kind, uint64_t n);

/* Whether the call chosen by fail_call has come. */
bool call_failed(void);

/* Calls are neither counted nor failed while this is on. */
void pause_interposing(bool paused);

/* The allocations, modules, streams, events and pools that were made and not given back. */
int64_t driver_objects(void);

/* Streams that are made while this is on get a driver with none of the optional calls. */
void use_old_driver(bool old);

#endif
