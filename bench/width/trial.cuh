// One case of the suite "width". kstitch itself makes the arrays, from formulas, so that replay.py
// and replay.lua can make the same ones from the case's record.
#pragma once

#include <deque>
#include <tuple>

#include "../harness.cuh"

// The peers are compiled ahead of time, so types and operators are drawn when this is built.
constexpr uint64_t built_draw(uint64_t draw, uint64_t choices) {
  return mix(TYPE_SEED, draw) % choices;
}

template <uint64_t Draw>
using drawn_type =
    std::tuple_element_t<built_draw(Draw, 7),
                         std::tuple<int8_t, uint8_t, int16_t, int32_t, int64_t, float, double>>;

template <class T>
const char *type_name() {
  kst_type_kind kind = std::is_floating_point_v<T> ? KST_TYPE_FLOAT
                       : std::is_signed_v<T>       ? KST_TYPE_INT
                                                   : KST_TYPE_UINT;
  return kst_type_name(kst_type_scalar(kind, sizeof(T)));
}

class trial {
public:
  uint64_t items, segments = 0, longest = 0;

  trial(const char *algorithm, uint64_t items, uint64_t draw);

  // A number from 1 to `most`, with each magnitude as likely, which joins the label.
  uint64_t pick(const char *what, uint64_t most);

  // `formula` is C++ in the index `i`, `hash(i)`, and `unit(i)`, which lies between 0 and 1.
  template <class T>
  const T *input(const char *name, uint64_t count, const std::string &formula) {
    return (const T *)input(name, type_name<T>(), count, formula);
  }
  template <class T>
  T *output(const char *name, uint64_t count) {
    return (T *)argument(name, type_name<T>(), count);
  }
  // Memory for a peer.
  template <class T>
  T *room(uint64_t count) {
    return (T *)arrays.emplace_back(count * sizeof(T)).data;
  }
  // A formula for runs of equal items, of a drawn mean length.
  std::string runs();
  // Draws a shape of segments, and cuts `items` back to their end.
  const int *offsets();
  // One zeroed int32, as the state of "op".
  int *state(const char *name);

  void built_in(const char *key, const char *name);
  void expression(const char *key, const std::string &text);
  void number(const char *name, uint64_t number);
  void value(const char *name, int64_t value);

  // Checks `count` items against what the peers write, and times beside the fastest of them. The
  // floor is that of the inputs, those items, and `more_bytes`.
  template <class T>
  void finish(const T *result, const T *expected, uint64_t count, const std::vector<work> &peers,
              double more_bytes = 0) {
    moved += more_bytes;
    finish(type_name<T>(), result, expected, count, peers);
  }

private:
  uint64_t key, picks = 0;
  std::string label, record;
  std::deque<std::string> texts;
  std::deque<device_array<char>> arrays;
  std::deque<int64_t> values;
  settings spec;
  arguments given;
  double moved = 0;

  const char *keep(const std::string &text) { return texts.emplace_back(text).c_str(); }
  void note(const std::vector<std::string> &words);
  std::string source_of(const char *type, const std::string &formula) const;
  void *argument(const char *name, const char *type, uint64_t count);
  void *input(const char *name, const char *type, uint64_t count, const std::string &formula);
  void finish(const char *type, const void *result, const void *expected, uint64_t count,
              const std::vector<work> &peers);
};

// Two draws of types and operators, at each size.
#define WIDTH_SUITE(function, draw)                                                                \
  static suite function##_suite("width", [] {                                                      \
    for (uint64_t items : {1000, 1000000, 1000000000})                                             \
      function<2 * (draw)>(items), function<2 * (draw) + 1>(items);                                \
  })
