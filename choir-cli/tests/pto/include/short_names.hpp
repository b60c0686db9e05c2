// For the tests of the stand-in header itself.

#include <pto/pto-inst.hpp>

using namespace pto;

constexpr TileType Vec = TileType::Vec, Mat = TileType::Mat, Left = TileType::Left, Right = TileType::Right;
constexpr TileType Acc = TileType::Acc;
constexpr Layout ND = Layout::ND, DN = Layout::DN;

template <TileType Space, typename T, int R, int C, BLayout Outer = BLayout::RowMajor, SLayout Inner = SLayout::NoneBox,
          int Fractal = 512>
using Of = Tile<Space, T, R, C, Outer, R, C, Inner, Fractal>;
template <typename T = float, int R = 16, int C = 16> using Rows = Of<Vec, T, R, C>;
template <typename T = float, int R = 16, int C = 16> using Columns = Of<Vec, T, R, C, BLayout::ColMajor>;
template <TileType Space, typename T = float, int R = 16, int C = 16, int Fractal = 512>
using Nz = Of<Space, T, R, C, BLayout::ColMajor, SLayout::RowMajor, Fractal>;
template <TileType Space, typename T = float, int R = 16, int C = 16>
using Zn = Of<Space, T, R, C, BLayout::RowMajor, SLayout::ColMajor>;
using Sums = Nz<Acc, float, 16, 16, 1024>;

template <Layout Kind, int Matrices = 1>
using Window = GlobalTensor<float, pto::Shape<1, 1, Matrices, 16, 16>, pto::Stride<1, 1, 1, -1, 1>, Kind>;

template <typename T> T &any();
