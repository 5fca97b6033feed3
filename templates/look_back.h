/* What every single-pass kernel is told, for host and device. Each tile of a launch is a block. */
#ifndef KST_LOOK_BACK_H
#define KST_LOOK_BACK_H

typedef struct kst_pass {
  int64_t count;
  int64_t origin, end; /* of this launch's tiles; they start before 0 where that aligns the loads */
  uint64_t counters;
  uint64_t marks; /* counters that an earlier kernel of this epoch may fill: one for 32 positions */
  uint32_t epoch;
  uint8_t follows, followed; /* another launch, whose epoch is one less or one more */
} kst_pass;

/* The counters hold the ticket, and then nodes with a word for each 4 bytes of a summary: two
 * carries between launches, each tile's, and for each cluster one for all before it and one for
 * each of its groups. */
enum { KST_TICKET_WORDS = 16, KST_CARRY_NODES = 32, KST_GROUP_TILES = 32, KST_CLUSTER_GROUPS = 31 };

/* Staged items of that size are padded with so many more after each 2^KST_STAGE_SHIFT, so that
 * neither the lanes' strips nor consecutive items share a bank. */
#define KST_STAGE_SHIFT(size) ((size) <= 4 ? 5 : (size) <= 8 ? 4 : 3)
#define KST_STAGE_PADDING(size) ((size) > 32 ? 0 : (size) == 2 ? 2 : 1)

#endif
