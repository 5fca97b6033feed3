/* Opening NVRTC or nvJitLink so that it leaves its host process alone. */
#ifndef KST_COMPILE_TOOL_H
#define KST_COMPILE_TOOL_H

#include <limits.h>

#include "support/text.h"

/* The first member of each tool's own struct. A tool stays open as long as the process lives. */
typedef struct kst_tool {
  struct kst_tool *next;
  const struct kst_tool_kind *kind;
  void *handle;
  char path[PATH_MAX];
  char build_id[48];
  int version; /* 1000 * major + 10 * minor */
} kst_tool;

typedef struct kst_tool_kind {
  size_t size; /* of the struct that starts with a kst_tool */
  /* Fills the rest of that struct, and the version. */
  kst_status (*bind)(kst_tool *tool, kst_error *error);
} kst_tool_kind;

/* The two numbers for "%d.%d". */
#define KST_VERSION_PARTS(version) (version) / 1000, (version) % 1000 / 10

/* Only on the compile thread. A file that is not such a tool gives KST_NO_COMPILER. */
kst_status kst_tool_open(const kst_tool_kind *kind, const char *path, kst_tool **tool,
                         kst_error *error);

/* Adds one of a tool's outputs to `out`, through the pair of calls that each has for it. Returns
 * the tool's own result; running out of memory shows in `out`. */
int kst_tool_read(int (*get_size)(void *, size_t *), int (*get)(void *, char *), void *handle,
                  kst_text *out);

#endif
