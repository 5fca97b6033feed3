/* Users' source, made safe to stand between the templates and other snippets. */
#ifndef KST_COMPILE_SNIPPET_H
#define KST_COMPILE_SNIPPET_H

#include "support/text.h"

/* Bytes with every header inlined, and the depth of includes and of conditions. */
enum { KST_MAX_SNIPPET_BYTES = 4 << 20, KST_MAX_SNIPPET_NESTING = 64 };

typedef struct kst_header {
  const char *name, *text;
} kst_header;

/* All of it is UTF-8 with LF line ends and no byte-order mark. */
typedef struct kst_snippet {
  const char *key;   /* the spec key, for errors */
  const char *label; /* the file name that compile errors give */
  const char *text;
  const kst_header *headers;
  size_t header_count;
} kst_snippet;

/* Adds the snippet under #line, with its headers inlined. What is added afterwards sees none of its
 * macros or pragmas. For source, `before` and `after` are "". For an expression they are the whole
 * function around it, and every header is included ahead of that function. */
kst_status kst_snippet_write(kst_text *out, const kst_snippet *snippet, const char *before,
                             const char *after, kst_error *error);

#endif
