#include "cli/workers/process.hpp"

#include <tilewright/error.hpp>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <system_error>
#include <utility>

namespace tilewright::cli {
namespace {

[[noreturn]] void fail_to_start() {
  throw std::system_error(errno, std::generic_category(), "cannot start a worker process");
}

void write_line(int pipe, std::string line) {
  line += '\n';
  for (size_t done = 0; done < line.size();) {
    const ssize_t count = write(pipe, line.data() + done, line.size() - done);
    if (count < 0 && errno != EINTR) _exit(EXIT_FAILURE);
    done += std::max<ssize_t>(count, 0);
  }
}

[[noreturn]] void serve(int pipe, pid_t parent, const std::function<void(const Send&)>& work) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(EXIT_FAILURE);
  // Ctrl-C reaches the whole process group, and is the parent's to answer.
  std::signal(SIGINT, SIG_IGN);
  std::signal(SIGTERM, SIG_IGN);
  dup2(STDERR_FILENO, STDOUT_FILENO);  // what a driver prints must not land in the JSON

  const Send send = [pipe](const Message& message) { write_line(pipe, encode(message)); };
  try {
    work(send);
    send(WorkEnded{});
    std::exit(EXIT_SUCCESS);
  } catch (const std::exception& error) {
    send(WorkEnded{error.what(), dynamic_cast<const InvalidArgument*>(&error) != nullptr});
  }
  _exit(EXIT_FAILURE);
}

}  // namespace

Process::Process(const std::function<void(const Send&)>& work) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) fail_to_start();
  std::fflush(nullptr);
  const pid_t parent = getpid();
  id_ = fork();
  if (id_ == 0) serve(ends[1], parent, work);
  if (id_ < 0) fail_to_start();
  close(ends[1]);
  pipe_ = ends[0];
  fcntl(pipe_, F_SETFL, O_NONBLOCK);
}

Process::~Process() {
  if (id_ > 0) end();
  close(pipe_);
}

std::vector<Message> Process::receive() {
  char buffer[4096];
  ssize_t count = 0;
  while ((count = read(pipe_, buffer, sizeof buffer)) > 0) unfinished_line_.append(buffer, count);
  has_hung_up_ = count == 0;

  std::vector<Message> messages;
  std::string_view rest = unfinished_line_;
  for (size_t end = rest.find('\n'); end != std::string_view::npos; end = rest.find('\n')) {
    messages.push_back(decode(rest.substr(0, end)));
    rest.remove_prefix(end + 1);
  }
  unfinished_line_ = std::string(rest);
  return messages;
}

std::string Process::end() {
  const pid_t id = std::exchange(id_, 0);
  kill(id, SIGKILL);
  int status = 0;
  while (waitpid(id, &status, 0) < 0 && errno == EINTR) continue;
  return WIFSIGNALED(status) ? strsignal(WTERMSIG(status))
                             : fmt::format("exit status {}", WEXITSTATUS(status));
}

}  // namespace tilewright::cli
