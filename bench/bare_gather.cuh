// Reads the rows that `words` name and keeps nothing: what a bag costs before any folding.
// rows.py compiles it with PIECE, the widest vector that divides a row, and PIECES to a row.
extern "C" __global__ void bare_gather(const PIECE *table, const long *words, unsigned count,
                                       float *never) {
  constexpr int batch = 8;
  PIECE pieces[batch];
#pragma unroll
  for (int k = 0; k < batch; k++) {
    unsigned i = min((blockIdx.x * batch + k) * blockDim.x + threadIdx.x, count - 1);
    pieces[k] = table[words[i / PIECES] * PIECES + i % PIECES];
  }
  float sum = 0;
#pragma unroll
  for (int i = 0; i < sizeof pieces / sizeof sum; i++) sum += ((const float *)pieces)[i];
  // The table holds whole numbers, but the compiler cannot know.
  if (sum == 0.5f) *never = sum;
}
