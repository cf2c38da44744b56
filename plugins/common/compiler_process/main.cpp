// A vendor's compiler in a process of its own, which ends with the plugin's or when it has been
// idle for a while. message.hpp has the protocol.
#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>

#include "plugins/common/message.hpp"
#include "plugins/common/runtime_compiler.hpp"

namespace tilewright::plugin {
namespace {

constexpr int kIdleMilliseconds = 10'000;

// Or the application's pipes and locked files would stay open for as long as this process idles.
void close_inherited_descriptors() {
  std::vector<int> descriptors;
  std::error_code no_proc;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", no_proc)) {
    descriptors.push_back(std::stoi(entry.path().filename()));
  }
  for (const int descriptor : descriptors) {
    if (descriptor > STDERR_FILENO) close(descriptor);
  }
}

Message answer(const CompilerLibrary& library, const Message& request) try {
  static const RuntimeCompiler compiler(library);
  const std::string ok = std::to_string(TW_OK);
  if (request.empty()) return {ok, compiler.library().path()};
  const Compiled compiled = compiler.compile(
      {request.at(0), request.at(1), request.at(2), {request.begin() + 3, request.end()}});
  return {ok, compiled.binary, compiled.log};
} catch (const Failure& failure) {
  return {std::to_string(failure.status()), failure.what()};
}

void serve(const CompilerLibrary& library) {
  close_inherited_descriptors();
  const rlimit no_core_file{0, 0};
  setrlimit(RLIMIT_CORE, &no_core_file);
  pollfd socket{.fd = STDIN_FILENO, .events = POLLIN};
  while (poll(&socket, 1, kIdleMilliseconds) == 1) {
    const std::optional<Message> request = receive_message(socket.fd);
    if (!request || !send_message(socket.fd, answer(library, *request))) return;
  }
}

}  // namespace
}  // namespace tilewright::plugin

int main(int argc, char** argv) try {
  if (argc < 3) throw std::runtime_error("This program is for Tilewright's plugins to start.");
  tilewright::plugin::serve({argv[1], argv[2], {argv + 3, argv + argc}});
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
