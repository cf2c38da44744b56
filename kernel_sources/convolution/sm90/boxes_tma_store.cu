// The same as boxes.cu, where TMA stores the output.
#include "convolution/sm90/loads.cu"
#include "convolution/sm90/output.cu"

#include "gemm/sm90/tma_store.cu"
