//===- Copies.cpp - Collectives by copies and kernels ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Collectives/SliceCopies.h"
#include "Devices/GPU/Collectives.h"
#include "ParallelDevice/Support/SplitRule.h"
#include "ParallelDevice/Support/Strings.h"

#include <bit>

using namespace pd;
using namespace pd::runtime;

namespace {
/// `count` runs of bytes.
struct Rows {
  const char *data;
  int64_t count, bytes, pitch;
};

class Mover {
public:
  Mover(GpuProgram &program, const pdev_collective_t &collective)
      : program(program), gpu(program.gpu), collective(collective),
        output(*collective.output) {}

  void allReduce();
  void reduceScatter();
  void copy(const SliceCopy &slice);

private:
  bool isLocal(int32_t rank) const { return collective.devices[rank] == &gpu; }
  void copyRows(char *to, int64_t pitch, int32_t rank, Rows from);
  /// Combines these rows of all inputs in the order of their ranks, densely.
  void reduce(char *to, int64_t offset, Rows shape);

  GpuProgram &program;
  Gpu &gpu;
  const pdev_collective_t &collective;
  const pdev_buffer_t &output;
};
} // namespace

static uint64_t toWord(const void *pointer) {
  return std::bit_cast<uint64_t>(pointer);
}

/// The driver's two-dimensional copy may refuse pitches that it has not chosen.
void Mover::copyRows(char *to, int64_t pitch, int32_t rank, Rows from) {
  if (from.count == 1 || (pitch == from.bytes && from.pitch == from.bytes))
    return gpu.copyAsync(to, from.data, from.count * from.bytes);
  Gpu::Owned nearby;
  if (!isLocal(rank)) {
    int64_t span = (from.count - 1) * from.pitch + from.bytes;
    nearby = gpu.allocateOwned(span);
    gpu.copyAsync(nearby.get(), from.data, span);
    from.data = static_cast<char *>(nearby.get());
  }
  uint64_t unit = getWidth(output) % 4 == 0 ? 4 : 1;
  uint64_t length = from.bytes / unit, count = from.count * length;
  program.issue(strCat(PDEV_GPU_COPY_PREFIX, unit),
                {toWord(to), toWord(from.data), count, length, pitch / unit,
                 from.pitch / unit},
                count);
}

void Mover::copy(const SliceCopy &slice) {
  // From the last dimension on: the bytes of a run, then the rows, then a loop.
  struct Dimension {
    int64_t size, toStride, fromStride;
  };
  int64_t toStride = getWidth(output), fromStride = toStride;
  std::vector<Dimension> dims = {{toStride, 1, 1}};
  char *to = getAddress(output, 0);
  const char *from = getAddress(slice.input, 0);
  for (size_t dim = slice.shape.size(); dim-- > 0;) {
    if (slice.shape[dim] == 0)
      return;
    to += slice.to.offsets[dim] * toStride;
    from += slice.from.offsets[dim] * fromStride;
    if (Dimension &last = dims.back();
        last.size * last.toStride == toStride &&
        last.size * last.fromStride == fromStride)
      last.size *= slice.shape[dim];
    else if (slice.shape[dim] > 1)
      dims.push_back({slice.shape[dim], toStride, fromStride});
    toStride *= slice.to.tensorShape[dim];
    fromStride *= slice.from.tensorShape[dim];
  }
  dims.resize(std::max<size_t>(dims.size(), 2), {1, 0, 0});
  auto visit = [&](auto &self, size_t dim, char *target,
                   const char *source) -> void {
    if (dim == 1)
      return copyRows(target, dims[1].toStride, slice.source,
                      {source, dims[1].size, dims[0].size, dims[1].fromStride});
    for (int64_t i = 0; i < dims[dim].size; ++i)
      self(self, dim - 1, target + i * dims[dim].toStride,
           source + i * dims[dim].fromStride);
  };
  visit(visit, dims.size() - 1, to, from);
}

void Mover::reduce(char *to, int64_t offset, Rows shape) {
  int64_t bytes = shape.count * shape.bytes;
  uint64_t count = bytes / getWidth(output);
  std::string kernel = strCat(PDEV_GPU_COMBINE_PREFIX, output.element_type, '_',
                              collective.exchange->reduction);
  Gpu::Owned term;
  for (int32_t rank = 0; rank < collective.size; ++rank) {
    shape.data = getAddress(*collective.inputs[rank], offset);
    if (rank == 0) {
      copyRows(to, shape.bytes, rank, shape);
      continue;
    }
    if (!isLocal(rank) || shape.count > 1) {
      if (!term)
        term = gpu.allocateOwned(bytes);
      copyRows(static_cast<char *>(term.get()), shape.bytes, rank, shape);
      shape.data = static_cast<char *>(term.get());
    }
    program.issue(kernel, {toWord(to), toWord(to), toWord(shape.data), count},
                  count);
  }
}

/// Each rank reduces a piece and gives it to all, so an input may be an output.
void Mover::allReduce() {
  Interval piece = splitInterval({0, getBytes(output)}, collective.size,
                                 collective.rank, getWidth(output));
  Gpu::Owned total = gpu.allocateOwned(piece.size);
  reduce(static_cast<char *>(total.get()), piece.offset,
         {nullptr, 1, piece.size, 0});
  for (const pdev_buffer_t *peer :
       std::span(collective.outputs, collective.size))
    gpu.copyAsync(getAddress(*peer, piece.offset), total.get(), piece.size);
}

void Mover::reduceScatter() {
  const pdev_buffer_t &input = *collective.inputs[collective.rank];
  int32_t dim = collective.exchange->split_dim;
  int64_t pitch = getBytes(input, dim);
  Interval piece = splitInterval({0, pitch}, collective.size, collective.rank,
                                 getBytes(input, dim + 1));
  reduce(getAddress(output, 0), piece.offset,
         {nullptr, getBytes(input) / pitch, piece.size, pitch});
}

static void queueCopies(GpuProgram &program,
                        const pdev_collective_t &collective) {
  Gpu &gpu = program.gpu;
  Mover mover(program, collective);
  const pdev_buffer_t &output = *collective.output;
  switch (collective.exchange->kind) {
  case PDEV_EXCHANGE_ALL_REDUCE:
    return mover.allReduce();
  case PDEV_EXCHANGE_REDUCE_SCATTER:
    return mover.reduceScatter();
  case PDEV_EXCHANGE_ALL_GATHER:
  case PDEV_EXCHANGE_ALL_TO_ALL:
  case PDEV_EXCHANGE_FETCH:
    return forEachSliceCopy(collective,
                            [&](const SliceCopy &slice) { mover.copy(slice); });
  default:
    if (collective.source < 0)
      PDEV_CUDA(gpu, memsetAsync, output.data, 0, getBytes(output),
                gpu.getStream());
    else
      gpu.copyAsync(output.data, collective.inputs[collective.source]->data,
                    getBytes(output));
  }
}

void runtime::runByCopies(GpuProgram &program,
                          const pdev_collective_t &collective) {
  Gpu &gpu = program.gpu;
  std::vector<Gpu *> peers;
  for (void *device : std::span(collective.devices, collective.size))
    if (device != &gpu)
      peers.push_back(static_cast<Gpu *>(device));
  try {
    for (Gpu *peer : peers) {
      gpu.reach(*peer);
      gpu.waitUntilReady(*peer);
    }
    queueCopies(program, collective);
    Gpu::Event done = gpu.recordEvent();
    for (Gpu *peer : peers)
      peer->addAwaited(done);
  } catch (...) {
    // Without the event, the peers' buffers are theirs again on return.
    gpu.synchronize();
    throw;
  }
}
