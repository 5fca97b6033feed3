/* Values of a stream's fault word, for host and device. */
enum kst_fault {
  KST_FAULT_NONE,
  KST_FAULT_OFFSETS_DECREASE,
  KST_FAULT_OFFSETS_OUTSIDE,
  KST_FAULT_INDEX_OUTSIDE,
  KST_FAULT_OUTPUT_FULL,
  KST_FAULT_TOO_MANY_ITEMS
};
