/* Memory and messages. Unlike the library, the command ends when memory runs out. */
#ifndef CLI_SUPPORT_H
#define CLI_SUPPORT_H

#include <stdbool.h>
#include <stdio.h>

#include <kstitch/kstitch.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF(position) __attribute__((format(printf, position, (position) + 1)))

enum { EXIT_USAGE = 2 };

/* Returns an allocation's result, unless that is NULL. */
void *must(void *allocation) __attribute__((returns_nonnull));

/* Makes room for item number `count` of an array that only this function has grown. */
void *grow(void *items, size_t count, size_t item_size);

/* A set of borrowed texts starts as NULL. Returns whether the text is new to it. */
bool set_add(void **set, const char *text);

/* Also frees any other tsearch tree that borrows its items. */
void set_free(void *set);

/* Released with free(). */
char *format_text(const char *format, ...) PRINTF(1);

/* Writes a line to standard error. Returns EXIT_FAILURE. */
int complain(const char *format, ...) PRINTF(1);

/* Fills the error with "file:line: ...", leaving out a line of 0. Returns false. */
bool refuse(kst_error *error, const char *file, size_t line, const char *format, ...) PRINTF(4);

#endif
