// A variant of the plugin's own. Fibers make barriers dear, so here each thread scans a row alone.
#include <tilewright/plugin_variants.h>

#include <string>
#include <string_view>

namespace cpu {
namespace {

// It is for this backend only, so it may use all of C++.
constexpr std::string_view kSource = R"(
KERNEL {
  const i64 rows = VALUE(0), length = VALUE(1);
  const i64 row = i64(workgroup_id()) * THREADS + thread_id();
  if (row >= rows) return;
  const f32* from = reinterpret_cast<const f32*>(INPUT) + row * length;
  f32* to = reinterpret_cast<f32*>(OUTPUT) + row * length;
  double sum = 0;
  for (i64 i = 0; i < length; ++i) to[i] = f32(sum += from[i]);
})";

/// The number of elements if they are contiguous f32, else 0.
int64_t contiguous_floats(const TwTensorSpec& tensor) {
  int64_t elements = 1;
  for (uint32_t axis = tensor.rank; axis-- > 0; elements *= tensor.shape[axis]) {
    if (tensor.shape[axis] != 1 && tensor.strides[axis] != elements) return 0;
  }
  return tensor.dtype == TW_F32 && tensor.rank > 0 ? elements : 0;
}

const char* plan(const TwProblem* problem, const TwTarget* target, TwPlanCallback receive,
                 void* context) {
  if (problem->call != std::string_view("cumsum")) return "it takes cumsum along the last axis";
  const TwTensorSpec& input = *problem->tensors[0];
  const int64_t elements = contiguous_floats(input);
  if (elements == 0 || contiguous_floats(*problem->tensors[1]) == 0)
    return "it takes contiguous f32";

  const int64_t length = input.shape[input.rank - 1];
  const int64_t values[] = {elements / length, length};
  for (const uint32_t threads : {target->subgroup_size, 4 * target->subgroup_size}) {
    const TwVariantLaunch launch{.struct_size = sizeof(TwVariantLaunch),
                                 .kernel = 0,
                                 .workgroups = static_cast<uint32_t>((values[0] - 1) / threads + 1),
                                 .workgroup_size = threads,
                                 .value_count = 2,
                                 .values = values};
    const TwVariantLaunch* const launches[] = {&launch};
    const std::string config = "threads=" + std::to_string(threads);
    const TwVariantPlan offered{sizeof(TwVariantPlan), config.c_str(), 0, 1, launches};
    receive(context, &offered);
  }
  return nullptr;
}

constexpr TwVariantKernel kKernel{.struct_size = sizeof(TwVariantKernel),
                                  .name = "row_in_thread",
                                  .bytes = kSource.data(),
                                  .size = kSource.size()};
constexpr const TwVariantKernel* kKernels[] = {&kKernel};
constexpr TwVariant kVariant{.struct_size = sizeof(TwVariant),
                             .abi_major = TW_ABI_MAJOR,
                             .name = "row_in_thread",
                             .version = "1",
                             .backend = "cpu",
                             .kind = "scan",
                             .kernel_count = 1,
                             .kernels = kKernels,
                             .plan = plan};
constexpr const TwVariant* kVariants[] = {&kVariant, nullptr};

}  // namespace
}  // namespace cpu

const TwVariant* const* tilewright_variants() { return cpu::kVariants; }
