// Implicit GEMM on matrix units, fed by cp.async.
#include "convolution/implicit_gemm/operands.kernel"

#include "gemm/sm80/multistage.cu"
