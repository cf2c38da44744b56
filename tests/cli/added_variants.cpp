// A file with variants but no backend. All three copy on Vulkan, which is right for a cumsum of
// rows of one: "from_source", "from_binary", and "malformed", whose plan cannot run.
#include <tilewright/plugin_variants.h>

#include <dlfcn.h>

#include <cstdlib>
#include <string>

namespace {

constexpr std::string_view kSource =
    "KERNEL { i32 i = i32(gl_LocalInvocationIndex);\n"
    "  if (i < VALUE(0)) store_u32(OUTPUT + u64(4 * i), load_u32(INPUT + u64(4 * i))); }";

template <uint32_t Threads>
const char* plan(const TwProblem* problem, const TwTarget* /*target*/, TwPlanCallback receive,
                 void* context) {
  const TwTensorSpec& input = *problem->tensors[0];
  if (input.rank != 2 || input.shape[1] != 1) return "its rows are longer than one";
  const TwVariantLaunch launch{sizeof(TwVariantLaunch), 0, 1, Threads, 1, input.shape};
  const TwVariantLaunch* const launches[] = {&launch};
  const TwVariantPlan offered{sizeof(TwVariantPlan), "width=1", 0, 1, launches};
  receive(context, &offered);
  return nullptr;
}

/// As a plugin's author would compile it ahead of time, with the argument block read by offset.
std::string make_binary() {
  const char* path = std::getenv("VULKAN_PLUGIN");
  void* library = path != nullptr ? dlopen(path, RTLD_NOW) : nullptr;
  if (library == nullptr) return {};
  const std::string text(kSource);
  const TwSource source{
      sizeof(TwSource), "spirv", "copy",
      "#define WORKGROUP_SIZE 64\n#define SUBGROUP_SIZE 32\n#define ARGUMENT_BYTES 32\n"
      "#define INPUT argument_u64(0)\n#define OUTPUT argument_u64(8)\n"
      "#define VALUE(i) argument_i64(24)\n",
      text.c_str()};
  const auto receive = [](void* to, const void* bytes, size_t size) {
    static_cast<std::string*>(to)->assign(static_cast<const char*>(bytes), size);
  };
  std::string binary;
  const auto table =
      reinterpret_cast<decltype(&tilewright_plugin)>(dlsym(library, TW_PLUGIN_SYMBOL));
  table()->compile(&source, receive, &binary);
  return binary;
}

TwVariant variant(const char* name, const TwVariantKernel* const* kernel, decltype(plan<1>) plan) {
  return {sizeof(TwVariant), TW_ABI_MAJOR, name, "1", "vulkan", "scan", 1, kernel, plan};
}

}  // namespace

const TwVariant* const* tilewright_variants() {
  static const std::string bytes = make_binary();
  static const TwVariantKernel source{sizeof source, "copy", 0, kSource.data(), kSource.size()};
  static const TwVariantKernel binary{sizeof binary, "copy", 1, bytes.data(), bytes.size()};
  static const TwVariantKernel* const kernels[] = {&source, &binary};
  static const TwVariant variants[] = {variant("from_source", &kernels[0], plan<64>),
                                       variant("malformed", &kernels[0], plan<3>),
                                       variant("from_binary", &kernels[1], plan<64>)};
  static const TwVariant* const list[] = {&variants[0], &variants[1], &variants[2], nullptr};
  return list;
}
