// An application's own kernel: a five-point stencil, tiled through shared memory, whose tile is
// tuned on the first run and cached like that of any operator.
#include <tilewright/own_kernel.hpp>

#include <iostream>

namespace tw = tilewright;

constexpr const char* kSource = R"(
CONST i32 PITCH = COLUMNS + 2;
SHARED(f32, tile, (ROWS + 2) * PITCH);

KERNEL {
  idx number = workgroup_id();
  idx left = take_coordinate(number, CEIL_DIV(X_SHAPE(1), COLUMNS)) * COLUMNS;
  idx top = number * ROWS;
  for (i32 i = thread_id(); i < (ROWS + 2) * PITCH; i += WORKGROUP_SIZE) {
    idx row = top + i / PITCH - 1, column = left + i % PITCH - 1;
    bool inside = in_range(row, X_SHAPE(0)) && in_range(column, X_SHAPE(1));
    tile[i] = inside ? load_element(X_DTYPE, X, row * X_STRIDE(0) + column * X_STRIDE(1)) : 0.0f;
  }
  workgroup_barrier();

  i32 down = thread_id() / COLUMNS, across = thread_id() % COLUMNS;
  if (top + down >= Y_SHAPE(0) || left + across >= Y_SHAPE(1)) return;
  i32 i = (down + 1) * PITCH + across + 1;
  f32 sum = tile[i - PITCH] + tile[i - 1] + tile[i + 1] + tile[i + PITCH] - 4.0f * tile[i];
  store_element(Y_DTYPE, Y, (top + down) * Y_STRIDE(0) + (left + across) * Y_STRIDE(1), sum);
})";

static double laplacian(const tw::ReferenceTensors& tensors, const tw::Dims& at) {
  const auto x = [&](int64_t down, int64_t across) {
    const tw::Dims& shape = tensors.tensor("x").shape;
    const int64_t row = at[0] + down, column = at[1] + across;
    const bool inside = row >= 0 && row < shape[0] && column >= 0 && column < shape[1];
    return inside ? tensors.at("x", {row, column}) : 0;
  };
  return x(-1, 0) + x(0, -1) + x(0, 1) + x(1, 0) - 4 * x(0, 0);
}

static tw::KernelDefinition::Grid tiles(const tw::KernelCase& c) {
  const tw::Dims& shape = c.tensor("y").shape;
  return {((shape[0] - 1) / c["rows"] + 1) * ((shape[1] - 1) / c["columns"] + 1),
          static_cast<int>(c["rows"] * c["columns"])};
}

int main() try {
  const tw::OwnKernel stencil({
      .name = "laplacian",
      .source = kSource,
      .inputs = {"x"},
      .outputs = {{"y", laplacian}},
      .parameters = {{"rows", {8, 4, 16}}, {"columns", {32, 64}}},
      .allows = [](const tw::KernelCase& c) { return c["rows"] * c["columns"] <= 512; },
      .grid = tiles,
  });

  const std::vector<float> ones(300 * 500, 1);
  const auto x = tw::Tensor::from_values(ones, tw::DType::f32, {300, 500}, tw::Device::best());
  const auto y = tw::Tensor::empty(x.spec(), x.device());
  stencil.run(x, y);
  std::cout << "corner: " << y.values()[0] << "\nchoice: " << stencil.explain(x, y).choice.text()
            << "\ncompiles: " << tw::Runtime::shared().statistics().compiles << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
