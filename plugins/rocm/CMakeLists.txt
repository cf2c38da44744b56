# No SDK is needed: hip.hpp declares what is used, and ROCm's libraries are opened when needed.
tilewright_add_plugin(rocm prelude.hip)
