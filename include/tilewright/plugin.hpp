// Helps to write a plugin in C++: its functions throw, and the table's entries return a status.
#pragma once

#include <tilewright/plugin.h>

#include <algorithm>
#include <cstring>
#include <new>
#include <stdexcept>
#include <string>
#include <string_view>

#pragma GCC visibility push(hidden)
namespace tilewright::plugin {

class Failure : public std::runtime_error {
 public:
  Failure(TwStatus status, const std::string& message) : runtime_error(message), status_(status) {}
  TwStatus status() const { return status_; }

 private:
  TwStatus status_;
};

/// Truncates `text` to fit one of the ABI's character arrays.
template <size_t Size>
void copy_text(char (&field)[Size], std::string_view text) noexcept {
  field[text.copy(field, Size - 1)] = '\0';
}

/// Fills in a struct of the caller's, which may be of an older, shorter version.
template <class Struct>
void copy_struct(Struct* to, Struct from) noexcept {
  from.struct_size = std::min(to->struct_size, sizeof(Struct));
  std::memcpy(to, &from, from.struct_size);
}

inline thread_local char last_message[8192];
inline const char* last_error() { return last_message; }

template <auto Function>
struct Entry;

template <class... Arguments, void (*Function)(Arguments...)>
struct Entry<Function> {
  static TwStatus with_status(Arguments... arguments) noexcept {
    try {
      Function(arguments...);
      return TW_OK;
    } catch (const Failure& failure) {
      copy_text(last_message, failure.what());
      return failure.status();
    } catch (const std::bad_alloc&) {
      copy_text(last_message, "out of host memory");
      return TW_OUT_OF_MEMORY;
    } catch (const std::exception& error) {
      copy_text(last_message, error.what());
      return TW_FAILED;
    }
  }
  static void without_status(Arguments... arguments) noexcept { with_status(arguments...); }
};

/// The table entry for a function that returns nothing and may throw.
template <auto Function>
inline constexpr auto entry = &Entry<Function>::with_status;

/// The same for the entries that destroy something, which cannot report a failure.
template <auto Function>
inline constexpr auto quiet_entry = &Entry<Function>::without_status;

}  // namespace tilewright::plugin
#pragma GCC visibility pop
