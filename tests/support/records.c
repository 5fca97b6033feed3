#include "support/records.h"

#include <stdlib.h>
#include <string.h>

#include <sqlite3.h>

_Thread_local kst_database_fault record_fault;

kst_database database_at(const char *path) {
  return (kst_database){.path = path, .limit = 1 << 30, .wait_ms = 60000, .writable = true};
}

static kst_record make_record(int number, unsigned char blob[RECORD_BYTES]) {
  uint64_t seed = (uint64_t)number;
  for (size_t i = 0; i < RECORD_BYTES; i += sizeof seed) {
    random_next(&seed);
    memcpy(blob + i, &seed, sizeof seed);
  }
  kst_record record = {{{0}},   "cubin", 12090, "sm_62",     "compiler",
                       "build", "{}",    blob,  RECORD_BYTES};
  memcpy(&record.key, blob, sizeof record.key);
  return record;
}

bool record_put(const kst_database *database, int number) {
  unsigned char blob[RECORD_BYTES];
  kst_record record = make_record(number, blob);
  bool mend = record_fault.damaged;
  record_fault = (kst_database_fault){0};
  return kst_database_put(database, &record, mend, &record_fault);
}

void records_put(const kst_database *database, int count) {
  for (int i = 0; i < count; i++)
    if (!record_put(database, i)) fail_msg("%s", record_fault.reason);
}

static bool compare(void *user, const kst_record *found) {
  kst_record *wanted = user;
  if (found->size != wanted->size || memcmp(found->blob, wanted->blob, found->size) != 0 ||
      strcmp(found->kind, wanted->kind) != 0 || found->version != wanted->version)
    abort();
  wanted->used = 1;
  return false;
}

bool record_get(const kst_database *database, int number) {
  unsigned char blob[RECORD_BYTES];
  kst_record wanted = make_record(number, blob);
  record_fault = (kst_database_fault){0};
  kst_database_get(database, &wanted.key, compare, &wanted, &record_fault);
  return wanted.used;
}

static bool count_whole(void *user, const kst_record *record) {
  *(int *)user = record->damaged ? -1 : *(int *)user + 1;
  return !record->damaged;
}

int records_verify(const kst_database *database) {
  int count = 0;
  record_fault = (kst_database_fault){0};
  return kst_database_scan(database, true, count_whole, &count, &record_fault) ? count : -1;
}

static struct {
  int calls, first;
  bool lasting, full;
  sqlite3_vfs system, *real_system;
  sqlite3_io_methods io, real_io;
  sqlite3_mem_methods memory, real_memory;
} shim;

static bool fails(void) {
  if (!shim.first) return false;
  return ++shim.calls == shim.first || (shim.lasting && shim.calls > shim.first);
}

void sqlite_fail(int first, bool lasting) {
  shim.calls = 0;
  shim.first = first;
  shim.lasting = lasting;
}

bool sqlite_failed(void) { return shim.calls >= shim.first; }
void sqlite_fill_disk(bool full) { shim.full = full; }

static int read_file(sqlite3_file *file, void *data, int size, sqlite3_int64 at) {
  return fails() ? SQLITE_IOERR_READ : shim.real_io.xRead(file, data, size, at);
}

static int write_file(sqlite3_file *file, const void *data, int size, sqlite3_int64 at) {
  return shim.full || fails() ? SQLITE_FULL : shim.real_io.xWrite(file, data, size, at);
}

static int truncate_file(sqlite3_file *file, sqlite3_int64 size) {
  return fails() ? SQLITE_IOERR_TRUNCATE : shim.real_io.xTruncate(file, size);
}

/* No test cuts the power, and waiting for the disk would make the sweeps slow. */
static int sync_file(sqlite3_file *file, int flags) {
  (void)file, (void)flags;
  return fails() ? SQLITE_IOERR_FSYNC : SQLITE_OK;
}

static int measure_file(sqlite3_file *file, sqlite3_int64 *size) {
  return fails() ? SQLITE_IOERR_FSTAT : shim.real_io.xFileSize(file, size);
}

static int lock_file(sqlite3_file *file, int level) {
  return fails() ? SQLITE_IOERR_LOCK : shim.real_io.xLock(file, level);
}

/* Journals take no locks, so they have methods of their own; those that they use are the same. */
static int open_file(sqlite3_vfs *system, const char *name, sqlite3_file *file, int flags,
                     int *granted) {
  (void)system;
  file->pMethods = NULL;
  if (fails()) return SQLITE_CANTOPEN;
  int result = shim.real_system->xOpen(shim.real_system, name, file, flags, granted);
  if (result != SQLITE_OK) return result;
  if (!shim.real_io.iVersion) {
    shim.io = shim.real_io = *file->pMethods;
    shim.io.xRead = read_file;
    shim.io.xWrite = write_file;
    shim.io.xTruncate = truncate_file;
    shim.io.xSync = sync_file;
    shim.io.xFileSize = measure_file;
    shim.io.xLock = lock_file;
  }
  static sqlite3_io_methods journal_io;
  if (!(flags & SQLITE_OPEN_MAIN_DB)) {
    journal_io = shim.io;
    journal_io.xClose = file->pMethods->xClose;
  }
  file->pMethods = flags & SQLITE_OPEN_MAIN_DB ? &shim.io : &journal_io;
  return SQLITE_OK;
}

static int delete_file(sqlite3_vfs *system, const char *name, int sync) {
  return fails() ? SQLITE_IOERR_DELETE : shim.real_system->xDelete(system, name, sync);
}

static void *allocate(int size) { return fails() ? NULL : shim.real_memory.xMalloc(size); }

static void *reallocate(void *old, int size) {
  return fails() ? NULL : shim.real_memory.xRealloc(old, size);
}

void sqlite_intercept(void) {
  sqlite3_config(SQLITE_CONFIG_GETMALLOC, &shim.real_memory);
  shim.memory = shim.real_memory;
  shim.memory.xMalloc = allocate;
  shim.memory.xRealloc = reallocate;
  if (sqlite3_config(SQLITE_CONFIG_MALLOC, &shim.memory) != SQLITE_OK) abort();
  shim.real_system = sqlite3_vfs_find(NULL);
  shim.system = *shim.real_system;
  shim.system.zName = "failing";
  shim.system.xOpen = open_file;
  shim.system.xDelete = delete_file;
  sqlite3_vfs_register(&shim.system, 1);
}
