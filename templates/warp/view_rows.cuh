// A view across rows. An item's position in what is viewed is the sum of its row's and its
// column's, so a lane locates each of its rows and columns once.
#include "templates/iterators/view.cuh"
#include "templates/warp/rows.cuh"

namespace kst {

// As `locate_each`. The rows or the columns are often one axis, which needs no loop.
template <int N, class Distance>
KST_DEVICE void locate_in_group(const kst_view_slot &given, int axis, int64 first,
                                Distance distance, unsigned wanted, int64 (&offsets)[N]) {
  const bool has_further_axes = given.axes[axis].inverse;
  if (has_further_axes) return locate_each(given, axis, first, distance, wanted, offsets);
  const uint64 stride = given.axes[axis].stride;
  KST_EACH(k, N) offsets[k] = first * stride + distance(k) * stride;
}

template <class T, int At, class Of>
struct across<rows<view<T, At, Of>>> {
  using flat = view<T, At, Of>;

  template <int N>
  static KST_DEVICE void locate_rows(const kst_view_slot &given, const spaced_rows<N> &row,
                                     int64 (&offsets)[N]) {
    auto distance = [&](int k) -> unsigned { return row[k] - row.origin; };
    locate_in_group(given, 0, given.base + row.origin, distance, strip<N>::all, offsets);
  }
  template <int N>
  static KST_DEVICE void locate_rows(const kst_view_slot &given, const listed_rows<N> &row,
                                     int64 (&offsets)[N]) {
    auto distance = [&](int k) -> uint64 { return row[k]; };
    locate_in_group(given, 0, given.base, distance, strip<N>::all, offsets);
  }

  template <int N>
  static KST_DEVICE void locate_columns(const kst_view_slot &given, const columns &at,
                                        int64 (&offsets)[N]) {
    auto distance = [](int c) -> unsigned { return c; };
    const unsigned live = N == 1 ? 1 : strip<N>::below(at.count);
    locate_in_group(given, given.first_column_axis, at.first, distance, live, offsets);
  }

  // The width is then a multiple of the pack, so all of the lane's columns are live.
  template <class Strip>
  static KST_DEVICE bool is_wide(const slots &s) {
    return Of::vector > 1 && Strip::items > 1 && flat::given(s).column_vector >= Strip::items;
  }
  static KST_DEVICE char *first_column(const slots &s, const columns &at) {
    const kst_view_slot &given = flat::given(s);
    const int64 offset = locate_in_view(given, given.first_column_axis, at.first).offset;
    return flat::address((Of *)nullptr, s, offset);
  }

  // The rows that are not live repeat a live one, so a sequence is asked only for real items.
  template <class Rows, class Strip>
  static KST_DEVICE void load(const slots &s, const Rows &row, const columns &at,
                              chunked<T, Strip> *xs) {
    using both = chunked<T, Strip>;
    int64 row_offsets[Rows::count];
    locate_rows(flat::given(s), row, row_offsets);
    KST_EACH(k, Rows::count) xs[k] = {};
    if (is_wide<Strip>(s)) {
      const char *column = first_column(s, at);
      KST_EACH(k, Rows::count) {
        auto from = (const chunk<both::bytes> *)(column + row_offsets[k] * sizeof(T));
        KST_EACH(c, both::count) xs[k].part[c] = from[c];
      }
      return;
    }
    int64 column_offsets[Strip::items];
    locate_columns(flat::given(s), at, column_offsets);
    KST_EACH(c, Strip::items) if (c == 0 || c < at.count) {
      const int64 column = flat::given(s).origin + column_offsets[c];
      KST_EACH(k, Rows::count) xs[k].item[c] = Of::read(s, column + row_offsets[k]);
    }
  }

  template <class Strip>
  static KST_DEVICE void store(const slots &s, int64 row, const columns &at,
                               const chunked<T, Strip> &x) {
    using both = chunked<T, Strip>;
    const kst_view_slot &given = flat::given(s);
    const int64 row_offset = locate_in_view(given, 0, given.base + row).offset;
    if (is_wide<Strip>(s)) {
      auto to = (chunk<both::bytes> *)(first_column(s, at) + row_offset * sizeof(T));
      KST_EACH(c, both::count) to[c] = x.part[c];
      return;
    }
    int64 column_offsets[Strip::items];
    locate_columns(given, at, column_offsets);
    KST_EACH(c, Strip::items) if (c == 0 || c < at.count) {
      Of::write(s, given.origin + row_offset + column_offsets[c], x.item[c]);
    }
  }
};

} // namespace kst
