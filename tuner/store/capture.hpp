#pragma once

#include <string>

namespace tilewright::tuner {

/// Adds a line to a workload file, unless it is there. Safe from many threads and processes. If the
/// file cannot be written it warns, once.
void capture_line(const std::string& path, const std::string& line);

}  // namespace tilewright::tuner
