#include "compiler.hpp"

#include <tilewright/plugin.hpp>

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <vector>

using tilewright::plugin::Failure;

namespace cpu {
namespace {

class TemporaryFolder {
 public:
  TemporaryFolder() : path_(std::filesystem::temp_directory_path() / "tilewright-cpu-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) throw Failure(TW_FAILED, "cannot create " + path_);
  }
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  std::string path(const std::string& name) const { return path_ + "/" + name; }
  std::string write(const std::string& name, std::string_view bytes) const {
    std::ofstream(path(name), std::ios::binary) << bytes;
    return path(name);
  }
  std::string read(const std::string& name) const {
    std::ifstream file(path(name), std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
  }

 private:
  std::string path_;
};

bool run(std::vector<std::string> command, const std::string& log) {
  std::vector<char*> arguments(command.size() + 1);
  for (size_t i = 0; i < command.size(); ++i) arguments[i] = command[i].data();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(), O_WRONLY | O_CREAT, 0600);
  pid_t id = 0;
  const int error = posix_spawnp(&id, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw Failure(TW_UNAVAILABLE, "cannot run " + command[0] + "; set CXX");
  int status = 0;
  return waitpid(id, &status, 0) == id && status == 0;
}

}  // namespace

const char* prelude() {
  return
#include "prelude.inc"
      ;
}

const char* compiler_name() {
  const char* name = std::getenv("CXX");
  return name != nullptr ? name : "c++";
}

std::string compile(const TwSource& source) {
  const TemporaryFolder folder;
  const std::string text = std::string(source.definitions) + prelude() + source.text;
  if (!run({compiler_name(), "-std=c++17", "-O1", "-w", "-fno-strict-aliasing", "-fwrapv",
            "-shared", "-fPIC", "-nodefaultlibs", folder.write("kernel.cpp", text), "-o",
            folder.path("kernel.so"), "-lm", "-lc", "-lgcc"},
           folder.path("log"))) {
    throw Failure(TW_COMPILE_FAILED, folder.read("log"));
  }
  return folder.read("kernel.so");
}

}  // namespace cpu

TwKernel::TwKernel(const TwBinary& binary)
    : workgroup_size(binary.workgroup_size), argument_bytes(binary.argument_bytes) {
  const cpu::TemporaryFolder folder;
  const auto path =
      folder.write("kernel.so", {static_cast<const char*>(binary.bytes), binary.size});
  library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw Failure(TW_FAILED, dlerror());
  entry = reinterpret_cast<cpu::KernelEntry>(dlsym(library, "tw_entry"));
}

TwKernel::~TwKernel() { dlclose(library); }
