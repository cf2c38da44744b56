// ONNX Runtime's API, and the entries of the C tables by which it calls the provider.
#pragma once

#include <onnxruntime_cxx_api.h>
#include <tilewright/error.hpp>

#include <exception>
#include <type_traits>

namespace tilewright::onnx {

inline constexpr const char* kProviderName = "TilewrightExecutionProvider";

/// What `body` throws, as a status.
template <class Body>
OrtStatus* status_of(const Body& body) noexcept {
  try {
    body();
    return nullptr;
  } catch (const InvalidArgument& error) {
    return Ort::GetApi().CreateStatus(ORT_INVALID_ARGUMENT, error.what());
  } catch (const std::exception& error) {
    return Ort::GetApi().CreateStatus(ORT_EP_FAIL, error.what());
  }
}

template <class Method>
struct ClassOf;
template <class Function, class Class>
struct ClassOf<Function Class::*> : std::type_identity<Class> {};

/// An entry that calls a method of the class that derives from the table.
template <auto Method>
inline constexpr auto kEntry = [](auto* table, auto... arguments) noexcept -> OrtStatus* {
  auto* self = static_cast<typename ClassOf<decltype(Method)>::type*>(table);
  return status_of([&] { (self->*Method)(arguments...); });
};

/// The `Release` entry of such a class.
template <class Class>
inline constexpr auto kDelete = [](auto* table) noexcept { delete static_cast<Class*>(table); };

}  // namespace tilewright::onnx
