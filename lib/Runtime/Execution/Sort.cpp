//===- Sort.cpp - Sorting and top-k for generated code --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Execution/Sort.h"

#include "ParallelDevice/Support/TensorSpec.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <limits>
#include <numeric>
#include <vector>

using namespace pd;
using namespace pd::runtime;

namespace {
struct SortJob {
  const pdev_order_t &order;
  const pdev_buffer_t &input, &values, &positions;
  /// Of a line, of its part in the results, and between its elements.
  int64_t length, kept, stride;
  std::atomic<bool> *isOutOfMemory;
};

/// `Bits` is the unsigned integer of an element's size.
template <typename Bits, bool IsFloat>
class LineSorter {
public:
  explicit LineSorter(const SortJob &job);
  void run(int64_t line);

private:
  static constexpr int width = std::numeric_limits<Bits>::digits;
  static constexpr Bits sign = Bits{1} << (width - 1);

  struct Entry {
    bool operator<(const Entry &other) const {
      return key != other.key ? key < other.key : position < other.position;
    }
    Bits key;
    int64_t position;
  };

  /// Keys are in the order of the sort. The two zeros share one, as do NaNs.
  Bits getKey(Bits element) const {
    if constexpr (IsFloat) {
      using Signed = std::make_signed_t<Bits>;
      auto magnitude = static_cast<Signed>(element & ~sign);
      Signed negative = static_cast<Signed>(element) >> (width - 1);
      element = magnitude > static_cast<Signed>(infinity)
                    ? sign - 1
                    : (magnitude ^ negative) - negative;
    }
    return element ^ flips;
  }

  void select(const Bits *elements);
  void insert(const Bits *elements);
  void sortByDigits();

  const SortJob &job;
  Bits flips, infinity = 0;
  std::vector<Entry> entries, spare;
};
} // namespace

template <typename Bits, bool IsFloat>
LineSorter<Bits, IsFloat>::LineSorter(const SortJob &job) : job(job) {
  auto type = static_cast<ElementType>(job.input.element_type);
  // As a signed integer, true is -1.
  flips = job.order.is_unsigned ? 0 : type == ElementType::Bool ? 1 : sign;
  flips = job.order.is_descending ? ~flips : flips;
  int mantissaBits = type == ElementType::BF16 ? 7
                     : width == 16             ? 10
                     : width == 32             ? 23
                                               : 52;
  if constexpr (IsFloat)
    infinity = (sign - 1) >> mantissaBits << mantissaBits;
}

/// Leaves a few entries that include the first `kept`, in one pass.
template <typename Bits, bool IsFloat>
void LineSorter<Bits, IsFloat>::select(const Bits *elements) {
  constexpr int64_t run = 64;
  bool hasBound = false;
  Bits bound = 0;
  for (int64_t first = 0; first < job.length; first += run) {
    int64_t end = std::min(first + run, job.length);
    // Most runs hold nothing that beats the bound, and this test vectorises.
    if (hasBound && job.stride == 1 && end == first + run) {
      Bits beats = 0;
      for (int64_t i = 0; i < run; ++i)
        beats |= getKey(elements[first + i]) < bound;
      if (!beats)
        continue;
    }
    for (int64_t i = first; i < end; ++i)
      if (Bits key = getKey(elements[i * job.stride]); !hasBound || key < bound)
        entries.push_back({key, i});
    if (std::ssize(entries) >= 2 * job.kept) {
      std::nth_element(entries.begin(), entries.begin() + job.kept - 1,
                       entries.end());
      entries.resize(job.kept);
      bound = entries.back().key;
      hasBound = true;
    }
  }
}

/// Keeps the first `kept` entries in order as it goes, which suits a few.
template <typename Bits, bool IsFloat>
void LineSorter<Bits, IsFloat>::insert(const Bits *elements) {
  entries.resize(job.kept + 1);
  for (int64_t i = 0; i < job.length; ++i) {
    Bits key = getKey(elements[i * job.stride]);
    int64_t place = std::min(i, job.kept);
    for (; place > 0 && key < entries[place - 1].key; --place)
      entries[place] = entries[place - 1];
    entries[place] = {key, i};
  }
}

/// A radix sort, which keeps equal keys in their order.
template <typename Bits, bool IsFloat>
void LineSorter<Bits, IsFloat>::sortByDigits() {
  constexpr int digitBits = 8, digits = width / digitBits;
  auto getDigit = [](const Entry &entry, int digit) -> uint8_t {
    return entry.key >> (digit * digitBits);
  };
  std::array<std::array<size_t, 1 << digitBits>, digits> places = {};
  for (const Entry &entry : entries)
    for (int digit = 0; digit < digits; ++digit)
      ++places[digit][getDigit(entry, digit)];
  spare.resize(entries.size());
  for (int digit = 0; digit < digits; ++digit) {
    auto &next = places[digit];
    if (next[getDigit(entries.front(), digit)] == entries.size())
      continue;
    std::exclusive_scan(next.begin(), next.end(), next.begin(), size_t{0});
    for (const Entry &entry : entries)
      spare[next[getDigit(entry, digit)]++] = entry;
    entries.swap(spare);
  }
}

template <typename Bits, bool IsFloat>
void LineSorter<Bits, IsFloat>::run(int64_t line) {
  auto getStart = [&](int64_t length) {
    return line / job.stride * length * job.stride + line % job.stride;
  };
  const Bits *elements =
      static_cast<const Bits *>(job.input.data) + getStart(job.length);
  constexpr int64_t few = 48, shortLine = 256, leastShareToSelect = 16;
  if (job.kept <= few && job.length <= shortLine) {
    insert(elements);
  } else if (job.kept <= job.length / leastShareToSelect) {
    entries.clear();
    select(elements);
    std::sort(entries.begin(), entries.end());
  } else {
    entries.resize(job.length);
    for (int64_t i = 0; i < job.length; ++i)
      entries[i] = {getKey(elements[i * job.stride]), i};
    sortByDigits();
  }

  bool isNarrow =
      static_cast<ElementType>(job.positions.element_type) == ElementType::I32;
  for (int64_t i = 0, to = getStart(job.kept); i < job.kept;
       ++i, to += job.stride) {
    int64_t position = entries[i].position;
    static_cast<Bits *>(job.values.data)[to] = elements[position * job.stride];
    if (isNarrow)
      static_cast<int32_t *>(job.positions.data)[to] =
          static_cast<int32_t>(position);
    else
      static_cast<int64_t *>(job.positions.data)[to] = position;
  }
}

template <typename Bits, bool IsFloat>
static void runSortJob(pdev_call_t *call, const void *operands, void *,
                       int64_t begin, int64_t end) {
  const auto &job = *static_cast<const SortJob *>(operands);
  try {
    LineSorter<Bits, IsFloat> sorter(job);
    for (int64_t line = begin;
         line < end && !__atomic_load_n(call->cancelled, __ATOMIC_RELAXED);
         ++line)
      sorter.run(line);
  } catch (const std::bad_alloc &) {
    *job.isOutOfMemory = true;
  }
}

static auto getSortKernel(ElementType type) {
  switch (type) {
  case ElementType::F16:
  case ElementType::BF16:
    return runSortJob<uint16_t, true>;
  case ElementType::F32:
    return runSortJob<uint32_t, true>;
  case ElementType::F64:
    return runSortJob<uint64_t, true>;
  default:
    size_t bytes = getByteWidth(type);
    return bytes == 1   ? runSortJob<uint8_t, false>
           : bytes == 2 ? runSortJob<uint16_t, false>
           : bytes == 4 ? runSortJob<uint32_t, false>
                        : runSortJob<uint64_t, false>;
  }
}

Status runtime::sortLines(pdev_call_t &call, const pdev_order_t &order,
                          const pdev_buffer_t &input,
                          const pdev_buffer_t &values,
                          const pdev_buffer_t &positions,
                          const char *location) {
  auto multiply = [&](int32_t first, int32_t end) {
    return std::accumulate(input.dims + first, input.dims + end, int64_t{1},
                           std::multiplies());
  };
  std::atomic<bool> isOutOfMemory = false;
  SortJob job{order,
              input,
              values,
              positions,
              input.dims[order.axis],
              values.dims[order.axis],
              multiply(order.axis + 1, input.rank),
              &isOutOfMemory};
  int64_t lines = multiply(0, order.axis) * job.stride;
  if (lines == 0 || job.kept == 0)
    return {};
  constexpr int64_t cyclesToSort = 40;
  pdev_kernel_t kernel{
      getSortKernel(static_cast<ElementType>(input.element_type)), "sort",
      location, 0, 0};
  call.services->launch(&call, &kernel, &job, nullptr, lines,
                        lines * (job.length + cyclesToSort * job.kept));
  if (isOutOfMemory)
    throw std::bad_alloc();
  return {};
}
