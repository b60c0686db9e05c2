// The operations on tiles.

#pragma once

#include "tiles.hpp"

namespace host {

// The sets of elements that operations take.
template <typename T> constexpr bool floats = among<T, float, half>;
template <typename T> constexpr bool for_relu = floats<T> || among<T, int32_t>;
template <typename T> constexpr bool common = for_relu<T> || among<T, int16_t>;
template <typename T> constexpr bool for_sums = common<T> || is_a5;
template <typename T> constexpr bool for_products = common<T> || (is_a5 && bytes<T> > 1);
template <typename T> constexpr bool for_quotients = floats<T> || (is_a5 && std::is_integral_v<T> && bytes<T> > 1);
template <typename T> constexpr bool for_reciprocals = floats<T> || (is_a5 && among<T, bfloat16_t>);
template <typename T> constexpr bool for_the_rest = is_a5 || !among<T, bfloat16_t>;

template <typename From, typename To> constexpr bool converts() {
  bool on_both = (among<From, float> && among<To, float, half, bfloat16_t, int16_t, int32_t>) ||
                 (among<From, half> && among<To, float, int32_t, int16_t, int8_t, uint8_t>) ||
                 (among<From, bfloat16_t> && among<To, float, int32_t>) ||
                 (among<From, int32_t> && among<To, float, int16_t>) || (among<From, int16_t> && floats<To>) ||
                 (among<From, int8_t, uint8_t> && among<To, half>);
  bool on_a5 = (among<From, bfloat16_t> && among<To, half>) || (among<From, int32_t> && among<To, uint16_t, uint8_t>) ||
               (among<From, int16_t> && among<To, uint8_t, int32_t, uint32_t>) ||
               (among<From, int8_t> && among<To, int16_t, int32_t>) || (among<From, uint8_t> && among<To, uint16_t>) ||
               (among<From, uint32_t> && among<To, uint8_t, uint16_t, int16_t>);
  return on_both || (is_a5 ? on_a5 : among<From, int32_t> && among<To, half>);
}

template <typename T> constexpr bool is_plain = T::space == pto::TileType::Vec && T::is_rows;

template <typename Out, typename... Inputs> void check_element_wise(Out &out, Inputs &...inputs) {
  static_assert(is_plain<Out> && (is_plain<Inputs> && ...), "element-wise work is row-major");
  bool agree = ((inputs.valid.at[0] == out.valid.at[0] && inputs.valid.at[1] == out.valid.at[1]) && ...);
  require(agree, "the valid shapes differ");
}

template <typename T, typename Window> void check_window(T &tile, Window &window) {
  static_assert(among<typename T::Element, typename Window::Element>);
  require(window.rows() == tile.valid.at[0] && window.sizes.at[4] == tile.valid.at[1], "the window's extents differ");
}

template <typename Out, typename A, typename Scratch, typename Combine>
void reduce(Out &out, A &a, Scratch &scratch, Combine combine) {
  static_assert(is_plain<A> && (Out::is_rows || (Out::is_columns && Out::columns == 1)), "the layout of a reduction");
  require(out.valid.at[0] == a.valid.at[0], "the valid rows differ");
  start(PIPE_V);
  std::vector<double> results(A::rows);
  a.each([&](int r, int c) { results[r] = c == 0 ? a(r, c) : combine(results[r], a(r, c)); });
  if (!is_a5)
    scratch.each([&](int r, int c) { scratch.set(r, c, -1); });
  for (int r = 0; r < a.valid.at[0]; r++)
    out.set(r, 0, results[r]);
}

template <typename Out, typename A, typename B> void multiply(Out &out, A &a, B &b, bool adds) {
  using pto::TileType;
  static_assert(Out::space == TileType::Acc && A::space == TileType::Left && B::space == TileType::Right);
  start(PIPE_M);
  for (int r = 0; r < a.valid.at[0]; r++)
    for (int c = 0; c < b.valid.at[1]; c++) {
      double sum = adds ? out(r, c) : 0;
      for (int k = 0; k < a.valid.at[1]; k++)
        sum += a(r, k) * b(k, c);
      out.set(r, c, sum);
    }
}

} // namespace host

namespace pto {

#define TEMPLATE template <typename Out, typename A> void
#define FILL(unit, value) out.fill(unit, [&](int r, int c) -> double { return value; })
#define TAKES(elements) static_assert(host::elements<typename Out::Element>, "the element type")

TEMPLATE TLOAD(Out &out, A &window) {
  constexpr bool is_mat = Out::space == TileType::Mat;
  static_assert(is_mat || Out::space == TileType::Vec);
  static_assert(A::layout != Layout::ND || Out::is_rows || (is_mat && Out::is_nz), "where nd loads");
  static_assert(A::layout != Layout::DN || Out::is_columns || (is_mat && Out::is_zn), "where dn loads");
  static_assert(!Out::is_nz || A::is_matrix, "one matrix into NZ");
  host::require(host::is_a5 || !Out::is_nz || window.strides.at[3] <= 65535, "the row stride is too large");
  host::check_window(out, window);
  FILL(PIPE_MTE2, window(r, c));
}

TEMPLATE TSTORE(Out &window, A &a) {
  host::check_window(a, window);
  host::start(A::space == TileType::Acc ? PIPE_FIX : PIPE_MTE3);
  a.each([&](int r, int c) { window(r, c) = host::narrow<typename A::Element>(a(r, c)); });
}

TEMPLATE TEXTRACT(Out &out, A &a, int row, int column) {
  static_assert(A::space == TileType::Mat && (A::is_nz || A::is_zn), "what feeds left and right");
  FILL(PIPE_MTE1, a(row + r, column + c));
}

TEMPLATE TMOV(Out &out, A &a) {
  using From = typename A::Element;
  using To = typename Out::Element;
  if constexpr (A::space == TileType::Mat) {
    static_assert(A::rows == Out::rows && A::columns == Out::columns, "equal shapes");
    TEXTRACT(out, a, 0, 0);
  } else if constexpr (A::space == TileType::Acc) {
    constexpr bool narrows = host::among<From, float> && host::among<To, half, bfloat16_t>;
    static_assert(narrows || (host::is_a5 && host::among<From, To>), "the elements out of acc");
    static_assert(Out::space == TileType::Mat && Out::is_nz, "acc goes into NZ");
    FILL(PIPE_FIX, a(r, c));
  } else {
    FILL(PIPE_V, a(r, c));
  }
}

template <typename Out, typename A, typename B> void TMATMUL(Out &out, A &a, B &b) { host::multiply(out, a, b, false); }

// `sum` is never read.
template <typename Out, typename A, typename B> void TMATMUL_ACC(Out &out, Out &sum, A &a, B &b) {
  host::require(out.address == sum.address, "the sum is not the output");
  host::multiply(out, a, b, true);
}

template <typename Out> void TEXPANDS(Out &out, typename Out::Element number) { FILL(PIPE_V, number); }

TEMPLATE TCOLEXPAND(Out &out, A &a) {
  static_assert(host::is_plain<Out> && host::is_plain<A>, "element-wise work is row-major");
  FILL(PIPE_V, a(0, c));
}

TEMPLATE TROWEXPAND(Out &out, A &a) {
  static_assert(host::is_plain<Out>, "element-wise work is row-major");
  static_assert(!host::is_a5 || A::valid_columns == 1 || A::valid_columns == -1, "one valid column");
  FILL(PIPE_V, a(r, 0));
}

#define UNARY(name, elements, value)                                                                                   \
  TEMPLATE name(Out &out, A &a) {                                                                                      \
    TAKES(elements);                                                                                                   \
    host::check_element_wise(out, a);                                                                                  \
    FILL(PIPE_V, [](double x) { return value; }(a(r, c)));                                                             \
  }
UNARY(TRELU, for_relu, std::max(x, 0.0))
UNARY(TNEG, for_the_rest, -x)
UNARY(TABS, for_the_rest, std::abs(x))
UNARY(TEXP, floats, std::exp(x))
UNARY(TLOG, floats, std::log(x))
UNARY(TSQRT, floats, std::sqrt(x))
UNARY(TRSQRT, floats, 1 / std::sqrt(x))

TEMPLATE TRECIP(Out &out, A &a) {
  TAKES(for_reciprocals);
  host::check_element_wise(out, a);
  bool are_apart = out.address + Out::size <= a.address || a.address + A::size <= out.address;
  host::require(host::is_a5 || are_apart, "the reciprocal overlaps its input");
  FILL(PIPE_V, 1 / a(r, c));
}

// With a second tile, and with a number.
#define BINARY(name, elements, elements_with_number, value)                                                            \
  template <typename Out, typename A, typename B> void name(Out &out, A &a, B &b) {                                    \
    TAKES(elements);                                                                                                   \
    host::check_element_wise(out, a, b);                                                                               \
    FILL(PIPE_V, [](double x, double y) { return value; }(a(r, c), b(r, c)));                                          \
  }                                                                                                                    \
  TEMPLATE name##S(Out &out, A &a, typename A::Element number) {                                                       \
    TAKES(elements_with_number);                                                                                       \
    host::check_element_wise(out, a);                                                                                  \
    FILL(PIPE_V, [](double x, double y) { return value; }(a(r, c), number));                                           \
  }
BINARY(TADD, for_sums, for_sums, x + y)
BINARY(TSUB, for_sums, for_sums, x - y)
BINARY(TMUL, for_products, for_sums, x * y)
BINARY(TDIV, for_quotients, for_reciprocals, x / y)
BINARY(TMAX, for_sums, for_sums, std::max(x, y))
BINARY(TMIN, for_the_rest, for_sums, std::min(x, y))

#define REDUCTION(name, value)                                                                                         \
  template <typename Out, typename A, typename Scratch> void name(Out &out, A &a, Scratch &scratch) {                  \
    TAKES(for_sums);                                                                                                   \
    host::reduce(out, a, scratch, [](double x, double y) { return value; });                                           \
  }
REDUCTION(TROWSUM, x + y)
REDUCTION(TROWMAX, std::max(x, y))
REDUCTION(TROWMIN, std::min(x, y))

TEMPLATE TCVT(Out &out, A &a, RoundMode mode, SaturationMode saturation = SaturationMode::OFF) {
  using From = typename A::Element;
  using To = typename Out::Element;
  static_assert(host::converts<From, To>(), "the conversion");
  host::check_element_wise(out, a);
  if constexpr (std::is_integral_v<To>) {
    constexpr bool can_wrap = (host::among<From, float, half, int32_t> && host::among<To, int16_t>) ||
                              (host::among<From, half> && host::bytes<To> == 1);
    bool wraps = can_wrap && saturation == SaturationMode::OFF;
    double least = wraps ? -INFINITY : double(std::numeric_limits<To>::min());
    double most = wraps ? INFINITY : double(std::numeric_limits<To>::max());
    FILL(PIPE_V, std::clamp(host::to_whole(a(r, c), mode), least, most));
  } else {
    FILL(PIPE_V, host::to_digits(a(r, c), host::digits<To>, mode));
  }
}

#ifdef _DEBUG
template <typename T> void TPRINT(T &tile) {
  static_assert(T::space == TileType::Vec, "printing is from vec");
  tile.each([&](int r, int c) { std::printf("%g ", tile(r, c)); });
}
#endif

#undef TEMPLATE
#undef FILL
#undef TAKES
#undef UNARY
#undef BINARY
#undef REDUCTION

} // namespace pto
