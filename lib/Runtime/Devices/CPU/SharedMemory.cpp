//===- SharedMemory.cpp - Collectives between CPU devices -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Devices/CPU/SharedMemory.h"

#include "Collectives/SliceCopies.h"
#include "Devices/CPU/Combine.h"
#include "ParallelDevice/Support/SplitRule.h"
#include "ParallelDevice/Support/Thresholds.h"

#include <algorithm>
#include <array>
#include <cstring>

using namespace pd;
using namespace pd::runtime;

/// Reductions go in steps of this many bytes, so that a partial result stays in
/// the first-level cache while the inputs stream past.
static constexpr int64_t chunkBytes = 8 << 10;

namespace {
class Reducer {
public:
  explicit Reducer(const pdev_collective_t &collective)
      : inputs(collective.inputs, collective.size),
        width(getWidth(*collective.output)),
        combine(getCombiner(
            static_cast<ElementType>(collective.output->element_type),
            static_cast<pdev_reduction_t>(collective.exchange->reduction))) {}

  /// Combines `bytes` of all inputs, in the order of their ranks.
  void reduce(char *out, Interval bytes) const {
    for (int64_t done = 0; done < bytes.size; done += chunkBytes) {
      int64_t size = std::min(chunkBytes, bytes.size - done);
      int64_t offset = bytes.offset + done;
      const char *partial = getAddress(*inputs[0], offset);
      if (inputs.size() == 1)
        std::memcpy(out + done, partial, size);
      for (const pdev_buffer_t *input : inputs.subspan(1)) {
        combine(out + done, partial, getAddress(*input, offset), size / width);
        partial = out + done;
      }
    }
  }

private:
  std::span<const pdev_buffer_t *const> inputs;
  int64_t width;
  Combiner combine;
};
} // namespace

static void allReduce(const pdev_collective_t &collective) {
  const pdev_buffer_t &output = *collective.output;
  Reducer reducer(collective);
  int64_t bytes = getBytes(output);
  bool isInPlace = false;
  for (int32_t rank = 0; rank < collective.size; ++rank)
    isInPlace |=
        collective.inputs[rank]->data == collective.outputs[rank]->data;
  if (bytes <= smallAllReduceBytes / collective.size && !isInPlace)
    return reducer.reduce(getAddress(output, 0), {0, bytes});

  // Each rank reduces a piece, and hands it to the others while it is in cache.
  constexpr int64_t line = PDEV_BUFFER_ALIGNMENT;
  Interval piece = splitInterval({0, (bytes + line - 1) / line * line},
                                 collective.size, collective.rank, line);
  int64_t end = std::min(piece.offset + piece.size, bytes);
  alignas(line) std::array<char, chunkBytes> chunk;
  for (int64_t offset = piece.offset; offset < end; offset += chunkBytes) {
    int64_t size = std::min(chunkBytes, end - offset);
    reducer.reduce(chunk.data(), {offset, size});
    for (const pdev_buffer_t *peer :
         std::span(collective.outputs, collective.size))
      std::memcpy(getAddress(*peer, offset), chunk.data(), size);
  }
}

static void reduceScatter(const pdev_collective_t &collective) {
  const pdev_buffer_t &input = *collective.inputs[collective.rank];
  int32_t dim = collective.exchange->split_dim;
  int64_t rowBytes = getBytes(input, dim), bytes = getBytes(input);
  Interval piece = splitInterval({0, rowBytes}, collective.size,
                                 collective.rank, getBytes(input, dim + 1));
  Reducer reducer(collective);
  char *out = getAddress(*collective.output, 0);
  for (int64_t row = 0; row < bytes; row += rowBytes, out += piece.size)
    reducer.reduce(out, {row + piece.offset, piece.size});
}

void runtime::runInSharedMemory(const pdev_collective_t &collective) {
  const pdev_buffer_t &output = *collective.output;
  int64_t bytes = getBytes(output);
  if (bytes == 0)
    return;
  switch (collective.exchange->kind) {
  case PDEV_EXCHANGE_ALL_REDUCE:
    return allReduce(collective);
  case PDEV_EXCHANGE_REDUCE_SCATTER:
    return reduceScatter(collective);
  case PDEV_EXCHANGE_ALL_GATHER:
  case PDEV_EXCHANGE_ALL_TO_ALL:
  case PDEV_EXCHANGE_FETCH:
    return forEachSliceCopy(collective, [&](const SliceCopy &slice) {
      copyBox(output.data, slice.to, slice.input.data, slice.from, slice.shape,
              getWidth(output));
    });
  default:
    if (collective.source < 0)
      std::memset(output.data, 0, bytes);
    else
      std::memcpy(output.data, collective.inputs[collective.source]->data,
                  bytes);
  }
}
