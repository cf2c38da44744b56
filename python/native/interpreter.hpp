// Leaving the interpreter for a call into the library, and Ctrl-C meanwhile.
#pragma once

#include <Python.h>

namespace tilewright::python {

/// Lets other Python threads run.
class WithoutGil {
 public:
  WithoutGil() : state_(PyEval_SaveThread()) {}
  ~WithoutGil();
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;

 private:
  PyThreadState* state_;
};

/// Has signal handlers run while the main thread tunes or waits for tuning.
void forward_signals();

}  // namespace tilewright::python
