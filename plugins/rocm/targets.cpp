#include "plugins/rocm/targets.hpp"

#include <tilewright/plugin.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace tilewright::rocm {
namespace {

enum class Matrices { none, f16, f16_and_bf16 };

struct Architecture {
  std::string_view name;
  uint32_t wave_size;
  Matrices matrices;
  uint32_t compute_units;  ///< as HIP counts them, which on RDNA is in pairs
  uint32_t l2_mib;
};

constexpr Architecture kArchitectures[] = {
    {"gfx906", 64, Matrices::none, 60, 4},          {"gfx908", 64, Matrices::f16, 120, 8},
    {"gfx90a", 64, Matrices::f16_and_bf16, 104, 8}, {"gfx942", 64, Matrices::f16_and_bf16, 304, 4},
    {"gfx950", 64, Matrices::f16_and_bf16, 256, 4}, {"gfx1030", 32, Matrices::none, 40, 4},
    {"gfx1031", 32, Matrices::none, 20, 3},         {"gfx1032", 32, Matrices::none, 16, 2},
    {"gfx1033", 32, Matrices::none, 4, 1},          {"gfx1034", 32, Matrices::none, 8, 1},
    {"gfx1035", 32, Matrices::none, 6, 2},          {"gfx1036", 32, Matrices::none, 1, 1},
    {"gfx1100", 32, Matrices::f16_and_bf16, 48, 6}, {"gfx1101", 32, Matrices::f16_and_bf16, 30, 4},
    {"gfx1102", 32, Matrices::f16_and_bf16, 16, 2}, {"gfx1103", 32, Matrices::f16_and_bf16, 6, 2},
    {"gfx1150", 32, Matrices::f16_and_bf16, 8, 2},  {"gfx1151", 32, Matrices::f16_and_bf16, 20, 2},
    {"gfx1152", 32, Matrices::f16_and_bf16, 4, 1},  {"gfx1153", 32, Matrices::f16_and_bf16, 2, 1},
    {"gfx1200", 32, Matrices::f16_and_bf16, 16, 4}, {"gfx1201", 32, Matrices::f16_and_bf16, 32, 8},
};

const Architecture* find_architecture(std::string_view name) {
  const auto* found = std::ranges::find(kArchitectures, name, &Architecture::name);
  return found == std::end(kArchitectures) ? nullptr : found;
}

TwTarget target_of(const Architecture& architecture) {
  TwTarget target{.struct_size = sizeof(TwTarget),
                  .features = TW_FEATURE_FORWARD_PROGRESS | TW_FEATURE_RECORDS_BY_CAPTURE,
                  .compute_units = architecture.compute_units,
                  .subgroup_size = architecture.wave_size,
                  .max_workgroup_size = 1024,
                  .shared_bytes = 64 * 1024,
                  .cache_bytes = uint64_t{architecture.l2_mib} << 20};
  plugin::copy_text(target.name, architecture.name);
  const auto offer = [&](uint32_t type) {
    target.matrix_shapes[target.matrix_shape_count++] = {type, 16, 16, 16};
  };
  if (architecture.matrices != Matrices::none) offer(TW_MATRIX_F16);
  if (architecture.matrices == Matrices::f16_and_bf16) offer(TW_MATRIX_BF16);
  return target;
}

}  // namespace

TwTarget typical_target(std::string_view name) {
  if (const Architecture* architecture = find_architecture(name)) return target_of(*architecture);
  std::string known;
  for (const Architecture& architecture : kArchitectures)
    known += fmt::format(" {}", architecture.name);
  throw plugin::Failure(TW_INVALID, fmt::format("unknown target '{}'; there are{}", name, known));
}

TwTarget target_of(const DeviceProperties& properties) {
  // Code that is compiled without the features after the colon runs with them on or off.
  const std::string_view full_name(properties.architecture);
  const std::string_view name = full_name.substr(0, full_name.find(':'));
  const Architecture* known = find_architecture(name);
  TwTarget target = target_of(known != nullptr ? *known : Architecture{name});
  target.compute_units = properties.compute_units;
  target.subgroup_size = properties.wave_size;
  target.max_workgroup_size = properties.max_workgroup_size;
  target.shared_bytes = std::min<size_t>(target.shared_bytes, properties.shared_bytes);
  target.cache_bytes = properties.l2_bytes;
  return target;
}

}  // namespace tilewright::rocm
