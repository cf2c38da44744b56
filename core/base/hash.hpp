#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

namespace tilewright::core {

uint64_t hash_bytes(const void* bytes, size_t size);

/// 128 bits in hexadecimal, the same on every machine. Where the parts are cut matters.
std::string digest(std::initializer_list<std::string_view> parts);

}  // namespace tilewright::core
