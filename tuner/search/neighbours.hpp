// How a tuned problem serves the same layer at other sizes: on its winner's shape-generic form,
// once that has passed a check.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "tuner/check/expectation.hpp"
#include "tuner/search/context.hpp"

namespace tilewright::tuner {

/// A generic candidate for a problem, from the search of another size.
struct GenericForm {
  Job job;
  core::Candidate candidate;
  std::shared_ptr<const cache::Winner> tuned;  ///< null only in a range with nothing tuned
  bool is_spare = false;  ///< one that its check is to add to the tuned problem's
  std::shared_ptr<const Expectation> expectation;  ///< if one has been made ahead

  /// The winner if it can be reused, else one that was nearly as fast, else the best guess,
  /// else any that is not known to be slow. A checked spare takes its place where that is quicker.
  static std::optional<GenericForm> of(const Job& job, std::shared_ptr<const cache::Winner> tuned);
  /// From the nearest tuned size within reach that has one.
  static std::optional<GenericForm> nearest(WinnerStore& store, const Job& job, Reach reach);

  /// Null unless its very binaries have passed a check, at any size, and are at hand.
  Built load(core::Jit& jit, core::Device& device) const;
  /// Compiles what is missing, compares it with the reference, and stores the outcome with the
  /// tuned problem's winner. Null if it has failed. Throws what Recheck::checked does.
  Built check(TunerContext& context, core::Device& device) const;
};

/// A network has too many problems to compile for the guesses of other modes as well.
enum class Forms { for_neighbours, also_for_guesses };

/// Compiles and stores the forms that the neighbours of a tuned problem will need, one for each set
/// of binaries, and returns those to `check_ahead`. It leaves the device alone.
std::vector<GenericForm> compile_for_neighbours(TunerContext& context, const core::Device& device,
                                                const Job& job, const cache::Winner& winner,
                                                Forms wanted = Forms::also_for_guesses);

/// A form that cannot be checked now is left to the first size that needs it.
void check_ahead(TunerContext& context, core::Device& device, std::span<const GenericForm> forms);

}  // namespace tilewright::tuner
