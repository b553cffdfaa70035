//===- SliceCopies.cpp - What a collective copies -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Collectives/SliceCopies.h"

#include "ParallelDevice/Support/SplitRule.h"

#include <array>

using namespace pd;
using namespace pd::runtime;

using Copy = std::function<void(const SliceCopy &)>;

/// An all-gather joins whole inputs, and an all-to-all one piece of each.
static void join(const pdev_collective_t &collective, const Copy &copy) {
  const pdev_exchange_t &exchange = *collective.exchange;
  const pdev_buffer_t &output = *collective.output;
  size_t rank = output.rank;
  std::array<int64_t, maxRank> shape, from = {}, to = {};
  for (int32_t source = 0; source < collective.size; ++source) {
    const pdev_buffer_t *input = collective.inputs[source];
    std::ranges::copy(getShape(*input), shape.begin());
    if (exchange.kind == PDEV_EXCHANGE_ALL_TO_ALL) {
      Interval piece = splitInterval({0, shape[exchange.split_dim]},
                                     collective.size, collective.rank);
      from[exchange.split_dim] = piece.offset;
      shape[exchange.split_dim] = piece.size;
    }
    copy({*input,
          source,
          {getShape(output), {to.data(), rank}},
          {getShape(*input), {from.data(), rank}},
          {shape.data(), rank}});
    to[exchange.concat_dim] += shape[exchange.concat_dim];
  }
}

static void fetch(const pdev_collective_t &collective, const Copy &copy) {
  const pdev_buffer_t &output = *collective.output;
  size_t rank = output.rank;
  std::array<int64_t, maxRank> shape, from, to;
  for (int32_t source = 0; source < collective.size; ++source) {
    const pdev_buffer_t *input = collective.inputs[source];
    bool overlaps = true;
    for (size_t dim = 0; dim < rank; ++dim) {
      int64_t shift = 0;
      overlaps = !__builtin_sub_overflow(input->dims[rank + dim],
                                         output.dims[rank + dim], &shift) &&
                 shift < output.dims[dim] && shift > -input->dims[dim];
      if (!overlaps)
        break;
      to[dim] = std::max<int64_t>(shift, 0);
      from[dim] = to[dim] - shift;
      shape[dim] =
          std::min(input->dims[dim] - from[dim], output.dims[dim] - to[dim]);
    }
    if (overlaps)
      copy({*input,
            source,
            {getShape(output), {to.data(), rank}},
            {getShape(*input), {from.data(), rank}},
            {shape.data(), rank}});
  }
}

void runtime::forEachSliceCopy(const pdev_collective_t &collective,
                               const Copy &copy) {
  if (collective.exchange->kind == PDEV_EXCHANGE_FETCH)
    return fetch(collective, copy);
  join(collective, copy);
}
