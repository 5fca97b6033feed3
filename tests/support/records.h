/* Numbered records whose bytes can be checked, and an SQLite whose I/O can be made to fail. */
#ifndef TESTS_SUPPORT_RECORDS_H
#define TESTS_SUPPORT_RECORDS_H

#include "cache/database.h"
#include "support/folder.h"

enum { RECORD_BYTES = 9000 }; /* so that a blob spans pages */

/* What the latest call below met. */
extern _Thread_local kst_database_fault record_fault;

/* A writable cache with a limit of 1 GiB. */
kst_database database_at(const char *path);

/* `mend` is passed on from record_fault, as the store does after a look-up. */
bool record_put(const kst_database *database, int number);
void records_put(const kst_database *database, int count);

/* Whether the record is there. Wrong bytes abort the process, so a child can call this. */
bool record_get(const kst_database *database, int number);

/* The number of rows, or -1 if the file or any row is damaged. */
int records_verify(const kst_database *database);

/* From now on SQLite's file operation or allocation number `first`, from 1, fails; so do the later
 * ones if `lasting`. A `first` of 0 ends that. */
void sqlite_fail(int first, bool lasting);
bool sqlite_failed(void);

/* Every write finds the disk full. */
void sqlite_fill_disk(bool full);

/* Before SQLite's first use. */
void sqlite_intercept(void);

#endif
