// What a plugin and a compiler process say to each other.
//
//   kernel-compiler DESCRIPTION PREFIX PATH...   opens that CompilerLibrary, and serves the socket
//                                                that is its standard input
//
//   request                         reply
//   (empty)                         "0", the PATH that it has opened
//   NAME, TEXT, OUTPUT, OPTION...   "0", BINARY, LOG
//   either, if it fails             a TwStatus, MESSAGE
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace tilewright::plugin {

using Message = std::vector<std::string>;

/// False if the other end has gone. It raises no SIGPIPE.
bool send_message(int socket, const Message& message);
/// Nothing if the other end has gone.
std::optional<Message> receive_message(int socket);

}  // namespace tilewright::plugin
