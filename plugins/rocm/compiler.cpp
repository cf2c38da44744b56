#include "plugins/rocm/compiler.hpp"

#include <tilewright/plugin.hpp>

#include <dlfcn.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "embedded_files.hpp"
#include "plugins/rocm/compiler_process/protocol.hpp"

namespace tilewright::rocm {
namespace {

using plugin::Failure;

/// Unlike a pipe, it can neither fill up nor raise SIGPIPE.
class MemoryFile {
 public:
  explicit MemoryFile(std::string_view contents = {})
      : descriptor_(memfd_create("rocm-compiler", MFD_CLOEXEC)) {
    if (pwrite(descriptor_, contents.data(), contents.size(), 0) != std::ssize(contents)) {
      throw std::system_error(errno, std::generic_category(), "cannot pass a source to HIPRTC");
    }
  }
  ~MemoryFile() { close(descriptor_); }
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;

  int descriptor() const { return descriptor_; }
  std::string contents() const {
    std::string bytes(std::max<off_t>(lseek(descriptor_, 0, SEEK_END), 0), '\0');
    bytes.resize(std::max<ssize_t>(pread(descriptor_, bytes.data(), bytes.size(), 0), 0));
    return bytes;
  }

 private:
  int descriptor_;
};

/// It lies beside the plugin.
std::string program_path() {
  Dl_info plugin{};
  dladdr(kEmbeddedFiles, &plugin);
  const std::string path = plugin.dli_fname;
  return path.substr(0, path.rfind('/') + 1) + "rocm-compiler";
}

/// Returns a status of `waitpid`, which is 0 if the application collects its children itself.
int run_program(std::string argument, const MemoryFile& input, const MemoryFile& output,
                const MemoryFile& log) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input.descriptor(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output.descriptor(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, log.descriptor(), STDERR_FILENO);
  std::string path = program_path();
  char* const arguments[] = {path.data(), argument.data(), nullptr};
  pid_t id = 0;
  const int error = posix_spawn(&id, path.c_str(), &actions, nullptr, arguments, environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    throw Failure(TW_UNAVAILABLE,
                  fmt::format("cannot start {}: {}", path, std::generic_category().message(error)));
  }
  int status = 0;
  while (waitpid(id, &status, 0) < 0 && errno == EINTR) continue;
  return status;
}

std::string ask(const std::string& argument, std::string_view source) {
  const MemoryFile output;
  const MemoryFile log;
  const int status = run_program(argument, MemoryFile(source), output, log);
  if (WIFSIGNALED(status)) {
    throw Failure(TW_COMPILE_FAILED,
                  fmt::format("HIPRTC crashed with signal {}; this ROCm may not know '{}'\n{}",
                              WTERMSIG(status), argument, log.contents()));
  }
  if (WEXITSTATUS(status) == static_cast<int>(CompilerExit::not_installed)) {
    throw Failure(TW_UNAVAILABLE,
                  "libhiprtc of ROCm 6.3 or later was not found; install ROCm, or set ROCM_PATH");
  }
  std::string answer = output.contents();
  if (status != 0 || answer.empty()) {
    throw Failure(TW_COMPILE_FAILED, fmt::format("HIPRTC failed: {}", log.contents()));
  }
  return answer;
}

}  // namespace

const char* prelude() { return kEmbeddedFiles[0].text; }

const std::string& compiler_version() {
  static const std::string version = ask("--version", {});
  return version;
}

std::string compile(const TwSource& source) {
  if (!std::string_view(source.target).starts_with("gfx")) {
    throw Failure(TW_INVALID, fmt::format("'{}' is no AMD architecture", source.target));
  }
  return ask(source.target, fmt::format("{}\n#line 1 \"prelude\"\n{}\n#line 1 \"{}\"\n{}",
                                        source.definitions, prelude(), source.name, source.text));
}

}  // namespace tilewright::rocm
