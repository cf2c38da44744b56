// NVRTC in a process of its own, which ends with the plugin's or when it has been idle for a while.
#include <poll.h>
#include <unistd.h>

#include "plugins/cuda/compiler_process/protocol.hpp"
#include "plugins/cuda/nvrtc.hpp"

namespace tilewright::cuda {
namespace {

constexpr int kIdleMilliseconds = 10'000;

bool serve_one(const Nvrtc& nvrtc, int socket) {
  pollfd waiting{.fd = socket, .events = POLLIN};
  if (poll(&waiting, 1, kIdleMilliseconds) != 1) return false;
  const auto target = receive_message(socket);
  const auto name = receive_message(socket);
  const auto text = receive_message(socket);
  if (!text) return false;
  try {
    return send_message(socket, nvrtc.compile(*target, *name, *text));
  } catch (const plugin::Failure&) {
    return send_message(socket, "");
  }
}

}  // namespace
}  // namespace tilewright::cuda

int main(int argc, char** argv) try {
  if (argc != 2) throw std::runtime_error("This program is the CUDA plugin's, which starts it.");
  const tilewright::cuda::Nvrtc nvrtc({argv[1]});
  while (tilewright::cuda::serve_one(nvrtc, STDIN_FILENO)) continue;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
