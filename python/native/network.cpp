#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <tilewright/network.hpp>

#include <map>

#include "python/native/calls.hpp"

namespace tilewright::python {
namespace {

std::vector<TensorSpec> specs_of(const std::vector<Tensor>& tensors) {
  std::vector<TensorSpec> specs;
  specs.reserve(tensors.size());
  for (const Tensor& tensor : tensors) specs.push_back(tensor.spec());
  return specs;
}

std::vector<std::string> input_names(const Graph& graph) {
  std::vector<std::string> names;
  for (const GraphInput& input : graph.inputs()) names.push_back(input.name);
  return names;
}

}  // namespace

template <>
struct CallTraits<Network> {
  static std::string name_of(const Network& network, size_t place, bool is_output) {
    const auto names = is_output ? network.graph().output_names() : input_names(network.graph());
    return place < names.size() ? names[place] : "a tensor";
  }
  static std::vector<TensorSpec> output_specs(const Network& network,
                                              const std::vector<Tensor>& inputs) {
    return network.output_specs(specs_of(inputs));
  }
};

namespace {

using namespace nb::literals;

std::map<std::string, Tensor> constants_of(const nb::dict& objects) {
  std::map<std::string, Tensor> constants;
  for (const auto [key, object] : objects) {
    const auto name = nb::cast<std::string>(key);
    try {
      constants[name] = view_of(object, false);
    } catch (const InvalidArgument& error) {
      throw InvalidArgument(name + ": " + error.what());
    }
  }
  return constants;
}

Graph parse(const std::string& text, const nb::dict& objects) {
  const std::map<std::string, Tensor> constants = constants_of(objects);
  const WithoutGil released;
  return Graph::parse(text, constants);
}

void construct(Network* self, const Graph& graph, const std::optional<std::string>& target,
               std::optional<Runtime> runtime, const nb::dict& resident) {
  NetworkOptions options{.runtime = std::move(runtime),
                         .resident_constants = constants_of(resident)};
  const WithoutGil released;
  if (target) options.device = Device(*target);
  new (self) Network(graph, std::move(options));
}

/// `allocate` is None, or takes a number of bytes and returns a tensor of them.
void run(const Network& network, const nb::list& inputs, const nb::list& outputs, uintptr_t stream,
         nb::handle allocate) {
  const std::vector<Tensor> read = inputs_of(network, inputs);
  const std::vector<Tensor> written = outputs_of(network, outputs);
  nb::object capsule;
  const auto arena = [&](Device /*device*/, int64_t bytes) {
    const nb::gil_scoped_acquire acquired;
    capsule = allocate(bytes);
    return std::shared_ptr<void>(std::shared_ptr<void>(), view_of(capsule, true).data());
  };
  const Allocator allocator = allocate.is_none() ? Allocator() : arena;
  const WithoutGil released;
  network.run(read, written, stream_at(stream), allocator);
}

void bind_plan(nb::module_& module) {
  using Step = NetworkPlan::Step;
  nb::class_<Step>(module, "NetworkStep")
      .def_ro("problem", &Step::problem)
      .def_ro("nodes", &Step::nodes)
      .def_ro("sources", &Step::sources);
  nb::class_<NetworkPlan>(module, "NetworkPlan")
      .def_ro("steps", &NetworkPlan::steps)
      .def_ro("rivals", &NetworkPlan::rivals)
      .def_prop_ro("outputs", [](const NetworkPlan& self) { return to_python(self.outputs); })
      .def_ro("arena_bytes", &NetworkPlan::arena_bytes)
      .def_ro("peak_live_bytes", &NetworkPlan::peak_live_bytes);
}

}  // namespace

void bind_network(nb::module_& module) {
  const nb::call_guard<WithoutGil> unlocked;
  bind_plan(module);
  nb::class_<Graph>(module, "Graph")
      .def_static("parse", parse)
      .def_static("load", &Graph::load, unlocked)
      .def("save", &Graph::save, unlocked)
      .def("text", &Graph::text)
      .def_prop_ro("input_names", input_names)
      .def_prop_ro("output_names", &Graph::output_names);
  bind_callable<Network>(module, "Network")
      .def("__init__", construct, "graph"_a, "target"_a.none(), "runtime"_a.none(), "resident"_a,
           nb::keep_alive<1, 5>())
      .def_prop_ro("graph", &Network::graph)
      .def("run", run, "inputs"_a, "outputs"_a, "stream"_a, "workspace"_a.none())
      .def("plan", [](const Network& self, const nb::list& inputs, const nb::list& outputs) {
        return self.plan(specs_of(inputs_of(self, inputs)), specs_of(outputs_of(self, outputs)));
      });
}

}  // namespace tilewright::python
