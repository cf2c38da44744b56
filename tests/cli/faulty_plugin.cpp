// The backend "faulty": the plugin that FAULTY_PLUGIN names, except that one launch goes wrong.
//
//   FAULTY_KERNEL  the start of the names of the kernels that may be hit
//   FAULTY_MARK    a file that the fault creates, and that spares all later launches in any process
//   FAULTY_HOW     crash, hang, lose (the device), or skip (the launch)
#include <tilewright/plugin.h>

#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <map>
#include <mutex>
#include <string_view>

namespace {

const TwPlugin* real = nullptr;
std::mutex mutex;
std::map<const TwKernel*, bool> may_be_hit;

const char* setting(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool is_hit(const TwKernel* kernel) {
  const std::lock_guard lock(mutex);
  return may_be_hit[kernel] && close(open(setting("FAULTY_MARK"), O_CREAT | O_EXCL, 0600)) == 0;
}

TwStatus load(TwDevice* device, const TwBinary* binary, TwKernel** kernel) {
  const TwStatus status = real->load(device, binary, kernel);
  const std::lock_guard lock(mutex);
  may_be_hit[*kernel] = std::string_view(binary->name).starts_with(setting("FAULTY_KERNEL"));
  return status;
}

TwStatus launch(TwDevice* device, TwStream* stream, const TwLaunch* request) {
  if (!is_hit(request->kernel)) return real->launch(device, stream, request);
  const std::string_view how = setting("FAULTY_HOW");
  if (how == "crash") std::raise(SIGKILL);  // which, unlike SIGSEGV, leaves no core file
  if (how == "hang") sleep(3600);
  return how == "lose" ? TW_DEVICE_LOST : TW_OK;
}

}  // namespace

const TwPlugin* tilewright_plugin() {
  void* library = dlopen(setting("FAULTY_PLUGIN"), RTLD_NOW);
  if (library == nullptr) return nullptr;
  real = reinterpret_cast<decltype(&tilewright_plugin)>(dlsym(library, TW_PLUGIN_SYMBOL))();
  static TwPlugin table = *real;
  table.name = "faulty";
  table.load = load;
  table.launch = launch;
  return &table;
}
