#include "cli/output/compute_roof.hpp"

#include <tilewright/operator.hpp>
#include <tilewright/runtime.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace tilewright::cli {
namespace {

// A canonical line leaves out a parameter that has its default.
bool allows_tf32(const ProblemLine& problem) {
  const std::string& line = problem.text();
  if (line.find(" allow_tf32=") != std::string::npos) {
    return line.find(" allow_tf32=true") != std::string::npos;
  }
  const auto& description =
      *std::ranges::find(list_operators(), problem.operator_name(), &OperatorDescription::name);
  return std::ranges::any_of(description.parameters, [](const auto& parameter) {
    return parameter.name == "allow_tf32" && parameter.default_value == "true";
  });
}

// Enough tiles to fill the device, and no more than a small one finishes in a moment.
int gemm_side(const DeviceDescription& device) {
  if (!device.is_gpu) return 128;
  return device.compute_units >= 64 ? 4096 : 2048;
}

}  // namespace

std::optional<Arithmetic> arithmetic_of(const ProblemResult& result) {
  if (!result.report.kind.starts_with("convolution") && result.report.kind != "matmul") return {};
  const DType dtype = result.problem.inputs().front().spec.dtype;
  return Arithmetic{dtype, dtype == DType::f32 && allows_tf32(result.problem)};
}

ComputeRoof measure_compute_roof(Device device, Arithmetic arithmetic) {
  const int side = gemm_side(device.description());
  const std::string line =
      fmt::format("linear input={0}[{1},{1}] weight={0}[{1},{1}] allow_tf32={2}",
                  name_of(arithmetic.dtype), side, arithmetic.allows_tf32);
  const ProblemReport report =
      bench(Runtime(Settings{.tuning = TuningMode::off}), device, ProblemLine::parse(line));
  return {fmt::format("{} GEMM of {}³", arithmetic.allows_tf32 ? "tf32" : name_of(arithmetic.dtype),
                      side),
          report.seconds > 0 ? report.flops / report.seconds : 0};
}

}  // namespace tilewright::cli
