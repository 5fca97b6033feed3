#include "support/folder.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <sqlite3.h>

enum { CHILD_SECONDS = 240 };

static char *folder;

static int unlock_entry(const char *path, const struct stat *about, int kind) {
  (void)about;
  return kind == FTW_D ? chmod(path, 0700) : 0;
}

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *walk) {
  (void)about, (void)kind, (void)walk;
  return remove(path);
}

static void remove_folder(void *path) {
  ftw(path, unlock_entry, 8);
  nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
  free(path);
  folder = NULL;
}

const char *folder_path(const char *name) {
  if (!folder) {
    assert_non_null(folder = strdup("/tmp/kstitch-test-XXXXXX"));
    assert_non_null(mkdtemp(folder));
    release_later(remove_folder, folder);
  }
  size_t size = strlen(folder) + strlen(name) + 2;
  char *path = host_array(size);
  snprintf(path, size, "%s/%s", folder, name);
  return path;
}

const char *folder_write_bytes(const char *name, const void *data, size_t size) {
  const char *path = folder_path(name);
  FILE *file = fopen(path, "wb");
  assert_non_null(file);
  assert_int_equal(fwrite(data, 1, size, file), size);
  assert_int_equal(fclose(file), 0);
  return path;
}

const char *folder_write(const char *name, const char *text) {
  return folder_write_bytes(name, text, strlen(text));
}

const char *folder_copy(const char *name, const char *from) {
  size_t size = 0;
  const char *content = file_content(from, &size);
  return folder_write_bytes(name, content, size);
}

size_t file_size(const char *path) {
  struct stat about;
  assert_int_equal(stat(path, &about), 0);
  return (size_t)about.st_size;
}

char *file_content(const char *path, size_t *size) {
  size_t length = file_size(path);
  char *content = host_array(length + 1);
  FILE *file = fopen(path, "rb");
  assert_non_null(file);
  assert_int_equal(fread(content, 1, length, file), length);
  fclose(file);
  if (size) *size = length;
  return content;
}

static int keep_value(void *value, int count, char **texts, char **names) {
  (void)count, (void)names;
  if (!*(int64_t *)value && texts[0]) *(int64_t *)value = strtoll(texts[0], NULL, 10);
  return 0;
}

static sqlite3 *open_and_run(const char *path, const char *sql, int64_t *value) {
  sqlite3 *database = NULL;
  assert_int_equal(sqlite3_open(path, &database), SQLITE_OK);
  if (sqlite3_exec(database, sql, keep_value, value, NULL) != SQLITE_OK)
    fail_msg("%s: %s", sql, sqlite3_errmsg(database));
  return database;
}

int64_t file_sql(const char *path, const char *sql) {
  int64_t value = 0;
  sqlite3_close(open_and_run(path, sql, &value));
  return value;
}

static void close_database(void *database) { sqlite3_close(database); }

void file_lock(const char *path, const char *how) {
  char sql[32];
  snprintf(sql, sizeof sql, "BEGIN %s", how);
  release_later(close_database, open_and_run(path, sql, &(int64_t){0}));
}

pid_t start_child(bool (*work)(const void *argument), const void *argument) {
  pid_t child = fork();
  assert_true(child >= 0);
  if (child) return child;
  alarm(CHILD_SECONDS); /* a hang is a failure */
  _exit(!work(argument));
}

bool child_succeeds(pid_t child) {
  int status = 0;
  return waitpid(child, &status, 0) == child && status == 0;
}
