# The CUDA backend.
