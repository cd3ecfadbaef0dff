// An NVRTC that builds for the host, with the command in COMPILE. Its files come and go in FOLDER.
#include <unistd.h>

#include <fstream>
#include <iterator>

#include "mock.h"

struct Program { std::string code, log, image; };

static const char* const PROLOGUE = R"(#include "device.h"
extern "C" void __trap();
template <class... Parameters> static const unsigned long* sizesOf(void (*)(Parameters...)) {
  static const unsigned long sizes[] = {sizeof(Parameters)..., 0};
  return sizes;
}
namespace shader {}
#define DESCRIBE(name) extern "C" void describe_##name(void (**entry)(void**), const unsigned long** sizes) { \
  using namespace shader; *entry = [](void** arguments) { callKernel(name, arguments); }, *sizes = sizesOf(name); }
#line 1 "kernel.cu"
)";

static std::string take(const std::string& path) {
  std::ifstream file(path);
  unlink(path.c_str());
  return {std::istreambuf_iterator<char>(file), {}};
}

// A line that describes each `__global__ void [__launch_bounds__(n)] name(`.
static std::string descriptionsOf(const std::string& code) {
  std::string lines;
  for (size_t at = 0; (at = code.find("__global__ void ", at)) != std::string::npos;) {
    at += 16;
    if (code.compare(at, 8, "__launch") == 0) at = code.find(") ", at) + 2;
    lines += "\nDESCRIBE(" + code.substr(at, code.find('(', at) - at) + ")";
  }
  return lines;
}

extern "C" {
int nvrtcVersion(int* major, int* minor) { return *major = 13, *minor = number("nvrtcMinor"), 0; }
int nvrtcGetNumSupportedArchs(int* count) { return *count = 3, 0; }
int nvrtcGetSupportedArchs(int* all) { return all[0] = 70, all[1] = 80, all[2] = 90, 0; }
int nvrtcCreateProgram(Program** program, const char* code, const char*, int, void*, void*) { return *program = new Program{code}, 0; }
int nvrtcDestroyProgram(Program** program) { return delete *program, 0; }
int nvrtcGetProgramLogSize(Program* program, size_t* size) { return *size = program->log.size() + 1, 0; }
int nvrtcGetProgramLog(Program* program, char* log) { return strcpy(log, program->log.c_str()), 0; }
int nvrtcGetCUBINSize(Program* program, size_t* size) { return *size = program->image.size(), 0; }
int nvrtcGetCUBIN(Program* program, char* image) { return program->image.copy(image, program->image.size()), 0; }

int nvrtcCompileProgram(Program* program, int count, const char* const* options) {
  std::string definitions;
  for (int at = 0; at < count; at++) {
    const std::string option = options[at];
    const size_t equals = option.find('=');
    if (option.rfind("-D", 0) == 0) definitions += "#define " + option.substr(2, equals - 2) + " " + option.substr(equals + 1) + "\n";
    if (option.rfind("--gpu-architecture", 0) == 0) definitions += "#define ARCHITECTURE \"" + option.substr(equals + 1) + "\"\n";
  }
  const std::string stem = FOLDER "/" + std::to_string(getpid()) + "-" + std::to_string((Address)program);
  std::ofstream(stem + ".cpp") << definitions << PROLOGUE << program->code << descriptionsOf(program->code);
  const int status = system((COMPILE " '" + stem + ".cpp' -o '" + stem + ".so' '" FOLDER "/mock.so' 2>'" + stem + ".log'").c_str());
  take(stem + ".cpp");
  program->log = take(stem + ".log");
  const std::string library = take(stem + ".so");
  const size_t length = library.size();
  program->image = std::string((const char*)&length, 8) + library;
  return status == 0 ? 0 : 6;
}
}
