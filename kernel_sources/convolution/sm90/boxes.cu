// Convolution on Hopper's GEMM, with a box of pixels for each tile.
#include "convolution/sm90/loads.cu"
#include "convolution/sm90/output.cu"

#include "gemm/sm90/warp_specialized.cu"
