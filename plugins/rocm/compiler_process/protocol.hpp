// `rocm-compiler TARGET` compiles standard input to standard output, with its log on standard
// error. `rocm-compiler --version` prints HIPRTC's version.
#pragma once

namespace tilewright::rocm {

enum class CompilerExit { done = 0, refused = 1, not_installed = 3 };

}  // namespace tilewright::rocm
