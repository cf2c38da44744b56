// On the wire a message is the number of its parts, and then each one's size and bytes.
#include "plugins/common/message.hpp"

#include <sys/socket.h>

#include <cerrno>

namespace tilewright::plugin {
namespace {

template <class Transfer>
bool transfer_all(size_t size, Transfer transfer_from) {
  for (size_t done = 0; done < size;) {
    const ssize_t more = transfer_from(done);
    if (more < 0 && errno == EINTR) continue;
    if (more <= 0) return false;
    done += more;
  }
  return true;
}

bool put(int socket, const void* bytes, size_t size) {
  return transfer_all(size, [&](size_t done) {
    return send(socket, static_cast<const char*>(bytes) + done, size - done, MSG_NOSIGNAL);
  });
}

bool get(int socket, void* bytes, size_t size) {
  return transfer_all(size, [&](size_t done) {
    return recv(socket, static_cast<char*>(bytes) + done, size - done, 0);
  });
}

}  // namespace

bool send_message(int socket, const Message& message) {
  const size_t count = message.size();
  if (!put(socket, &count, sizeof count)) return false;
  for (const std::string& part : message) {
    const size_t size = part.size();
    if (!put(socket, &size, sizeof size) || !put(socket, part.data(), size)) return false;
  }
  return true;
}

std::optional<Message> receive_message(int socket) {
  size_t count = 0;
  if (!get(socket, &count, sizeof count)) return std::nullopt;
  Message message(count);
  for (std::string& part : message) {
    size_t size = 0;
    if (!get(socket, &size, sizeof size)) return std::nullopt;
    part.resize(size);
    if (!get(socket, part.data(), size)) return std::nullopt;
  }
  return message;
}

}  // namespace tilewright::plugin
