#include <tilewright/dtype.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <unordered_set>

#include "tests/kernel_sources/parameters/audit.hpp"

namespace tilewright::test {
namespace {

// Preprocesses one launch's text as a compiler would, and then goes through its files' lists.
class LaunchAudit {
 public:
  LaunchAudit(const KernelFiles& files, const core::Launch& launch, const core::Target& target,
              Faults& faults)
      : files_(files), launch_(launch), definitions_(launch.definitions(target)), faults_(faults) {
    read_definitions(target);
    read(*file_of(files, launch));
    values_.insert(macros_.begin(), macros_.end());
    for (const KernelFile* file : active_) {
      declared_.insert(file->declared.begin(), file->declared.end());
      for (const Parameter& parameter : file->parameters) check(*file, parameter);
      for (const Requirement& requirement : file->requirements) check(*file, requirement);
    }
    for (const auto& [file, names] : uses_) check_defined(*file, *names);
  }

  const std::vector<const KernelFile*>& active_files() const { return active_; }

  /// A generated macro, such as an epilogue, stands for the parameters that its text names.
  void add_taken_names(Names& names) const {
    for (const KernelFile* file : active_) {
      for (const Parameter& parameter : file->parameters) names.insert(parameter.name);
    }
    for (const Macro& macro : given_) names.insert(macro.body.begin(), macro.body.end());
  }

  void check_given_names(const Names& taken) {
    for (const Macro& macro : given_) {
      if (taken.contains(macro.name) || is_of_the_language(macro.name)) continue;
      fail(*active_.front(), fmt::format("{} is given, but no file lists it", macro.name));
    }
  }

 private:
  struct Branch {
    bool is_active;
    bool is_settled;  ///< no later branch of the #if can be taken
  };

  void fail(const KernelFile& file, std::string_view what) {
    faults_.push_back(fmt::format("{}: {}", file.path, what));
  }

  void read_definitions(const core::Target& target) {
    static const Macro kOfThePrelude;
    const Tokens tokens = tokenize(definitions_);
    for (auto hash = tokens.begin(); hash != tokens.end();) {
      const auto end = std::find(hash + 1, tokens.end(), "#");
      const Macro& macro = given_.emplace_back(Macro::parse({hash + 2, end}));
      macros_[macro.name] = &macro;
      hash = end;
    }
    // Optional words: some targets have to go down each branch.
    if (target.backend != "cuda") return;
    for (const char* name : {"EARLY_KERNEL", "HAS_PREFETCH", "HAS_PAIR_EXTREMES"}) {
      macros_[name] = &kOfThePrelude;
    }
  }

  bool is_active() const { return branches_.empty() || branches_.back().is_active; }

  void take_branch(const KernelFile& file, const Statement& statement) {
    Value value{!branches_.back().is_settled};
    if (value.number != 0 && statement.kind != Statement::Kind::else_) {
      value = evaluate(expand(statement.tokens, macros_));
      if (!value.error.empty()) fail(file, fmt::format("'{}': {}", statement.text, value.error));
    }
    branches_.back().is_active = value.number != 0;
    branches_.back().is_settled |= value.number != 0;
  }

  // As in the library, only the first #include of a file counts, even in a branch not taken.
  void read(const KernelFile& file) {
    using Kind = Statement::Kind;
    if (!seen_.insert(&file).second) return;
    if (is_active()) active_.push_back(&file);
    for (const Statement& statement : file.statements) {
      const Kind kind = statement.kind;
      if (kind == Kind::if_) branches_.push_back({.is_settled = !is_active()});
      if (kind == Kind::if_ || kind == Kind::elif || kind == Kind::else_) {
        take_branch(file, statement);
      }
      if (kind == Kind::endif) branches_.pop_back();
      if (kind == Kind::include) read(files_.find(statement.text)->second);
      if (!is_active()) continue;
      if (kind == Kind::define) macros_[statement.macro.name] = &statement.macro;
      if (kind == Kind::constant) values_[statement.macro.name] = &statement.macro;
      if (kind == Kind::undefine) {
        values_.insert(macros_.extract(statement.tokens.at(0)));
      }
      if (kind == Kind::code) uses_.emplace_back(&file, &statement.tokens);
    }
  }

  Value value_of(const Tokens& tokens) const {
    return evaluate(expand(tokens, values_), launch_.arguments());
  }

  bool applies(const KernelFile& file, const Tokens& condition) {
    const Value value = condition.empty() ? Value{1} : value_of(condition);
    if (!value.error.empty()) fail(file, fmt::format("in a condition, {}", value.error));
    return value.number != 0;
  }

  bool is_given(const Macro* macro) const {
    return std::ranges::any_of(given_, [&](const Macro& each) { return &each == macro; });
  }

  bool has_kind(const Macro& macro, Parameter::Kind kind) const {
    using Kind = Parameter::Kind;
    const Tokens tokens =
        expand(macro.parameters ? Tokens{macro.name, "(", "0", ")"} : macro.body, values_);
    const auto has = [&](std::string_view part) {
      return std::ranges::any_of(tokens,
                                 [&](auto token) { return token.find(part) != token.npos; });
    };
    if (kind == Kind::address) return has("argument_u64");
    if (kind == Kind::real) {
      return has("argument_f32") || has("bits_f32") || has(".");
    }
    if (kind != Kind::extent && has("argument_")) return false;
    const auto [number, error] = evaluate(tokens, launch_.arguments());
    // An includer's constant may call functions.
    if (!error.empty()) return !is_given(&macro);
    if (kind == Kind::flag) return number == 0 || number == 1;
    if (kind == Kind::dtype) return number >= 0 && number < std::ssize(kDTypes);
    return kind != Kind::tensor_map ||
           std::ranges::any_of(launch_.tensor_maps(), [&](const auto& each) {
             return each.map.argument_offset == number;
           });
  }

  void check(const KernelFile& file, const Parameter& parameter) {
    if (!applies(file, parameter.condition)) return;
    const std::string_view name = parameter.name;
    const auto found = values_.find(name);
    if (found == values_.end()) {
      const auto provides = [&](const KernelFile* other) {
        if (parameter.kind != Parameter::Kind::function) return other->declared.contains(name);
        return other != &file && other->mentioned.contains(name);
      };
      if (std::ranges::none_of(active_, provides)) fail(file, fmt::format("{} is not given", name));
    } else if (parameter.kind == Parameter::Kind::function) {
      return;
    } else if (found->second->parameters.has_value() != parameter.takes_arguments ||
               (parameter.kind != Parameter::Kind::macro &&
                !has_kind(*found->second, parameter.kind))) {
      fail(file, fmt::format("{} is not of the kind that is listed", name));
    }
  }

  void check(const KernelFile& file, const Requirement& requirement) {
    if (!applies(file, requirement.condition)) return;
    const Value value = value_of(requirement.expression);
    if (value.number != 0) return;
    fail(file, fmt::format("'{}' {}", requirement.text,
                           value.error.empty() ? "does not hold" : "fails, as " + value.error));
  }

  // Follows macros into their texts.
  void check_defined(const KernelFile& file, const Tokens& names, const Tokens& but = {}) {
    for (const std::string_view name : names) {
      if (!is_upper_case_name(name) || std::ranges::count(but, name) > 0) continue;
      if (!checked_.insert(name).second) continue;
      if (const auto found = values_.find(name); found != values_.end()) {
        check_defined(file, found->second->body, found->second->parameters.value_or(Tokens{}));
      } else if (!declared_.contains(name) && !is_of_the_prelude(name)) {
        fail(file, fmt::format("{} is used, but not defined", name));
      }
    }
  }

  const KernelFiles& files_;
  const core::Launch& launch_;
  const std::string definitions_;
  Faults& faults_;
  std::deque<Macro> given_;
  Macros macros_;  ///< what an #if sees
  Macros values_;  ///< in the end, those and the file-scope constants
  std::vector<Branch> branches_;
  std::unordered_set<const KernelFile*> seen_;
  std::vector<const KernelFile*> active_;
  std::vector<std::pair<const KernelFile*, const Tokens*>> uses_;
  std::unordered_set<std::string_view> declared_;
  std::unordered_set<std::string_view> checked_;
};

}  // namespace

const KernelFile* file_of(const KernelFiles& files, const core::Launch& launch) {
  // The text's first #line names it.
  const std::string_view text = launch.text().text;
  const size_t start = text.find('"') + 1;
  const auto found = files.find(text.substr(start, text.find('"', start) - start));
  return found == files.end() ? nullptr : &found->second;
}

Faults audit_plan(const KernelFiles& files, const core::Plan& plan, const core::Target& target,
                  std::set<const KernelFile*>& reached) {
  Faults faults;
  std::deque<LaunchAudit> audits;
  Names taken;
  for (const auto* launches : {&plan.packing, &plan.launches}) {
    for (const core::Launch& launch : *launches) {
      if (file_of(files, launch) == nullptr) return {launch.text().name + " is no kernel file"};
      const LaunchAudit& audit = audits.emplace_back(files, launch, target, faults);
      audit.add_taken_names(taken);
      reached.insert(audit.active_files().begin(), audit.active_files().end());
    }
  }
  for (LaunchAudit& audit : audits) audit.check_given_names(taken);
  return faults;
}

}  // namespace tilewright::test
