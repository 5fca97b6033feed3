/* YAML or JSON as a tree that knows its lines, with aliases and merge keys resolved. */
#ifndef CLI_DOCUMENT_H
#define CLI_DOCUMENT_H

#include "support.h"

enum { MAX_DEPTH = 200, MAX_ALIAS_WEIGHT = 1000000 };

typedef struct node_entry {
  const char *key; /* NULL in a list */
  size_t line;
  const struct node *value; /* aliases share nodes */
} entry;

typedef struct node {
  enum { SCALAR, LIST, MAP } kind;
  size_t line;
  char *text;   /* of a scalar */
  bool bare;    /* a scalar with no quotes */
  size_t count; /* of entries; a map's keys all differ */
  entry *entries;
  /* With aliases expanded: levels, or 0 until it is whole; and nodes, plus text in 64 bytes. */
  size_t height, weight;
  char *anchor;
  struct node *older; /* the document's list of what to free */
} node;

typedef struct document {
  const node *root;
  node *newest;
} document;

/* `text` is UTF-8, and `name` stands before each message. Free the document also if this fails. */
bool document_parse(document *parsed, const char *name, const char *text, kst_error *error);
void document_free(document *parsed);

/* NULL unless `map` is a map that has the key. */
const entry *node_find(const node *map, const char *key);

bool node_is_null(const node *value);

#endif
