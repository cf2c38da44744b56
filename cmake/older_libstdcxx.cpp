// What code from GCC 13 and 14 asks of libstdc++ beyond GCC 12's, which is the one that Debian 12
// and Ubuntu 22.04 have. Each installed binary holds a copy, as with Red Hat's
// libstdc++_nonshared.a. A static libstdc++ would not do: exceptions cross the library's API.
#include <cxxabi.h>

#include <exception>
#include <ios>
#include <locale>
#include <string>

#if _GLIBCXX_RELEASE >= 13

template void std::string::_M_replace_cold(char*, std::size_t, const char*, std::size_t,
                                           std::size_t);
template const std::ctype<char>* std::__try_use_facet(const std::locale&) noexcept;
template const std::numpunct<char>* std::__try_use_facet(const std::locale&) noexcept;

// <iostream> refers to this symbol to demand a library that sets up the standard streams itself.
// An older one does so when the first Init is constructed.
void streams_are_initialized() __asm__("_ZSt21ios_base_library_initv");
void streams_are_initialized() {}
[[gnu::init_priority(101)]] static const std::ios_base::Init streams;

// For an exception that leaves a noexcept function. Caught, it can be named by the handler.
[[noreturn]] void terminate_for(void* exception) noexcept __asm__("__cxa_call_terminate");
void terminate_for(void* exception) noexcept {
  if (exception != nullptr) abi::__cxa_begin_catch(exception);
  std::terminate();
}

#endif
