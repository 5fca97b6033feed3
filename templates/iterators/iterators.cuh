// Iterators are types with no members: all that a run gives them lies in the slots, from byte At.
//
//   read(s, i), write(s, i, x)   one item
//   load<Strip>(s, i, live, xs)  the items of a strip whose bits are set in `live`; the others stay
//   store<Strip>(s, i, live, xs) undefined, and no user's code sees them
//   prefetch(s, i, count)        a hint
//   vector                          how many consecutive items make wide accesses
#include "templates/base/core.cuh"

namespace kst {

// The N items that one lane handles: vectors of consecutive items, with the other lanes' vectors
// between them. With one vector, a lane's items are in order; with short vectors, a warp's accesses
// coalesce. Items that are only passing leave the caches first, in favour of what else the kernel
// uses.
template <int N, int Vector = N, bool Passing = false>
struct strip {
  static constexpr bool passing = Passing;
  static constexpr int items = N, vector = Vector < N ? Vector : N;
  static constexpr int span = (N / vector - 1) * 32 * vector + vector;
  static constexpr unsigned all = ~0u >> (32 - N);

  static KST_DEVICE constexpr int place(int k) { return k / vector * 32 * vector + k % vector; }

  // The places of the first and last live items, of which there must be one.
  static KST_DEVICE int first_place(unsigned live) { return place(__ffs(live) - 1); }
  static KST_DEVICE int last_place(unsigned live) { return place(31 - __clz(live)); }

  // Of the items that lie below `end`, measured from the first.
  static KST_DEVICE unsigned below(int end) {
    int at = clamp(end, 0, span), whole = at / (32 * vector);
    return (unsigned)((1UL << (whole * vector + lesser(at - whole * 32 * vector, +vector))) - 1);
  }
  static KST_DEVICE unsigned between(int begin, int end) { return below(end) & ~below(begin); }
};

#define KST_EACH(k, count) _Pragma("unroll") for (int k = 0; k < (count); k++)
#define KST_EACH_LIVE(k) KST_EACH(k, Strip::items) if (live >> k & 1)

template <class Self, class T>
struct itemwise {
  using value = T;
  static constexpr int vector = 1;

  template <class Strip>
  static KST_DEVICE void load(const slots &s, int64 i, unsigned live, T *xs) {
    KST_EACH(k, Strip::items) xs[k] = live >> k & 1 ? Self::read(s, i + Strip::place(k)) : T();
  }
  template <class Strip>
  static KST_DEVICE void store(const slots &s, int64 i, unsigned live, const T *xs) {
    KST_EACH_LIVE(k) Self::write(s, i + Strip::place(k), xs[k]);
  }
  static KST_DEVICE void prefetch(const slots &, int64, int) {}
};

template <class Part>
KST_DEVICE void keep_whole(Part &) {}

template <int Bytes>
struct alignas(Bytes) chunk {
  typename choose<Bytes >= 4, uint32, typename choose<Bytes == 2, uint16, uint8>::type>::type
      part[(Bytes + 3) / 4];
};

template <class Chunk, class Passing>
KST_DEVICE Chunk load_chunk(const Chunk *from, Passing) {
  return *from;
}

KST_DEVICE chunk<16> load_chunk(const chunk<16> *from, answer<true>) {
  chunk<16> loaded;
  load_passing(from->part, loaded.part);
  return loaded;
}

// Narrow items stay packed, four or two to a register, until they are used.
template <class T, int Bytes, int Count>
KST_DEVICE void keep_packed(chunk<Bytes> (&loaded)[Count]) {
  if (sizeof(T) < 4 && Bytes >= 4)
    KST_EACH(c, Count) KST_EACH(w, Bytes / 4) keep_whole(loaded[c].part[w]);
}

// A strip's items, and the same bytes as the widest chunks that divide a vector.
template <class T, class Strip>
union chunked {
  static constexpr int vector_bytes = Strip::vector * sizeof(T);
  static constexpr int bytes = lesser(vector_bytes & -vector_bytes, 16),
                       per_vector = vector_bytes / bytes;
  static constexpr int count = Strip::items * sizeof(T) / bytes;

  static KST_DEVICE constexpr int place(int c) {
    return c / per_vector * 32 * per_vector + c % per_vector;
  }
  static KST_DEVICE constexpr unsigned items_in(int c) {
    return (2u << ((c + 1) * bytes - 1) / sizeof(T)) - (1u << c * bytes / sizeof(T));
  }

  T item[Strip::items];
  chunk<bytes> part[count];

  // A shift takes a byte out of its word in fewer instructions than `item` does.
  KST_DEVICE const T &at(int k, answer<false>) const { return item[k]; }
  KST_DEVICE T at(int k, answer<true>) const {
    return T(part[k / bytes].part[k % bytes / 4] >> k % 4 * 8);
  }
};

template <class T, int At>
struct array : itemwise<array<T, At>, T> {
  static constexpr int vector = 16 / lesser<int>(sizeof(T) & -sizeof(T), 16);

  static KST_DEVICE const kst_array_slot &given(const slots &s) {
    return slot<kst_array_slot, At>(s);
  }
  static KST_DEVICE T *at(const slots &s, int64 i) {
    return (T *)(s.word[At / 8] + i * given(s).stride);
  }
  static KST_DEVICE T read(const slots &s, int64 i) { return *at(s, i); }
  static KST_DEVICE void write(const slots &s, int64 i, const T &x) { *at(s, i) = x; }

  template <class Strip, int Bytes>
  static KST_DEVICE bool is_wide(const slots &s, int64 i) {
    // With the stride tested apart, the compiler makes two copies of the caller's loop.
    uint64 amiss = (given(s).stride ^ sizeof(T)) | (given(s).address + i * sizeof(T)) % Bytes;
    return Bytes > alignof(T) && !amiss && i >= 0 && i + Strip::span <= given(s).count;
  }

  template <class Strip, class Visit>
  static KST_DEVICE void each_place(const slots &s, int64 i, unsigned live, Visit visit) {
    char *place = (char *)at(s, i);
    KST_EACH(k, Strip::items) {
      if (live >> k & 1) visit(k, (T *)place);
      place += (Strip::place(k + 1) - Strip::place(k)) * given(s).stride;
    }
  }

  // A chunk may bring along items that are not live, but never any from outside the array.
  template <class Strip>
  static KST_DEVICE void load(const slots &s, int64 i, unsigned live, T *xs) {
    using both = chunked<T, Strip>;
    // Were the others undefined, the assembler would hold their registers for the whole kernel.
    both loaded = {};
    if (is_wide<Strip, both::bytes>(s, i)) {
      auto from = (const chunk<both::bytes> *)((const T *)s.word[At / 8] + i);
      KST_EACH(c, both::count) if (live & both::items_in(c)) {
        loaded.part[c] = load_chunk(from + both::place(c), answer<Strip::passing>());
      }
    } else {
      each_place<Strip>(s, i, live, [&](int k, T *place) { loaded.item[k] = *place; });
    }
    keep_packed<T>(loaded.part);
    constexpr bool has_bytes_in_words = kind<T>::integer && sizeof(T) == 1 && both::bytes >= 4;
    KST_EACH(k, Strip::items) xs[k] = loaded.at(k, answer<has_bytes_in_words>());
  }

  template <class Strip>
  static KST_DEVICE void store(const slots &s, int64 i, unsigned live, const T *xs) {
    using both = chunked<T, Strip>;
    if (live != Strip::all || !is_wide<Strip, both::bytes>(s, i))
      return each_place<Strip>(s, i, live, [&](int k, T *place) { *place = xs[k]; });
    both stored;
    KST_EACH(k, Strip::items) stored.item[k] = xs[k];
    auto to = (chunk<both::bytes> *)((T *)s.word[At / 8] + i);
    KST_EACH(c, both::count) to[both::place(c)] = stored.part[c];
  }

  static KST_DEVICE void prefetch_spaced(const slots &s, int64 i, int count, unsigned stride) {
    if (i + count + 16 > given(s).count) return;
    char *from = s.word[At / 8] + i * stride;
    prefetch_bytes(from + (-(uint64)from & 15), count * stride & ~15);
  }
  static KST_DEVICE void prefetch(const slots &s, int64 i, int count) {
    if (given(s).stride == sizeof(T)) prefetch_spaced(s, i, count, sizeof(T));
  }
};

template <class T, int At>
struct counting : itemwise<counting<T, At>, T> {
  using wide = typename choose<kind<T>::integer, uint64, double>::type;
  // NVRTC 11.8 cannot parse offsetof in a template's argument.
  enum { start = offsetof(kst_counting_slot, start), step = offsetof(kst_counting_slot, step) };
  static KST_DEVICE T read(const slots &s, int64 i) {
    return T(wide(slot<T, At + start>(s)) +
             slot<wide, At + step>(s) * wide(slot<int64, At>(s) + i));
  }
};

template <class T, int At>
struct constant : itemwise<constant<T, At>, T> {
  static KST_DEVICE T read(const slots &s, int64) { return slot<T, At + 8>(s); }
};

template <class T, int At>
struct discard : itemwise<discard<T, At>, T> {
  static KST_DEVICE void write(const slots &, int64, const T &) {}
};

template <class T, int At, class Code>
struct custom : itemwise<custom<T, At, Code>, T> {
  static KST_DEVICE T read(const slots &s, int64 i) {
    T x;
    Code::access(s, slot<int64, At>(s) + i, x);
    return x;
  }
  static KST_DEVICE void write(const slots &s, int64 i, T x) {
    Code::access(s, slot<int64, At>(s) + i, x);
  }
};

template <class T, int, class Function, class Of>
struct map : Of {
  using value = T;
  using inner = typename Of::value;

  static KST_DEVICE T read(const slots &s, int64 i) { return Function::call(s, Of::read(s, i)); }
  static KST_DEVICE void write(const slots &s, int64 i, const T &x) {
    Of::write(s, i, convert<inner>(Function::call(s, x)));
  }
  template <class Strip>
  static KST_DEVICE void load(const slots &s, int64 i, unsigned live, T *xs) {
    inner loaded[Strip::items];
    Of::template load<Strip>(s, i, live, loaded);
    KST_EACH(k, Strip::items) xs[k] = live >> k & 1 ? Function::call(s, loaded[k]) : T();
  }
  template <class Strip>
  static KST_DEVICE void store(const slots &s, int64 i, unsigned live, const T *xs) {
    inner mapped[Strip::items];
    KST_EACH_LIVE(k) mapped[k] = convert<inner>(Function::call(s, xs[k]));
    Of::template store<Strip>(s, i, live, mapped);
  }
};

// One member of a zip: an iterator that fills, or empties, one field of the zip's struct.
template <class T, class F, F T::*Field, class Of>
struct member : Of {
  using inner = typename Of::value;

  static KST_DEVICE void read(const slots &s, int64 i, T &x) { x.*Field = Of::read(s, i); }
  static KST_DEVICE void write(const slots &s, int64 i, const T &x) {
    Of::write(s, i, convert<inner>(x.*Field));
  }
  template <class Strip>
  static KST_DEVICE void load(const slots &s, int64 i, unsigned live, T *xs) {
    inner loaded[Strip::items];
    Of::template load<Strip>(s, i, live, loaded);
    KST_EACH(k, Strip::items) xs[k].*Field = loaded[k];
  }
  template <class Strip>
  static KST_DEVICE void store(const slots &s, int64 i, unsigned live, const T *xs) {
    inner fields[Strip::items];
    KST_EACH_LIVE(k) fields[k] = convert<inner>(xs[k].*Field);
    Of::template store<Strip>(s, i, live, fields);
  }
};

template <class T, int, class... Members>
struct zip {
  using value = T;
  static constexpr int vector = 1;
  static KST_DEVICE void fill(const slots &, int64, T &) {}
  static KST_DEVICE void write(const slots &, int64, const T &) {}
  template <class Strip>
  static KST_DEVICE void load(const slots &, int64, unsigned, T *) {}
  template <class Strip>
  static KST_DEVICE void store(const slots &, int64, unsigned, const T *) {}
  static KST_DEVICE void prefetch(const slots &, int64, int) {}
};

template <class T, int At, class First, class... Others>
struct zip<T, At, First, Others...> {
  using value = T;
  using rest = zip<T, At, Others...>;
  static constexpr int vector = greater(+First::vector, +rest::vector);

  static KST_DEVICE void fill(const slots &s, int64 i, T &x) {
    First::read(s, i, x);
    rest::fill(s, i, x);
  }
  static KST_DEVICE T read(const slots &s, int64 i) {
    T x;
    fill(s, i, x);
    return x;
  }
  static KST_DEVICE void write(const slots &s, int64 i, const T &x) {
    First::write(s, i, x);
    rest::write(s, i, x);
  }
  template <class Strip>
  static KST_DEVICE void load(const slots &s, int64 i, unsigned live, T *xs) {
    First::template load<Strip>(s, i, live, xs);
    rest::template load<Strip>(s, i, live, xs);
  }
  template <class Strip>
  static KST_DEVICE void store(const slots &s, int64 i, unsigned live, const T *xs) {
    First::template store<Strip>(s, i, live, xs);
    rest::template store<Strip>(s, i, live, xs);
  }
  static KST_DEVICE void prefetch(const slots &s, int64 i, int count) {
    First::prefetch(s, i, count);
    rest::prefetch(s, i, count);
  }
};

template <class T, int At, class Of>
struct reverse : itemwise<reverse<T, At, Of>, T> {
  static constexpr int vector = Of::vector;

  static KST_DEVICE T read(const slots &s, int64 i) {
    return Of::read(s, slot<int64, At>(s) - 1 - i);
  }
  static KST_DEVICE void write(const slots &s, int64 i, const T &x) {
    Of::write(s, slot<int64, At>(s) - 1 - i, x);
  }
  // A strip's mirror image is a strip.
  template <class Strip>
  static KST_DEVICE void load(const slots &s, int64 i, unsigned live, T *xs) {
    T loaded[Strip::items];
    Of::template load<Strip>(s, slot<int64, At>(s) - Strip::span - i,
                             __brev(live) >> (32 - Strip::items), loaded);
    KST_EACH(k, Strip::items) xs[k] = loaded[Strip::items - 1 - k];
  }
  template <class Strip>
  static KST_DEVICE void store(const slots &s, int64 i, unsigned live, const T *xs) {
    T mirrored[Strip::items];
    KST_EACH(k, Strip::items) mirrored[k] = xs[Strip::items - 1 - k];
    Of::template store<Strip>(s, slot<int64, At>(s) - Strip::span - i,
                              __brev(live) >> (32 - Strip::items), mirrored);
  }
};

template <class T, int At, class Of, class Index>
struct gather : itemwise<gather<T, At, Of, Index>, T> {
  static constexpr int vector = Index::vector;

  static KST_DEVICE bool inside(const slots &s, int64 index) {
    return (uint64)index < slot<uint64, At>(s);
  }
  // After a fault, users' code still sees a real item if there is one.
  static KST_DEVICE T fetch(const slots &s, int64 index) {
    return inside(s, 0) ? Of::read(s, inside(s, index) ? index : 0) : T();
  }
  static KST_DEVICE T read(const slots &s, int64 i) {
    int64 index = Index::read(s, i);
    if (!inside(s, index)) report(s, KST_FAULT_INDEX_OUTSIDE);
    return fetch(s, index);
  }
  static KST_DEVICE void write(const slots &s, int64 i, const T &x) {
    int64 index = Index::read(s, i);
    if (inside(s, index))
      Of::write(s, index, x);
    else
      report(s, KST_FAULT_INDEX_OUTSIDE);
  }
  template <class Strip>
  static KST_DEVICE void load(const slots &s, int64 i, unsigned live, T *xs) {
    typename Index::value indices[Strip::items];
    Index::template load<Strip>(s, i, live, indices);
    bool outside = false;
    KST_EACH(k, Strip::items) xs[k] = T();
    KST_EACH_LIVE(k) {
      outside |= !inside(s, indices[k]);
      xs[k] = fetch(s, indices[k]);
    }
    if (outside) report(s, KST_FAULT_INDEX_OUTSIDE);
  }
  static KST_DEVICE void prefetch(const slots &s, int64 i, int count) {
    Index::prefetch(s, i, count);
  }
};

// By how many items position `i` lies past one where wide loads are aligned, modulo 32. `skew` is
// the host's answer for position 0, which serves every iterator but a view.
KST_DEVICE unsigned misalignment(const void *, const slots &, int64 i, unsigned skew) {
  return (i + skew) % 32;
}

template <class T, int At, class Of, class Index>
using scatter = gather<T, At, Of, Index>;

} // namespace kst
