#include "kernel_sources/epilogue/epilogue.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "core/base/math.hpp"
#include "core/plan/unspecified.hpp"

namespace tilewright::kernels {
namespace {

using core::Expression;
using core::Operand;
using core::power_of_two_factor;

std::optional<size_t> place_of(std::string_view name, const std::vector<Operand>& operands) {
  const auto found = std::ranges::find(operands, name, &Operand::name);
  return found != operands.end() ? std::optional(found - operands.begin()) : std::nullopt;
}

core::TypedExpression with_types(const Epilogue& epilogue, const Expression& expression) {
  std::vector<DType> dtypes;
  for (const std::string& name : expression.operands()) {
    const auto full = place_of(name, epilogue.full_operands);
    dtypes.push_back(full ? epilogue.full_operands[*full].dtype : DType::f32);
  }
  return {expression, dtypes};
}

/// One result, which is cast first if its output is not floating.
Expression stored_result(const Epilogue& epilogue, const Expression& expression, int index) {
  const DType dtype = epilogue.outputs[index].dtype;
  const Expression result = expression.result(index);
  return is_floating(dtype) ? result : Expression::call(name_of(dtype), {result});
}

bool is_sum_or_activation(const Expression::Step& step) {
  return step.operation == nullptr || step.spelling == "add" ||
         std::ranges::count(core::activation_operations(), step.spelling, &core::Operation::name) >
             0;
}

/// The full operand whose very bits an output gets, if there is one.
std::optional<size_t> copied_operand(const Epilogue& epilogue, int index) {
  const Expression::Step& step = epilogue.expression.steps()[epilogue.expression.results()[index]];
  const auto full = place_of(step.spelling, epilogue.full_operands);
  const bool is_copy = step.is_operand() && full &&
                       epilogue.full_operands[*full].dtype == epilogue.outputs[index].dtype;
  return is_copy ? full : std::nullopt;
}

/// A channel operand that is added to the accumulator first, and what follows that.
struct Bias {
  size_t place;
  Expression rest;
};

std::optional<Bias> find_bias(const Epilogue& epilogue) {
  const Expression accumulator = Expression::operand(Epilogue::kAccumulator);
  for (size_t place = 0; place < epilogue.channel_operands.size(); ++place) {
    const Expression bias = Expression::operand(epilogue.channel_operands[place].name);
    for (const Expression& sum : {Expression::call("add", {accumulator, bias}),
                                  Expression::call("add", {bias, accumulator})}) {
      if (epilogue.expression.replace(sum, bias).reads(Epilogue::kAccumulator)) continue;
      return Bias{place, epilogue.expression.replace(sum, accumulator)};
    }
  }
  return std::nullopt;
}

/// How a tensor lies along the innermost of some axes, as far as one stride describes it.
struct Line {
  int64_t extent = 1;
  int64_t stride = 0;
  int64_t vector = 1;  ///< the elements in the widest access that is aligned everywhere
};

int pack_of(const TensorSpec& tensor) { return kFullAlignment / size_of(tensor.dtype); }

Line line_of(const TensorSpec& tensor, AxisRange axes) {
  Line line;
  int outer = axes.last;
  for (; outer >= axes.first; --outer) {
    if (tensor.shape[outer] == 1) continue;
    if (line.extent == 1) line.stride = tensor.strides[outer];
    if (tensor.strides[outer] != line.extent * line.stride) break;
    line.extent *= tensor.shape[outer];
  }
  if (line.stride != 1) return line;
  const int aligned = std::min(tensor.alignment, kFullAlignment) / size_of(tensor.dtype);
  line.vector = power_of_two_factor(line.extent, aligned);
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    if ((axis > outer && axis <= axes.last) || tensor.shape[axis] == 1) continue;
    line.vector = power_of_two_factor(tensor.strides[axis], line.vector);
  }
  return line;
}

/// The lines of `text` as the value of one macro.
std::string as_macro(std::string_view text) {
  std::string macro;
  for (const char letter : text.substr(0, text.find_last_not_of('\n') + 1)) {
    if (letter == '\n') macro += " \\";
    macro += letter;
  }
  return macro;
}

/// The names in these texts are those of `apply_epilogue`.
std::string operand_text(const Epilogue& epilogue, const std::string& name) {
  if (const auto channel = place_of(name, epilogue.channel_operands)) {
    return fmt::format("channel.values[{}]", *channel);
  }
  const auto full = place_of(name, epilogue.full_operands);
  if (!full) return "accumulator";
  const DType dtype = epilogue.full_operands[*full].dtype;
  if (is_floating(dtype)) return fmt::format("full_operand(full, {}, i)", *full);
  const std::string bits = fmt::format("full_operand_bits(full, {}, i)", *full);
  return dtype == DType::boolean ? bits + " != u64(0)"
                                 : fmt::format("{}({})", name_of(dtype), bits);
}

void define_arithmetic(core::Launch& launch, const Epilogue& epilogue, const Expression& expression,
                       const EpilogueUse& use) {
  std::vector<Expression> parts;
  std::vector<std::string> results;
  std::vector<DType> types;
  std::vector<int64_t> stores_bits;
  std::string copies;
  for (int i = 0; i < expression.result_count(); ++i) {
    const bool is_integer = !is_floating(epilogue.outputs[i].dtype);
    const auto copied = copied_operand(epilogue, i);
    parts.push_back(stored_result(epilogue, expression, i));
    results.push_back(
        fmt::format("run.{}[{} * EPILOGUE_RUN + i]", is_integer ? "bits" : "values", i));
    types.push_back(is_integer ? DType::i64 : DType::f32);
    stores_bits.push_back(is_integer || copied ? 1 : 0);
    if (!copied) continue;
    copies += fmt::format(
        "run.bits[{} * EPILOGUE_RUN + i] = i64(full_operand_bits(full, {}, i));\n", i, *copied);
  }
  std::vector<std::string> operands;
  for (const std::string& name : expression.operands()) {
    operands.push_back(operand_text(epilogue, name));
  }
  const core::TypedExpression typed = with_types(epilogue, Expression::join(parts));
  if (use.also_calls) parts.push_back(*use.also_calls);
  const std::string functions = with_types(epilogue, Expression::join(parts)).functions();
  const bool has_bits = std::ranges::count(stores_bits, 1) > 0 ||
                        !std::ranges::all_of(epilogue.full_operands, is_floating, &Operand::dtype);
  launch.constant("EPILOGUE_HAS_BITS", has_bits)
      .constants("EPILOGUE_STORES_BITS", stores_bits)
      .define("EPILOGUE_FUNCTIONS", as_macro(functions))
      .define("EPILOGUE_STATEMENTS", as_macro(typed.statements(operands, results, types) + copies));
}

/// A bit for each of the last `axes` axes that has stride 0.
int64_t broadcast_mask(const TensorSpec& tensor, int axes) {
  int64_t mask = 0;
  for (int axis = std::max(tensor.rank() - axes, 0); axis < tensor.rank(); ++axis) {
    if (tensor.strides[axis] == 0) mask |= 1 << axis;
  }
  return mask;
}

void define_tensors(core::Launch& launch, const Epilogue& epilogue, const EpilogueUse& use) {
  std::vector<core::Place> places;
  std::vector<int64_t> dtypes, strides, vectors, run_strides, channel_strides, broadcasts;
  const auto add = [&](const Operand& tensor) {
    places.emplace_back(tensor);
    dtypes.push_back(static_cast<int64_t>(tensor.dtype));
  };
  for (const auto* tensors : {&epilogue.outputs, &epilogue.full_operands}) {
    for (const Operand& tensor : *tensors) {
      add(tensor);
      strides.insert(strides.end(), tensor.strides.begin(), tensor.strides.end());
      broadcasts.push_back(broadcast_mask(tensor, use.broadcast_axes));
      const Line line = line_of(tensor, use.axes);
      const bool is_assumed = use.assumes_alignment && line.stride == 1;
      vectors.push_back(std::min<int64_t>(is_assumed ? pack_of(tensor) : line.vector, use.run));
      if (use.run > 1) run_strides.push_back(line.stride);
    }
  }
  for (const Operand& tensor : epilogue.channel_operands) {
    add(tensor);
    channel_strides.push_back(tensor.strides[0]);
  }
  const auto least = [&](std::span<const int64_t> some) {
    return some.empty() ? use.run : std::ranges::min(some);
  };
  launch.address_list("EPILOGUE_ADDRESS", places)
      .constants("EPILOGUE_DTYPE", dtypes)
      .constants("EPILOGUE_VECTOR", vectors)
      .constant("EPILOGUE_LEAST_STORE", least(std::span(vectors).first(epilogue.outputs.size())))
      .constant("EPILOGUE_LEAST_LOAD", least(std::span(vectors).subspan(epilogue.outputs.size())))
      .constants("EPILOGUE_BROADCAST", broadcasts)
      .extents("EPILOGUE_STRIDE", strides)
      .extents("EPILOGUE_RUN_STRIDE", run_strides)
      .extents("EPILOGUE_CHANNEL_STRIDE", channel_strides);
}

}  // namespace

int widest_access(const TensorSpec& tensor, AxisRange axes) {
  return static_cast<int>(line_of(tensor, axes).vector);
}

void Epilogue::add_operand(Operand operand, int channel_axis) {
  for (int axis = 0; axis < operand.rank(); ++axis) {
    if (axis != channel_axis && operand.shape[axis] > 1 && operand.strides[axis] != 0) {
      full_operands.push_back(std::move(operand));
      return;
    }
  }
  operand.shape = {operand.shape[channel_axis]};
  operand.strides = {operand.strides[channel_axis]};
  channel_operands.push_back(std::move(operand));
}

std::vector<Operand*> Epilogue::tensors() {
  std::vector<Operand*> all;
  for (auto* tensors : {&outputs, &full_operands}) {
    for (Operand& tensor : *tensors) all.push_back(&tensor);
  }
  return all;
}

bool Epilogue::has_bias() const { return find_bias(*this).has_value(); }

int Epilogue::longest_run(AxisRange axes) const {
  int64_t run = line_of(outputs.front(), axes).vector;
  for (const auto* tensors : {&outputs, &full_operands}) {
    for (const Operand& tensor : *tensors) {
      run = power_of_two_factor(line_of(tensor, axes).extent, run);
    }
  }
  return static_cast<int>(run);
}

int Epilogue::narrowest_access(AxisRange axes) const {
  int64_t elements = longest_run(axes);
  for (const auto* tensors : {&outputs, &full_operands}) {
    for (const Operand& tensor : *tensors) {
      const Line line = line_of(tensor, axes);
      if (line.stride != 0) elements = std::min(elements, line.vector);
    }
  }
  return static_cast<int>(elements);
}

bool Epilogue::has_aligned_runs(int run, AxisRange axes) const {
  const auto is_aligned = [&](const Operand& tensor) {
    const Line line = line_of(tensor, axes);
    return line.extent % run == 0 &&
           (line.stride != 1 || line.vector >= std::min(run, pack_of(tensor)));
  };
  return std::ranges::all_of(outputs, is_aligned) && std::ranges::all_of(full_operands, is_aligned);
}

void Epilogue::define(core::Launch& launch, const EpilogueUse& use) const {
  const std::optional<Bias> bias = use.bias_in_accumulator ? find_bias(*this) : std::nullopt;
  launch.constant("EPILOGUE_OUTPUTS", std::ssize(outputs))
      .constant("EPILOGUE_FULL_OPERANDS", std::ssize(full_operands))
      .constant("EPILOGUE_CHANNEL_OPERANDS", std::ssize(channel_operands))
      .constant("EPILOGUE_RANK", outputs.front().rank())
      .constant("EPILOGUE_RUN", use.run)
      .constant("EPILOGUE_HAS_BIAS", bias.has_value())
      .constant("EPILOGUE_BIAS", bias ? static_cast<int64_t>(bias->place) : 0);
  define_tensors(launch, *this, use);
  define_arithmetic(launch, *this, bias ? bias->rest : expression, use);
}

void define_function_body(core::Launch& launch, std::string_view name, const Expression& function,
                          const std::string& variable) {
  const DType type = DType::f32;
  const core::TypedExpression typed(function, {&type, 1});
  launch.define(name, as_macro(typed.statements({&variable, 1}, {&variable, 1}, {&type, 1})));
}

EpilogueReference::EpilogueReference(const Epilogue& epilogue,
                                     std::span<const core::InputValues> inputs,
                                     const Operand& output)
    : inputs_(inputs),
      result_(stored_result(epilogue, epilogue.expression,
                            output.slot - epilogue.outputs.front().slot)),
      typed_(with_types(epilogue, result_)),
      is_continuous_(std::ranges::all_of(result_.steps(), is_sum_or_activation)) {
  for (const std::string& name : result_.operands()) {
    if (const auto channel = place_of(name, epilogue.channel_operands)) {
      sources_.push_back({&epilogue.channel_operands[*channel], true});
    } else {
      const auto full = place_of(name, epilogue.full_operands);
      sources_.push_back({full ? &epilogue.full_operands[*full] : nullptr, false});
    }
  }
}

double EpilogueReference::value(double accumulator, int64_t element, int64_t channel) const {
  std::vector<core::TypedExpression::Number> operands;
  for (const auto& [tensor, is_per_channel] : sources_) {
    operands.emplace_back(
        tensor == nullptr
            ? accumulator
            : inputs_[tensor->slot][tensor->offset_of(is_per_channel ? channel : element)]);
  }
  if (core::MarkUnspecified::is_on() && !is_continuous_ && !typed_.is_stable(operands)) {
    return core::unspecified();
  }
  return core::to_double(typed_.evaluate(operands).front());
}

}  // namespace tilewright::kernels
