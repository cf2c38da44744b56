// The public Network.
#include <tilewright/error.hpp>
#include <tilewright/network.hpp>

#include <algorithm>
#include <mutex>
#include <utility>

#include "core/dispatch/overlap.hpp"
#include "graph/passes/passes.hpp"
#include "graph/plan.hpp"
#include "graph/running/rivalry.hpp"
#include "graph/running/specialization.hpp"
#include "graph/source.hpp"
#include "ops/call/allocation.hpp"
#include "ops/call/placement.hpp"
#include "ops/runtime/runtime_state.hpp"
#include "ops/syntax/refusal.hpp"
#include "tuner/tuner.hpp"

namespace tilewright {
namespace graph {
namespace {

using ops::refuse;
using Tensors = std::span<const Tensor>;

/// Of more sets of shapes than this, the one used least lately is forgotten.
constexpr size_t kMostSpecializations = 64;

std::vector<TensorSpec> specs_of(Tensors tensors) {
  std::vector<TensorSpec> specs;
  for (const Tensor& tensor : tensors) specs.push_back(tensor.spec());
  return specs;
}

bool is_on_host(const Tensor& tensor) { return tensor.device().is_host(); }

bool overlap(const Tensor& a, const Tensor& b) {
  return a.device() == b.device() &&
         core::overlap(core::address_of(a.data()), a.spec().span_bytes(),
                       core::address_of(b.data()), b.spec().span_bytes());
}

}  // namespace

class NetworkState {
 public:
  NetworkState(const Graph& graph, NetworkOptions options)
      : graph_(graph.clone()),
        device_(options.device),
        runtime_(options.runtime ? *options.runtime : Runtime::shared()),
        constants_(graph_.internal(), options.resident_constants),
        arenas_(runtime_.settings().allocator) {
    if (graph_.inputs().empty() || graph_.output_names().empty()) {
      refuse("a network needs an input and an output");
    }
    const auto is_fixed = [](const GraphInput& input) { return input.free_axes.empty(); };
    if (std::ranges::all_of(graph_.inputs(), is_fixed)) bind_shapes(graph_.internal(), examples());
  }

  const Graph& graph() const { return graph_; }

  std::vector<TensorSpec> examples() const {
    std::vector<TensorSpec> specs;
    for (const GraphInput& input : graph_.inputs()) specs.push_back(input.example);
    return specs;
  }

  NetworkPlan plan(std::span<const TensorSpec> inputs, std::span<const TensorSpec> outputs) const {
    const Forms forms = Forms::build(graph_.internal(), inputs, outputs);
    const Rivalry rivalry(forms);
    const std::vector<const Step*> rivals = rivalry.steps();
    if (rivals.empty() || device_.is_host()) return plan_of(forms.plain, rivals);
    return plan_of(forms.with(rivalry.winners(runtime_.internal().tuner(), *device_.internal())),
                   rivals);
  }

  std::vector<Tensor> call(Tensors given, const Stream& stream) {
    const Device device = serving_device(given, {});
    const std::vector<Tensor> inputs = on_device(given, device, stream);
    const std::shared_ptr<Specialization> found = specialization(device, inputs, {}, stream);
    std::vector<Tensor> outputs;
    for (const TensorSpec& spec : found->program().outputs) {
      outputs.push_back(ops::allocate_output(runtime_, spec, device, stream));
    }
    launch(*found, device, inputs, outputs, stream, {});
    for (Tensor& output : outputs) output = output.to(given[0].device(), stream);
    return outputs;
  }

  void run(Tensors inputs, Tensors outputs, const Stream& stream, const Allocator& arena) {
    check_count("outputs", outputs.size(), graph_.output_names().size());
    const Device device = serving_device(inputs, outputs);
    refuse_overlaps(inputs, outputs);
    if (std::ranges::none_of(inputs, is_on_host) && std::ranges::none_of(outputs, is_on_host)) {
      return launch(*specialization(device, inputs, outputs, stream), device, inputs, outputs,
                    stream, arena);
    }
    ops::refuse_host_tensors_in_capture(device, stream);
    const std::vector<Tensor> copies = on_device(inputs, device, stream);
    std::vector<Tensor> results(outputs.begin(), outputs.end());
    for (Tensor& result : results) {
      if (is_on_host(result)) result = ops::output_on(device, result, runtime_, stream);
    }
    run(copies, results, stream, arena);
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (is_on_host(outputs[i])) outputs[i].copy_from(results[i], stream);
    }
  }

 private:
  static void check_count(std::string_view what, size_t given, size_t wanted) {
    if (given != wanted) refuse("{} {} are given, but the network has {}", given, what, wanted);
  }

  Device serving_device(Tensors inputs, Tensors outputs) const {
    check_count("inputs", inputs.size(), graph_.inputs().size());
    ops::ServingDevice serving;
    for (const Tensors tensors : {inputs, outputs}) {
      for (const Tensor& tensor : tensors) {
        if (!tensor.defined()) refuse("one of the network's tensors is not defined");
        if (serving.admit(tensor)) continue;
        refuse("the tensors are on {} and on {}, but a call runs on one device",
               serving.get(device_).name(), tensor.device().name());
      }
    }
    return serving.get(device_);
  }

  void refuse_overlaps(Tensors inputs, Tensors outputs) const {
    for (size_t i = 0; i < outputs.size(); ++i) {
      const auto overlaps = [&](const Tensor& other) { return overlap(outputs[i], other); };
      if (std::ranges::any_of(inputs, overlaps) ||
          std::ranges::any_of(outputs.first(i), overlaps)) {
        refuse("the memory of the output {} overlaps another tensor's; give each its own",
               graph_.output_names()[i]);
      }
    }
  }

  static std::vector<Tensor> on_device(Tensors tensors, Device device, const Stream& stream) {
    std::vector<Tensor> copies;
    for (const Tensor& tensor : tensors) {
      if (is_on_host(tensor)) ops::refuse_host_tensors_in_capture(device, stream);
      copies.push_back(tensor.to(device, stream));
    }
    return copies;
  }

  // Needs `mutex_`. The most recent come first.
  std::shared_ptr<Specialization> find(Device device, Tensors inputs, Tensors outputs) {
    const auto found = std::ranges::find_if(specializations_, [&](const auto& each) {
      return each->serves(*device.internal(), inputs, outputs);
    });
    if (found == specializations_.end()) return nullptr;
    std::rotate(specializations_.begin(), found, found + 1);
    return specializations_.front();
  }

  std::shared_ptr<Specialization> specialize(Device device, Tensors inputs, Tensors outputs,
                                             const Stream& stream) const {
    const Forms forms = Forms::build(graph_.internal(), specs_of(inputs), specs_of(outputs));
    const Rivalry rivalry(forms);
    tuner::Tuner& tuner = runtime_.internal().tuner();
    core::Device& internal = *device.internal();
    const auto make = [&](const Rewrites& rewrites) {
      return std::make_shared<Specialization>(forms.with(rewrites), internal,
                                              /*has_default_outputs=*/outputs.empty());
    };
    const Rewrites known = rivalry.winners(tuner, internal);
    std::shared_ptr<Specialization> first = make(known);
    if (tuner.mode() != TuningMode::first_call || rivalry.is_settled(tuner, internal) ||
        stream.is_capturing(device)) {
      return first;
    }
    first->select(tuner, /*capturing=*/false);
    rivalry.tune_lean(tuner, internal);
    const Rewrites timed = rivalry.winners(tuner, internal);
    return timed == known ? first : make(timed);
  }

  std::shared_ptr<Specialization> specialization(Device device, Tensors inputs, Tensors outputs,
                                                 const Stream& stream) {
    core::refuse_forked_child();
    std::unique_lock lock(mutex_);
    if (auto found = find(device, inputs, outputs)) return found;
    lock.unlock();
    std::shared_ptr<Specialization> made = specialize(device, inputs, outputs, stream);
    std::shared_ptr<Specialization> forgotten;  // unloaded outside the lock
    const std::lock_guard again(mutex_);
    if (auto found = find(device, inputs, outputs)) return found;
    specializations_.insert(specializations_.begin(), made);
    if (specializations_.size() > kMostSpecializations) {
      forgotten = std::move(specializations_.back());
      specializations_.pop_back();
    }
    return made;
  }

  void launch(Specialization& specialization, Device device, Tensors inputs, Tensors outputs,
              const Stream& stream, const Allocator& arena) {
    const core::StreamHandle handle = core::handle_of(stream);
    const TwStreamState state = device.internal()->state_of(handle);
    const bool capturing = state.capture_id != 0;
    core::Selector& selector = runtime_.internal().tuner();
    try {
      const std::shared_ptr<Replay> replay = specialization.replay(selector, capturing, constants_);
      if (capturing) device.internal()->keep_with_capture(handle, replay);
      core::Buffer borrowed;
      if (arena && replay->arena_bytes() > 0) {
        borrowed = core::Arenas(arena).allocate(*device.internal(), replay->arena_bytes());
      }
      replay->launch(inputs, outputs, borrowed.address(), handle, state, arenas_);
    } catch (const DeviceLost&) {
      throw;
    } catch (const OutOfMemory&) {
      throw;
    } catch (const Error&) {
      if (capturing || !specialization.give_way(selector)) throw;
      launch(specialization, device, inputs, outputs, stream, arena);
    }
  }

  const Graph graph_;
  const Device device_;
  const Runtime runtime_;
  ConstantPool constants_;
  core::Arenas arenas_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<Specialization>> specializations_;
};

}  // namespace graph

Network::Network(const Graph& graph, NetworkOptions options)
    : state_(std::make_shared<graph::NetworkState>(graph, std::move(options))) {}

Graph Network::graph() const { return state_->graph().clone(); }

std::vector<Tensor> Network::call(std::span<const Tensor> inputs, const Stream& stream) const {
  return state_->call(inputs, stream);
}

void Network::run(std::span<const Tensor> inputs, std::span<const Tensor> outputs,
                  const Stream& stream, const Allocator& arena) const {
  state_->run(inputs, outputs, stream, arena);
}

std::vector<TensorSpec> Network::output_specs(std::span<const TensorSpec> inputs) const {
  return graph::default_outputs(graph::bind_shapes(state_->graph().internal(), inputs));
}

NetworkPlan Network::plan(std::span<const TensorSpec> inputs,
                          std::span<const TensorSpec> outputs) const {
  return inputs.empty() ? state_->plan(state_->examples(), outputs) : state_->plan(inputs, outputs);
}

}  // namespace tilewright
