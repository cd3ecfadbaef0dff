// A CUDA driver whose GPU is as late as it may be: nothing runs until the host waits for it, or has asked twice. So a
// buffer that is reused too soon gives wrong values, and memory that is freed too soon a crash.
#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <deque>

#include "mock.h"

enum { INVALID_VALUE = 1, OUT_OF_MEMORY = 2, INVALID_IMAGE = 200, INVALID_CONTEXT = 201, NOT_FOUND = 500 };
enum { NOT_READY = 600, LAUNCH_FAILED = 719 };

using Graph = std::vector<std::function<void()>>;
struct Stream {
  long context;
  std::deque<std::function<void()>> queue;
  size_t queued = 0, done = 0;
  Graph* capture = nullptr;
};
struct Event { Stream* stream = nullptr; size_t position = 0; bool wasAsked = false; };
struct Pool { int device; size_t used = 0, reserved = 0; };
struct Allocation { size_t bytes; int device; Pool* pool; };
struct Function { void (*entry)(void**); const size_t* sizes; unsigned mostSharedBytes = 48 * 1024; };

extern "C" bool runGrid(void (*entry)(void**), void** values, unsigned columns, unsigned rows, unsigned threads);

static std::map<Address, Allocation> allocations, pinned;
static thread_local long current = 0;

long long& number(const std::string& name) {
  static std::map<std::string, long long> numbers{
      {"driverVersion", 13000}, {"gpus", atoi(getenv("MOCK_GPUS") ?: "2")}, {"major", atoi(getenv("MOCK_MAJOR") ?: "9")}, {"memoryBytes", 1 << 30}};
  return numbers[name];
}

static const std::pair<const Address, Allocation>* holderOf(std::map<Address, Allocation>& all, Address start, size_t bytes) {
  auto found = all.upper_bound(start);
  if (found == all.begin()) return nullptr;
  --found;
  return start + bytes <= found->first + found->second.bytes ? &*found : nullptr;
}

bool isOnDevice(Address start, size_t bytes) { return holderOf(allocations, start, bytes); }

int enqueue(void* handle, std::function<void()> work) {
  auto stream = (Stream*)handle;
  if (number("sticky")) return number("sticky");
  if (stream->context != current) return INVALID_CONTEXT;
  if (stream->capture) stream->capture->push_back(work);
  else stream->queue.push_back(work), stream->queued++;
  return 0;
}

static int runTo(Stream* stream, size_t position) {
  for (; stream->done < position && !number("sticky"); stream->done++) {
    stream->queue.front()();
    stream->queue.pop_front();
  }
  return number("sticky");
}

static int waitFor(Stream* stream, size_t position) {
  number("waits") += stream->done < position;
  return runTo(stream, position);
}

// New memory holds NaNs, as far as that is cheap.
static Address map(size_t bytes) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return (Address)memset(memory, 0xff, bytes < 1 << 16 ? bytes : 1 << 16);
}

#define API(name, ...) extern "C" int name(__VA_ARGS__) { number(#name)++;
#define IN_CONTEXT(name, ...) API(name, __VA_ARGS__) if (!current) return INVALID_CONTEXT; if (number("sticky")) return number("sticky");

extern "C" long long mockGet(const char* name) { return number(name); }
extern "C" void mockSet(const char* name, long long value) { number(name) = value; }
extern "C" void __trap() { number("sticky") = LAUNCH_FAILED; }

API(cuInit, unsigned) return number("initStatus"); }
API(cuDriverGetVersion, int* version) *version = number("driverVersion"); return 0; }
API(cuGetErrorName, int status, const char** name)
  static std::map<int, std::string> names;
  *name = (names[status] = "MOCK_ERROR_" + std::to_string(status)).c_str();
  return 0;
}
API(cuGetErrorString, int, const char** text) *text = "an error of the mock"; return 0; }

API(cuDeviceGetCount, int* count) *count = number("gpus"); return 0; }
API(cuDeviceGet, int* device, int ordinal) *device = ordinal; return 0; }
API(cuDeviceGetName, char* name, int length, int device) snprintf(name, length, "Mock GPU %d", device); return 0; }
API(cuDeviceGetUuid_v2, char* uuid, int device) for (int at = 0; at < 16; at++) uuid[at] = 16 * device + at; return 0; }
API(cuDeviceTotalMem_v2, size_t* bytes, int) *bytes = number("memoryBytes"); return 0; }
API(cuDeviceGetAttribute, int* value, int attribute, int)
  *value = std::map<int, int>{{16, 132}, {38, 50 << 20}, {75, number("major")}, {76, 0}, {97, 227 << 10}}.at(attribute);
  return 0;
}
API(cuDevicePrimaryCtxRetain, long* context, int device) *context = device + 1; return 0; }
API(cuCtxSetCurrent, long context) current = context; return 0; }

IN_CONTEXT(cuStreamCreateWithPriority, Stream** stream, unsigned, int) *stream = new Stream{current}; number("objects")++; return 0; }
IN_CONTEXT(cuStreamQuery, Stream* stream) return stream->done < stream->queued ? NOT_READY : 0; }
IN_CONTEXT(cuStreamSynchronize, Stream* stream) return waitFor(stream, stream->queued); }
IN_CONTEXT(cuStreamWaitEvent, Stream* stream, Event* event, unsigned)
  return enqueue(stream, [recorded = *event] { runTo(recorded.stream, recorded.position + 1); });
}
// It is not freed, since another stream may still wait for it.
IN_CONTEXT(cuStreamDestroy_v2, Stream*) number("objects")--; return 0; }
IN_CONTEXT(cuEventCreate, Event** event, unsigned) *event = new Event; number("objects")++; return 0; }
IN_CONTEXT(cuEventRecord, Event* event, Stream* stream) *event = {stream, stream->queued}; return enqueue(stream, [] {}); }
IN_CONTEXT(cuEventQuery, Event* event)
  if (event->wasAsked && !number("isBusy")) return runTo(event->stream, event->position + 1);
  event->wasAsked = true;
  return event->stream->done > event->position ? 0 : NOT_READY;
}
IN_CONTEXT(cuEventSynchronize, Event* event) return event->stream ? waitFor(event->stream, event->position) : 0; }
// It keeps no time.
IN_CONTEXT(cuEventElapsedTime, float* ms, Event*, Event*) *ms = 0; return 0; }
IN_CONTEXT(cuEventDestroy_v2, Event* event) delete event; number("objects")--; return 0; }

IN_CONTEXT(cuMemPoolCreate, Pool** pool, const int* properties)
  if (number("poolStatus")) return number("poolStatus");
  if (properties[0] != 1 || properties[2] != 1 || properties[3] != current - 1) return INVALID_VALUE;
  *pool = new Pool{properties[3]}, number("objects")++;
  return 0;
}
IN_CONTEXT(cuMemPoolSetAttribute, Pool*, int attribute, void*) return attribute == 4 ? 0 : INVALID_VALUE; }
IN_CONTEXT(cuMemPoolGetAttribute, Pool* pool, int attribute, uint64_t* value) *value = pool->reserved; return attribute != 5; }
IN_CONTEXT(cuMemPoolTrimTo, Pool* pool, size_t) pool->reserved = pool->used; return 0; }
IN_CONTEXT(cuMemPoolDestroy, Pool* pool) number("objects") -= pool->used == 0; return 0; }
IN_CONTEXT(cuMemAllocFromPoolAsync, Address* address, size_t bytes, Pool* pool, Stream* stream)
  if (bytes == 0 || stream->context != current || stream->capture) return INVALID_VALUE;
  if (pool->used + bytes > (size_t)number("memoryBytes")) return OUT_OF_MEMORY;
  pool->used += bytes, pool->reserved = std::max(pool->reserved, pool->used);
  allocations[*address = map(bytes)] = {bytes, pool->device, pool};
  return 0;
}
IN_CONTEXT(cuMemFreeAsync, Address address, Stream* stream)
  const Allocation allocation = allocations.at(address);
  const int status = enqueue(stream, [=] { munmap((void*)address, allocation.bytes); });
  if (status == 0) allocation.pool->used -= allocation.bytes, allocations.erase(address);
  return status;
}
IN_CONTEXT(cuMemAlloc_v2, Address* address, size_t bytes) allocations[*address = map(bytes)] = {bytes, int(current - 1)}; return 0; }
IN_CONTEXT(cuMemHostAlloc, Address* address, size_t bytes, unsigned)
  pinned[*address = map(bytes)] = {bytes}, number("pinnedBytes") += bytes;
  return 0;
}
IN_CONTEXT(cuMemFreeHost, Address address)
  munmap((void*)address, pinned.at(address).bytes), number("pinnedBytes") -= pinned.at(address).bytes;
  pinned.erase(address);
  return 0;
}
IN_CONTEXT(cuPointerGetAttribute, void* value, int attribute, Address address)
  const auto holder = holderOf(allocations, address, 1);
  if (!holder) return INVALID_VALUE;
  if (attribute == 9) *(int*)value = holder->second.device;
  else *(uint64_t*)value = attribute == 11 ? holder->first : holder->second.bytes;
  return 0;
}

// A copy to or from memory that is not pinned waits for the stream.
static int copy(Stream* stream, Address to, Address from, size_t bytes, Address device, Address host) {
  if (!isOnDevice(device, bytes)) return INVALID_VALUE;
  const int status = enqueue(stream, [=] { memcpy((void*)to, (void*)from, bytes); });
  return status || !host || holderOf(pinned, host, bytes) ? status : waitFor(stream, stream->queued);
}
IN_CONTEXT(cuMemcpyHtoDAsync_v2, Address to, Address from, size_t bytes, Stream* stream) return copy(stream, to, from, bytes, to, from); }
IN_CONTEXT(cuMemcpyDtoHAsync_v2, Address to, Address from, size_t bytes, Stream* stream) return copy(stream, to, from, bytes, from, to); }
IN_CONTEXT(cuMemcpyDtoDAsync_v2, Address to, Address from, size_t bytes, Stream* stream)
  return isOnDevice(from, bytes) ? copy(stream, to, from, bytes, to, 0) : INVALID_VALUE;
}
IN_CONTEXT(cuMemsetD32Async, Address to, unsigned word, size_t count, Stream* stream)
  if (to % 4 || !isOnDevice(to, 4 * count)) return INVALID_VALUE;
  return enqueue(stream, [=] { std::fill_n((unsigned*)to, count, word); });
}

// The mock NVRTC's "cubin" is its length in 8 bytes, and then a shared library.
IN_CONTEXT(cuModuleLoadData, void** module, const char* image)
  if ((Address)image % 8) return INVALID_IMAGE;
  const int file = memfd_create("module", 0);
  if (write(file, image + 8, *(const size_t*)image) < 0) return INVALID_IMAGE;
  *module = dlopen(("/proc/self/fd/" + std::to_string(file)).c_str(), RTLD_NOW);
  number("objects") += *module != nullptr;
  return *module ? 0 : INVALID_IMAGE;
}
IN_CONTEXT(cuModuleGetFunction, Function** function, void* module, const char* name)
  const auto describe = (void (*)(void (**)(void**), const size_t**))dlsym(module, (std::string("describe_") + name).c_str());
  if (!describe) return NOT_FOUND;
  *function = new Function;
  describe(&(*function)->entry, &(*function)->sizes);
  return 0;
}
IN_CONTEXT(cuModuleUnload, void*) number("objects")--; return 0; }
IN_CONTEXT(cuFuncSetAttribute, Function* function, int attribute, int value) function->mostSharedBytes = value; return attribute != 8; }

IN_CONTEXT(cuLaunchKernel, Function* function, unsigned x, unsigned y, unsigned z, unsigned threads, unsigned height,
           unsigned depth, unsigned sharedBytes, Stream* stream, char** parameters, void** extra)
  if (!x || x >> 31 || !y || y >> 16 || z * height * depth != 1 || extra) return INVALID_VALUE;
  if (sharedBytes > function->mostSharedBytes) return INVALID_VALUE;
  number("lastColumns") = x, number("lastRows") = y;
  if (number("skipsKernels")) return 0;
  std::vector<std::vector<char>> values;
  for (const size_t* size = function->sizes; *size; size++, parameters++) values.emplace_back(*parameters, *parameters + *size);
  return enqueue(stream, [=]() mutable {
    std::vector<void*> pointers;
    for (auto& value : values) pointers.push_back(value.data());
    if (!runGrid(function->entry, pointers.data(), x, y, threads)) __trap();
  });
}

IN_CONTEXT(cuStreamBeginCapture_v2, Stream* stream, int) stream->capture = new Graph, number("objects")++; return 0; }
IN_CONTEXT(cuStreamEndCapture, Stream* stream, Graph** graph) *graph = stream->capture, stream->capture = nullptr; return 0; }
IN_CONTEXT(cuGraphInstantiateWithFlags, Graph** copy, Graph* graph, uint64_t) *copy = new Graph(*graph), number("objects")++; return 0; }
IN_CONTEXT(cuGraphLaunch, Graph* graph, Stream* stream) return enqueue(stream, [nodes = *graph] { for (auto& node : nodes) node(); }); }
IN_CONTEXT(cuGraphDestroy, Graph* graph) delete graph; number("objects")--; return 0; }
IN_CONTEXT(cuGraphExecDestroy, Graph* graph) delete graph; number("objects")--; return 0; }

// The "map" is the arguments, for a test to read.
IN_CONTEXT(cuTensorMapEncodeTiled, uint64_t* map, int type, unsigned rank, Address address, const uint64_t* lengths,
           const uint64_t* strides, const unsigned* box, const unsigned* steps, int interleave, int swizzle, int, int fill)
  if ((Address)map % 64 || !isOnDevice(address, 1) || rank != 2 || interleave || fill) return INVALID_VALUE;
  const uint64_t words[16] = {(uint64_t)type, lengths[0], lengths[1], strides[0], box[0], box[1], steps[0], steps[1], (uint64_t)swizzle};
  memcpy(map, words, sizeof words);
  return 0;
}
