//===- Exchange.cpp - What collectives and channels share -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Collectives/Exchange.h"

#include "ParallelDevice/Support/Strings.h"

#include <algorithm>

using namespace pd;
using namespace pd::runtime;

static constexpr std::array<std::string_view, 9> kindNames = {
    "all_reduce", "all_gather", "reduce_scatter", "all_to_all", "permute",
    "broadcast",  "send",       "recv",           "fetch"};

void BufferType::assign(const pdev_buffer_t &buffer) {
  elementType = static_cast<ElementType>(buffer.element_type);
  rank = buffer.rank;
  std::copy_n(buffer.dims, rank, dims.begin());
}

int64_t BufferType::getByteSize() const {
  int64_t bytes = getByteWidth(elementType);
  for (int64_t size : getShape())
    if (__builtin_mul_overflow(bytes, size, &bytes))
      return -1;
  return bytes;
}

std::string BufferType::str() const {
  TensorSpec type{elementType, {dims.begin(), dims.begin() + rank}};
  return strCat("tensor<", type.str(), '>');
}

std::string_view runtime::getKindName(const pdev_exchange_t &exchange) {
  return kindNames[exchange.kind];
}

static bool isBelow(int64_t index, int64_t end) {
  return index >= 0 && index < end;
}

static bool isWellFormed(const pdev_buffer_t *buffer, int64_t leastSize) {
  return !buffer ||
         (isBelow(buffer->rank, maxRank + 1) &&
          isBelow(buffer->element_type, elementTypeCount) &&
          std::all_of(buffer->dims, buffer->dims + buffer->rank,
                      [&](int64_t size) { return size >= leastSize; }));
}

/// What is wrong with an exchange of a known kind, or null.
static const char *findDefect(const pdev_exchange_t &exchange,
                              const pdev_keys_t *keys,
                              const pdev_buffer_t *input,
                              const pdev_buffer_t *output,
                              int64_t deviceCount) {
  int32_t kind = exchange.kind;
  if (!isWellFormed(input, 0) || !isWellFormed(output, dynamicSize))
    return "a buffer has an invalid type";
  if (!input && kind != PDEV_EXCHANGE_RECV && kind != PDEV_EXCHANGE_BROADCAST)
    return "it has no input";
  if (!output && kind != PDEV_EXCHANGE_SEND)
    return "it has no output";
  if (kind == PDEV_EXCHANGE_SEND || kind == PDEV_EXCHANGE_RECV)
    return isBelow(exchange.peer, deviceCount) ? nullptr
                                               : "its peer is not a device";

  int32_t size = keys ? keys->group_size : exchange.group_size;
  if (!isBelow(exchange.reduction, PDEV_REDUCTION_UMAX + 1))
    return "its reduction is unknown";
  if ((kind == PDEV_EXCHANGE_REDUCE_SCATTER ||
       kind == PDEV_EXCHANGE_ALL_TO_ALL) &&
      !isBelow(exchange.split_dim, input->rank))
    return "its input lacks the dimension to split";
  if ((kind == PDEV_EXCHANGE_ALL_GATHER || kind == PDEV_EXCHANGE_ALL_TO_ALL) &&
      !isBelow(exchange.concat_dim, input->rank))
    return "its input lacks the dimension to join";
  if (kind == PDEV_EXCHANGE_BROADCAST && !keys && !isBelow(exchange.peer, size))
    return "its sender is not a rank of the group";
  if (kind == PDEV_EXCHANGE_FETCH &&
      (!isWellFormed(output, 0) || input->rank != output->rank ||
       input->element_type != output->element_type))
    return "its output is no slice of its input's tensor";
  if (kind == PDEV_EXCHANGE_PERMUTE &&
      (!exchange.sources ||
       !std::all_of(exchange.sources, exchange.sources + size,
                    [&](int32_t rank) { return rank >= -1 && rank < size; })))
    return "a source is not a rank of the group";
  return nullptr;
}

Status runtime::checkExchange(const pdev_exchange_t &exchange,
                              const pdev_keys_t *keys,
                              const pdev_buffer_t *input,
                              const pdev_buffer_t *output, size_t deviceCount) {
  if (!isBelow(exchange.kind, kindNames.size()))
    return invalidArgument(strCat("unknown kind of exchange ", exchange.kind));
  int64_t size = keys ? keys->group_size : exchange.group_size;
  if (exchange.kind != PDEV_EXCHANGE_SEND &&
      exchange.kind != PDEV_EXCHANGE_RECV && !isBelow(size - 1, deviceCount))
    return Error{ErrorCode::FailedCheck,
                 strCat(getKindName(exchange), " has group size ", size,
                        size < 1 ? ", which must be at least 1"
                                 : ", but the call has only " +
                                       countOf(deviceCount, "device"))};
  if (const char *defect =
          findDefect(exchange, keys, input, output, deviceCount))
    return invalidArgument(
        strCat("invalid ", getKindName(exchange), ": ", defect));
  return {};
}

bool runtime::accepts(const pdev_buffer_t &output, const BufferType &type) {
  return output.element_type == static_cast<int32_t>(type.elementType) &&
         std::ranges::equal(std::span(output.dims, output.rank),
                            type.getShape(), [](int64_t given, int64_t size) {
                              return given == dynamicSize || given == size;
                            });
}

Status runtime::completeOutput(pdev_buffer_t &output, const BufferType &type,
                               Allocations &allocations) {
  std::span dims(output.dims, output.rank);
  if (std::ranges::find(dims, dynamicSize) == dims.end())
    return {};
  Result<void *> data = allocations.allocate(type.getByteSize());
  if (!data)
    return data.error();
  output.data = *data;
  std::ranges::copy(type.getShape(), dims.begin());
  return {};
}
