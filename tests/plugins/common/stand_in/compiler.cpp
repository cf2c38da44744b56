// A compiler with NVRTC's interface. Its binary is the source, and its log the process's number and
// the options. The sources "refuse" and "crash" do that.
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>

struct Program {
  std::string text;
  std::string log = std::to_string(getpid());
};

#pragma GCC visibility push(default)
extern "C" {

int fakeCreateProgram(Program** program, const char* text, const char* /*name*/, int /*headers*/,
                      const char** /*texts*/, const char** /*names*/) {
  *program = new Program{text};
  return 0;
}

int fakeDestroyProgram(Program** program) {
  delete *program;
  return 0;
}

int fakeCompileProgram(Program* program, int count, const char** options) {
  std::fputs("chatter\n", stderr);
  if (program->text == "crash") std::abort();
  for (int i = 0; i < count; ++i) program->log.append(" ").append(options[i]);
  return program->text == "refuse" ? 6 : 0;
}

int fakeGetProgramLogSize(Program* program, size_t* size) {
  *size = program->log.size() + 1;
  return 0;
}

int fakeGetProgramLog(Program* program, char* log) {
  log[program->log.copy(log, std::string::npos)] = '\0';
  return 0;
}

int fakeGetCodeSize(Program* program, size_t* size) {
  *size = program->text.size();
  return 0;
}

int fakeGetCode(Program* program, char* code) {
  program->text.copy(code, std::string::npos);
  return 0;
}
}
#pragma GCC visibility pop
