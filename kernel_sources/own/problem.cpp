#include "kernel_sources/own/problem.hpp"

#include <tilewright/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "core/tensor/coordinates.hpp"

namespace tilewright::kernels {
namespace {

class Tensors final : public ReferenceTensors {
 public:
  Tensors(const core::Problem& problem, std::span<const core::InputValues> inputs)
      : problem_(problem), inputs_(inputs) {}

  const TensorSpec& tensor(std::string_view name) const override {
    return operand_named(problem_, name);
  }

  double at(std::string_view name, const Dims& coordinates) const override {
    const Operand& input = operand_named(problem_, name);
    const auto is_within = [](int64_t at, int64_t extent) { return at >= 0 && at < extent; };
    if (input.is_output || !std::ranges::equal(coordinates, input.shape, is_within)) {
      throw InvalidArgument(fmt::format(
          "the reference reads {}[{}], which is no element of an input; its shape is [{}]", name,
          coordinates.text(), input.shape.text()));
    }
    int64_t offset = 0;
    for (int axis = 0; axis < input.rank(); ++axis)
      offset += coordinates[axis] * input.strides[axis];
    return inputs_[input.slot][offset];
  }

 private:
  const core::Problem& problem_;
  std::span<const core::InputValues> inputs_;
};

}  // namespace

const Operand& operand_named(const core::Problem& problem, std::string_view name) {
  const auto found = std::ranges::find(problem.operands(), name, &Operand::name);
  if (found == problem.operands().end()) {
    throw InvalidArgument(fmt::format("the definition has no tensor '{}'", name));
  }
  return *found;
}

OwnProblem::OwnProblem(std::shared_ptr<const OwnVariant> variant, std::span<const TensorSpec> specs)
    : variant_(std::move(variant)) {
  auto spec = specs.begin();
  for (const std::string& name : variant_->definition().inputs) add_input(name, *spec++);
  for (const auto& output : variant_->definition().outputs) add_output(output.name, *spec++);
}

void OwnProblem::draw_input(const Operand& input, core::InputStyle /*style*/, uint64_t seed,
                            std::span<double> values) const {
  if (const auto& draw = variant_->definition().draw_input) return draw(input.name, seed, values);
  std::mt19937_64 random(seed);
  std::uniform_real_distribution uniform(-1.0, 1.0);
  for (double& value : values) {
    value = is_floating(input.dtype) ? uniform(random) : static_cast<double>(random() % 2);
  }
}

void OwnProblem::reference(std::span<const core::InputValues> inputs, const Operand& output,
                           std::span<const int64_t> elements, std::span<double> results) const {
  const KernelDefinition& definition = variant_->definition();
  const auto& compute = definition.outputs[output.slot - definition.inputs.size()].reference;
  const Tensors tensors(*this, inputs);
  for (size_t i = 0; i < elements.size(); ++i) {
    results[i] = compute(tensors, core::coordinates_of(elements[i], output.shape));
  }
}

double OwnProblem::tolerance(const Operand& output) const {
  return variant_->definition().tolerance.value_or(Problem::tolerance(output));
}

}  // namespace tilewright::kernels
