// The prelude's matrix tile, in every shape, layout and array type.
#include <fmt/format.h>

#include <bit>

#include "core/tensor/element.hpp"
#include "tests/plugins/kernel_test.hpp"

namespace tilewright::test {
namespace {

// Each matrix has an area of its own, and starts one line into it.
constexpr int kLineBytes = 144;
constexpr int kAreaBytes = 34 * kLineBytes;

constexpr std::string_view kText = R"(
CONST i32 AREA = AREA_BYTES / BYTES, LINE = LINE_BYTES / BYTES;
CONST i32 RESULT_LINE = LINE_BYTES / RESULT_BYTES;
SHARED(TYPE, operands, 2 * AREA);
SHARED(RESULT_TYPE, results, AREA_BYTES / RESULT_BYTES);

FN void add_twice(INOUT_ARRAY(MatrixC, sums, 2), MatrixA a, MatrixB b) {
  sums[1] = matrix_multiply_add(a, b, matrix_multiply_add(a, b, sums[0]));
}

KERNEL {
  for (i32 i = thread_id(); i < 2 * AREA; i += WORKGROUP_SIZE) {
    operands[i] = LOAD(DATA + u64(i * BYTES));
  }
  workgroup_barrier();
  if (subgroup_id() == 1) {
    MatrixA a;
    MatrixB b;
    MatrixC sums[2];
    sums[0] = matrix_zero();
    sums[1] = matrix_zero();
    MATRIX_LOAD_A(a, operands, LINE, LINE, LAYOUT_A);
    MATRIX_LOAD_B(b, operands, AREA + LINE, LINE, LAYOUT_B);
    add_twice(sums, a, b);
    MATRIX_STORE(sums[1], results, RESULT_LINE, RESULT_LINE, LAYOUT_C);
  }
  workgroup_barrier();
  for (i32 i = thread_id(); i < AREA_BYTES / 4; i += WORKGROUP_SIZE) {
    set_word(AREA_BYTES / 2 + i, RESULT_WORD(i));
  }
})";

struct Layouts {
  bool a_by_rows, b_by_rows, c_by_rows;
  int element_bytes;  ///< of the operands' array
};

std::string definitions(const Layouts& layouts) {
  const auto name = [](bool by_rows) { return by_rows ? "ROW_MAJOR" : "COLUMN_MAJOR"; };
  const char* arrays =
      layouts.element_bytes == 16
          ? "TYPE u32x4\n#define LOAD load_u32x4\n#define RESULT_TYPE u32x4\n"
            "#define RESULT_BYTES 16\n#define RESULT_WORD(i) results[i / 4][i % 4]"
      : layouts.element_bytes == 4
          ? "TYPE u32\n#define LOAD load_u32\n#define RESULT_TYPE u32\n"
            "#define RESULT_BYTES 4\n#define RESULT_WORD(i) results[i]"
          : "TYPE u16\n#define LOAD(address) u16(load_u16(address))\n#define RESULT_TYPE f32\n"
            "#define RESULT_BYTES 4\n#define RESULT_WORD(i) f32_bits(results[i])";
  return fmt::format(
      "#define {}\n#define BYTES {}\n#define AREA_BYTES {}\n#define LINE_BYTES {}\n"
      "#define LAYOUT_A {}\n#define LAYOUT_B {}\n#define LAYOUT_C {}\n",
      arrays, layouts.element_bytes, kAreaBytes, kLineBytes, name(layouts.a_by_rows),
      name(layouts.b_by_rows), name(layouts.c_by_rows));
}

void* element(Words& data, int area, DType dtype, bool by_rows, int row, int column) {
  if (!by_rows) std::swap(row, column);
  return reinterpret_cast<char*>(data.data()) + area * kAreaBytes + (row + 1) * kLineBytes +
         column * size_of(dtype);
}

int a_value(int m, int k) { return (m * 7 + k * 3) % 23 - 11; }
int b_value(int k, int n) { return (k * 5 + n * 11 + k * n) % 19 - 9; }

class Matrix : public KernelTest {
 protected:
  void expect_product(const core::MatrixShape& shape, DType dtype, const Layouts& layouts) const {
    const int rows = shape.m, columns = shape.n, depth = shape.k;
    Words data(3 * kAreaBytes / 4);
    for (int k = 0; k < depth; ++k) {
      for (int m = 0; m < rows; ++m) {
        core::write_element(dtype, element(data, 0, dtype, layouts.a_by_rows, m, k), a_value(m, k));
      }
      for (int n = 0; n < columns; ++n) {
        core::write_element(dtype, element(data, 1, dtype, layouts.b_by_rows, k, n), b_value(k, n));
      }
    }
    data = run({.text = definitions(layouts) + std::string(kText), .matrix = shape}, data);
    for (int i = 0; i < rows * columns; ++i) {
      const int m = i / columns, n = i % columns;
      int sum = 0;
      for (int k = 0; k < depth; ++k) sum += 2 * a_value(m, k) * b_value(k, n);
      ASSERT_EQ(
          core::read_element(DType::f32, element(data, 2, DType::f32, layouts.c_by_rows, m, n)),
          sum)
          << fmt::format("type {}, {}x{}x{}, at {},{}\n{}", shape.operand_type, rows, columns,
                         depth, m, n, definitions(layouts));
    }
  }
};

TEST_P(Matrix, MultipliesInEveryLayout) {
  const auto& shapes = core_device().target().matrix_shapes;
  if (shapes.empty()) GTEST_SKIP() << "the device has no matrix units";
  for (const core::MatrixShape& shape : shapes) {
    const DType dtype = shape.operand_type == TW_MATRIX_F16    ? DType::f16
                        : shape.operand_type == TW_MATRIX_BF16 ? DType::bf16
                                                               : DType::f32;
    for (const int bytes : {16, 4, 2}) {
      if (bytes < size_of(dtype)) continue;
      expect_product(shape, dtype, {true, false, true, bytes});
      expect_product(shape, dtype, {false, true, false, bytes});
    }
  }
}

TILEWRIGHT_ON_EACH_BACKEND(Matrix);

}  // namespace
}  // namespace tilewright::test
