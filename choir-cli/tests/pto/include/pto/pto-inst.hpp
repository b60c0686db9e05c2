// A stand-in for the vendor's header, written for these tests. It is not that header, and shows nothing about it.
//
// It declares all that choir's C++ names. It also defines enough to run a kernel with a one-way pipe on the host, cube
// part first, and then stops the program if one operation could overlap the one before.

#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <type_traits>
#include <vector>

#define __global__
#define __gm__
#define AICORE
#define CHOIR_LAUNCH(kernel, blocks, stream) kernel

template <int Kind> struct Float16 {
  float value;
  Float16(float value = 0) : value(value) {}
  operator float() const { return value; }
};
using half = Float16<0>;
using bfloat16_t = Float16<1>;

enum pipe_t { PIPE_MTE1, PIPE_MTE2, PIPE_MTE3, PIPE_M, PIPE_V, PIPE_FIX, PIPE_ALL };
enum event_t { EVENT_ID0 };

namespace host {
inline int64_t block, sub_block;
inline std::deque<std::vector<float>> ring;
// The unit that is busy, and the unit that has waited for it.
inline int busy = -1, signalled = -1, cleared = -1;

inline void require(bool holds, const char *what) {
  if (!holds)
    std::fputs(what, stderr), std::exit(1);
}

inline void start(pipe_t unit) {
  require(busy == -1 || cleared == unit, "an operation does not wait for the one before");
  busy = unit, signalled = cleared = -1;
}
} // namespace host

inline void pipe_barrier(pipe_t unit) { host::busy = unit == PIPE_ALL ? -1 : host::busy; }
inline void set_flag(pipe_t from, pipe_t to, event_t) { host::signalled = from == host::busy ? to : -1; }
inline void wait_flag(pipe_t from, pipe_t to, event_t) {
  host::require(from == host::busy && to == host::signalled, "nothing sets this flag");
  host::cleared = to;
}
inline int64_t get_block_idx() { return host::block; }
inline int64_t get_subblockid() { return host::sub_block; }
int64_t get_block_num();
int64_t get_subblockdim();

namespace pto {

enum class TileType { Vec, Mat, Left, Right, Acc };
enum class BLayout { RowMajor, ColMajor };
enum class SLayout { NoneBox, RowMajor, ColMajor };
enum class PadValue {};
enum class CompactMode {};
enum class Layout { ND, DN };
enum class RoundMode { CAST_RINT };
enum class Direction { DIR_C2V, DIR_V2C, DIR_BOTH };
enum class TileSplitAxis { TILE_NO_SPLIT, TILE_UP_DOWN, TILE_LEFT_RIGHT };

// Numbers, of which a constructor gives each that is -1.
template <int... Fixed> struct Extents {
  int64_t at[sizeof...(Fixed)] = {Fixed...};
  template <typename... Given> Extents(Given... given) {
    static_assert(sizeof...(Given) == ((Fixed == -1) + ...));
    int64_t values[] = {int64_t(given)..., 0}, *next = values;
    for (int64_t &extent : at)
      extent = extent == -1 ? *next++ : extent;
  }
};
template <int A, int B, int C, int D, int E> using Shape = Extents<A, B, C, D, E>;
template <int A, int B, int C, int D, int E> using Stride = Extents<A, B, C, D, E>;

template <typename T, typename Sizes, typename Strides, Layout> struct GlobalTensor {
  T *data;
  Sizes sizes;
  Strides strides;
  GlobalTensor(T *data, Sizes sizes, Strides strides) : data(data), sizes(sizes), strides(strides) {}
  T &operator()(int row, int column) {
    host::require(row < sizes.at[3] && column < sizes.at[4], "outside the window");
    return data[row * strides.at[3] + column * strides.at[4]];
  }
};

template <TileType Space, typename T, int Rows, int Columns, BLayout, int ValidRows, int ValidColumns, SLayout,
          int Fractal, PadValue, CompactMode = CompactMode(0)>
struct Tile {
  using Element = T;
  static constexpr TileType space = Space;
  static constexpr int rows = Rows, columns = Columns;
  Extents<ValidRows, ValidColumns> valid;
  std::vector<T> data = std::vector<T>(Rows * Columns);
  template <typename... Given> Tile(Given... given) : valid(given...) {}
  void SetValidShape(int rows, int columns) { valid = {rows, columns}; }
  T &operator()(int row, int column) { return data[row * Columns + column]; }
  template <typename Work> void each(pipe_t unit, Work work) {
    host::start(unit);
    for (int row = 0; row < valid.at[0]; row++)
      for (int column = 0; column < valid.at[1]; column++)
        work((*this)(row, column), row, column);
  }
};

template <int FlagBase, Direction, int SlotSize, int Slots, int LocalSlots, bool NoSplit> struct TPipe {
  static_assert(FlagBase < 16 && (Slots == 4 || Slots == 8) && LocalSlots <= Slots);
  TPipe(__gm__ void *global, uint32_t c2v, uint32_t v2c) {}
};

template <typename Pipe, typename T, TileSplitAxis> void TPUSH(Pipe &, T &tile) {
  host::start(PIPE_ALL);
  host::ring.emplace_back(tile.data.begin(), tile.data.end());
}

template <typename Pipe, typename T, TileSplitAxis Split> void TPOP(Pipe &, T &tile) {
  int down = Split == TileSplitAxis::TILE_UP_DOWN, across = Split == TileSplitAxis::TILE_LEFT_RIGHT;
  int pitch = T::columns << across, first = host::sub_block * (down * T::rows * pitch + across * T::columns);
  host::require(!host::ring.empty(), "nothing was pushed");
  tile.each(PIPE_ALL, [&](auto &x, int r, int c) { x = host::ring.front()[first + r * pitch + c]; });
  host::ring.pop_front();
}

template <typename Pipe, TileSplitAxis> void TFREE(Pipe &) { host::start(PIPE_ALL); }

#define EACH(unit, statement) out.each(unit, [&](auto &x, int r, int c) { statement; })
#define TEMPLATE template <typename Out, typename A, typename B = A> void

template <typename T> void TASSIGN(T &tile, int64_t address) {}
TEMPLATE TLOAD(Out &out, A &global) { EACH(PIPE_MTE2, x = global(r, c)); }
TEMPLATE TSTORE(A &global, Out &out) { EACH(Out::space == TileType::Acc ? PIPE_FIX : PIPE_MTE3, global(r, c) = x); }
TEMPLATE TMOV(Out &out, A &a) { EACH(A::space == TileType::Mat ? PIPE_MTE1 : PIPE_V, x = a(r, c)); }
TEMPLATE TCOLEXPAND(Out &out, A &a) { EACH(PIPE_V, x = a(0, c)); }
TEMPLATE TRELU(Out &out, A &a) { EACH(PIPE_V, x = a(r, c) > 0 ? a(r, c) : 0); }
TEMPLATE TADD(Out &out, A &a, B &b) { EACH(PIPE_V, x = a(r, c) + b(r, c)); }
TEMPLATE TMATMUL_ACC(Out &out, Out &sums, A &a, B &b) {
  static_assert(Out::space == TileType::Acc && A::space == TileType::Left && B::space == TileType::Right);
  EACH(PIPE_M, x = sums(r, c); for (int k = 0; k < a.valid.at[1]; k++) x += a(r, k) * b(k, c));
}
TEMPLATE TMATMUL(Out &out, A &a, B &b) {
  Out zeros;
  TMATMUL_ACC(out, zeros, a, b);
}
template <typename Out> void TEXPANDS(Out &out, typename Out::Element number) { EACH(PIPE_V, x = number); }

#define UNARY(name) TEMPLATE name(Out &out, A &a);
#define BINARY(name) TEMPLATE name(Out &out, A &a, B &b);
#define WITH_NUMBER(name) TEMPLATE name(Out &out, A &a, typename A::Element number);
UNARY(TROWEXPAND) UNARY(TNEG) UNARY(TABS) UNARY(TEXP) UNARY(TLOG) UNARY(TSQRT) UNARY(TRSQRT) UNARY(TRECIP)
UNARY(TROWSUM) UNARY(TROWMAX) UNARY(TROWMIN) BINARY(TROWSUM) BINARY(TROWMAX) BINARY(TROWMIN)
BINARY(TSUB) BINARY(TMUL) BINARY(TDIV) BINARY(TMAX) BINARY(TMIN)
WITH_NUMBER(TADDS) WITH_NUMBER(TSUBS) WITH_NUMBER(TMULS) WITH_NUMBER(TDIVS) WITH_NUMBER(TMAXS) WITH_NUMBER(TMINS)
TEMPLATE TCVT(Out &out, A &a, RoundMode);
template <typename T> void TPRINT(T &tile);

} // namespace pto
