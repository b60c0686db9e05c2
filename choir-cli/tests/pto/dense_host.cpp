// Runs the C++ of the example's kernel against the stand-in header. It reads m, k, n, a, b and bias as text, and
// prints the output.

#include "kernel.cpp"
#include <iostream>

template <typename T> std::vector<T> read(int count) {
  std::vector<T> values;
  for (float value; count-- && std::cin >> value;)
    values.push_back(value);
  return values;
}

int main() {
  int m, k, n;
  std::cin >> m >> k >> n;
  auto a = read<half>(m * k), b = read<half>(k * n);
  std::vector<float> bias = read<float>(n), out(m * n), rings(m / 16 * 4096);
  launch_dense(m / 16, nullptr, a.data(), b.data(), bias.data(), out.data(), rings.data(), m, k, n);
  for (float value : out)
    std::cout << value << ' ';
}
