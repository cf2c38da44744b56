// A vendor's library, opened at run time and never closed.
#pragma once

#include <tilewright/plugin.hpp>

#include <optional>
#include <string>
#include <vector>

// Declares a member for a function of the member `library`. The name goes through the vendor's
// header first, which maps it to the versioned symbol.
#define VENDOR_FUNCTION(name) VENDOR_SYMBOL(name)
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is declared
#define VENDOR_SYMBOL(symbol) \
  decltype(&::symbol) symbol = library.find<decltype(&::symbol)>(#symbol)
// NOLINTEND(bugprone-macro-parentheses)

namespace tilewright::plugin {

/// In order of preference. A bare file name is looked for on the library path.
using LibraryPaths = std::vector<std::string>;

class SharedLibrary {
 public:
  /// Opens the first of `paths` that loads. Throws TW_UNAVAILABLE, with the loader's reason.
  SharedLibrary(std::string description, const LibraryPaths& paths);
  static std::optional<SharedLibrary> try_open(std::string description, const LibraryPaths& paths);

  /// Throws TW_UNAVAILABLE if the library lacks the function.
  template <class Pointer>
  Pointer find(const std::string& symbol) const {
    return reinterpret_cast<Pointer>(address_of(symbol, /*is_required=*/true));
  }
  /// Null if it does.
  template <class Pointer>
  Pointer find_optional(const std::string& symbol) const {
    return reinterpret_cast<Pointer>(address_of(symbol, /*is_required=*/false));
  }
  /// The file that it was loaded from.
  std::string path() const;

 private:
  void* address_of(const std::string& symbol, bool is_required) const;

  std::string description_;
  void* handle_ = nullptr;
};

/// The file behind `name` if the process has loaded that library, or else nothing.
std::string path_if_loaded(const std::string& name);
/// Moves to the front those that the process has loaded already.
LibraryPaths loaded_first(LibraryPaths paths);

}  // namespace tilewright::plugin
