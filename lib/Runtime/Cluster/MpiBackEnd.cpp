//===- MpiBackEnd.cpp - The only code that calls MPI ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Cluster/Mpi.h"

#include <mpi.h>

#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <unistd.h>

using namespace pd;
using namespace pd::runtime;

/// MPI counts in `int`s.
static constexpr size_t chunkBytes = size_t{1} << 30;

/// A handle is a pointer in one MPI, and an integer in another.
template <typename To, typename From>
static To convert(From from) {
  To to{};
  // NOLINTNEXTLINE(bugprone-sizeof-expression)
  std::memcpy(static_cast<void *>(&to), static_cast<void *>(&from),
              std::min(sizeof(To), sizeof(From)));
  return to;
}

static MPI_Comm unwrap(Mpi::Communicator group) {
  return convert<MPI_Comm>(group);
}

namespace {
/// A count and a type that come to any number of bytes.
struct Bytes {
  explicit Bytes(size_t bytes)
      : count(bytes <= chunkBytes ? static_cast<int>(bytes) : 1) {
    if (bytes <= chunkBytes)
      return;
    MPI_Datatype parts[] = {MPI_DATATYPE_NULL, MPI_BYTE};
    MPI_Type_contiguous(chunkBytes, MPI_BYTE, parts);
    int counts[] = {static_cast<int>(bytes / chunkBytes),
                    static_cast<int>(bytes % chunkBytes)};
    MPI_Aint offsets[] = {0, static_cast<MPI_Aint>(bytes - bytes % chunkBytes)};
    MPI_Type_create_struct(2, counts, offsets, parts, &type);
    MPI_Type_commit(&type);
    MPI_Type_free(parts);
  }
  Bytes(const Bytes &) = delete;
  ~Bytes() {
    if (type != MPI_BYTE)
      MPI_Type_free(&type);
  }

  int count;
  MPI_Datatype type = MPI_BYTE;
};

class BackEnd final : public Mpi {
public:
  const char *start(void (*onFinalize)()) override;
  std::optional<Communicator>
  duplicate(std::optional<int64_t> adopted) override;
  Communicator createGroup(Communicator all, std::span<const int> ranks,
                           int tag) override;
  void allReduce(Communicator group, const void *input, void *output,
                 size_t count, size_t width, bool addsFloats,
                 Combiner combine) override;

  void release(Communicator group) override {
    MPI_Comm own = unwrap(group);
    MPI_Comm_free(&own);
  }
  int getRank(Communicator group) override {
    int rank = 0;
    MPI_Comm_rank(unwrap(group), &rank);
    return rank;
  }
  int getSize(Communicator group) override {
    int size = 0;
    MPI_Comm_size(unwrap(group), &size);
    return size;
  }
  // The caller completes the requests.
  // NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker)
  Request send(Communicator group, int to, int tag, const void *data,
               size_t bytes) override {
    Bytes all(bytes);
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Isend(data, all.count, all.type, to, tag, unwrap(group), &request);
    return convert<Request>(request);
  }
  Request receive(Communicator group, int from, int tag, void *data,
                  size_t bytes) override {
    Bytes all(bytes);
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Irecv(data, all.count, all.type, from, tag, unwrap(group), &request);
    return convert<Request>(request);
  }
  void wait(Request request) override {
    MPI_Request own = convert<MPI_Request>(request);
    MPI_Wait(&own, MPI_STATUS_IGNORE);
  }
  // NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)
  bool test(Request request) override {
    MPI_Request own = convert<MPI_Request>(request);
    int isDone = 0;
    MPI_Test(&own, &isDone, MPI_STATUS_IGNORE);
    return isDone != 0;
  }
  std::optional<Arrival> probe(Communicator group, int tag) override {
    int exists = 0;
    MPI_Status status;
    MPI_Iprobe(MPI_ANY_SOURCE, tag, unwrap(group), &exists, &status);
    if (!exists)
      return std::nullopt;
    MPI_Count bytes = 0;
    MPI_Get_elements_x(&status, MPI_BYTE, &bytes);
    return Arrival{status.MPI_SOURCE, static_cast<size_t>(bytes)};
  }
  void broadcast(Communicator group, int root, void *data,
                 size_t bytes) override {
    for (size_t done = 0; done < bytes; done += chunkBytes)
      MPI_Bcast(static_cast<char *>(data) + done,
                std::min(chunkBytes, bytes - done), MPI_BYTE, root,
                unwrap(group));
  }
  void abort(Communicator group) override {
    MPI_Abort(unwrap(group), EXIT_FAILURE);
  }

private:
  MPI_Datatype getType(size_t width, Combiner combine);

  std::mutex mutex;
  std::map<Combiner, MPI_Datatype> types;
  MPI_Op operation = MPI_OP_NULL;
};
} // namespace

/// An operation has no state, so each type carries its combiner under this key.
static int combinerKey;

static void combineByType(void *input, void *inOut, int *count,
                          MPI_Datatype *type) {
  void *combine = nullptr;
  int exists = 0;
  MPI_Type_get_attr(*type, combinerKey, static_cast<void *>(&combine), &exists);
  reinterpret_cast<Combiner>(combine)(inOut, inOut, input, *count);
}

static void finalizeAtExit() {
  static const pid_t owner = getpid();
  std::atexit([] {
    int hasEnded = 0;
    if (getpid() == owner && MPI_Finalized(&hasEnded) == MPI_SUCCESS &&
        !hasEnded)
      MPI_Finalize();
  });
}

const char *BackEnd::start(void (*onFinalize)()) {
  int hasStarted = 0, hasEnded = 0, level = 0;
  MPI_Initialized(&hasStarted);
  MPI_Finalized(&hasEnded);
  if (hasEnded)
    return "MPI has been finalized";
  if (!hasStarted) {
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &level);
    finalizeAtExit();
  }
  MPI_Query_thread(&level);
  if (level < MPI_THREAD_MULTIPLE)
    return "MPI must be started with MPI_THREAD_MULTIPLE";

  // MPI_Finalize first deletes the attributes of this communicator.
  auto notify = [](MPI_Comm, int, void *callback, void *) -> int {
    reinterpret_cast<void (*)()>(callback)();
    return MPI_SUCCESS;
  };
  int key = 0;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, notify, &key, nullptr);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, reinterpret_cast<void *>(onFinalize));
  if (operation == MPI_OP_NULL) {
    MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, MPI_TYPE_NULL_DELETE_FN,
                           &combinerKey, nullptr);
    MPI_Op_create(combineByType, /*commute=*/1, &operation);
  }
  return nullptr;
}

std::optional<Mpi::Communicator>
BackEnd::duplicate(std::optional<int64_t> adopted) {
  MPI_Comm given =
      adopted ? MPI_Comm_f2c(static_cast<MPI_Fint>(*adopted)) : MPI_COMM_WORLD;
  int joinsTwoGroups = 0;
  if (given == MPI_Comm() || given == MPI_COMM_NULL ||
      MPI_Comm_test_inter(given, &joinsTwoGroups) != MPI_SUCCESS ||
      joinsTwoGroups)
    return std::nullopt;
  MPI_Comm own = MPI_COMM_NULL;
  MPI_Comm_dup(given, &own);
  MPI_Comm_set_errhandler(own, MPI_ERRORS_ARE_FATAL);
  return convert<Communicator>(own);
}

Mpi::Communicator BackEnd::createGroup(Communicator all,
                                       std::span<const int> ranks, int tag) {
  MPI_Group whole = MPI_GROUP_NULL, part = MPI_GROUP_NULL;
  MPI_Comm_group(unwrap(all), &whole);
  MPI_Group_incl(whole, ranks.size(), ranks.data(), &part);
  MPI_Comm own = MPI_COMM_NULL;
  MPI_Comm_create_group(unwrap(all), part, tag, &own);
  MPI_Comm_set_errhandler(own, MPI_ERRORS_ARE_FATAL);
  MPI_Group_free(&part);
  MPI_Group_free(&whole);
  return convert<Communicator>(own);
}

MPI_Datatype BackEnd::getType(size_t width, Combiner combine) {
  std::lock_guard lock(mutex);
  auto [entry, isNew] = types.try_emplace(combine);
  if (isNew) {
    MPI_Type_contiguous(width, MPI_BYTE, &entry->second);
    MPI_Type_commit(&entry->second);
    MPI_Type_set_attr(entry->second, combinerKey,
                      reinterpret_cast<void *>(combine));
  }
  return entry->second;
}

void BackEnd::allReduce(Communicator group, const void *input, void *output,
                        size_t count, size_t width, bool addsFloats,
                        Combiner combine) {
  MPI_Datatype type = !addsFloats  ? getType(width, combine)
                      : width == 4 ? MPI_FLOAT
                                   : MPI_DOUBLE;
  for (size_t done = 0, bytes = count * width; done < bytes; done += chunkBytes)
    MPI_Allreduce(input == output ? MPI_IN_PLACE
                                  : static_cast<const char *>(input) + done,
                  static_cast<char *>(output) + done,
                  std::min(chunkBytes, bytes - done) / width, type,
                  addsFloats ? MPI_SUM : operation, unwrap(group));
}

Mpi *runtime::pdevGetMpi(const char *version) {
  // It outlives the handlers of `exit`.
  static Mpi *const backEnd = new BackEnd;
  return std::strcmp(version, PDEV_VERSION) == 0 ? backEnd : nullptr;
}
