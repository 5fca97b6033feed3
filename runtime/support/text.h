/* A growing string. A failed allocation sticks, so that writers check once, at the end. */
#ifndef KST_SUPPORT_TEXT_H
#define KST_SUPPORT_TEXT_H

#include <stdbool.h>

#include "support/error.h"

/* Starts zeroed. `data` is NUL-terminated once anything was added, and is released with free(). */
typedef struct kst_text {
  char *data;
  size_t length, capacity;
  bool failed;
} kst_text;

void kst_text_add_bytes(kst_text *text, const char *bytes, size_t length);
void kst_text_add(kst_text *text, const char *string);
void kst_text_format(kst_text *text, const char *format, ...) KST_PRINTF(2);

/* Adds UTF-8 in double quotes, escaped so that both JSON and YAML read it back. */
void kst_text_add_json(kst_text *text, const char *string);

/* The length of the longest prefix that is valid UTF-8. */
size_t kst_utf8_prefix(const char *bytes, size_t length);

/* Replaces what is not UTF-8 with '?'. Cutting a message short can split a character, and users'
 * names can hold any bytes. */
void kst_utf8_mend(char *text);

#endif
