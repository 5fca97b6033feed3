/* Files in a temporary folder. It, and all that these return, live until device_release. */
#ifndef TESTS_SUPPORT_FOLDER_H
#define TESTS_SUPPORT_FOLDER_H

#include <sys/types.h>

#include "support/device.h"

const char *folder_path(const char *name);

/* These return the file's path. */
const char *folder_write_bytes(const char *name, const void *data, size_t size);
const char *folder_write(const char *name, const char *text);
const char *folder_copy(const char *name, const char *from);

/* With a NUL after it. `size` may be NULL. */
char *file_content(const char *path, size_t *size);
size_t file_size(const char *path);

/* Returns the first value of the first row, or 0. */
int64_t file_sql(const char *path, const char *sql);

/* Holds a lock on a database, as "IMMEDIATE" or "EXCLUSIVE" does, until device_release. */
void file_lock(const char *path, const char *how);

/* The child exits with 0 if `work` returns true. It must not assert. */
pid_t start_child(bool (*work)(const void *argument), const void *argument);
bool child_succeeds(pid_t child);

#endif
