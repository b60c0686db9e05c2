// Pipes. Each is a queue with no limit, so a push never waits.

#pragma once

#include "tiles.hpp"
#include <condition_variable>
#include <deque>
#include <mutex>

namespace host {

struct Entry {
  int layout, shape[2];
  int64_t valid[2];
  std::vector<double> values;
};

inline std::mutex lock;
inline std::condition_variable pushed;
// By the first flag, by whether the cube core pops, and by the vector core.
inline std::deque<Entry> queues[16][2][2];

inline Entry take(int flag, int side) {
  std::deque<Entry> &queue = queues[flag][is_cube][side];
  std::unique_lock held(lock);
  require(pushed.wait_for(held, std::chrono::minutes(1), [&] { return !queue.empty(); }), "nothing was pushed");
  Entry entry = queue.front();
  queue.pop_front();
  return entry;
}

} // namespace host

namespace pto {

enum class Direction { DIR_C2V, DIR_V2C, DIR_BOTH };
// 3 and 4 halve the valid rows and the valid columns.
enum class TileSplitAxis { TILE_NO_SPLIT, TILE_UP_DOWN, TILE_LEFT_RIGHT };

template <int FlagBase, Direction Ways, int SlotSize, int Slots, int LocalSlots, bool NoSplit> struct TPipe {
  static_assert(FlagBase + (Ways == Direction::DIR_BOTH ? 4 : 2) <= 16, "sixteen flags");
  static_assert(Slots >= 1 && LocalSlots >= 1 && (host::is_a5 || LocalSlots <= Slots), "the number of slots");
  static constexpr int flag = FlagBase, slot_size = SlotSize, sides = host::is_a5 && NoSplit ? 1 : 2;
  static constexpr bool nosplit = NoSplit;
  int64_t ring, pops = 0;

  TPipe(__gm__ void *global, uint32_t c2v, uint32_t v2c) : ring(host::is_cube ? v2c : c2v) {
    host::require(host::is_a5 || (global && host::has_ffts), "a pipe needs global memory and FFTS");
  }

  int64_t next_slot() { return ring + pops++ % (host::is_a5 ? Slots : LocalSlots) * SlotSize; }

  // The vector cores with which this core exchanges entries, or which it is.
  int first_side() const { return host::is_cube ? 0 : host::sub_block; }
  int last_side() const { return host::is_cube ? sides - 1 : host::sub_block; }
};

template <typename Pipe, typename T, TileSplitAxis Split> void TPUSH(Pipe &pipe, T &tile) {
  static_assert(T::space == TileType::Acc || T::space == TileType::Vec, "what is pushed");
  static_assert(T::size <= Pipe::slot_size && Pipe::nosplit == (Split == TileSplitAxis::TILE_NO_SPLIT));
  host::start(PIPE_ALL);
  host::Entry entry{T::layout, {T::rows, T::columns}, {tile.valid.at[0], tile.valid.at[1]}, {}};
  entry.values.resize(T::rows * T::columns, NAN);
  tile.each([&](int r, int c) { entry.values[r * T::columns + c] = tile(r, c); });
  std::lock_guard held(host::lock);
  for (int side = pipe.first_side(); side <= pipe.last_side(); side++)
    host::queues[Pipe::flag][!host::is_cube][side].push_back(entry);
  host::pushed.notify_all();
}

template <typename Pipe, typename T, TileSplitAxis Split> void TPOP(Pipe &pipe, T &tile) {
  static_assert(T::space == TileType::Vec || T::space == TileType::Mat, "what is popped");
  constexpr int split = int(Split), axis = (split + 1) % 2, shape[] = {T::rows, T::columns};
  host::start(PIPE_ALL);
  tile.address = pipe.next_slot();
  for (int side = pipe.first_side(); side <= pipe.last_side(); side++) {
    host::Entry entry = host::take(Pipe::flag, side);
    host::require(!host::is_a5 || !host::is_cube || entry.layout == T::layout, "a push keeps its layout");
    // Where the vector core's part starts in the cube core's tile.
    int64_t whole = host::is_cube ? shape[axis] : entry.shape[axis];
    int64_t valid = host::is_cube ? tile.valid.at[axis] : entry.valid[axis];
    int64_t origin[2] = {};
    origin[axis] = side * (split == 0 ? 0 : split <= 2 ? whole / 2 : (valid + 1) / 2);
    int sign = host::is_cube ? -1 : 1;
    tile.each([&](int r, int c) {
      int64_t row = r + sign * origin[0], column = c + sign * origin[1];
      if (row >= 0 && column >= 0 && row < entry.valid[0] && column < entry.valid[1])
        tile.set(r, c, entry.values[row * entry.shape[1] + column]);
    });
  }
}

template <typename Pipe, TileSplitAxis> void TFREE(Pipe &) { host::start(PIPE_ALL); }

} // namespace pto
