// Holds kernel files, and the plans that launch them, against the files' lists of parameters.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/plan/plan.hpp"
#include "tests/kernel_sources/parameters/kernel_file.hpp"

namespace tilewright::test {

using Faults = std::vector<std::string>;

/// `file` and those that it includes, at any depth and in any branch.
std::set<const KernelFile*> with_includes(const KernelFiles& files, const KernelFile& file);

/// What is wrong with a file's list, whatever the plan.
Faults audit_file(const KernelFiles& files, const KernelFile& file);

/// The file that a launch starts from, or null.
const KernelFile* file_of(const KernelFiles& files, const core::Launch& launch);

/// Adds to `reached` the files that a compiler would read for the plan.
Faults audit_plan(const KernelFiles& files, const core::Plan& plan, const core::Target& target,
                  std::set<const KernelFile*>& reached);

/// Whether every kernel may use `name`: it is the prelude's, or `Launch` defines it by itself.
bool is_of_the_language(std::string_view name);
/// The prelude's part of those.
bool is_of_the_prelude(std::string_view name);

}  // namespace tilewright::test
