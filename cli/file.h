/* Reading files as editors save them. */
#ifndef CLI_FILE_H
#define CLI_FILE_H

#include "support.h"

enum { MAX_FILE_MIB = 64 };

typedef struct bytes {
  char *data; /* with a NUL after `size` bytes; released with free() */
  size_t size;
} bytes;

bool file_read(const char *path, bytes *content, kst_error *error);

/* Takes UTF-8 or UTF-16, and gives UTF-8 with no byte-order mark. */
bool file_read_text(const char *path, bytes *content, kst_error *error);

/* The line, from 1, that holds the byte at `offset`. */
size_t line_at(const char *text, size_t offset);

#endif
