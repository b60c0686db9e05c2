// What the vendor's compiler provides. Each core is a thread, and no operation may overlap the one before it.

#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

#if defined(MEMORY_BASE) == defined(REGISTER_BASE)
#error "define MEMORY_BASE for A2/A3, or REGISTER_BASE for A5"
#endif

#define __global__
#define __gm__
#define AICORE
#define CHOIR_LAUNCH(kernel, blocks, stream) host::launch(kernel, blocks)

enum pipe_t { PIPE_MTE1, PIPE_MTE2, PIPE_MTE3, PIPE_M, PIPE_V, PIPE_FIX, PIPE_ALL };
enum event_t { EVENT_ID0 };

#ifdef REGISTER_BASE
enum Stride {};
#endif

namespace host {

#ifdef REGISTER_BASE
constexpr bool is_a5 = true;
#else
constexpr bool is_a5 = false;
#endif

constexpr uint64_t ffts_address = 0xff75;

inline int64_t block, blocks;
inline thread_local int64_t sub_block;
inline thread_local bool is_cube, has_ffts;
// How many of the two calls that switch all lanes on have been made.
inline thread_local int mask_calls;
// The unit that is busy, and the unit that has waited for it.
inline thread_local int busy = -1, signalled = -1, cleared = -1;

inline void require(bool holds, const char *what) {
  if (!holds)
    std::fputs(what, stderr), std::_Exit(1);
}

inline void start(pipe_t unit) {
  require(busy == -1 || cleared == unit, "an operation does not wait for the one before");
  require(unit != PIPE_V || mask_calls == 2, "the vector mask is not set");
  busy = unit, signalled = cleared = -1;
}

// Each core runs the whole kernel, so a test puts each part of it under `host::is_cube` or its opposite.
template <typename... Params> auto launch(void (*kernel)(Params...), uint32_t count) {
  return [=](Params... arguments) {
    auto run = [&](int core) {
      is_cube = core == 2, sub_block = core % 2;
      kernel(arguments...);
      require(busy == -1, "the kernel ends with a unit still busy");
    };
    for (block = 0, blocks = count; block < blocks; block++) {
      std::thread cores[] = {std::thread(run, 0), std::thread(run, 1), std::thread(run, 2)};
      for (std::thread &core : cores)
        core.join();
    }
  };
}

} // namespace host

inline void pipe_barrier(pipe_t unit) { host::busy = unit == PIPE_ALL ? -1 : host::busy; }
inline void set_flag(pipe_t from, pipe_t to, event_t) { host::signalled = from == host::busy ? to : -1; }
inline void wait_flag(pipe_t from, pipe_t to, event_t) {
  host::require(from == host::busy && to == host::signalled, "nothing sets this flag");
  host::cleared = to;
}
inline void set_mask_norm() { host::mask_calls = 1; }
inline void set_vector_mask(int64_t high, int64_t low) { host::mask_calls += host::mask_calls == 1 && (high & low) == -1; }
inline void set_ffts_base_addr(uint64_t address) { host::has_ffts = address == host::ffts_address; }
inline int64_t get_block_idx() { return host::block; }
inline int64_t get_block_num() { return host::blocks; }
inline int64_t get_subblockid() { return host::sub_block; }
inline int64_t get_subblockdim() { return host::is_cube ? 1 : 2; }

extern "C" inline int32_t rtGetC2cCtrlAddr(uint64_t *address, uint32_t *length) {
  *address = host::ffts_address, *length = 8;
  return 0;
}
