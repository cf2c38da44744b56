#include "plugins/common/runtime_compiler.hpp"

#include <fmt/format.h>

#include <cstring>
#include <memory>

namespace tilewright::plugin {

RuntimeCompiler::RuntimeCompiler(CompilerLibrary library)
    : about_(std::move(library)), library_(about_.description, about_.paths) {
  about_.paths = {library_.path()};
}

// Each function returns an nvrtcResult or a hiprtcResult, which is 0 for success.
template <class... Arguments>
int RuntimeCompiler::call(const std::string& function, Arguments... arguments) const {
  return library_.find<int (*)(Arguments...)>(about_.prefix + function)(arguments...);
}

template <class... Arguments>
void RuntimeCompiler::require(const std::string& function, Arguments... arguments) const {
  const int result = call(function, arguments...);
  if (result == 0) return;
  const char* meaning =
      library_.find<const char* (*)(int)>(about_.prefix + "GetErrorString")(result);
  throw Failure(TW_FAILED, fmt::format("{}{}: {}", about_.prefix, function, meaning));
}

std::pair<int, int> RuntimeCompiler::version() const {
  std::pair<int, int> version;
  require("Version", &version.first, &version.second);
  return version;
}

Compiled RuntimeCompiler::compile(const Program& program) const {
  struct Opaque;
  Opaque* handle = nullptr;
  const char** const no_headers = nullptr;
  const auto destroy = library_.find<int (*)(Opaque**)>(about_.prefix + "DestroyProgram");
  require("CreateProgram", &handle, program.text.c_str(), program.name.c_str(), 0, no_headers,
          no_headers);
  const std::unique_ptr<Opaque*, int (*)(Opaque**)> owner(&handle, destroy);
  const auto get = [&](const std::string& what) {
    size_t size = 0;
    require("Get" + what + "Size", handle, &size);
    std::string bytes(size, '\0');
    if (size > 0) require("Get" + what, handle, bytes.data());
    return bytes;
  };

  std::vector<const char*> options;
  for (const std::string& option : program.options) options.push_back(option.c_str());
  const int result =
      call("CompileProgram", handle, static_cast<int>(options.size()), options.data());
  std::string log = get("ProgramLog");
  log.resize(std::strlen(log.c_str()));
  if (result != 0) {
    throw Failure(TW_COMPILE_FAILED,
                  log.empty() ? about_.description + " failed, with no log" : log);
  }
  return {get(program.output), std::move(log)};
}

}  // namespace tilewright::plugin
