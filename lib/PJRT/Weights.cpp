//===- Weights.cpp - Finding the arguments that do not change -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Weights.h"

#include "Program.h"

#include <algorithm>

using namespace pd;
using namespace pd::pjrt;

const runtime::Executable *
WeightWatcher::choose(const Source &source, const pdx::File &file,
                      std::span<const runtime::ParallelTensor> arguments,
                      const runtime::Limits &limits) {
  constexpr unsigned enoughCalls = 3;
  // Packing less takes a few microseconds.
  constexpr size_t leastBytes = 256 << 10;
  if (!packing && compilesLeft == 0)
    return nullptr;

  histories.resize(arguments.size());
  size_t steadyBytes = 0;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const runtime::Tensor &first = arguments[i].unpack().front();
    if (file.arguments[i].isWritten())
      continue;
    uint64_t version = first.getVersion();
    histories[i] = {version, version == histories[i].version
                                 ? std::min(histories[i].calls + 1, enoughCalls)
                                 : 1};
    steadyBytes += histories[i].calls == enoughCalls ? first.getByteSize() : 0;
  }
  if (packing && std::ranges::all_of(weights, [&](uint32_t i) {
        return histories[i].calls > 1;
      })) {
    misses = 0;
    return &*packing;
  }
  // A weight that has just been replaced may stay, so wait until that is known.
  if (compilesLeft == 0 || steadyBytes < leastBytes ||
      (packing && ++misses < enoughCalls))
    return nullptr;

  --compilesLeft;
  misses = 0;
  packing.reset();
  weights.clear();
  for (uint32_t i = 0; i < arguments.size(); ++i)
    if (histories[i].calls == enoughCalls)
      weights.push_back(i);
  // The plain version gives the same results, so a failure here only costs
  // time.
  Result<runtime::Compilation> compiled = source.compile(weights, limits);
  if (compiled && std::ranges::any_of(compiled->file->programs,
                                      [](const pdx::Program &program) {
                                        return !program.preparations.empty();
                                      }))
    if (Result<runtime::Executable> loaded =
            source.load(std::move(*compiled->file)))
      return &packing.emplace(std::move(*loaded));
  compilesLeft = 0;
  return nullptr;
}
