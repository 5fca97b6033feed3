#include "algorithms/rows.h"

size_t kst_column_bytes(const kst_iterator *iterator) {
  size_t bytes = kst_iterator_is_rows(iterator) ? iterator->type->size : 0;
  for (const kst_iterator *part = iterator->of; part; part = part->next)
    bytes += kst_column_bytes(part);
  return bytes;
}

kst_row_layout kst_call_row_layout(const kst_call *call, int kernel) {
  uint64_t packs =
      kst_divide_up(call->width, kst_pack_columns(call->loaded->tuning.kernels[kernel].items));
  uint64_t panels = kst_divide_up(packs, 32);
  /* An even number of lanes keeps neighbouring panels out of each other's sectors. */
  uint64_t lanes = panels > 1 ? 2 * kst_divide_up(packs, 2 * panels) : packs, teams = 32 / lanes;
  return (kst_row_layout){(int64_t)call->width, (uint32_t)panels, (uint32_t)lanes, (uint32_t)teams,
                          (uint32_t)kst_divide_up(1 << 16, teams)};
}
