// The tuner's own buffers.
#pragma once

#include <vector>

#include "core/dispatch/executable.hpp"
#include "tuner/check/expectation.hpp"

namespace tilewright::tuner {

/// As a float of any width it is NaN.
inline constexpr uint8_t kPoison = 0xff;

/// Some bytes between two guard bands.
struct Region {
  core::Address begin = 0;
  core::Address data = 0;
  int64_t data_bytes = 0;
  int64_t total_bytes = 0;  ///< from `begin`; a multiple of 256

  /// The data's address is a multiple of `alignment` and, below full alignment, of nothing more.
  static Region around(int64_t bytes, int alignment = kFullAlignment);
  Region moved_by(core::Address distance) const;
};

/// One or more sets of a problem's operands, and the working memory of one plan at a time.
class GuardedBuffers {
 public:
  /// Throws OutOfMemory.
  GuardedBuffers(core::Device& device, core::StreamHandle stream, const core::Problem& problem,
                 int sets);

  core::Device& device() const { return device_; }
  core::StreamHandle stream() const { return stream_; }
  const core::Problem& problem() const { return problem_; }
  int sets() const { return static_cast<int>(addresses_.size()); }

  /// Fills a set's inputs, with poison in their guard bands.
  void load(const Inputs& inputs, int set);
  /// Gives every set the first one's inputs.
  void replicate_inputs();
  /// Makes room for a plan, poisons its scratch and zeroes its counters. Throws OutOfMemory.
  void prepare(const core::Plan& plan);
  void poison_outputs();

  core::CallMemory memory(int set) const;
  Region operand(int slot, int set = 0) const;
  /// In an output's guard band, which is poisoned anew before each check.
  core::Address spare_word() const { return operand(problem_.operands().back().slot).begin; }
  const Region& scratch() const { return scratch_.region; }
  const Region& packed() const { return packed_.region; }
  const Region& counters() const { return counters_.region; }

 private:
  struct Storage {
    core::Buffer buffer;
    Region region;  ///< the first, if the buffer holds several
  };

  void poison(const Region& region);
  void resize(Storage& storage, int64_t bytes);

  core::Device& device_;
  core::StreamHandle stream_;
  const core::Problem& problem_;
  std::vector<Storage> operands_;
  std::vector<std::vector<core::Address>> addresses_;  ///< by set, then by slot
  Storage scratch_;
  Storage packed_;
  Storage counters_;
};

/// What one set of a problem's operands takes, guard bands included.
int64_t set_bytes(const core::Problem& problem);

}  // namespace tilewright::tuner
