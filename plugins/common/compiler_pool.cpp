#include "plugins/common/compiler_pool.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <list>
#include <mutex>
#include <system_error>

namespace tilewright::plugin {
namespace {

using Command = std::vector<std::string>;

[[noreturn]] void fail_to_start(const Command& command, int error) {
  throw HelperLost(TW_UNAVAILABLE, fmt::format("cannot start {}: {}", command.front(),
                                               std::generic_category().message(error)));
}

// Never one of the standard three. An application that has closed those may still print to them,
// and posix_spawn would overwrite one with another.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {
    if (number < 0 || number > STDERR_FILENO) return;
    number_ = fcntl(number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(number);
  }
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  int get() const { return number_; }

 private:
  int number_ = -1;
};

class Helper {
 public:
  explicit Helper(Command command) : command_(std::move(command)) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
      fail_to_start(command_, errno);
    socket_ = Descriptor(ends[0]);
    const Descriptor far_end(ends[1]);
    // Unlike a pipe, a file in memory cannot fill up.
    output_ = Descriptor(memfd_create("kernel-compiler", MFD_CLOEXEC));
    if (std::min({socket_.get(), far_end.get(), output_.get()}) < 0) fail_to_start(command_, errno);

    std::vector<char*> arguments;
    for (std::string& argument : command_) arguments.push_back(argument.data());
    arguments.push_back(nullptr);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, far_end.get(), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output_.get(), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output_.get(), STDERR_FILENO);
    const int error = posix_spawn(&id_, arguments[0], &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0) fail_to_start(command_, error);
  }
  ~Helper() {
    if (id_ > 0) stop();
  }

  const Command& command() const { return command_; }

  /// Nothing if the process has gone.
  std::optional<Message> ask(const Message& request) const {
    return send_message(socket_.get(), request) ? receive_message(socket_.get()) : std::nullopt;
  }

  /// Of an idle helper, which otherwise says nothing.
  bool has_ended() const {
    pollfd socket{.fd = socket_.get(), .events = POLLIN};
    return poll(&socket, 1, 0) == 1;
  }

  /// How it ended, and the last that it printed.
  std::string post_mortem() {
    constexpr off_t kTailBytes = 4096;
    const int status = stop();
    const off_t size = lseek(output_.get(), 0, SEEK_END);
    std::string tail(std::clamp<off_t>(size, 0, kTailBytes), '\0');
    if (pread(output_.get(), tail.data(), tail.size(), size - std::ssize(tail)) < 0) tail.clear();
    if (!WIFSIGNALED(status)) return "ended without an answer\n" + tail;
    return fmt::format("crashed with signal {}\n{}", WTERMSIG(status), tail);
  }

  /// In a forked process: the helper goes on serving the parent.
  void disown() { id_ = 0; }

 private:
  // Returns a status of `waitpid`, which is 0 if the application collects its children itself.
  int stop() {
    shutdown(socket_.get(), SHUT_RDWR);
    int status = 0;
    while (waitpid(id_, &status, 0) < 0 && errno == EINTR) continue;
    id_ = 0;
    return status;
  }

  Command command_;
  Descriptor socket_;
  Descriptor output_;
  pid_t id_ = 0;
};

// Helpers move in and out by splicing, as lists of one.
class IdleHelpers {
 public:
  // Never destroyed: a tuner's thread may still compile while the process exits.
  static IdleHelpers& instance() {
    static auto& helpers = *new IdleHelpers;
    return helpers;
  }

  /// Empty if none runs that command.
  std::list<Helper> take(const Command& command) {
    const std::lock_guard lock(mutex_);
    idle_.remove_if([](const Helper& helper) { return helper.has_ended(); });
    std::list<Helper> taken;
    const auto found = std::ranges::find(idle_, command, &Helper::command);
    if (found != idle_.end()) taken.splice(taken.end(), idle_, found);
    return taken;
  }

  std::list<Helper> start(const Command& command) {
    // A process forked just now would keep the socket's far end open, and so hide a crash.
    const std::lock_guard lock(mutex_);
    std::list<Helper> started;
    started.emplace_back(command);
    return started;
  }

  void put_back(std::list<Helper>& helper) {
    const std::lock_guard lock(mutex_);
    idle_.splice(idle_.begin(), helper);
  }

 private:
  IdleHelpers() {
    pthread_atfork([] { instance().mutex_.lock(); }, [] { instance().mutex_.unlock(); },
                   [] { instance().start_afresh(); });
  }

  void start_afresh() {
    for (Helper& helper : idle_) helper.disown();
    idle_.clear();
    mutex_.unlock();
  }

  std::mutex mutex_;
  std::list<Helper> idle_;
};

}  // namespace

std::string helper_program() {
  Dl_info plugin{};
  dladdr(reinterpret_cast<void*>(&helper_program), &plugin);
  const std::string path = plugin.dli_fname;
  return path.substr(0, path.rfind('/') + 1) + "kernel-compiler";
}

CompilerPool::CompilerPool(const CompilerLibrary& library, std::string program)
    : command_{std::move(program), library.description, library.prefix} {
  command_.insert(command_.end(), library.paths.begin(), library.paths.end());
}

std::string CompilerPool::library_path() const { return ask({}).at(1); }

Compiled CompilerPool::compile(const Program& program) const {
  Message request{program.name, program.text, program.output};
  request.insert(request.end(), program.options.begin(), program.options.end());
  Message reply = ask(request);
  return {std::move(reply.at(1)), std::move(reply.at(2))};
}

Message CompilerPool::ask(const Message& request) const {
  IdleHelpers& idle = IdleHelpers::instance();
  std::list<Helper> helper = idle.take(command_);
  std::optional<Message> reply = helper.empty() ? std::nullopt : helper.front().ask(request);
  // An idle helper may have been about to end. Only a new one's silence is final.
  if (!reply) {
    helper = idle.start(command_);
    reply = helper.front().ask(request);
  }
  if (!reply) {
    throw HelperLost(TW_COMPILE_FAILED,
                     fmt::format("{} {}", command_[1], helper.front().post_mortem()));
  }
  idle.put_back(helper);
  const auto status = static_cast<TwStatus>(std::stoi(reply->at(0)));
  if (status != TW_OK) throw Failure(status, reply->at(1));
  return std::move(*reply);
}

}  // namespace tilewright::plugin
