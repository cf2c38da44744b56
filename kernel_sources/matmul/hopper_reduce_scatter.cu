// The same as hopper.cu, for small tiles with split-K.
#include "matmul/hopper_tiles.cu"

#include "gemm/sm90/reduce_scatter.cu"
