#pragma once

#include <span>
#include <string>

#include "cli/results.hpp"

namespace tilewright::cli {

/// One file with no script and no link. It measures each device's copy and GEMM rates for the
/// roofline.
void write_html_report(const std::string& path, std::span<const ProblemResult> results,
                       std::span<const NetworkResult> networks);

}  // namespace tilewright::cli
