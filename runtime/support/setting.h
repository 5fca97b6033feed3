/* Reading numbers and switches from settings, for options and specs alike. */
#ifndef KST_SUPPORT_SETTING_H
#define KST_SUPPORT_SETTING_H

#include <stdbool.h>

#include <kstitch/base.h>

kst_status kst_parse_number(const char *key, const char *text, uint64_t *number, kst_error *error);

/* Above 0. It may end in K, M or G, which are powers of 1,024, and in B or iB. */
kst_status kst_parse_size(const char *key, const char *text, uint64_t *bytes, kst_error *error);

/* true, on, yes or 1, and their opposites, in either case. */
kst_status kst_parse_switch(const char *key, const char *text, bool *on, kst_error *error);

#endif
