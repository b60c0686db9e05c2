// Tiles and windows. A tile's elements are kept row-major at its address, whatever its layout.

#pragma once

#include "cores.hpp"
#include "numbers.hpp"

namespace pto {

enum class TileType { Vec, Mat, Left, Right, Acc };
enum class BLayout { RowMajor, ColMajor };
enum class SLayout { NoneBox, RowMajor, ColMajor };
enum class PadValue {};
enum class CompactMode {};
enum class Layout { ND, DN };

// Numbers, of which a constructor gives each that is -1.
template <int... Fixed> struct Extents {
  static constexpr int fixed[] = {Fixed...};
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

template <typename T, typename Sizes, typename Strides, Layout Kind> struct GlobalTensor {
  using Element = T;
  static constexpr Layout layout = Kind;
  static constexpr bool is_matrix = Sizes::fixed[0] == 1 && Sizes::fixed[1] == 1 && Sizes::fixed[2] == 1;
  T *data;
  Sizes sizes;
  Strides strides;
  GlobalTensor(T *data, Sizes sizes, Strides strides) : data(data), sizes(sizes), strides(strides) {}
  int64_t rows() const { return sizes.at[0] * sizes.at[1] * sizes.at[2] * sizes.at[3]; }
  T &operator()(int64_t row, int column) {
    T *element = data + column * strides.at[4];
    for (int axis = 3; axis >= 0; row /= sizes.at[axis--])
      element += row % sizes.at[axis] * strides.at[axis];
    return *element;
  }
};

// An element is kept under the address of its first byte.
inline double &cell(TileType space, int64_t address) {
  static thread_local std::vector<double> memories[5];
  std::vector<double> &memory = memories[int(space)];
  host::require(address >= 0, "the tile has no memory");
  memory.resize(std::max<size_t>(memory.size(), address + 1), NAN);
  return memory[address];
}

template <TileType Space, typename T, int Rows, int Columns, BLayout Outer, int ValidRows, int ValidColumns,
          SLayout Inner, int Fractal, PadValue = PadValue(0), CompactMode = CompactMode(0)>
struct Tile {
  using Element = T;
  static constexpr TileType space = Space;
  static constexpr int rows = Rows, columns = Columns, valid_columns = ValidColumns;
  static constexpr int size = Rows * Columns * host::bytes<T>, layout = 3 * int(Outer) + int(Inner);
  static constexpr bool is_rows = Outer == BLayout::RowMajor && Inner == SLayout::NoneBox;
  static constexpr bool is_columns = Outer == BLayout::ColMajor && Inner == SLayout::NoneBox;
  static constexpr bool is_nz = Outer == BLayout::ColMajor && Inner == SLayout::RowMajor;
  static constexpr bool is_zn = Outer == BLayout::RowMajor && Inner == SLayout::ColMajor;

  static_assert(Space != TileType::Left || (Inner == SLayout::RowMajor && is_nz == host::is_a5), "the layout of left");
  static_assert(Space != TileType::Right || is_zn, "the layout of right");
  static_assert(Space != TileType::Acc || (is_nz && Fractal == 1024), "the layout of acc");
  static_assert(Inner != SLayout::NoneBox || (is_rows ? Columns : Rows) * host::bytes<T> % 32 == 0, "lines of 32 bytes");
  static_assert(Inner == SLayout::NoneBox || Fractal == 512 || Fractal == 1024, "the size of a box");
  static constexpr int edge = Fractal == 1024 ? 16 : 32 / host::bytes<T>;
  static constexpr bool has_whole_rows =
      Space == TileType::Vec || Rows == 1 || Rows % (Inner == SLayout::RowMajor ? 16 : edge) == 0;
  static constexpr bool has_whole_columns = Columns % (Inner == SLayout::RowMajor ? edge : 16) == 0;
  static_assert(Inner == SLayout::NoneBox || (has_whole_rows && has_whole_columns), "whole boxes");

  Extents<ValidRows, ValidColumns> valid;
  int64_t address = -size;
  template <typename... Given> Tile(Given... given) : valid(given...) {}
  void SetValidShape(int rows, int columns) { valid = {rows, columns}; }

  double operator()(int row, int column) { return place(row, column); }
  void set(int row, int column, double value) { place(row, column) = host::narrow<T>(value); }

  // Calls `work` with each valid row and column.
  template <typename Work> void each(Work work) {
    for (int row = 0; row < valid.at[0]; row++)
      for (int column = 0; column < valid.at[1]; column++)
        work(row, column);
  }

  template <typename Value> void fill(pipe_t unit, Value value) {
    host::start(unit);
    each([&](int row, int column) { set(row, column, value(row, column)); });
  }

private:
  double &place(int row, int column) { return cell(Space, address + (row * Columns + column) * host::bytes<T>); }
};

template <typename T> void TASSIGN(T &tile, int64_t address) { tile.address = address; }

} // namespace pto
