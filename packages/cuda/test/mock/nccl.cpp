// An NCCL whose messages are files, in the folder that its id names, so that ranks may be processes. A group runs when its
// stream does: it writes all that it sends, and then waits for all that it receives.
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "mock.h"

enum { SYSTEM_ERROR = 2, INVALID_ARGUMENT = 4, INVALID_USAGE = 5 };

struct UniqueId { char folder[128]; };
struct Communicator {
  std::string folder;
  int size, rank;
  // By direction and peer, how many messages there have been.
  std::map<std::pair<bool, int>, int> counts;
  bool isAborted = false;

  std::string nextFile(bool isSent, int peer) {
    const int from = isSent ? rank : peer, to = isSent ? peer : rank;
    return folder + "/" + std::to_string(from) + "-" + std::to_string(to) + "-" + std::to_string(counts[{isSent, peer}]++);
  }
};
struct Message { bool isSent; std::string file; Address address; size_t bytes; Communicator* communicator; void* stream; };

static std::vector<Message> group;
static bool isInGroup = false;

extern "C" void __trap();

static void move(const Message& message) {
  if (message.communicator->isAborted) return;
  const std::string part = message.file + ".part";
  FILE* file = message.isSent ? fopen(part.c_str(), "wb") : nullptr;
  while (!file && !(file = fopen(message.file.c_str(), "rb"))) usleep(200);
  if (message.isSent) fwrite((void*)message.address, 1, message.bytes, file);
  else if (fread((void*)message.address, 1, message.bytes, file) != message.bytes || fgetc(file) != EOF) __trap();
  fclose(file);
  if (message.isSent) rename(part.c_str(), message.file.c_str());
}

static int post(bool isSent, Address address, size_t count, int type, int peer, Communicator* communicator, void* stream) {
  if (!isInGroup) return INVALID_USAGE;
  if (type != 1 || peer < 0 || peer >= communicator->size || !isOnDevice(address, count)) return INVALID_ARGUMENT;
  group.push_back({isSent, communicator->nextFile(isSent, peer), address, count, communicator, stream});
  return 0;
}

#define API(name, ...) extern "C" int name(__VA_ARGS__) { number(#name)++;

extern "C" const char* ncclGetErrorString(int) { return "an error of the mock"; }
extern "C" const char* ncclGetLastError(Communicator*) { return "its details"; }

API(ncclGetVersion, int* version) *version = number("ncclVersion") ?: 22809; return 0; }
API(ncclGetUniqueId, UniqueId* id)
  snprintf(id->folder, sizeof id->folder, "%s/nccl-XXXXXX", FOLDER);
  return mkdtemp(id->folder) ? 0 : SYSTEM_ERROR;
}
API(ncclCommInitRank, Communicator** communicator, int size, UniqueId id, int rank)
  if (number("ncclInitStatus")) return number("ncclInitStatus");
  if (access(id.folder, W_OK) != 0) return INVALID_ARGUMENT;
  *communicator = new Communicator{id.folder, size, rank};
  return 0;
}
API(ncclCommGetAsyncError, Communicator*, int* status) *status = number("ncclAsyncStatus"); return 0; }
API(ncclCommAbort, Communicator* communicator) communicator->isAborted = true; return 0; }
API(ncclCommDestroy, Communicator*) return 0; }

API(ncclGroupStart) isInGroup = true; return 0; }
API(ncclSend, Address from, size_t count, int type, int peer, Communicator* communicator, void* stream)
  return post(true, from, count, type, peer, communicator, stream);
}
API(ncclRecv, Address to, size_t count, int type, int peer, Communicator* communicator, void* stream)
  return post(false, to, count, type, peer, communicator, stream);
}
API(ncclGroupEnd)
  isInGroup = false;
  const std::vector<Message> messages = std::move(group);
  group.clear();
  if (messages.empty()) return 0;
  return enqueue(messages[0].stream, [=] {
    for (bool isSent : {true, false}) for (auto& message : messages) if (message.isSent == isSent) move(message);
  });
}
