// A stand-in for libamdhip64 with two devices. Memory is the host's, and kernels are only noted.
#pragma once

#include <array>
#include <cstddef>
#include <map>
#include <string>
#include <vector>

namespace stand_in {

struct Launch {
  int device;
  std::string function;
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  std::vector<std::byte> arguments;
};

struct State {
  /// The next call of the named function does nothing and returns that hipError_t.
  std::map<std::string, int> failures;
  std::vector<std::string> calls;
  std::vector<Launch> launches;
  int live_objects = 0;  ///< memory, streams, events, modules and graphs
  int last_error = 0;
  int device = 0;
  int capture_mode = 0;
};

__attribute__((visibility("default"))) State& state();

}  // namespace stand_in
