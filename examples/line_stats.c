/* line_stats [FILE]: counts the characters and words of each line of a UTF-8 text file. Run it
 * twice, to see the compile and then the cache hit. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "example.h"

typedef struct line {
  int64_t characters, words;
  bool starts_in_word, ends_in_word;
} line;

static const char of_byte[] =
    "line of_byte(uint8 byte) {\n"
    "  bool counts = byte != '\\n' && byte != '\\r' && (byte & 0xc0) != 0x80;\n"
    "  bool in_word = byte > ' ';\n"
    "  return {counts, in_word, in_word, in_word};\n"
    "}\n";

/* A word that spans both pieces counts once, so their order matters. */
static const char join[] =
    "line join(line a, line b) {\n"
    "  int64 words = a.words + b.words - (a.ends_in_word && b.starts_in_word);\n"
    "  return {a.characters + b.characters, words, a.starts_in_word, b.ends_in_word};\n"
    "}\n";

static const kst_setting settings[] = {
    {"algorithm", "segmented_reduce"},
    {"types.line.characters", "int64"},
    {"types.line.words", "int64"},
    {"types.line.starts_in_word", "bool"},
    {"types.line.ends_in_word", "bool"},
    {"input.map.of", "uint8"},
    {"input.map.to", "line"},
    {"input.map.source", of_byte},
    {"input.map.name", "of_byte"},
    {"offsets", "int64"},
    {"op.source", join},
    {"op.name", "join"},
};

static const char *path = "docs/source.md";
static uint8_t *text;
static int64_t size, line_count, *offsets;
static line *lines;

static _Noreturn void give_up(const char *reason) {
  fprintf(stderr, "%s: %s\n", path, reason);
  exit(EXIT_FAILURE);
}

static void *resize(void *memory, size_t bytes) {
  memory = realloc(memory, bytes);
  if (!memory) give_up("it does not fit in memory");
  return memory;
}

static void read_text(void) {
  FILE *file = fopen(path, "rb");
  if (!file) give_up(strerror(errno));
  for (size_t room = 1 << 16; !text || (!feof(file) && !ferror(file)); room *= 2) {
    text = resize(text, room);
    size_t got = fread(text + size, 1, room - size, file);
    if (memchr(text + size, 0, got)) give_up("it is binary or UTF-16; save it as UTF-8 text");
    size += (int64_t)got;
  }
  if (ferror(file)) give_up(strerror(errno));
  fclose(file);
}

/* A line ends after LF, CRLF or CR, or with the file. */
static bool ends_line(int64_t i) {
  return i + 1 == size || text[i] == '\n' || (text[i] == '\r' && text[i + 1] != '\n');
}

static void find_lines(void) {
  int64_t start = size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0, most = 1;
  for (int64_t i = start; i < size; i++) most += ends_line(i);
  offsets = resize(NULL, most * sizeof *offsets);
  lines = resize(NULL, most * sizeof *lines);
  offsets[0] = start;
  for (int64_t i = start; i < size; i++)
    if (ends_line(i)) offsets[++line_count] = i + 1;
}

static bool is_right(int64_t index) {
  line expected = {0};
  for (int64_t i = offsets[index]; i < offsets[index + 1]; i++) {
    expected.characters += text[i] != '\n' && text[i] != '\r' && (text[i] & 0xc0) != 0x80;
    expected.words += text[i] > ' ' && !expected.ends_in_word;
    expected.ends_in_word = text[i] > ' ';
  }
  return expected.characters == lines[index].characters && expected.words == lines[index].words;
}

static double milliseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return 1e3 * (double)now.tv_sec + 1e-6 * (double)now.tv_nsec;
}

static void say_where_from(const char *target, double start) {
  static uint64_t compiles;
  kst_stats stats = {sizeof stats};
  check(kst_library_stats(library, &stats, &error));
  printf("Kernel for %s: %s in %.1f ms\n", target,
         stats.compiles > compiles ? "compiled" : "read from the cache", milliseconds() - start);
  compiles = stats.compiles;
}

int main(int count, char **words) {
  if (count > 1) path = words[1];
  if (count > 2) give_up("name one file only");
  read_text();
  find_lines();

  open_device();
  double start = milliseconds();
  make_plan(settings, COUNT(settings));
  say_where_from(device.target, start);
  if (device.simulated) { /* compiling for a GPU needs no GPU */
    start = milliseconds();
    kst_status status = kst_warm(library, kst_plan_spec(plan), "sm_90", NULL, &error);
    if (status == KST_NO_COMPILER || status == KST_COMPILE_FAILED) check(status);
    if (status == KST_OK)
      say_where_from("sm_90", start);
    else
      printf("Kernel for sm_90: not stored: %s\n", error.message);
  }

  const kst_argument arguments[] = {make_array("output", line_count, NULL),
                                    make_array("input.map.of", size, text),
                                    make_array("offsets", line_count + 1, offsets),
                                    {"empty", "line", &(line){0}}};
  check(kst_run(plan, stream, arguments, COUNT(arguments), &error));
  read_array(arguments[0], 0, line_count, lines);

  line total = {0};
  bool right = true;
  printf("\n%s\n%8s %11s %8s\n", path, "line", "characters", "words");
  for (int64_t i = 0; i < line_count; i++) {
    if (i < 10)
      printf("%8" PRId64 " %11" PRId64 " %8" PRId64 "\n", i + 1, lines[i].characters,
             lines[i].words);
    total.characters += lines[i].characters;
    total.words += lines[i].words;
    right &= is_right(i);
  }
  printf("In all: %" PRId64 " lines, %" PRId64 " characters, %" PRId64 " words\n", line_count,
         total.characters, total.words);
  free(text);
  free(offsets);
  free(lines);
  return finish(right);
}
