// Products by CUTLASS's own kernels and launchers. C is m by n and row-major. Each gives zero if it has succeeded.

#include "runtime.h"

#include <cutlass/cutlass.h>
#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>
#include <cutlass/gemm/device/gemm.h>
#include <cutlass/gemm/device/gemm_universal_adapter.h>
#include <cutlass/gemm/kernel/gemm_universal.hpp>

namespace gemm = cutlass::gemm;
namespace epilogue = cutlass::epilogue;
using Bf16 = cutlass::bfloat16_t;
using Rows = cutlass::layout::RowMajor;
using Columns = cutlass::layout::ColumnMajor;
using cutlass::arch::OpClassSimt;
using cutlass::arch::OpClassTensorOp;
using cutlass::arch::Sm80;
using cutlass::arch::Sm90;

template <int... SIZES>
using Sizes = cute::Shape<cute::Int<SIZES>...>;

// The strides of one dense matrix whose first index is m or n. One of the first two is a constant 1.
template <class Stride>
static Stride dense(int lines, int depth) {
    Stride stride{};
    if constexpr (cute::is_static<decltype(cute::get<0>(stride))>::value) {
        cute::get<1>(stride) = lines;
    } else {
        cute::get<0>(stride) = depth;
    }
    return stride;
}

template <class LayoutA, class LayoutB, class Tile, class Cluster, class Schedule, class StoreSchedule>
static int on_hopper(const Bf16 *a, const Bf16 *b, Bf16 *c, int m, int n, int k) {
    using Store = typename epilogue::collective::CollectiveBuilder<
        Sm90, OpClassTensorOp, Tile, Cluster, epilogue::collective::EpilogueTileAuto, float, float, void, Rows, 8, Bf16,
        Rows, 8, StoreSchedule>::CollectiveOp;
    using Stages = gemm::collective::StageCountAutoCarveout<sizeof(typename Store::SharedStorage)>;
    using Loop = typename gemm::collective::CollectiveBuilder<Sm90, OpClassTensorOp, Bf16, LayoutA, 8, Bf16, LayoutB, 8,
                                                              float, Tile, Cluster, Stages, Schedule>::CollectiveOp;
    using Kernel = gemm::kernel::GemmUniversal<cute::Shape<int, int, int, int>, Loop, Store>;
    using Product = gemm::device::GemmUniversalAdapter<Kernel>;

    auto c_stride = dense<typename Kernel::StrideD>(m, n);
    typename Product::Arguments arguments{
        gemm::GemmUniversalMode::kGemm,
        {m, n, k, 1},
        {a, dense<typename Kernel::StrideA>(m, k), b, dense<typename Kernel::StrideB>(n, k)},
        {{1.0f, 0.0f}, nullptr, c_stride, c, c_stride}};
    runtime::Scratch scratch(Product::get_workspace_size(arguments));
    return static_cast<int>(Product().run(arguments, scratch.get()));
}

// Two warpgroups share each tile, and two blocks share B.
extern "C" int cooperative(const Bf16 *a, const Bf16 *b, Bf16 *c, int m, int n, int k) {
    return on_hopper<Rows, Rows, Sizes<128, 256, 64>, Sizes<2, 1, 1>, gemm::KernelTmaWarpSpecializedCooperative,
                     epilogue::TmaWarpSpecializedCooperative>(a, b, c, m, n, k);
}

// The warpgroups take turns, four blocks share both factors, and both are column-major.
extern "C" int ping_pong(const Bf16 *a, const Bf16 *b, Bf16 *c, int m, int n, int k) {
    return on_hopper<Columns, Columns, Sizes<64, 64, 32>, Sizes<2, 2, 1>, gemm::KernelTmaWarpSpecializedPingpong,
                     epilogue::TmaWarpSpecialized>(a, b, c, m, n, k);
}

template <class Product, class T>
static int on_ampere(const T *a, const T *b, T *c, int m, int n, int k) {
    return static_cast<int>(Product()({{m, n, k}, {a, k}, {b, n}, {c, n}, {c, n}, {1.0f, 0.0f}}));
}

// With CUTLASS's default tiles for sm_80: 128 by 256, in three stages.
extern "C" int mma_sync(const Bf16 *a, const Bf16 *b, Bf16 *c, int m, int n, int k) {
    using Product = gemm::device::Gemm<Bf16, Rows, Bf16, Rows, Bf16, Rows, float, OpClassTensorOp, Sm80>;
    return on_ampere<Product>(a, b, c, m, n, k);
}

// With its default tiles for FMAs: 128 by 128.
extern "C" int single(const float *a, const float *b, float *c, int m, int n, int k) {
    using Product = gemm::device::Gemm<float, Rows, float, Rows, float, Rows, float, OpClassSimt, Sm80>;
    return on_ampere<Product>(a, b, c, m, n, k);
}
