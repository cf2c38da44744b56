// A RuntimeCompiler in helper processes: one for each thread that compiles at the same time.
#pragma once

#include <string>
#include <utility>

#include "plugins/common/message.hpp"
#include "plugins/common/runtime_compiler.hpp"

namespace tilewright::plugin {

/// A helper did not start, or ended without an answer.
class HelperLost : public Failure {
 public:
  using Failure::Failure;
};

/// The program `kernel-compiler`, which lies beside the plugin.
std::string helper_program();

/// Safe from any thread, and in a forked process, which starts helpers of its own.
class CompilerPool {
 public:
  explicit CompilerPool(const CompilerLibrary& library, std::string program = helper_program());

  /// The file that helpers open. Both throw as RuntimeCompiler does, or else HelperLost.
  std::string library_path() const;
  Compiled compile(const Program& program) const;

 private:
  Message ask(const Message& request) const;

  std::vector<std::string> command_;
};

}  // namespace tilewright::plugin
