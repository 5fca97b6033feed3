#include "file.h"

#include <errno.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>

/* In pieces, because a pipe has no size to ask for. */
bool file_read(const char *path, bytes *content, kst_error *error) {
  *content = (bytes){0};
  FILE *file = fopen(path, "rb");
  if (!file) return refuse(error, path, 0, "%s", strerror(errno));
  const size_t limit = (size_t)MAX_FILE_MIB << 20;
  for (size_t room = 1 << 16; !feof(file) && !ferror(file) && content->size <= limit; room *= 2) {
    if (room > limit) room = limit + 1;
    content->data = must(realloc(content->data, room + 1));
    content->size += fread(content->data + content->size, 1, room - content->size, file);
    content->data[content->size] = '\0';
  }
  int failure = ferror(file) ? errno : 0;
  fclose(file);
  if (!failure && content->size <= limit) return true;
  free(content->data);
  *content = (bytes){0};
  return failure ? refuse(error, path, 0, "%s", strerror(failure))
                 : refuse(error, path, 0, "larger than %d MiB; split it", MAX_FILE_MIB);
}

/* With no mark, UTF-16 shows by the zero half of its first character. */
static const char *wide_encoding(const bytes *content) {
  const char *data = content->data;
  if (content->size < 2) return NULL;
  if (!memcmp(data, "\xff\xfe", 2) || (data[0] && !data[1])) return "UTF-16LE";
  if (!memcmp(data, "\xfe\xff", 2) || (!data[0] && data[1])) return "UTF-16BE";
  return NULL;
}

static bool convert(bytes *content, const char *encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  if ((intptr_t)converter == -1) return false;
  size_t left = content->size, room = 2 * content->size;
  char *from = content->data, *converted = must(calloc(room + 1, 1)), *to = converted;
  bool whole = iconv(converter, &from, &left, &to, &room) != (size_t)-1;
  iconv_close(converter);
  free(content->data);
  *content = (bytes){converted, (size_t)(to - converted)};
  return whole;
}

bool file_read_text(const char *path, bytes *content, kst_error *error) {
  if (!file_read(path, content, error)) return false;
  const char *encoding = wide_encoding(content);
  if ((encoding && !convert(content, encoding)) || strlen(content->data) != content->size) {
    refuse(error, path, line_at(content->data, strlen(content->data)),
           "not text in UTF-8 or UTF-16; save it as UTF-8");
    free(content->data);
    *content = (bytes){0};
    return false;
  }
  if (!strncmp(content->data, "\xef\xbb\xbf", 3)) {
    content->size -= 3;
    memmove(content->data, content->data + 3, content->size + 1);
  }
  return true;
}

size_t line_at(const char *text, size_t offset) {
  size_t line = 1;
  for (size_t i = 0; i < offset; i++) line += text[i] == '\n';
  return line;
}
