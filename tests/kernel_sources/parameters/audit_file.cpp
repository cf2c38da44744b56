#include <fmt/format.h>

#include <algorithm>

#include "tests/kernel_sources/parameters/audit.hpp"

namespace tilewright::test {
namespace {

// With the names in its conditions and requirements.
Names names_used_by(const KernelFile& file) {
  Names names = file.mentioned;
  const auto add = [&](const Tokens& tokens) { names.insert(tokens.begin(), tokens.end()); };
  for (const Parameter& parameter : file.parameters) add(parameter.condition);
  for (const Requirement& requirement : file.requirements) {
    add(requirement.condition);
    add(requirement.expression);
  }
  return names;
}

// Those that are not always literals, and so would read as 0 in an #if or break it.
Names run_time_parameters(const std::set<const KernelFile*>& files) {
  using Kind = Parameter::Kind;
  Names names;
  for (const KernelFile* file : files) {
    for (const Parameter& each : file->parameters) {
      if (each.kind == Kind::extent || each.kind == Kind::real || each.kind == Kind::address) {
        names.insert(each.name);
      }
    }
  }
  return names;
}

void find_unknown_names(const std::set<const KernelFile*>& visible, const KernelFile& file,
                        Faults& faults) {
  Names known;
  for (const KernelFile* each : visible) {
    known.insert(each->macros.begin(), each->macros.end());
    known.insert(each->declared.begin(), each->declared.end());
    for (const Parameter& parameter : each->parameters) known.insert(parameter.name);
  }
  for (const std::string_view name : names_used_by(file)) {
    if (is_upper_case_name(name) && !known.contains(name) && !is_of_the_language(name)) {
      faults.push_back(fmt::format("{} is used, but neither listed nor defined", name));
    }
  }
}

void find_stale_entries(const KernelFiles& files, const KernelFile& file, Faults& faults) {
  Names used;
  for (const auto& [path, user] : files) {
    if (with_includes(files, user).contains(&file)) used.merge(names_used_by(user));
  }
  Names listed;
  for (const Parameter& each : file.parameters) {
    if (!used.contains(each.name)) faults.push_back(fmt::format("{} is never used", each.name));
    if (!listed.insert(each.name).second || is_of_the_language(each.name)) {
      faults.push_back(fmt::format("{} is listed twice, or is the language's", each.name));
    }
  }
}

void find_run_time_conditions(const Names& run_time, const KernelFile& file, Faults& faults) {
  for (const Statement& each : file.statements) {
    if (each.kind != Statement::Kind::if_ && each.kind != Statement::Kind::elif) continue;
    for (size_t i = 0; i < each.tokens.size(); ++i) {
      if (run_time.contains(each.tokens[i]) && (i < 2 || each.tokens[i - 2] != "defined")) {
        faults.push_back(fmt::format("'{}' reads {}, no constant", each.text, each.tokens[i]));
      }
    }
  }
}

}  // namespace

bool is_of_the_prelude(std::string_view name) {
  static const Names kNames{"KERNEL",        "EARLY_KERNEL",  "FN",
                            "CONST",         "SHARED",        "INOUT",
                            "INOUT_ARRAY",   "UNROLL",        "NO_UNROLL",
                            "PRECISE",       "ROW_MAJOR",     "COLUMN_MAJOR",
                            "MATRIX_LOAD_A", "MATRIX_LOAD_B", "MATRIX_FETCH",
                            "MATRIX_STORE",  "HAS_PREFETCH",  "HAS_PAIR_EXTREMES"};
  return kNames.contains(name);
}

bool is_of_the_language(std::string_view name) {
  static const Names kNames{"KERNEL_NAME",
                            "WORKGROUP_SIZE",
                            "SUBGROUP_SIZE",
                            "CLUSTER_SIZE",
                            "RESIDENT_WORKGROUPS",
                            "ARGUMENT_BYTES",
                            "INDEX_BITS",
                            "MATRIX_TYPE",
                            "MATRIX_M",
                            "MATRIX_N",
                            "MATRIX_K",
                            "PREFETCH_COUNT",
                            "PREFETCH_BYTES",
                            "PREFETCH_ADDRESS"};
  return kNames.contains(name) || is_of_the_prelude(name);
}

std::set<const KernelFile*> with_includes(const KernelFiles& files, const KernelFile& file) {
  std::set<const KernelFile*> found{&file};
  for (std::vector<const KernelFile*> pending{&file}; !pending.empty();) {
    const KernelFile* next = pending.back();
    pending.pop_back();
    for (const Statement& statement : next->statements) {
      if (statement.kind != Statement::Kind::include) continue;
      const KernelFile& included = files.at(std::string(statement.text));
      if (found.insert(&included).second) pending.push_back(&included);
    }
  }
  return found;
}

Faults audit_file(const KernelFiles& files, const KernelFile& file) {
  const std::set<const KernelFile*> visible = with_includes(files, file);
  Faults faults = file.faults;
  find_unknown_names(visible, file, faults);
  find_run_time_conditions(run_time_parameters(visible), file, faults);
  if (!file.parameters.empty()) find_stale_entries(files, file, faults);
  for (std::string& fault : faults) fault = fmt::format("{}: {}", file.path, fault);
  return faults;
}

}  // namespace tilewright::test
