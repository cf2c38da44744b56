// PyTorch's own calls take about 2 µs besides allocating and launching, and a Python function takes
// a tenth of that. So a call that repeats an earlier one runs here from end to end. Nothing of
// PyTorch is linked: it lends its functions as Python objects.
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/vector.h>
#include <tilewright/operator.hpp>

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "python/native/calls.hpp"

namespace tilewright::python {
namespace {

constexpr size_t kMostShortcuts = 4096;

using Addresses = std::array<void*, TensorList::kCapacity>;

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

/// An operator's call on tensors that differ from its examples only in their addresses.
class Launch {
 public:
  Launch(Operator op, const nb::list& inputs, const nb::list& outputs,
         std::vector<nb::object> make_outputs, nb::object current_stream, nb::object make_scratch,
         Expectations expectations)
      : op_(std::move(op)),
        inputs_(inputs_of(op_, inputs)),
        outputs_(outputs_of(op_, outputs)),
        make_outputs_(std::move(make_outputs)),
        current_stream_(std::move(current_stream)),
        make_scratch_(std::move(make_scratch)),
        expectations_(std::move(expectations)) {}

  /// None unless the expectations hold.
  nb::object run(const Addresses& addresses, const Conditions& conditions) const {
    if (!hold(expectations_)) return nb::none();
    std::vector<Tensor> views;
    views.reserve(inputs_.size() + outputs_.size());
    for (size_t i = 0; i < inputs_.size(); ++i) views.push_back(moved(inputs_[i], addresses[i]));
    nb::object results = nb::steal(PyTuple_New(std::ssize(outputs_)));
    for (size_t i = 0; i < outputs_.size(); ++i) {
      nb::object output = make_outputs_.at(i)();
      views.push_back(moved(outputs_[i], data_of(conditions.exported(output))));
      PyTuple_SetItem(results.ptr(), static_cast<Py_ssize_t>(i), output.release().ptr());
    }
    const std::span<const Tensor> all(views);
    run_operator(op_, all.first(inputs_.size()), all.last(outputs_.size()),
                 stream_at(nb::cast<uintptr_t>(current_stream_())), make_scratch_);
    return outputs_.size() == 1 ? nb::borrow(PyTuple_GetItem(results.ptr(), 0)) : results;
  }

 private:
  static Tensor moved(const Tensor& example, void* address) {
    return example.defined() ? Tensor::view(address, example.spec(), example.device()) : Tensor();
  }

  Operator op_;
  std::vector<Tensor> inputs_, outputs_;  ///< examples, whose memory is gone
  std::vector<nb::object> make_outputs_;
  nb::object current_stream_, make_scratch_;
  Expectations expectations_;
};

class Shortcuts {
 public:
  explicit Shortcuts(std::shared_ptr<Conditions> conditions) : conditions_(std::move(conditions)) {}

  bool admits(const nb::tuple& tensors) const { return read(tensors).has_value(); }

  /// `way` is a Launch, or a function that takes the tensors.
  void add(const nb::tuple& tensors, nb::object way) {
    if (const std::optional<Inputs> inputs = read(tensors)) {
      if (ways_.size() == kMostShortcuts) std::exchange(ways_, {});
      ways_[inputs->signature.bytes()] = std::move(way);
    }
  }

  /// None where there is no shortcut.
  nb::object take(const nb::tuple& tensors) const {
    const std::optional<Inputs> inputs = read(tensors);
    const auto found = inputs ? ways_.find(inputs->signature.bytes()) : ways_.end();
    if (found == ways_.end()) return nb::none();
    const nb::object way = found->second;  // another thread may replace it
    const Launch* launch = nullptr;
    if (!nb::try_cast(way, launch, /*convert=*/false)) return way(*tensors);
    return launch->run(inputs->addresses, *conditions_);
  }

 private:
  struct Inputs {
    Signature signature;
    Addresses addresses{};
  };

  std::optional<Inputs> read(const nb::tuple& tensors) const {
    if (tensors.size() > TensorList::kCapacity || !conditions_->admit_state()) return {};
    Inputs inputs;
    for (size_t place = 0; const nb::handle tensor : tensors) {
      if (!tensor.is_none() && !conditions_->admit(tensor)) return {};
      try {
        const std::optional<void*> address = inputs.signature.add(conditions_->exported(tensor));
        if (!address) return {};
        inputs.addresses[place++] = *address;
      } catch (const nb::python_error& error) {  // DLPack cannot describe it
        if (error.matches(PyExc_RuntimeError) || error.matches(PyExc_BufferError)) return {};
        throw;
      }
    }
    return inputs;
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
      .def(nb::init<Operator, nb::list, nb::list, Objects, nb::object, nb::object, Expectations>(),
           "operator"_a, "inputs"_a, "outputs"_a, "make_outputs"_a, "current_stream"_a,
           "make_scratch"_a.none(), "expectations"_a);
  nb::class_<Shortcuts>(module, "Shortcuts")
      .def(nb::init<std::shared_ptr<Conditions>>())
      .def("admits", &Shortcuts::admits)
      .def("add", &Shortcuts::add)
      .def("take", &Shortcuts::take);
}

}  // namespace tilewright::python
