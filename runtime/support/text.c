#include "support/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool reserve(kst_text *text, size_t extra) {
  size_t needed = text->length + extra + 1;
  if (!text->failed && needed > text->capacity) {
    char *grown = realloc(text->data, 2 * needed);
    text->failed = !grown;
    if (grown) {
      text->data = grown;
      text->capacity = 2 * needed;
    }
  }
  return !text->failed;
}

void kst_text_add_bytes(kst_text *text, const char *bytes, size_t length) {
  if (!reserve(text, length)) return;
  memcpy(text->data + text->length, bytes, length);
  text->length += length;
  text->data[text->length] = '\0';
}

void kst_text_add(kst_text *text, const char *string) {
  kst_text_add_bytes(text, string, strlen(string));
}

void kst_text_format(kst_text *text, const char *format, ...) {
  va_list values;
  va_start(values, format);
  size_t length = (size_t)vsnprintf(NULL, 0, format, values);
  va_end(values);
  if (!reserve(text, length)) return;
  va_start(values, format);
  vsnprintf(text->data + text->length, length + 1, format, values);
  va_end(values);
  text->length += length;
}

/* Returns the character's bytes, or 0 if they are not UTF-8. */
static size_t decode(const char *bytes, size_t length, uint32_t *point) {
  static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
  *point = (unsigned char)bytes[0];
  if (*point < 0x80) return 1;
  size_t size = *point >= 0xf0 ? 4 : *point >= 0xe0 ? 3 : 2;
  if (*point < 0xc0 || *point >= 0xf8 || size > length) return 0;
  *point &= 0x7fU >> size;
  for (size_t i = 1; i < size; i++) {
    if (((unsigned char)bytes[i] & 0xc0) != 0x80) return 0;
    *point = *point << 6 | ((unsigned char)bytes[i] & 0x3f);
  }
  bool surrogate = *point >= 0xd800 && *point < 0xe000;
  return *point < least[size] || *point > 0x10ffff || surrogate ? 0 : size;
}

size_t kst_utf8_prefix(const char *bytes, size_t length) {
  size_t at = 0, size = 0;
  uint32_t point = 0;
  while (at < length && (size = decode(bytes + at, length - at, &point))) at += size;
  return at;
}

void kst_utf8_mend(char *text) {
  for (size_t left = strlen(text); left > 0;) {
    size_t valid = kst_utf8_prefix(text, left);
    if (valid == left) return;
    text[valid] = '?';
    text += valid;
    left -= valid;
  }
}

/* YAML refuses these raw, or reads them as line breaks. */
static bool is_unprintable(uint32_t point) {
  return point < 0x20 || (point >= 0x7f && point < 0xa0) || point == 0x2028 || point == 0x2029 ||
         point == 0xfeff || point == 0xfffe || point == 0xffff;
}

void kst_text_add_json(kst_text *text, const char *string) {
  kst_text_add(text, "\"");
  for (const char *end = string + strlen(string); string < end;) {
    uint32_t point = 0;
    size_t size = decode(string, (size_t)(end - string), &point);
    if (!size)
      kst_text_add(text, "\\ufffd");
    else if (point == '\n')
      kst_text_add(text, "\\n");
    else if (point == '"' || point == '\\')
      kst_text_format(text, "\\%c", (char)point);
    else if (is_unprintable(point))
      kst_text_format(text, "\\u%04x", point);
    else
      kst_text_add_bytes(text, string, size);
    string += size ? size : 1;
  }
  kst_text_add(text, "\"");
}
