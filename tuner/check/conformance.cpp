#include "tuner/check/conformance.hpp"

#include <tilewright/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <random>

#include "core/base/hash.hpp"
#include "tuner/check/checker.hpp"
#include "tuner/check/in_place.hpp"
#include "tuner/search/task_pool.hpp"

namespace tilewright {

std::string CandidateName::text() const {
  return fmt::format("{}{}{}{}", variant, config.empty() ? "" : " ", config,
                     generic ? " (generic)" : "");
}

namespace tuner {
namespace {

constexpr int64_t kReferenceEffort = int64_t{1} << 24;
constexpr size_t kProblemsAhead = 8;

using ExpectationTask = Task<std::shared_ptr<const Expectation>>;

std::vector<core::Config> sample_configs(std::vector<core::Config> configs, int count,
                                         std::mt19937_64& random) {
  if (count <= 0 || std::ssize(configs) <= count) return configs;
  std::shuffle(configs.begin() + 1, configs.end(), random);
  configs.resize(count);
  return configs;
}

/// A problem whose compiles and references are under way.
struct Pending {
  const core::Request* request;
  CheckPosition first;
  std::vector<core::Candidate> candidates;
  std::vector<Task<std::shared_ptr<const core::Executable>>> executables;
  ExpectationTask plain;
  ExpectationTask hostile;
};

class Session {
 public:
  Session(core::Device& device, const CheckOptions& options, bool with_generic)
      : device_(device), options_(options), with_generic_(with_generic) {}

  Pending begin(const core::Request& request, CheckPosition first) {
    Pending pending{&request, first,
                    candidates_to_check(request, device_.target(), options_, with_generic_)};
    pending.candidates.erase(
        pending.candidates.begin(),
        pending.candidates.begin() + std::min(first.candidate, pending.candidates.size()));
    if (pending.candidates.empty()) return pending;

    pending.plain = expect(request, core::InputStyle::plain);
    pending.hostile = expect(request, core::InputStyle::hostile);
    for (const core::Candidate& candidate : pending.candidates) {
      pending.executables.push_back(pool_.submit([this, &request, candidate] {
        return core::Executable::build(jit_, device_,
                                       candidate.plan(*request.problem, device_.target()));
      }));
    }
    return pending;
  }

  void finish(const Pending& pending, std::vector<CheckResult>& results) {
    if (pending.candidates.empty()) return;
    GuardedBuffers buffers(device_, stream_.get(), *pending.request->problem, 1);
    Checker checker(buffers);
    for (size_t i = 0; i < pending.candidates.size(); ++i) {
      CheckResult result{.position = {pending.first.problem, pending.first.candidate + i},
                         .name = name_of(pending.candidates[i])};
      if (options_.on_start) options_.on_start(result.position, result.name);
      try {
        result.failure = failure_of(pending, i, buffers, checker);
      } catch (const DeviceLost& error) {
        throw DeviceLost(fmt::format("{} faulted the device on '{}': {}", result.name.text(),
                                     pending.request->line, error.what()));
      }
      if (options_.on_result) options_.on_result(result);
      results.push_back(std::move(result));
    }
  }

 private:
  ExpectationTask expect(const core::Request& request, core::InputStyle style) {
    return pool_.submit([problem = request.problem, style, seed = options_.seed] {
      return std::make_shared<const Expectation>(problem, style, seed, kReferenceEffort);
    });
  }

  static std::string failure_of(const Pending& pending, size_t index, GuardedBuffers& buffers,
                                Checker& checker) {
    std::shared_ptr<const core::Executable> executable;
    try {
      executable = pending.executables[index].get();
    } catch (const DeviceLost&) {
      throw;
    } catch (const Error& error) {
      return fmt::format("did not compile: {}", error.what());
    }
    std::string failure = checker.check(*executable, pending.plain.get()).failure;
    if (failure.empty() && pending.request->added_variants.empty()) {
      failure = in_place_failure(buffers, *executable).value_or("");
    }
    if (!failure.empty()) return failure;
    failure = checker.check(*executable, pending.hostile.get()).failure;
    return failure.empty() ? failure : "on hostile inputs, " + failure;
  }

  core::Device& device_;
  const CheckOptions& options_;
  bool with_generic_;
  core::OwnedStream stream_ = device_.create_stream();
  core::Jit jit_{nullptr};
  TaskPool pool_{std::max(available_cores() / std::max(options_.processes, 1), 1)};
};

}  // namespace

CandidateName name_of(const core::Candidate& candidate) {
  return {.variant = std::string(candidate.variant->name()),
          .config = candidate.config.text(),
          .generic = candidate.binding == core::Binding::generic};
}

std::vector<core::Candidate> candidates_to_check(const core::Request& request,
                                                 const core::Target& target,
                                                 const CheckOptions& options, bool with_generic) {
  if (request.problem->has_empty_outputs()) return {};
  // Each problem gets its own sample, so that together they cover more.
  std::string shapes;
  for (const core::Operand& operand : request.problem->operands()) shapes += operand.text();
  std::mt19937_64 random(options.seed + core::hash_bytes(shapes.data(), shapes.size()));

  std::vector<core::Candidate> candidates;
  for (const core::Offer& offer : core::offers(request, target)) {
    const auto configs = sample_configs(offer.configs, options.configs_per_variant, random);
    if (!options.variant.empty() && offer.variant->name() != options.variant) continue;
    for (const core::Config& config : configs) {
      candidates.push_back({offer.variant, config, core::Binding::specialized});
      if (with_generic && offer.variant->has_generic_form()) {
        candidates.push_back({offer.variant, config, core::Binding::generic});
      }
    }
  }
  return candidates;
}

std::vector<CheckResult> check(core::Device& device, std::span<const core::Request> requests,
                               const CheckOptions& options, bool with_generic) {
  Session session(device, options, with_generic);
  std::vector<CheckResult> results;
  std::deque<Pending> ahead;
  CheckPosition next = options.start;
  while (next.problem < requests.size() || !ahead.empty()) {
    while (next.problem < requests.size() && ahead.size() < kProblemsAhead) {
      ahead.push_back(session.begin(requests[next.problem], next));
      next = {.problem = next.problem + 1};
    }
    session.finish(ahead.front(), results);
    ahead.pop_front();
  }
  return results;
}

}  // namespace tuner
}  // namespace tilewright
