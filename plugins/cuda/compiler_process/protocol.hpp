// `cuda-compiler LIBRARY` serves the socket that is its standard input. For each target, name and
// source that it receives it sends a cubin, which is empty if the source does not compile.
#pragma once

#include <sys/socket.h>

#include <cerrno>
#include <optional>
#include <string>

namespace tilewright::cuda {

template <class Byte, class Transfer>
bool transfer_all(Byte* bytes, size_t size, Transfer transfer) {
  while (size > 0) {
    const ssize_t done = transfer(bytes, size);
    if (done < 0 && errno == EINTR) continue;
    if (done <= 0) return false;
    bytes += done;
    size -= done;
  }
  return true;
}

/// A message is its size, then its bytes. False if the other end has gone.
inline bool send_message(int socket, const std::string& message) {
  const auto put = [&](const char* bytes, size_t size) {
    return send(socket, bytes, size, MSG_NOSIGNAL);
  };
  const size_t size = message.size();
  return transfer_all(reinterpret_cast<const char*>(&size), sizeof size, put) &&
         transfer_all(message.data(), size, put);
}

inline std::optional<std::string> receive_message(int socket) {
  const auto get = [&](char* bytes, size_t size) { return recv(socket, bytes, size, 0); };
  size_t size = 0;
  if (!transfer_all(reinterpret_cast<char*>(&size), sizeof size, get)) return std::nullopt;
  std::string message(size, '\0');
  if (!transfer_all(message.data(), size, get)) return std::nullopt;
  return message;
}

}  // namespace tilewright::cuda
