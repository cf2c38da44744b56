// NVRTC or HIPRTC, whose interfaces differ only in their names. It needs no driver and no device.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "plugins/common/shared_library.hpp"

namespace tilewright::plugin {

struct CompilerLibrary {
  std::string description;  ///< "NVRTC"
  std::string prefix;       ///< of its functions: "nvrtc"
  LibraryPaths paths;
};

struct Program {
  std::string name;
  std::string text;
  std::string output;  ///< "CUBIN", for nvrtcGetCUBIN
  std::vector<std::string> options;
};

struct Compiled {
  std::string binary;
  std::string log;
};

/// Everything throws Failure.
class RuntimeCompiler {
 public:
  explicit RuntimeCompiler(CompilerLibrary library);

  /// With the one path that it was loaded from.
  const CompilerLibrary& about() const { return about_; }
  const SharedLibrary& library() const { return library_; }
  /// Major and minor.
  std::pair<int, int> version() const;
  /// The message of a TW_COMPILE_FAILED is the compiler's log.
  Compiled compile(const Program& program) const;

 private:
  template <class... Arguments>
  int call(const std::string& function, Arguments... arguments) const;
  template <class... Arguments>
  void require(const std::string& function, Arguments... arguments) const;

  CompilerLibrary about_;
  SharedLibrary library_;
};

}  // namespace tilewright::plugin
