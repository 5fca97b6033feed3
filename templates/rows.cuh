// Iterators across rows. Those marked `rows` have an item for each row and column, any other leaf
// spreads its item across the row, and the rest pass rows on as they would items.
//
//   across<It>::load(s, rows, columns, xs)   a pack from each of the live rows
//   across<It>::store(s, row, columns, x)
//
// No map or operator sees what lies past the live rows or `columns.count`. Loads still set it, so
// that the compiler need keep no registers from an earlier load.
#include "warp.cuh"

namespace kst {

template <class Leaf>
struct rows : Leaf {};

template <class T, int Columns>
using pack = chunked<T, strip<Columns>>;

struct columns {
  int64 first, width;
  int count;
};

// The N rows that a lane loads, of which the first `live` count, and at least one does. The others
// are real rows too, so that loads need no conditions and can all be under way at once.
template <int N>
struct spaced_rows {
  static constexpr int count = N;
  int64 first;
  int step, live;

  KST_DEVICE int64 operator[](int k) const { return first + lesser(k, live - 1) * step; }
  KST_DEVICE void locate(const char *base, int64 stride, const char **from) const {
    from[0] = base + first * stride;
    KST_EACH(k, N - 1) from[k + 1] = from[k] + (k + 1 < live ? step : 0u) * stride;
  }
};

template <int N>
struct listed_rows {
  static constexpr int count = N;
  int64 row[N];
  int live;

  KST_DEVICE int64 operator[](int k) const { return row[k]; }
  KST_DEVICE void locate(const char *base, int64 stride, const char **from) const {
    KST_EACH(k, N) from[k] = base + row[k] * stride;
  }
};

// A kernel's `Items` are an odd number of rows, which keeps teams out of each other's banks of
// shared memory, times a pack's columns, which are a power of two.
template <int Items>
struct seat {
  static constexpr int pack_columns = Items & -Items, lane_rows = Items / pack_columns;
  unsigned panel, turn; // `turn` numbers the warps of one panel
  int team, place;      // in the warp, and in the team
  columns own;          // none for a lane that is left over

  KST_DEVICE seat(const kst_row_layout &layout, unsigned warp)
      : panel(warp % layout.panels), turn(warp / layout.panels), team(lane_index() / layout.lanes),
        place(lane_index() % layout.lanes) {
    int64 first = (int64)(panel * (uint64)layout.lanes + place) * pack_columns;
    int count = clamp<int64>(layout.width - first, 0, pack_columns);
    own = {first, layout.width, team < (int)layout.teams ? count : 0};
  }

  // Its part of a tile that holds `count` rows, which the teams take in turn.
  KST_DEVICE spaced_rows<lane_rows> rows_of(const kst_row_layout &layout, int64 origin,
                                            int count) const {
    int live = (count - team + layout.teams - 1) * layout.inverse_teams >> 16;
    return {origin + team, (int)layout.teams, own.count ? live : 0};
  }
};

#define KST_EACH_ROW(k) KST_EACH(k, Rows::count) if (k < row.live)
#define KST_EACH_COLUMN(c) KST_EACH(c, Strip::items) if (c == 0 || c < at.count)
#define KST_LOAD(...)                                                                              \
  template <class Rows, class Strip>                                                               \
  static KST_DEVICE void load(const slots &s, const Rows &row, const columns &at,                  \
                              chunked<__VA_ARGS__, Strip> *xs)
#define KST_STORE(...)                                                                             \
  template <class Strip>                                                                           \
  static KST_DEVICE void store(const slots &s, int64 row, const columns &at,                       \
                               const chunked<__VA_ARGS__, Strip> &x)

template <class Leaf>
struct across {
  KST_LOAD(typename Leaf::value) {
    typename Leaf::value spread[Rows::count];
    KST_EACH(k, Rows::count) spread[k] = Leaf::read(s, row[k]);
    KST_EACH(k, Rows::count) KST_EACH(c, Strip::items) xs[k].item[c] = spread[k];
  }
};

// A sequence goes row by row.
template <class Leaf>
struct across<rows<Leaf>> {
  KST_LOAD(typename Leaf::value) {
    KST_EACH(k, Rows::count) xs[k] = {};
    KST_EACH_ROW(k) KST_EACH_COLUMN(c) {
      xs[k].item[c] = Leaf::read(s, (uint64)row[k] * at.width + at.first + c);
    }
  }
  KST_STORE(typename Leaf::value) {
    KST_EACH_COLUMN(c) Leaf::write(s, (uint64)row * at.width + at.first + c, x.item[c]);
  }
};

template <class T, int At>
struct across<rows<array<T, At>>> {
  static KST_DEVICE char *base(const slots &s, const columns &at) {
    return s.word[At / 8] + at.first * sizeof(T);
  }
  // Whether the lane's columns divide into runs of `Run`, each aligned for wide accesses.
  template <int Run>
  static KST_DEVICE bool in_runs(const slots &s, const columns &at) {
    const kst_array_slot &given = array<T, At>::given(s);
    constexpr int bytes = pack<T, Run>::bytes;
    return bytes > alignof(T) && at.count % Run == 0 && (given.address | given.stride) % bytes == 0;
  }

  // A single item is aligned only as its type is.
  template <int Run>
  static KST_DEVICE pack<T, Run> read_run(const char *from, int r) {
    pack<T, Run> run;
    if (Run == 1) run.item[0] = ((const T *)from)[r];
    KST_EACH(c, Run == 1 ? 0 : run.count) run.part[c] = ((const pack<T, Run> *)from)[r].part[c];
    return run;
  }

  // Runs are put together by words where they can be: by wider parts the compiler makes one load
  // wait for another, and by narrow items it takes words apart and builds them again.
  template <int Run, int N, class Strip>
  static KST_DEVICE void load_runs(const char *const (&from)[N], const columns &at,
                                   chunked<T, Strip> *xs) {
    using run = pack<T, Run>;
    using unit = typename choose<(Run > 1 && sizeof(T) < 4 && run::bytes >= 4), unsigned, T>::type;
    constexpr int units = sizeof(run) / sizeof(unit);
    KST_EACH(r, Strip::items / Run) {
      unit parts[N][units] = {};
      if (r == 0 || r * Run < at.count) {
        KST_EACH(k, N) {
          const run loaded = read_run<Run>(from[k], r);
          KST_EACH(u, units) parts[k][u] = ((const unit *)&loaded)[u];
        }
      }
      KST_EACH(k, N) KST_EACH(u, units) { ((unit *)&xs[k])[r * units + u] = parts[k][u]; }
    }
  }
  template <int Run, class Strip>
  static KST_DEVICE void store_runs(char *to, const columns &at, const chunked<T, Strip> &x) {
    using run = pack<T, Run>;
    KST_EACH(r, Strip::items / Run) if (r == 0 || r * Run < at.count) {
      run stored;
      KST_EACH(c, Run) stored.item[c] = x.item[r * Run + c];
      if (Run == 1) ((T *)to)[r] = stored.item[0];
      KST_EACH(c, Run == 1 ? 0 : run::count) { ((run *)to)[r].part[c] = stored.part[c]; }
    }
  }

  KST_LOAD(T) {
    using both = chunked<T, Strip>;
    const char *from[Rows::count];
    row.locate(base(s, at), array<T, At>::given(s).stride, from);
    if (in_runs<Strip::items>(s, at))
      load_runs<Strip::items>(from, at, xs);
    else if (Strip::items > 2 && in_runs<2>(s, at))
      load_runs<lesser(2, +Strip::items)>(from, at, xs);
    else
      load_runs<1>(from, at, xs);
    // Taking narrow items apart any sooner would wait for one load before making the next.
    constexpr int packed_words = sizeof(T) < 4 ? both::bytes / 4 : 0;
    KST_EACH(k, Rows::count) KST_EACH(c, both::count) {
      KST_EACH(w, packed_words) keep_whole(xs[k].part[c].part[w]);
    }
  }
  KST_STORE(T) {
    char *to = base(s, at) + row * array<T, At>::given(s).stride;
    if (in_runs<Strip::items>(s, at))
      store_runs<Strip::items>(to, at, x);
    else if (Strip::items > 2 && in_runs<2>(s, at))
      store_runs<lesser(2, +Strip::items)>(to, at, x);
    else
      store_runs<1>(to, at, x);
  }
};

template <class T, int At, class Function, class Of>
struct across<map<T, At, Function, Of>> {
  using inner = typename Of::value;

  KST_LOAD(T) {
    chunked<inner, Strip> loaded[Rows::count];
    across<Of>::load(s, row, at, loaded);
    KST_EACH(k, Rows::count) xs[k] = {};
    KST_EACH_ROW(k) KST_EACH_COLUMN(c) xs[k].item[c] = Function::call(s, loaded[k].item[c]);
  }
  KST_STORE(T) {
    chunked<inner, Strip> mapped;
    KST_EACH_COLUMN(c) mapped.item[c] = convert<inner>(Function::call(s, x.item[c]));
    across<Of>::store(s, row, at, mapped);
  }
};

template <class T, int At>
struct across<zip<T, At>> {
  template <class Rows, class Pack>
  static KST_DEVICE void load(const slots &, const Rows &, const columns &, Pack *) {}
  template <class Pack>
  static KST_DEVICE void store(const slots &, int64, const columns &, const Pack &) {}
};

template <class T, int At, class F, F T::*Field, class Of, class... Others>
struct across<zip<T, At, member<T, F, Field, Of>, Others...>> {
  using inner = typename Of::value;
  using rest = across<zip<T, At, Others...>>;

  KST_LOAD(T) {
    chunked<inner, Strip> loaded[Rows::count];
    across<Of>::load(s, row, at, loaded);
    KST_EACH(k, Rows::count) KST_EACH(c, Strip::items) xs[k].item[c].*Field = loaded[k].item[c];
    rest::load(s, row, at, xs);
  }
  KST_STORE(T) {
    chunked<inner, Strip> fields;
    KST_EACH_COLUMN(c) fields.item[c] = convert<inner>(x.item[c].*Field);
    across<Of>::store(s, row, at, fields);
    rest::store(s, row, at, x);
  }
};

template <class T, int At, class Of>
struct across<reverse<T, At, Of>> {
  KST_LOAD(T) {
    listed_rows<Rows::count> mirrored{{}, row.live};
    KST_EACH(k, Rows::count) mirrored.row[k] = slot<int64, At>(s) - 1 - row[k];
    across<Of>::load(s, mirrored, at, xs);
  }
  KST_STORE(T) { across<Of>::store(s, slot<int64, At>(s) - 1 - row, at, x); }
};

template <class T, int At, class Of, class Index>
struct across<gather<T, At, Of, Index>> {
  using flat = gather<T, At, Of, Index>;

  // After a fault, users' code still sees a real row if there is one.
  KST_LOAD(T) {
    listed_rows<Rows::count> index{{}, row.live};
    KST_EACH(k, Rows::count) index.row[k] = Index::read(s, row[k]);
    bool outside = false;
    KST_EACH(k, Rows::count) if (!flat::inside(s, index[k])) outside = true, index.row[k] = 0;
    if (outside) report(s, KST_FAULT_INDEX_OUTSIDE);
    if (flat::inside(s, 0))
      across<Of>::load(s, index, at, xs);
    else
      KST_EACH(k, Rows::count) xs[k] = {};
  }
  KST_STORE(T) {
    int64 index = Index::read(s, row);
    if (flat::inside(s, index))
      across<Of>::store(s, index, at, x);
    else
      report(s, KST_FAULT_INDEX_OUTSIDE);
  }
};

#undef KST_LOAD
#undef KST_STORE
#undef KST_EACH_COLUMN
#undef KST_EACH_ROW

} // namespace kst
