// The same as hopper.cu, where TMA stores the output.
#include "matmul/hopper_tiles.cu"

#include "gemm/sm90/tma_store.cu"
