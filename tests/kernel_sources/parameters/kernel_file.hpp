// A kernel file, read for its list of parameters and for the names that it defines and uses.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "tests/kernel_sources/parameters/macros.hpp"

namespace tilewright::test {

using Names = std::set<std::string_view>;

struct Parameter {
  enum class Kind { constant, flag, dtype, extent, real, address, tensor_map, macro, function };

  Kind kind;
  std::string_view name;
  bool takes_arguments;
  Tokens condition;  ///< empty if it is always given
};

struct Requirement {
  std::string_view text;
  Tokens condition;
  Tokens expression;
};

/// A directive, or the code between two.
struct Statement {
  enum class Kind { code, constant, define, undefine, include, if_, elif, else_, endif };

  Kind kind;
  std::string_view text;  ///< of a directive; of an #include, its path
  Tokens tokens;          ///< a condition, or the upper-case names that code uses
  Macro macro;            ///< what a #define or a file-scope CONST defines
};

/// All views point into `text`.
struct KernelFile {
  KernelFile(std::string path, std::string text);
  KernelFile(const KernelFile&) = delete;

  const std::string path;
  const std::string text;
  std::vector<std::string> faults;  ///< in the list's own syntax
  std::vector<Parameter> parameters;
  std::vector<Requirement> requirements;
  std::vector<Statement> statements;

  // From every branch of every #if.
  Names macros;
  Names declared;   ///< upper-case constants, variables and template parameters
  Names mentioned;  ///< every identifier, but for macros' own parameters
};

using KernelFiles = std::map<std::string, KernelFile, std::less<>>;

}  // namespace tilewright::test
