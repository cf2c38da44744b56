// Any bytes are either refused, or give tensors that are no larger than the file.
#include <tilewright/error.hpp>
#include <tilewright/safetensors.hpp>

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <utility>

namespace tw = tilewright;

namespace {

void read_all(const std::string& bytes) {
  static const int descriptor = memfd_create("input", 0);
  if (ftruncate(descriptor, 0) != 0 || pwrite(descriptor, bytes.data(), bytes.size(), 0) < 0) {
    std::abort();
  }
  try {
    const tw::SafetensorsFile file("/proc/self/fd/" + std::to_string(descriptor));
    for (const std::string& name : file.names()) {
      if (file.read(name).values().size() > bytes.size()) std::abort();
    }
  } catch (const tw::InvalidArgument&) {
    return;
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  const std::string input(bytes, bytes + size);
  read_all(input);
  // Few mutations leave the header's length right, so the input is also tried as a header alone.
  read_all(std::string(reinterpret_cast<const char*>(&size), sizeof size) + input +
           std::string(64, '\1'));
  return 0;
}
