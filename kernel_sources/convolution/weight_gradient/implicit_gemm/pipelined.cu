// The weight gradient on the multistage GEMM.
#include "convolution/weight_gradient/implicit_gemm/loaders.kernel"

#include "gemm/sm80/multistage.cu"
