//===- Communication.cpp - Collectives, Send and Recv ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "OpImporter.h"
#include "ParallelDevice/Dialect/Ops.h"
#include "ParallelDevice/Support/DeviceName.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::tf;

namespace {
struct Keys {
  Scalar groupSize, groupKey, instanceKey;
};
} // namespace

/// Ordering tokens need nothing: a device runs its collectives in order.
static FailureOr<Keys> getKeys(OpImporter &op, unsigned firstOperand = 1) {
  op.ignore({"communication_hint", "is_stateless", "max_subdivs_per_device",
             "Nordering_token", "timeout_seconds"});
  SmallVector<Scalar, 3> keys;
  StringRef names[] = {"group_size", "group_key", "instance_key"};
  for (auto [index, name] : llvm::enumerate(names)) {
    // The first versions of the ops have attributes instead.
    if (firstOperand + index >= op.operands.size()) {
      op.ignore({"shape", "subdiv_offsets", "wait_for"});
      keys.push_back(convert(op.size(op.getInt(name)), op.getI32Type()));
      continue;
    }
    PDEV_TRY(key, op.getScalarOperand(firstOperand + index));
    keys.push_back(convert(key, op.getI32Type()));
  }
  return Keys{keys[0], keys[1], keys[2]};
}

static Lowered lowerReduce(OpImporter &op) {
  PDEV_TRY(keys, getKeys(op));
  Tensor input = op.operands[0];
  Reduction kinds[] = {Reduction::Sum, Reduction::Prod,
                       input.isUnsigned ? Reduction::UMin : Reduction::Min,
                       input.isUnsigned ? Reduction::UMax : Reduction::Max};
  Reduction kind = kinds[op.getChoice("merge_op", {"Add", "Mul", "Min", "Max"},
                                      /*isRequired=*/true)];
  Tensor result = input.like(KeyedAllReduceOp::create(
      op, input, kind, keys.groupSize, keys.groupKey, keys.instanceKey));
  if (op.getChoice("final_op", {"Id", "Div"}, /*isRequired=*/true) == 0)
    return result;
  Scalar count = convert(keys.groupSize, input.getElementType());
  return op.map(result, [&](ArrayRef<Scalar> x) { return x[0] / count; });
}

static Lowered lowerAllGather(OpImporter &op) {
  PDEV_TRY(keys, getKeys(op));
  if (failed(op.requireRank(0, 1)))
    return failure();
  Tensor input = op.operands[0];
  SmallVector<int64_t> shape(input.getShape());
  std::optional<int64_t> count = getConstantIntValue(keys.groupSize.value);
  bool isKnown = count && *count > 0 && ShapedType::isStatic(shape[0]);
  shape[0] = isKnown ? shape[0] * *count : ShapedType::kDynamic;
  return input.like(KeyedAllGatherOp::create(op, input.getType().clone(shape),
                                             input, keys.groupSize,
                                             keys.groupKey, keys.instanceKey));
}

static Lowered lowerAllToAll(OpImporter &op) {
  PDEV_TRY(keys, getKeys(op));
  Tensor input = op.operands[0];
  if (failed(op.requireRank(0, 1)) ||
      failed(op.requireEqual(op.getSizes(input)[0],
                             convert(keys.groupSize, op.getIndexType()).value,
                             "row and device counts")))
    return failure();
  return input.like(KeyedAllToAllOp::create(op, input.getType(), input,
                                            keys.groupSize, keys.groupKey,
                                            keys.instanceKey));
}

static Lowered lowerBroadcastSend(OpImporter &op) {
  PDEV_TRY(keys, getKeys(op));
  return op.operands[0].like(KeyedBroadcastSendOp::create(
      op, op.operands[0], keys.groupSize, keys.groupKey, keys.instanceKey));
}

static Lowered lowerBroadcastRecv(OpImporter &op) {
  PDEV_TRY(keys, getKeys(op, /*firstOperand=*/0));
  PDEV_TRY(sizes, op.getSizesOperand(3));
  SmallVector<int64_t> shape = decomposeMixedValues(sizes).first;
  if (llvm::any_of(shape, [](int64_t size) {
        return size < 0 && ShapedType::isStatic(size);
      }))
    return op.error() << "has a negative size";
  auto type = RankedTensorType::get(
      shape, getSignless(op.getResultType().getElementType()));
  return Tensor{KeyedBroadcastRecvOp::create(op, type, keys.groupSize,
                                             keys.groupKey, keys.instanceKey)};
}

/// The name that pairs a Send with its Recv.
static FailureOr<StringRef> getTensorName(OpImporter &op) {
  op.ignore({"send_device_incarnation"});
  if (op.getBool("client_terminated"))
    return op.error() << "talks to a client outside the program";
  return op.getString("tensor_name");
}

static FailureOr<Tensor> copyTo(OpImporter &op, const Tensor &value,
                                StringRef attribute) {
  StringRef device = op.getString(attribute);
  if (pd::Result<pd::DeviceName> parsed = pd::DeviceName::parse(device);
      !parsed)
    return op.error() << parsed.error().message;
  return value.like(CopyOp::create(op, value, device));
}

static Lowered lowerSend(OpImporter &op) {
  PDEV_TRY(name, getTensorName(op));
  op.ignore({"recv_device"});
  PDEV_TRY(value, copyTo(op, op.operands[0], "send_device"));
  if (!op.state.sent.try_emplace(name, value).second)
    return op.error() << "sends '" << name << "' a second time";
  return SmallVector<Tensor>();
}

/// The pair is one copy; placement makes its own sends and receives.
static Lowered lowerRecv(OpImporter &op) {
  PDEV_TRY(name, getTensorName(op));
  Tensor sent = op.state.sent.lookup(name);
  if (!sent.value)
    return op.error() << "would wait for ever: nothing sends '" << name << "'";
  op.ignore({"send_device"});
  return copyTo(op, sent, "recv_device");
}

OpFamily mlir::pdev::tf::getCommunicationOps() {
  return {"Communication",
          {
              {"CollectiveReduceV2", "Tiiiv*->T", Numbers, lowerReduce},
              {"CollectiveGatherV2", "Tiiiv*->T", Plain, lowerAllGather},
              {"CollectiveAllToAllV2", "Tiiiv*->T", Plain, lowerAllToAll},
              {"CollectiveReduce", "T->T", Numbers, lowerReduce},
              {"CollectiveGather", "T->T", Plain, lowerAllGather},
              {"CollectiveBcastSend", "T->T", Plain, lowerBroadcastSend},
              {"CollectiveBcastSendV2", "Tiii->T", Plain, lowerBroadcastSend},
              {"CollectiveBcastRecvV2", "iiii->T", Plain, lowerBroadcastRecv},
              {"Send", "T->", Plain, lowerSend},
              {"Recv", "->T", Plain, lowerRecv},
          }};
}
