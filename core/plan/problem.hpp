// What operators lower to. A problem kind is a subclass of Problem and a list of variants.
#pragma once

#include <tilewright/tensor_spec.hpp>

#include <span>
#include <string>
#include <vector>

namespace tilewright::core {

class Variant;

struct Kind {
  std::string name;
  std::string fingerprint;  ///< of its kernels' tokens; not of the code that plans them
  std::vector<const Variant*> variants;  ///< in order of preference
};

/// One of a call's tensors, perhaps with other axes than the caller's, but at the same address.
struct Operand : TensorSpec {
  std::string name;
  int slot = -1;  ///< its place among the call's tensors: those that are given, inputs first
  bool is_output = false;
};

/// Which values a check feeds to a kernel.
enum class InputStyle {
  plain,    ///< well-conditioned and finite, fit for timing
  hostile,  ///< ties, signed zeros, large offsets, and such NaNs and infinities as have one answer
};

/// An input's memory as the reference sees it. Large inputs repeat, so that the host need not hold
/// or generate gigabytes.
class InputValues {
 public:
  explicit InputValues(std::vector<double> period) : period_(std::move(period)) {}

  /// The element at `offset`, counted as the operand's strides count.
  double operator[](int64_t offset) const {
    const auto index = static_cast<size_t>(offset);
    return period_[index < period_.size() ? index : index % period_.size()];
  }
  std::span<const double> period() const { return period_; }

 private:
  std::vector<double> period_;
};

class Problem {
 public:
  virtual ~Problem() = default;

  virtual const Kind& kind() const = 0;
  /// Indexed by slot.
  const std::vector<Operand>& operands() const { return operands_; }
  bool has_empty_outputs() const;
  /// Each input read once and each output written once.
  int64_t bytes_moved() const;
  /// What kernels may have to read a second time, on top of that.
  virtual int64_t bytes_reread() const { return 0; }
  /// Whether its kernels are done with an input's element when they write the last output's at the
  /// same place. A plan can be an exception.
  virtual bool can_run_in_place() const { return false; }
  /// Whether the last output may have the memory of `input`: both are dense, and lie alike.
  bool can_overwrite(const Operand& input) const;
  virtual double flops() const { return 0; }

  /// Draws valid contents for an input's memory, or for the period with which it repeats. The
  /// caller rounds them to the input's dtype.
  virtual void draw_input(const Operand& input, InputStyle style, uint64_t seed,
                          std::span<double> values) const = 0;
  /// Computes in float64 the elements of `output` that have the ascending row-major numbers
  /// `elements`. `inputs` is indexed by slot.
  virtual void reference(std::span<const InputValues> inputs, const Operand& output,
                         std::span<const int64_t> elements, std::span<double> results) const = 0;
  /// About how many input elements `reference` reads for one isolated output element.
  virtual int64_t reference_cost() const = 0;
  /// A result is right within `tolerance * (|exact| + rms(exact))`; 0 asks for equality. The
  /// default goes by the output's dtype.
  virtual double tolerance(const Operand& output) const;
  /// Whether `draw_input` gives sums whose terms can cancel. Their bound follows the terms' size.
  virtual bool terms_may_cancel() const { return false; }

 protected:
  /// Operands are added in the order of the call's tensors.
  Operand add_input(std::string name, const TensorSpec& spec);
  Operand add_output(std::string name, const TensorSpec& spec);
  /// Adds the results of an expression, as `output` and `output2`.
  std::vector<Operand> add_results(std::span<const TensorSpec> specs);

 private:
  Operand add(std::string name, const TensorSpec& spec, bool is_output);

  std::vector<Operand> operands_;
};

}  // namespace tilewright::core
