#include "cli/output/json.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace tilewright::cli {
namespace {

using Json = nlohmann::ordered_json;

void print(const Json& value) {
  fmt::print("{}\n", value.dump(2, ' ', false, Json::error_handler_t::replace));
}

/// Null where the library has 0 for "not measured".
Json measured(double value) { return value > 0 ? Json(value) : Json(); }
Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }
Json text_or_null(const CandidateName& name) {
  return name.variant.empty() ? Json() : Json(name.text());
}

template <class Items, class Convert>
Json list_of(const Items& items, Convert convert) {
  Json list = Json::array();
  for (const auto& item : items) list.push_back(convert(item));
  return list;
}

Json parameter_json(const OperatorDescription::Parameter& parameter) {
  return {{"name", parameter.name},
          {"type", parameter.python_type},
          {"default", text_or_null(parameter.default_value)}};
}

Json operator_json(const OperatorDescription& description) {
  return {{"name", description.name},
          {"class", description.class_name},
          {"inputs", description.inputs},
          {"required_inputs", description.required_inputs},
          {"outputs", description.outputs},
          {"parameters", list_of(description.parameters, parameter_json)}};
}

Json device_json(const DeviceDescription& device) {
  return {{"name", device.name},
          {"model", device.model},
          {"driver", device.driver},
          {"target", device.target},
          {"is_gpu", device.is_gpu},
          {"compute_units", device.compute_units},
          {"subgroup_size", device.subgroup_size},
          {"memory_bytes", device.memory_bytes},
          {"unusable_reason", text_or_null(device.unusable_reason)}};
}

Json plugin_json(const PluginDescription& plugin) {
  return {{"name", text_or_null(plugin.name)},
          {"path", plugin.path},
          {"problem", text_or_null(plugin.problem)},
          {"devices", list_of(plugin.devices, device_json)}};
}

Json candidate_json(const CandidateReport& candidate) {
  constexpr const char* kStatuses[] = {"timed", "failed", "untried"};
  return {{"text", candidate.name.text()},
          {"variant", candidate.name.variant},
          {"status", kStatuses[static_cast<int>(candidate.status)]},
          {"us", measured(candidate.seconds * 1e6)},
          {"reason", text_or_null(candidate.reason)}};
}

Json refusal_json(const VariantRefusal& refusal) {
  return {{"variant", refusal.variant}, {"reason", refusal.reason}};
}

Json result_json(const ProblemResult& result) {
  const ProblemReport& report = result.report;
  Json fields = {{"label", result.problem.label()},
                 {"line", result.problem.text()},
                 {"device", text_or_null(result.device.name)},
                 {"model", text_or_null(result.device.model)},
                 {"kind", report.kind},
                 {"bytes", report.bytes},
                 {"flops", report.flops},
                 {"origin", name_of(report.origin)},
                 {"winner", text_or_null(report.choice)},
                 {"us", measured(report.seconds * 1e6)},
                 {"best_guess", text_or_null(report.best_guess)},
                 {"best_guess_us", measured(report.best_guess_seconds * 1e6)},
                 {"gb_per_s", measured(result.bytes_per_second() / 1e9)},
                 {"tflop_per_s", measured(result.flops_per_second() / 1e12)},
                 {"scratch_bytes", report.scratch_bytes},
                 {"launches", report.launches},
                 {"tuning_seconds", report.tuning_seconds},
                 {"error", text_or_null(report.error)},
                 {"candidates", list_of(report.candidates, candidate_json)},
                 {"refusals", list_of(report.refusals, refusal_json)}};
  for (const auto& [name, value] : result.tiling) fields["tiling"][name] = value;
  return fields;
}

Json step_json(const NetworkResult::Step& step) {
  return {{"nodes", step.nodes},
          {"sources", step.sources},
          {"line", step.line},
          {"us", measured(step.seconds * 1e6)},
          {"floor_us", measured(step.floor.seconds * 1e6)},
          {"floor_set_by", text_or_null(step.floor.cause)}};
}

Json network_json(const NetworkResult& network) {
  return {{"title", network.title},
          {"arena_bytes", network.arena_bytes},
          {"peak_live_bytes", network.peak_live_bytes},
          {"us", measured(network.seconds * 1e6)},
          {"steps", list_of(network.steps, step_json)}};
}

Json failure_json(const CheckFailure& failure) {
  return {{"label", failure.problem.label()},
          {"line", failure.problem.text()},
          {"candidate", text_or_null(failure.candidate)},
          {"reason", failure.reason}};
}

Json tally_json(const std::pair<const std::string, CheckSummary::Tally>& variant) {
  return {{"variant", variant.first},
          {"passed", variant.second.passed},
          {"failed", variant.second.failed}};
}

Json entry_json(const CacheEntry& entry) {
  return {{"line", entry.line},
          {"backend", entry.backend},
          {"target", entry.target},
          {"device", text_or_null(entry.device)},
          {"variant", entry.variant},
          {"config", entry.config},
          {"us", measured(entry.seconds * 1e6)},
          {"binary_bytes", entry.binary_bytes},
          {"created", entry.created}};
}

}  // namespace

void print_json(std::span<const PluginDescription> plugins) {
  print({{"plugins", list_of(plugins, plugin_json)}});
}

void print_json(std::span<const OperatorDescription> operators) {
  print({{"operators", list_of(operators, operator_json)}});
}

void print_json(std::span<const ProblemResult> results, bool complete,
                std::span<const NetworkResult> networks) {
  Json fields = {{"complete", complete}, {"problems", list_of(results, result_json)}};
  if (!networks.empty()) fields["networks"] = list_of(networks, network_json);
  print(fields);
}

void print_json(const CheckSummary& summary) {
  print({{"complete", summary.complete},
         {"problems", summary.problems},
         {"passed", summary.passed()},
         {"failed", summary.failures.size()},
         {"variants", list_of(summary.variants, tally_json)},
         {"failures", list_of(summary.failures, failure_json)}});
}

void print_json(std::span<const CacheEntry> entries) {
  print({{"winners", list_of(entries, entry_json)}});
}

void print_json(const CacheChange& change) {
  print({{"winners", change.winners},
         {"binaries", change.binaries},
         {"file_bytes", change.file_bytes},
         {"left_out", list_of(change.left_out, std::identity())}});
}

void print_verdict_json(std::span<const std::string> faults,
                        std::span<const std::string> uncovered) {
  print({{"faults", list_of(faults, std::identity())},
         {"uncovered", list_of(uncovered, std::identity())}});
}

}  // namespace tilewright::cli
