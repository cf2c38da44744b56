// PyTorch's own calls take about 2 µs besides allocating and launching, and a Python function takes
// a tenth of that. So a call that repeats an earlier one runs here from end to end. Nothing of
// PyTorch is linked: it lends its functions as Python objects.
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/vector.h>
#include <tilewright/operator.hpp>

#include <algorithm>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "python/native/bindings.hpp"

namespace tilewright::python {
namespace {

constexpr size_t kMostShortcuts = 4096;

bool is_true(const nb::object& object) { return object.is(nb::handle(Py_True)); }

/// Functions, each with the small integer or the bool that it is expected to return.
using Expectations = std::vector<std::pair<nb::object, nb::object>>;

bool hold(const Expectations& expectations) {
  return std::ranges::all_of(expectations, [](const auto& each) {
    const auto& [function, value] = each;
    return function().is(value);
  });
}

/// When only kernels have to see a call. python/tilewright/torch/_call.py describes the fields.
struct Conditions {
  std::vector<nb::object> plain_types;
  Expectations usual_state;
  nb::object admits_state, records_gradients, to_capsule;
  nb::object requires_grad = nb::steal(PyUnicode_InternFromString("requires_grad"));
  nb::object is_neg = nb::steal(PyUnicode_InternFromString("is_neg"));

  bool admit_state() const { return hold(usual_state) || is_true(admits_state()); }

  bool admit(nb::handle tensor) const {
    const auto is_its_type = [&](const nb::object& type) { return type.is(tensor.type()); };
    return std::ranges::any_of(plain_types, is_its_type) &&
           !(is_true(tensor.attr(requires_grad)) && is_true(records_gradients())) &&
           !is_true(tensor.attr(is_neg)());
  }

  nb::object exported(nb::handle tensor) const {
    return to_capsule.is_none() || tensor.is_none() ? nb::borrow(tensor) : to_capsule(tensor);
  }
};

struct Launch {
  Operator op;
  std::vector<nb::object> make_outputs;
  nb::object current_stream, make_scratch;
  Expectations expectations;
};

class Shortcuts {
 public:
  explicit Shortcuts(std::shared_ptr<Conditions> conditions) : conditions_(std::move(conditions)) {}

  bool admits(const nb::tuple& tensors) const { return inputs_of(tensors).has_value(); }

  /// `way` is a Launch, or a function that takes the tensors.
  void add(const nb::tuple& tensors, nb::object way) {
    if (const std::optional<Inputs> inputs = inputs_of(tensors)) {
      if (ways_.size() == kMostShortcuts) std::exchange(ways_, {});
      ways_[inputs->signature.bytes()] = std::move(way);
    }
  }

  /// None where there is no shortcut.
  nb::object take(const nb::tuple& tensors) const {
    const std::optional<Inputs> inputs = inputs_of(tensors);
    const auto found = inputs ? ways_.find(inputs->signature.bytes()) : ways_.end();
    if (found == ways_.end()) return nb::none();
    const nb::object way = found->second;  // another thread may replace it
    const Launch* launch = nullptr;
    if (!nb::try_cast(way, launch, /*convert=*/false)) return way(*tensors);
    return hold(launch->expectations) ? run(*launch, *inputs) : nb::none();
  }

 private:
  struct Inputs {
    Signature signature;
    std::vector<nb::object> exported;
  };

  std::optional<Inputs> inputs_of(const nb::tuple& tensors) const {
    if (!conditions_->admit_state()) return {};
    Inputs inputs;
    inputs.exported.reserve(tensors.size());
    for (const nb::handle tensor : tensors) {
      if (!tensor.is_none() && !conditions_->admit(tensor)) return {};
      try {
        if (!inputs.signature.add(inputs.exported.emplace_back(conditions_->exported(tensor)))) {
          return {};
        }
      } catch (const nb::python_error& error) {  // DLPack cannot describe it
        if (error.matches(PyExc_RuntimeError) || error.matches(PyExc_BufferError)) return {};
        throw;
      }
    }
    return inputs;
  }

  nb::object run(const Launch& launch, const Inputs& inputs) const {
    const size_t count = launch.make_outputs.size();
    std::vector<Tensor> views;
    views.reserve(inputs.exported.size() + count);
    for (const nb::object& input : inputs.exported) views.push_back(view_of(input, false));
    nb::list outputs;
    for (const nb::object& make : launch.make_outputs) {
      const nb::object output = make();
      outputs.append(output);
      views.push_back(view_of(conditions_->exported(output), true));
    }
    const std::span<const Tensor> all(views);
    run_operator(launch.op, all.first(all.size() - count), all.last(count),
                 stream_at(nb::cast<uintptr_t>(launch.current_stream())), launch.make_scratch);
    return count == 1 ? nb::object(outputs[0]) : nb::tuple(outputs);
  }

  std::shared_ptr<Conditions> conditions_;
  std::unordered_map<std::string, nb::object> ways_;  ///< by signature
};

}  // namespace

void bind_shortcuts(nb::module_& module) {
  using namespace nb::literals;
  using Objects = std::vector<nb::object>;
  nb::class_<Conditions>(module, "Conditions")
      .def(nb::init<Objects, Expectations, nb::object, nb::object, nb::object>(), "plain_types"_a,
           "usual_state"_a, "admits_state"_a, "records_gradients"_a, "to_capsule"_a.none());
  nb::class_<Launch>(module, "Launch")
      .def(nb::init<Operator, Objects, nb::object, nb::object, Expectations>(), "operator"_a,
           "make_outputs"_a, "current_stream"_a, "make_scratch"_a.none(), "expectations"_a);
  nb::class_<Shortcuts>(module, "Shortcuts")
      .def(nb::init<std::shared_ptr<Conditions>>())
      .def("admits", &Shortcuts::admits)
      .def("add", &Shortcuts::add)
      .def("take", &Shortcuts::take);
}

}  // namespace tilewright::python
