// The same as boxes.cu, for small tiles with split-K.
#include "convolution/sm90/loads.cu"
#include "convolution/sm90/output.cu"

#include "gemm/sm90/reduce_scatter.cu"
