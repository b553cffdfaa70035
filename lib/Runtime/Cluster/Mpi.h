//===- Mpi.h - What the runtime asks of MPI -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// MPI's libraries differ in their binary interface, so the back end is a
// library of its own, which is built against one and loaded on demand.
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_CLUSTER_MPI_H
#define PARALLELDEVICE_LIB_RUNTIME_CLUSTER_MPI_H

#include "Devices/CPU/Combine.h"
#include "ParallelDevice/Support/Result.h"

#include <span>

namespace pd::runtime {

/// Any threads may call it at once. Sizes may exceed 2 GiB. An error in MPI
/// ends the job, since MPI does not promise to work after one.
class Mpi {
public:
  enum class Communicator : uintptr_t {};
  enum class Request : uintptr_t {};

  struct Arrival {
    int source;
    size_t bytes;
  };

  /// Loads the back end, and starts MPI unless the program has. `onFinalize`
  /// runs before MPI ends, whoever ends it.
  static Result<Mpi *> load(void (*onFinalize)());

  /// Null, or why MPI cannot be used.
  virtual const char *start(void (*onFinalize)()) = 0;

  /// Of the world, or of the communicator with this Fortran handle.
  virtual std::optional<Communicator>
  duplicate(std::optional<int64_t> adopted) = 0;
  /// Only `ranks` take part. `tag` tells apart those made at the same time.
  virtual Communicator createGroup(Communicator all, std::span<const int> ranks,
                                   int tag) = 0;
  virtual void release(Communicator group) = 0;
  virtual int getRank(Communicator group) = 0;
  virtual int getSize(Communicator group) = 0;

  virtual Request send(Communicator group, int to, int tag, const void *data,
                       size_t bytes) = 0;
  virtual Request receive(Communicator group, int from, int tag, void *data,
                          size_t bytes) = 0;
  virtual std::optional<Arrival> probe(Communicator group, int tag) = 0;
  /// A request that is done must not be used again.
  virtual bool test(Request request) = 0;
  virtual void wait(Request request) = 0;

  /// `input` may be `output`. MPI adds floats itself, and uses `combine` for
  /// the rest.
  virtual void allReduce(Communicator group, const void *input, void *output,
                         size_t count, size_t width, bool addsFloats,
                         Combiner combine) = 0;
  virtual void broadcast(Communicator group, int root, void *data,
                         size_t bytes) = 0;
  virtual void abort(Communicator group) = 0;

protected:
  ~Mpi() = default;
};

/// The back end's one function. It gives null for another release's runtime.
extern "C" Mpi *pdevGetMpi(const char *version);

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_CLUSTER_MPI_H
