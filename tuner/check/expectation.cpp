#include "tuner/check/expectation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <random>

#include "core/plan/summary.hpp"
#include "core/plan/unspecified.hpp"
#include "core/tensor/coordinates.hpp"
#include "core/tensor/element.hpp"

namespace tilewright::tuner {
namespace {

constexpr int64_t kFewestElements = 2;
constexpr int64_t kMostElements = int64_t{1} << 17;

// With `near_borders`, each coordinate has an even chance of being one of the first or last two.
int64_t draw_element(const Dims& shape, bool near_borders, std::mt19937_64& random) {
  int64_t element = 0;
  for (const int64_t extent : shape) {
    const auto below = [&](int64_t limit) { return static_cast<int64_t>(random() % limit); };
    int64_t coordinate = below(extent);
    if (near_borders && below(2) == 0) {
      const int64_t depth = below(std::min<int64_t>(2, extent));
      coordinate = below(2) == 0 ? depth : extent - 1 - depth;
    }
    element = element * extent + coordinate;
  }
  return element;
}

std::vector<int64_t> choose_elements(const core::Operand& output, int64_t affordable,
                                     uint64_t seed) {
  const int64_t total = output.elements();
  if (total <= std::clamp(affordable, kFewestElements, kMostElements)) {
    std::vector<int64_t> all(total);
    std::iota(all.begin(), all.end(), 0);
    return all;
  }
  const int64_t count = std::clamp(affordable, kFewestElements, kMostElements / 8);
  std::mt19937_64 random(seed);
  std::vector<int64_t> elements = {0, total - 1};
  while (std::ssize(elements) < count) {
    elements.push_back(draw_element(output.shape, elements.size() % 2 == 0, random));
  }
  std::ranges::sort(elements);
  elements.erase(std::unique(elements.begin(), elements.end()), elements.end());
  return elements;
}

double finite_rms(std::span<const double> values) {
  double squares = 0;
  double count = 0;
  for (const double value : values) {
    // What overflows every dtype must not excuse errors in the others.
    if (!(std::abs(value) <= std::numeric_limits<float>::max())) continue;
    squares += value * value;
    ++count;
  }
  return count == 0 ? 0 : std::sqrt(squares / count);
}

// f16 cannot resolve less than its smallest subnormal, and f32 arithmetic may flush its own.
double resolution(DType dtype) {
  return dtype == DType::f16 ? 0x1p-24 : std::numeric_limits<float>::min();
}

bool is_right(double result, double exact, DType dtype, double tolerance, double rms) {
  if (std::isnan(exact)) return std::isnan(result) || core::is_unspecified(exact);
  if (result == exact || result == core::round_to(dtype, exact)) return true;
  if (tolerance == 0 || std::isinf(exact)) return false;
  if (std::isinf(result)) return result == core::round_to(dtype, exact * (1 + tolerance));
  return std::abs(result - exact) <= tolerance * (std::abs(exact) + rms) + resolution(dtype);
}

// Moves each floating input up or down by `share` of itself.
std::vector<core::InputValues> perturbed(const core::Problem& problem, const Inputs& inputs,
                                         double share, std::mt19937_64& random) {
  std::vector<core::InputValues> result;
  for (const core::Operand& operand : problem.operands()) {
    const std::span<const double> period = inputs.values[operand.slot].period();
    std::vector<double> values(period.begin(), period.end());
    if (is_floating(operand.dtype)) {
      for (double& value : values) value *= random() % 2 == 0 ? 1 + share : 1 - share;
    }
    result.emplace_back(std::move(values));
  }
  return result;
}

}  // namespace

Inputs Inputs::draw(const core::Problem& problem, core::InputStyle style, uint64_t seed,
                    int64_t period) {
  Inputs inputs;
  for (const core::Operand& operand : problem.operands()) {
    std::vector<double> values(operand.is_output ? 0 : std::min(operand.span(), period));
    if (!values.empty()) {
      problem.draw_input(operand, style, seed * problem.operands().size() + operand.slot, values);
    }
    const size_t size = size_of(operand.dtype);
    std::vector<std::byte> bytes(values.size() * size);
    for (size_t i = 0; i < values.size(); ++i) {
      core::write_element(operand.dtype, &bytes[i * size], values[i]);
      values[i] = core::read_element(operand.dtype, &bytes[i * size]);
    }
    inputs.values.emplace_back(std::move(values));
    inputs.bytes.push_back(std::move(bytes));
  }
  return inputs;
}

Expectation::Expectation(std::shared_ptr<const core::Problem> problem, core::InputStyle style,
                         uint64_t seed, int64_t effort)
    : problem_(std::move(problem)), inputs_(Inputs::draw(*problem_, style, seed)) {
  const int64_t affordable = effort / std::max<int64_t>(1, problem_->reference_cost());
  for (const core::Operand& operand : problem_->operands()) {
    samples_.push_back(operand.is_output && effort > 0 && !core::is_summary(*problem_, operand)
                           ? sample_of(operand, choose_elements(operand, affordable, seed))
                           : Sample{});
  }
}

Sample Expectation::sample_of(const core::Operand& output, std::vector<int64_t> elements) const {
  Sample sample{.elements = std::move(elements)};
  sample.exact.resize(sample.elements.size());
  if (!sample.elements.empty()) {
    const core::MarkUnspecified marking;
    problem_->reference(inputs_.values, output, sample.elements, sample.exact);
  }
  sample.rms = finite_rms(sample.exact);
  return sample;
}

std::optional<std::string> Expectation::mismatch(const core::Operand& output, const Sample& sample,
                                                 std::span<const double> results) const {
  const double tolerance = problem_->tolerance(output);
  const double rms = samples_[output.slot].rms;
  std::vector<size_t> wrong;
  for (size_t i = 0; i < results.size(); ++i) {
    if (!is_right(results[i], sample.exact[i], output.dtype, tolerance, rms)) wrong.push_back(i);
  }
  if (wrong.empty() || is_cancellation(output, sample, results, wrong)) return std::nullopt;
  const size_t first = wrong.front();
  return fmt::format("{}[{}] of [{}] is {:.8g}, not {:.8g} ({} of {} compared are wrong)",
                     output.name, core::coordinates_of(sample.elements[first], output.shape).text(),
                     output.shape.text(), results[first], sample.exact[first], wrong.size(),
                     results.size());
}

// Rounding errors follow a sum's terms, and the rms of few outputs can be far smaller than those.
// Monte Carlo arithmetic finds their size without knowing the operator: with the inputs perturbed
// at random by a share of themselves, a sum moves by about that share of its terms' 2-norm. That is
// also what the rms of many such sums comes to, so the bound is as tight as for a large output.
bool Expectation::is_cancellation(const core::Operand& output, const Sample& sample,
                                  std::span<const double> results,
                                  std::span<const size_t> suspects) const {
  constexpr int kPerturbations = 12;
  const double tolerance = problem_->tolerance(output);
  if (!problem_->terms_may_cancel() || tolerance == 0) return false;

  std::mt19937_64 random(0);
  std::vector<size_t> left(suspects.begin(), suspects.end());
  for (int round = 0; round < kPerturbations && !left.empty(); ++round) {
    std::vector<int64_t> elements;
    for (const size_t i : left) elements.push_back(sample.elements[i]);
    std::vector<double> moved(elements.size());
    problem_->reference(perturbed(*problem_, inputs_, tolerance / 2, random), output, elements,
                        moved);
    std::vector<size_t> unexplained;
    for (size_t j = 0; j < left.size(); ++j) {
      const double exact = sample.exact[left[j]];
      const double terms = std::isfinite(moved[j]) ? std::abs(moved[j] - exact) / tolerance : 0;
      if (!is_right(results[left[j]], exact, output.dtype, tolerance, terms)) {
        unexplained.push_back(left[j]);
      }
    }
    left = std::move(unexplained);
  }
  return left.empty();
}

}  // namespace tilewright::tuner
