// An application's own kernel, with the JIT, tuning and cache of the built-in operators.
// docs/own-kernels.md explains it.
#pragma once

#include <tilewright/operator.hpp>
#include <tilewright/tuning.hpp>

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tilewright {

namespace ops {
class OwnKernelState;
}

/// One configuration of a kernel, for one call's tensors on one device.
class KernelCase {
 public:
  /// A parameter's value. Like `tensor`, it throws InvalidArgument for an unknown name.
  virtual int64_t operator[](std::string_view parameter) const = 0;
  virtual const TensorSpec& tensor(std::string_view name) const = 0;
  virtual int subgroup_size() const = 0;
  virtual int compute_units() const = 0;
  /// What the kernel's SHARED arrays may add up to.
  virtual int shared_bytes() const = 0;

 protected:
  ~KernelCase() = default;
};

/// The tensors of a check, as a reference reads them.
class ReferenceTensors {
 public:
  virtual const TensorSpec& tensor(std::string_view name) const = 0;
  /// An input's element. Throws InvalidArgument outside its shape.
  virtual double at(std::string_view input, const Dims& coordinates) const = 0;

 protected:
  ~ReferenceTensors() = default;
};

/// The functions may be called on any thread, for as long as the runtime lives.
struct KernelDefinition {
  struct Parameter {
    std::string name;             ///< the source sees it in upper case
    std::vector<int64_t> values;  ///< the best guess first
  };
  struct Output {
    std::string name;
    /// One element, in float64.
    std::function<double(const ReferenceTensors&, const Dims& coordinates)> reference;
  };
  struct Grid {
    int64_t workgroups = 0;
    int workgroup_size = 0;
  };

  /// In one runtime, definitions that differ only in their functions need different names.
  std::string name;
  /// For each tensor, such as `x`, it sees the address X, X_DTYPE, X_SHAPE(axis) and
  /// X_STRIDE(axis).
  std::string source;
  /// The one backend, such as "cuda", whose whole language the source uses; empty if it is
  /// portable.
  std::string backend;
  std::vector<std::string> inputs;
  std::vector<Output> outputs;

  /// Every combination that `allows` and the device accept is a candidate.
  std::vector<Parameter> parameters;
  std::function<bool(const KernelCase&)> allows;
  std::function<Grid(const KernelCase&)> grid;

  /// Whether the source also compiles with shapes and strides that are not constants. One binary
  /// then serves every shape until it is tuned.
  bool shape_generic = false;
  /// Fills `values` with valid contents for an input. By default floats lie between -1 and 1, and
  /// integers are 0 or 1.
  std::function<void(std::string_view input, uint64_t seed, std::span<double> values)> draw_input;
  /// A result is right within `tolerance * (|exact| + rms(exact))`. The default goes by the dtype.
  std::optional<double> tolerance;
  /// About how many input elements a reference reads.
  int64_t reference_cost = 64;
};

/// Safe from any thread, and copies share their state. All tensors of a call are on one device.
class TILEWRIGHT_API OwnKernel {
 public:
  /// Without a runtime it uses Runtime::shared(). Throws InvalidArgument.
  explicit OwnKernel(KernelDefinition definition, std::optional<Runtime> runtime = {});

  /// Asynchronous. As with an operator, the first call on new shapes tunes if the mode says so.
  void run(const TensorList& inputs, const TensorList& outputs, const Stream& stream = {}) const;

  /// As in tuning.hpp. They take only the specs and the device from the tensors.
  ProblemReport tune(const TensorList& inputs, const TensorList& outputs,
                     const TuneOptions& options = {}) const;
  ProblemReport bench(const TensorList& inputs, const TensorList& outputs) const;
  ProblemReport explain(const TensorList& inputs, const TensorList& outputs) const;
  std::vector<CheckResult> check(const TensorList& inputs, const TensorList& outputs,
                                 const CheckOptions& options = {}) const;

  struct Specs {
    std::vector<TensorSpec> inputs;
    std::vector<TensorSpec> outputs;
  };
  /// As in tuning.hpp, for a kernel that is `shape_generic`.
  int cover_range(Device device, std::span<const Specs> members) const;

  const ops::OwnKernelState& internal() const { return *state_; }

 private:
  std::shared_ptr<const ops::OwnKernelState> state_;
};

}  // namespace tilewright
