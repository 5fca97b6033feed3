/* The one way to a binary: key, memory, cache files, and on a miss stitch, compile and store. */
#ifndef KST_COMPILE_STORE_H
#define KST_COMPILE_STORE_H

#include "compile/compiler.h"

typedef struct kst_store kst_store;

/* Opens no file. */
kst_status kst_store_create(const kst_options *options, kst_store **store, kst_error *error);
void kst_store_free(kst_store *store);

/* Threads that ask for one new binary together share one compile. */
kst_status kst_store_get(kst_library *library, const kst_spec *spec, const kst_target *target,
                         int driver_version, const kst_binary **binary, kst_error *error);
void kst_store_release(kst_library *library, const kst_binary *binary);

#endif
