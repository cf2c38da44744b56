// What a worker process tells the process that started it.
#pragma once

#include <tilewright/tuning.hpp>

#include <string>
#include <string_view>
#include <variant>

namespace tilewright::cli {

/// The first message of all.
struct DeviceOpened {
  DeviceDescription device;
};

/// A candidate is about to run: if the worker now dies or falls silent, this one is to blame.
struct CandidateStarted {
  CheckPosition position;
  CandidateName name;
};

struct ProblemTuned {
  size_t problem = 0;
  ProblemReport report;
};

/// The last message of all.
struct WorkEnded {
  std::string error;  ///< empty if the work is done
  bool bad_input = false;
};

using Message = std::variant<DeviceOpened, CandidateStarted, TuneProgress, ProblemTuned,
                             CheckResult, WorkEnded>;

/// One line of text, without its ending.
std::string encode(const Message& message);
Message decode(std::string_view line);

}  // namespace tilewright::cli
