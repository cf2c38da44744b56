#include "tuner/search/spares.hpp"

#include <algorithm>
#include <functional>
#include <limits>
#include <map>

#include "core/plan/cost_model.hpp"

namespace tilewright::tuner {
namespace {

constexpr size_t kMostSpares = 4;
/// What a spare has to promise to be worth a compile, and to be preferred to a timed winner.
constexpr double kGainToCompile = 1.1, kGainToRun = 1.05;
/// Sizes whose work differs by less have much the same best guess.
constexpr double kDistinctWork = 1.1;

bool has_cost_model(const core::Candidate& candidate) {
  return dynamic_cast<const core::HasCostModel*>(candidate.variant) != nullptr;
}

// Infinite if the configuration does not fit.
double cost_of(const Job& job, const core::Candidate& candidate) {
  return dynamic_cast<const core::HasCostModel&>(*candidate.variant)
      .generic_cost(*job.request.problem, *job.target, candidate.config)
      .value_or(std::numeric_limits<double>::infinity());
}

// The largest first, since their tiles serve smaller sizes better than the reverse.
std::vector<const Job*> distinct_sizes(const Job& tuned, std::span<const Job> sizes) {
  const auto work_of = [](const Job* job) {
    const core::Problem& problem = *job->request.problem;
    return problem.flops() > 0 ? problem.flops() : static_cast<double>(problem.bytes_moved());
  };
  std::vector<const Job*> distinct = {&tuned};
  for (const Job& job : sizes) {
    const auto is_alike = [&](const Job* other) {
      return std::max(work_of(&job), work_of(other)) <=
             kDistinctWork * std::min(work_of(&job), work_of(other));
    };
    if (std::ranges::none_of(distinct, is_alike)) distinct.push_back(&job);
  }
  distinct.erase(distinct.begin());
  std::ranges::stable_sort(distinct, std::greater(), work_of);
  return distinct;
}

}  // namespace

std::vector<Spare> spares_for(const Job& tuned, const core::Candidate& winner,
                              std::span<const Job> sizes) {
  if (!has_cost_model(winner)) return {};
  std::vector<Spare> spares;
  for (const Job* job : distinct_sizes(tuned, sizes)) {
    const core::Problem& problem = *job->request.problem;
    if (winner.variant->fit(problem, *job->target).level == core::Fit::Level::refused) continue;
    const std::vector<core::Config> configs = winner.variant->configs(problem, *job->target);
    if (configs.empty()) continue;
    const auto guess = job->find(std::string(winner.variant->name()), configs.front().text(),
                                 core::Binding::generic);
    double at_hand = cost_of(*job, winner);
    for (const Spare& spare : spares) at_hand = std::min(at_hand, cost_of(*job, spare.candidate));
    if (guess && kGainToCompile * cost_of(*job, *guess) < at_hand) spares.push_back({job, *guess});
    if (spares.size() == kMostSpares) break;
  }
  return spares;
}

cache::Measurement record_of_spare(const core::Candidate& spare) {
  return {std::string(spare.variant->name()), spare.config.text() + cache::kGenericMark};
}

std::vector<core::Candidate> quicker_spares(const Job& job, const cache::Winner& tuned,
                                            const core::Candidate& winner) {
  if (!has_cost_model(winner)) return {};
  const double to_beat = cost_of(job, winner) / kGainToRun;
  std::multimap<double, core::Candidate> by_cost;
  for (const cache::Measurement& each : tuned.measurements) {
    if (!is_generic_check(each) || !each.failure.empty()) continue;
    const auto config =
        core::Config::parse(each.config.substr(0, each.config.rfind(cache::kGenericMark)));
    if (!config || each.variant != winner.variant->name()) continue;
    const core::Candidate spare{winner.variant, *config, core::Binding::generic};
    if (const double cost = cost_of(job, spare); cost < to_beat) by_cost.emplace(cost, spare);
  }
  std::vector<core::Candidate> spares;
  for (auto& [cost, spare] : by_cost) spares.push_back(std::move(spare));
  return spares;
}

}  // namespace tilewright::tuner
