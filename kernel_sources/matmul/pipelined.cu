// Matmul on matrix units, fed by cp.async.
#include "matmul/operands.kernel"

#include "gemm/sm80/multistage.cu"
