// What tilewright/_streams.py orders work with. A stream of the application's is its native handle.
#include <nanobind/stl/string.h>

#include "python/native/bindings.hpp"

namespace tilewright::python {
namespace {

// Giving back ordinary memory lets all submitted work finish, and unlike a vendor's own
// device-wide wait it disturbs no capture.
void synchronize(Device device) { Tensor::empty(DType::boolean, {1}, device); }

}  // namespace

void bind_device(nb::module_& module) {
  const nb::call_guard<WithoutGil> unlocked;
  nb::class_<Event>(module, "Event")
      .def("block", [](const Event& self, uintptr_t stream) { self.block(stream_at(stream)); })
      .def("is_complete", &Event::is_complete)
      .def("synchronize", &Event::synchronize, unlocked);
  nb::class_<Stream>(module, "Stream")
      .def(nb::init<>())
      .def_prop_ro("handle",
                   [](const Stream& self) { return reinterpret_cast<uintptr_t>(self.native()); });
  nb::class_<Device>(module, "Device")
      .def(
          "__eq__", [](Device self, Device other) { return self == other; }, nb::is_operator())
      .def("__hash__", [](Device self) { return reinterpret_cast<intptr_t>(self.internal()); })
      .def_prop_ro("name", &Device::name)
      .def_prop_ro("is_host", &Device::is_host)
      .def_prop_ro("memory_bytes", [](Device self) { return self.description().memory_bytes; })
      .def("create_stream", [](Device self) { return Stream::create(self); })
      .def("is_capturing",
           [](Device self, uintptr_t stream) { return stream_at(stream).is_capturing(self); })
      .def("record", [](Device self, uintptr_t stream) { return Event(self, stream_at(stream)); })
      .def("synchronize", synchronize, unlocked);
}

}  // namespace tilewright::python
