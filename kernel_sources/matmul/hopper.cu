// Matmul on Hopper's GEMM.
#include "matmul/hopper_tiles.cu"

#include "gemm/sm90/warp_specialized.cu"
