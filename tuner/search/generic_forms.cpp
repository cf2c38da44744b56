#include "tuner/search/generic_forms.hpp"

#include <tilewright/error.hpp>

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "tuner/search/guesses.hpp"
#include "tuner/search/neighbours.hpp"
#include "tuner/search/task_pool.hpp"

namespace tilewright::tuner {
namespace {

using core::Binding;

/// Compiles the kernels of many plans in parallel, each once, and none that a cache has.
class Batch {
 public:
  using Binaries = std::vector<Task<cache::Binary>>;

  explicit Batch(WinnerStore& store) : store_(store) {}

  Binaries add(const Job& job, const core::Candidate& candidate) {
    const core::Plan plan = job.plan(candidate);
    Binaries binaries;
    for (const core::Launch* launch : launches_of(plan)) {
      const std::string key = core::binary_key(*job.plugin, *job.target, *launch);
      const auto [task, is_new] = tasks_.try_emplace(key);
      if (is_new) {
        task->second = pool_.submit([this, &job, key, launch = *launch] {
          if (std::optional<core::Binary> stored = store_.find_binary(key)) {
            return cache::Binary{key, std::move(stored->bytes), std::move(stored->compiler)};
          }
          ++compiled_;
          return store_.compile(job, launch);
        });
      }
      binaries.push_back(task->second);
    }
    return binaries;
  }

  /// Throws CompileError.
  std::vector<cache::Binary> all() const {
    std::vector<cache::Binary> binaries;
    for (const auto& [key, task] : tasks_) binaries.push_back(task.get());
    return binaries;
  }
  int compiled() const { return compiled_; }

 private:
  WinnerStore& store_;
  std::atomic<int> compiled_ = 0;
  std::map<std::string, Task<cache::Binary>> tasks_;
  TaskPool pool_{available_cores() - 1};
};

std::vector<cache::Binary> finished(const Batch::Binaries& tasks) {
  std::vector<cache::Binary> binaries;
  for (const Task<cache::Binary>& task : tasks) binaries.push_back(task.get());
  return binaries;
}

// The best guess of each variant that has a generic form.
std::vector<core::Candidate> generic_guesses(const Job& job) {
  std::vector<core::Candidate> candidates;
  for (const core::Offer& offer : core::offers(job.request, *job.target)) {
    if (offer.configs.empty() || !offer.variant->has_generic_form()) continue;
    candidates.push_back({offer.variant, offer.configs.front(), Binding::generic});
  }
  return candidates;
}

// One for each layer and family among the members: a default value drops out of a line.
std::vector<cache::Range> ranges_of(std::span<const Job> members) {
  struct Box {
    const Job* job;
    std::vector<int64_t> low;
    std::vector<int64_t> high;
  };
  std::map<std::pair<std::string, std::string>, Box> boxes;
  for (const Job& job : members) {
    const auto [family, numbers] = FamilyMember::of(job.request.line);
    const auto split = job.request.split_sizes;
    const std::string layer = split != nullptr ? split(job.request.line).layer : "";
    Box& box = boxes.try_emplace({family, layer}, Box{&job, numbers, numbers}).first->second;
    for (size_t i = 0; i < numbers.size(); ++i) {
      box.low[i] = std::min(box.low[i], numbers[i]);
      box.high[i] = std::max(box.high[i], numbers[i]);
    }
  }
  std::vector<cache::Range> ranges;
  for (const auto& [key, box] : boxes) {
    ranges.push_back({key.first, box.job->scope, fmt::to_string(fmt::join(box.low, ",")),
                      fmt::to_string(fmt::join(box.high, ","))});
  }
  return ranges;
}

}  // namespace

// Besides the fastest, that of the last variant, which asks the least of a shape.
std::vector<core::Candidate> forms_for_guesses(const Job& job, const cache::Winner& winner) {
  const auto fastest = Guesses(winner, job).first(Binding::generic, Guesses::Quality::any);
  if (!fastest) return {};
  return {fastest->candidate, generic_guesses(job).back()};
}

void compile_and_store(WinnerStore& store,
                       std::span<const std::pair<const Job*, core::Candidate>> candidates) {
  Batch batch(store);
  for (const auto& [job, candidate] : candidates) batch.add(*job, candidate);
  std::vector<cache::Binary> binaries = batch.all();
  if (batch.compiled() > 0) store.cache().store({.binaries = std::move(binaries)});
}

int cover_range(TunerContext& context, core::Device& device, std::span<const Job> members) {
  WinnerStore& store = context.store;
  Batch batch(store);
  std::map<std::pair<std::set<std::string>, std::string>, GenericForm> forms;
  for (const Job& job : members) {
    const Guesses guesses(store, job);
    const auto guess = guesses.first(Binding::generic, Guesses::Quality::any);
    if (!guess) {
      throw InvalidArgument(fmt::format(
          "'{}' cannot be part of a range, since no variant for it takes its extents as arguments; "
          "list the shapes one by one",
          job.request.line));
    }
    const std::optional<cache::Winner>& nearest = guesses.nearest();
    std::pair key(job.binary_keys(guess->candidate), nearest ? nearest->line : "");
    if (forms.contains(key)) continue;
    batch.add(job, guess->candidate);
    const auto tuned = nearest ? std::make_shared<const cache::Winner>(*nearest) : nullptr;
    forms.emplace(std::move(key), GenericForm{job, guess->candidate, tuned});
  }
  store.cache().store({.binaries = batch.all()});

  // Each tuned problem names the binaries that go by it, so that they travel with it.
  std::map<std::set<std::string>, Built> checked;
  for (const auto& [key, form] : forms) {
    Built& executable = checked[key.first];
    if (!executable && form.tuned) executable = form.load(context.jit, device);
    if (!executable) executable = form.check(context, device);
    if (!executable) {
      throw Error(fmt::format("{} has failed its check on '{}', so the range is not stored",
                              form.candidate.text(), form.job.request.line));
    }
    if (form.tuned) store.store_generic_forms(*form.tuned, {}, binaries_of(*executable));
  }
  store.cache().store({.ranges = ranges_of(members)});
  if (const auto trouble = store.cache().save()) throw Error("the range is lost: " + *trouble);
  return batch.compiled();
}

std::vector<std::string> compile_untimed(WinnerStore& store, std::span<const Job> jobs) {
  struct Order {
    cache::Winner record;
    Batch::Binaries specialized;
    Batch::Binaries generic;
  };
  Batch batch(store);
  std::vector<Order> orders;
  for (const Job& job : jobs) {
    const core::Candidate guess = core::best_guess(job.request, *job.target);
    Order& order = orders.emplace_back(Order{job.record_of(guess), batch.add(job, guess)});
    for (const core::Candidate& candidate : generic_guesses(job)) {
      std::ranges::move(batch.add(job, candidate), std::back_inserter(order.generic));
    }
  }

  std::vector<std::string> failures(jobs.size());
  for (size_t i = 0; i < jobs.size(); ++i) {
    cache::Winner& record = orders[i].record;
    try {
      record.compiler = jobs[i].plugin->compiler_version().value_or("");
      store.store_winner(record, finished(orders[i].specialized));
      store.cache().store(
          {.binaries = finished(orders[i].generic), .ranges = {{record.family, record.scope}}});
      failures[i] = store.cache().save().value_or("");
    } catch (const CompileError& error) {
      failures[i] = error.what();
    }
  }
  return failures;
}

}  // namespace tilewright::tuner
