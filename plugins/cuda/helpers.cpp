#include "plugins/cuda/helpers.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <list>
#include <mutex>

#include "plugins/cuda/compiler_process/protocol.hpp"

namespace tilewright::cuda {
namespace {

// It lies beside the plugin.
std::string program_path() {
  Dl_info plugin{};
  dladdr(reinterpret_cast<void*>(&program_path), &plugin);
  const std::string path = plugin.dli_fname;
  return path.substr(0, path.rfind('/') + 1) + "cuda-compiler";
}

class Helper {
 public:
  /// If it does not start, its first compile fails.
  explicit Helper(std::string library) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) return;
    socket_ = ends[0];
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    std::string path = program_path();
    char* const arguments[] = {path.data(), library.data(), nullptr};
    if (posix_spawn(&id_, path.c_str(), &actions, nullptr, arguments, environ) != 0) id_ = 0;
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
  }
  ~Helper() {
    if (socket_ >= 0) close(socket_);
    while (id_ > 0 && waitpid(id_, nullptr, 0) < 0 && errno == EINTR) continue;
  }
  Helper(const Helper&) = delete;
  Helper& operator=(const Helper&) = delete;

  /// A forked process has inherited the socket, and must leave it alone.
  bool is_ours() const { return owner_ == getpid(); }

  /// Nothing if the process has gone.
  std::optional<std::string> ask(const std::string& target, const std::string& name,
                                 const std::string& text) const {
    if (!send_message(socket_, target) || !send_message(socket_, name) ||
        !send_message(socket_, text)) {
      return std::nullopt;
    }
    return receive_message(socket_);
  }

 private:
  pid_t owner_ = getpid();
  pid_t id_ = 0;
  int socket_ = -1;
};

}  // namespace

std::optional<std::string> compile_in_helper(const Nvrtc& nvrtc, const std::string& target,
                                             const std::string& name, const std::string& text) {
  static auto& mutex = *new std::mutex;
  static auto& idle = *new std::list<Helper>;

  // One that has been idle may have ended. Only a new one's failure is final.
  for (bool is_new = false; !is_new;) {
    std::list<Helper> taken;
    if (const std::lock_guard lock(mutex); !idle.empty())
      taken.splice(taken.end(), idle, idle.begin());
    is_new = taken.empty();
    if (is_new) taken.emplace_back(nvrtc.path());
    if (!taken.front().is_ours()) continue;
    if (std::optional<std::string> cubin = taken.front().ask(target, name, text)) {
      const std::lock_guard lock(mutex);
      idle.splice(idle.begin(), taken);
      return cubin->empty() ? std::nullopt : cubin;
    }
  }
  return std::nullopt;
}

}  // namespace tilewright::cuda
