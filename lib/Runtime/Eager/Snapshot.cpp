//===- Snapshot.cpp - A variable's value, copied to the host --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Eager/Snapshot.h"

#include "ParallelDevice/Runtime/Cluster/Transfers.h"
#include "ParallelDevice/Support/BoxCopy.h"
#include "ParallelDevice/Support/SplitRule.h"

#include <algorithm>
#include <array>
#include <map>

using namespace pd;
using namespace pd::runtime;

/// A few threads already take all the bandwidth that memory has.
static constexpr size_t mostThreads = 8, leastBytesPerThread = 128 << 10;

namespace {
struct Join {
  /// Copies a slice of each piece.
  void run(size_t part) const;

  const Tensor &whole;
  /// By their offsets.
  std::map<std::vector<int64_t>, HostView> pieces = {};
  size_t partCount = 1;
};
} // namespace

void Join::run(size_t part) const {
  const TensorSpec &type = whole.getType();
  size_t rank = type.shape.size();
  for (const auto &[offsets, piece] : pieces) {
    std::array<int64_t, maxRank> to = {}, from = {}, sizes = {};
    std::ranges::copy(offsets, to.begin());
    std::ranges::copy(piece.type.shape, sizes.begin());
    size_t dim = 0;
    while (dim + 1 < rank && std::cmp_less(sizes[dim], partCount))
      ++dim;
    Interval slice = splitInterval({0, sizes[dim]}, partCount, part);
    to[dim] += from[dim] = slice.offset;
    sizes[dim] = slice.size;
    copyBox(whole.getData(), {type.shape, {to.data(), rank}},
            piece.bytes.data(), {piece.type.shape, {from.data(), rank}},
            {sizes.data(), rank}, getByteWidth(type.elementType));
  }
}

Result<Tensor> runtime::takeSnapshot(std::span<const Tensor> given,
                                     const pdx::Parameter *layout,
                                     const DeviceRef &host, Threads &threads) {
  if (!layout && !given[0].shareWith(host))
    return given[0].copyTo(host);
  Result<std::vector<Tensor>> pieces =
      layout ? gather(given, layout) : std::vector{given[0]};
  if (!pieces)
    return pieces.error();
  Result<Tensor> whole =
      Tensor::allocate(host, layout ? *layout->globalType : given[0].getType());
  if (!whole)
    return whole;

  Join join{*whole};
  for (size_t i = 0; i < pieces->size(); ++i) {
    const Tensor &piece = (*pieces)[i];
    std::vector<int64_t> offsets =
        layout ? layout->components[i].offsets : std::vector<int64_t>();
    if (piece.getByteSize() == 0 || join.pieces.contains(offsets))
      continue;
    Result<HostView> view = piece.view();
    if (!view)
      return view.error();
    join.pieces.emplace(std::move(offsets), std::move(*view));
  }
  size_t wanted = std::min({whole->getByteSize() / leastBytesPerThread,
                            threads.getCount(), mostThreads});
  if (wanted < 2 || !threads.reserve(wanted)) {
    join.run(0);
    return whole;
  }
  join.partCount = wanted;
  threads.run(
      wanted,
      [](void *self, size_t part, Launcher &, bool) {
        static_cast<Join *>(self)->run(part);
      },
      &join);
  return whole;
}
