#include "kernel_sources/reduction/problem.hpp"

#include <algorithm>
#include <cmath>

#include "kernel_sources/prefetch_choice.hpp"
#include "kernel_sources/reduction/variants.hpp"
#include "kernel_sources/rows/arithmetic.hpp"
#include "kernel_sources/rows/line_inputs.hpp"

namespace tilewright::kernels {
namespace {

constexpr AxisField kOutputStrides[] = {&Axis::output_stride, &Axis::second_output_stride};

/// Sums, products and extremes of bools are counts and truths, which take 16 elements at a time.
Fold simplest_fold(Fold fold, DType input, DType output) {
  if (is_floating(output) || (input != DType::boolean && output != DType::boolean)) return fold;
  if (fold == Fold::sum) return output == DType::boolean ? Fold::any : Fold::count_nonzero;
  if (fold == Fold::prod || fold == Fold::amin) return Fold::all;
  return fold == Fold::amax ? Fold::any : fold;
}

bool takes_elements_as_they_are(Fold fold) {
  return fold == Fold::argmax || fold == Fold::argmin || fold == Fold::count_nonzero ||
         fold == Fold::all || fold == Fold::any;
}

}  // namespace

ReductionProblem::ReductionProblem(const TensorSpec& input_spec,
                                   std::span<const TensorSpec> output_specs,
                                   const ReductionParameters& parameters,
                                   std::optional<Epilogue> epilogue)
    : fold(simplest_fold(parameters.fold, input_spec.dtype, output_specs[0].dtype)),
      cast(takes_elements_as_they_are(fold) ? input_spec.dtype : output_specs[0].dtype),
      correction(parameters.correction),
      order(parameters.order) {
  for (int i = 0; i < input_spec.rank(); ++i) {
    Axis axis{input_spec.shape[i], input_spec.strides[i]};
    if (std::ranges::find(parameters.axes, i) != parameters.axes.end()) {
      reduced.push_back(axis);
      continue;
    }
    for (size_t o = 0; o < output_specs.size(); ++o) {
      const bool keeps_axes = output_specs[o].rank() == input_spec.rank();
      axis.*kOutputStrides[o] =
          output_specs[o].strides[keeps_axes ? i : static_cast<int>(kept.size())];
    }
    kept.push_back(axis);
  }
  const bool needs_positions = fold == Fold::argmax || fold == Fold::argmin;
  reduced = collapse(needs_positions ? reduced : sort_by_input_stride(reduced));
  kept = collapse(sort_by_input_stride(kept));

  Axes all = kept;
  all.insert(all.end(), reduced.begin(), reduced.end());
  input = add_input("input", with_axes(input_spec, all, &Axis::input_stride));
  const auto view = [&](int o) { return with_axes(output_specs[o], kept, kOutputStrides[o]); };
  outputs = {add_result(view(0), std::move(epilogue))};
  if (output_specs.size() > 1) outputs.push_back(add_output("mean", view(1)));
}

const core::Kind& ReductionProblem::kind() const {
  static const auto& kind =
      *new core::Kind{.name = "reduction",
                      .fingerprint = folder_fingerprint("reduction"),
                      .variants = {
                          reduction::rows_in_shared(),
                          reduction::row_in_subgroup(),
                          with_prefetch_choice(reduction::row_in_workgroup()),
                          with_prefetch_choice(reduction::row_across_workgroups()),
                          with_prefetch_choice(reduction::columns()),
                          reduction::columns_across_workgroups(),
                          reduction::strided(),
                      }};
  return kind;
}

void ReductionProblem::draw_own_input(const Operand& operand, core::InputStyle style, uint64_t seed,
                                      std::span<double> values) const {
  LineInputs inputs(kept, reduced, operand.dtype, seed, values);
  traits_of(fold).draw(inputs, cast, style == core::InputStyle::hostile);
}

void ReductionProblem::own_reference(std::span<const core::InputValues> inputs,
                                     const Operand& operand, std::span<const int64_t> elements,
                                     std::span<double> results) const {
  const core::InputValues& values = inputs[input.slot];
  const Axes outer(reduced.begin(), reduced.end() - 1);
  const Axis inner = reduced.back();
  const bool is_mean_of_variance = operand.slot != outputs[0].slot;
  const auto reference = traits_of(is_mean_of_variance ? Fold::mean : fold).reference;
  for (size_t i = 0; i < elements.size(); ++i) {
    const int64_t start = offset_of(kept, &Axis::input_stride, elements[i]);
    const auto for_each = [&](const std::function<void(double)>& take) {
      for (int64_t segment = 0, count = count_of(outer); segment < count; ++segment) {
        const int64_t first = start + offset_of(outer, &Axis::input_stride, segment);
        for (int64_t place = 0; place < inner.extent; ++place) {
          take(cast_element(values[first + place * inner.input_stride], input.dtype, cast));
        }
      }
    };
    results[i] = reference({length(), cast, correction, order, for_each});
    if (is_mean_of_variance && length() > 1 && std::isinf(results[i])) results[i] = std::nan("");
  }
}

}  // namespace tilewright::kernels
