// Element types. A double holds any element.

#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace pto {
enum class RoundMode { CAST_RINT, CAST_ROUND, CAST_FLOOR, CAST_CEIL, CAST_TRUNC, CAST_ODD };
enum class SaturationMode { ON, OFF };
} // namespace pto

namespace host {

inline double to_whole(double value, pto::RoundMode mode) {
  double below = std::floor(value), above = std::ceil(value);
  double odd = std::fmod(below, 2) != 0 ? below : above;
  double results[] = {std::nearbyint(value), std::round(value), below, above, std::trunc(value), odd};
  return results[int(mode)];
}

// Keeps so many binary digits. It knows no limit to the exponent.
inline double to_digits(double value, int digits, pto::RoundMode mode = pto::RoundMode::CAST_RINT) {
  int exponent;
  double fraction = std::frexp(value, &exponent);
  return std::ldexp(to_whole(std::ldexp(fraction, digits), mode), exponent - digits);
}

template <int Digits> struct Float16 {
  float value;
  Float16(double value = 0) : value(to_digits(value, Digits)) {}
  operator float() const { return value; }
};

} // namespace host

using half = host::Float16<11>;
using bfloat16_t = host::Float16<8>;

namespace host {

template <typename T, typename... Others> constexpr bool among = (std::is_same_v<T, Others> || ...);
template <typename T> constexpr int bytes = among<T, half, bfloat16_t> ? 2 : sizeof(T);
template <typename T> constexpr int digits = among<T, half> ? 11 : among<T, bfloat16_t> ? 8 : 24;

// An integer keeps its low bits.
template <typename T> T narrow(double value) {
  if constexpr (std::is_integral_v<T>)
    return T(int64_t(value));
  else
    return T(value);
}

} // namespace host
