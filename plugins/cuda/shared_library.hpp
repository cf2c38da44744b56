// A vendor's library, opened at run time and never closed.
#pragma once

#include <tilewright/plugin.hpp>

#include <dlfcn.h>
#include <fmt/format.h>

#include <string>
#include <vector>

// Declares a member for a function of `library`. The name goes through the vendor's header first,
// which maps it to the versioned symbol.
#define VENDOR_FUNCTION(name) VENDOR_SYMBOL(name)
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is declared
#define VENDOR_SYMBOL(symbol) \
  decltype(&::symbol) symbol = reinterpret_cast<decltype(&::symbol)>(library.find(#symbol))
// NOLINTEND(bugprone-macro-parentheses)

namespace tilewright::cuda {

class SharedLibrary {
 public:
  /// Opens the first of `paths` that is there.
  SharedLibrary(std::string description, const std::vector<std::string>& paths)
      : description_(std::move(description)) {
    for (const std::string& path : paths) {
      handle_ = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
      if (handle_ != nullptr) return;
    }
    throw plugin::Failure(TW_UNAVAILABLE,
                          fmt::format("{} is not installed (no {})", description_, paths.front()));
  }

  void* find(const char* symbol) const {
    if (void* address = dlsym(handle_, symbol)) return address;
    throw plugin::Failure(TW_UNAVAILABLE,
                          fmt::format("{} is too old: it lacks {}", description_, symbol));
  }

 private:
  std::string description_;
  void* handle_ = nullptr;
};

}  // namespace tilewright::cuda
