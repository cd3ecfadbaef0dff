// What the mocks of the driver, NVRTC, cuBLASLt and NCCL share. All four are one library.
#include <cstdint>
#include <cstring>
#include <functional>
#include <map>
#include <string>
#include <vector>

using Address = uint64_t;

// Settings that a test changes, and counters that it reads, by name. Each function counts its calls under its own.
long long& number(const std::string& name);

// Whether one allocation of device memory holds the whole range.
bool isOnDevice(Address start, size_t bytes);

// Queues work. Gives the driver's status.
int enqueue(void* stream, std::function<void()> work);
