#include "python/native/interpreter.hpp"

#include <nanobind/nanobind.h>
#include <unistd.h>
#include <tilewright/runtime.hpp>

namespace tilewright::python {

// Once the interpreter is shutting down, Python before 3.14 ends a daemon thread that asks for the
// GIL with pthread_exit. That unwinds the stack, which would abort in the first noexcept frame.
WithoutGil::~WithoutGil() {
  try {
    PyEval_RestoreThread(state_);
  } catch (...) {
    for (;;) pause();
  }
}

void forward_signals() {
  set_interrupt_check([] {
    // Python runs its handlers on the main thread alone.
    if (gettid() != getpid() || Py_IsInitialized() == 0) return;
    const nanobind::gil_scoped_acquire acquired;
    if (PyErr_CheckSignals() != 0) throw nanobind::python_error();
  });
}

}  // namespace tilewright::python
