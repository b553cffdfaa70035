//===- Sort.cpp - Sorting with a comparator -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialects.h"
#include "Ops/Shared.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::hlo;

namespace {
/// What a comparator orders by: one of its values, which depends on the left
/// elements alone.
struct Key {
  Value value;
  bool isDescending, isTotal;
};
} // namespace

/// The comparison that `value` is, if it has one function of each side.
static Operation *findComparison(const Computation &comparator, Value value) {
  Operation *op = skipForwarding(value).getDefiningOp();
  if (!isNamed(op, "stablehlo.compare") ||
      isa<ComplexType>(getElementTypeOrSelf(op->getOperand(0))))
    return nullptr;
  auto describeSide = [&](unsigned side) {
    return comparator.describe(op->getOperand(side), [&](unsigned argument) {
      return argument % 2 == side ? std::to_string(argument / 2) : "!";
    });
  };
  std::string left = describeSide(0);
  return left == describeSide(1) && left.find('!') == std::string::npos
             ? op
             : nullptr;
}

/// For `a < b || (a == b && ...)`, the most significant first. Otherwise empty.
static SmallVector<Key> findKeys(const Computation &comparator) {
  SmallVector<Key> keys;
  for (Value rest = comparator.getResults().front();;) {
    Operation *either = skipForwarding(rest).getDefiningOp();
    bool goesOn = isNamed(either, "stablehlo.or");
    Operation *order =
        findComparison(comparator, goesOn ? either->getOperand(0) : rest);
    StringRef direction =
        order
            ? order->getAttrOfType<StringAttr>("comparison_direction").strref()
            : "";
    if (direction != "LT" && direction != "GT")
      return {};
    std::string text = comparator.describe(order->getResult(0));
    keys.push_back(
        {order->getOperand(0), direction == "GT",
         StringRef(text).drop_front(strlen("compareLT")).starts_with("total")});
    if (!goesOn)
      return keys;
    Operation *both = skipForwarding(either->getOperand(1)).getDefiningOp();
    if (!isNamed(both, "stablehlo.and") ||
        comparator.describe(both->getOperand(0)) !=
            text.replace(strlen("compare"), 2, "EQ"))
      return {};
    rest = both->getOperand(1);
  }
}

/// A stable sort for each key, the least significant first. Gives the
/// positions.
static Tensor sortByKeys(OpImporter &op, const Computation &comparator,
                         ArrayRef<Tensor> inputs, ArrayRef<Key> keys) {
  int64_t last = inputs.front().getRank() - 1;
  Tensor positions;
  for (const Key &key : llvm::reverse(keys)) {
    Tensor values = op.map(inputs, [&](ArrayRef<Scalar> x) {
      SmallVector<Scalar> arguments;
      for (const Scalar &element : x)
        arguments.append(2, element);
      Scalar stored = comparator.evaluate(arguments, key.value).front();
      Type type = getElementTypeOrSelf(key.value);
      return key.isTotal         ? getTotalOrder(stored, type)
             : type.isInteger(1) ? convert(stored, op.getI8Type())
                                 : decode(stored, type).re;
    });
    Tensor order =
        op.sort(positions.value ? op.gather(values, positions, last, last)
                                : values,
                last, key.isDescending)
            .second;
    positions =
        positions.value ? op.gather(positions, order, last, last) : order;
  }
  return positions;
}

/// A bitonic network, in which each element meets the one whose position
/// differs in the bits of a mask.
static Tensor sortByNetwork(OpImporter &op, const Computation &comparator,
                            ArrayRef<Tensor> inputs) {
  int64_t last = inputs.front().getRank() - 1,
          length = inputs.front().getShape().back();
  Sizes sizes = op.getSizes(inputs.front());
  auto read = [&](const Tensor &tensor, const Scalar &at) {
    SmallVector<Value> indices = op.getPositions(last);
    indices.push_back(convert(at, op.getIndexType()));
    return op.extract(tensor, indices);
  };
  auto precedes = [&](const Scalar &a, const Scalar &b) {
    SmallVector<Scalar> arguments;
    for (const Tensor &input : inputs)
      arguments.append({read(input, a), read(input, b)});
    return comparator(arguments).front();
  };
  auto meet = [&](const Tensor &positions, const Scalar &mask) {
    return op.generate(sizes, {}, [&](ArrayRef<Scalar>) {
      Scalar own = op.position(last),
             other = select((own ^ mask) < op.size(length), own ^ mask, own);
      Scalar low = read(positions, min(own, other)),
             high = read(positions, max(own, other));
      Scalar isOrdered = precedes(low, high), isReversed = precedes(high, low);
      Scalar stays = select(isOrdered ^ isReversed, isOrdered, low < high);
      return select(stays ^ (own < other), high, low);
    });
  };
  auto repeat = [&](const Scalar &count, const Tensor &first,
                    function_ref<Tensor(const Scalar &, const Tensor &)> step) {
    return Tensor{
        scf::ForOp::create(
            op, op.size(0), count, op.size(1), first.value,
            [&](OpBuilder &, Location, Value counter, ValueRange state) {
              scf::YieldOp::create(op,
                                   step(op.size(counter), {state[0]}).value);
            })
            .getResult(0)};
  };
  Tensor first = op.generate(sizes, {}, [&](ArrayRef<Scalar>) {
    return convert(op.position(last), op.getI64Type());
  });
  return repeat(op.size(llvm::Log2_64_Ceil(length)), first,
                [&](const Scalar &level, const Tensor &runs) {
                  return repeat(
                      level + 1, runs,
                      [&](const Scalar &step, const Tensor &positions) {
                        return meet(positions,
                                    select(step == 0, (op.size(2) << level) - 1,
                                           op.size(1) << (level - step)));
                      });
                });
}

Tensors hlo::sortWith(OpImporter &op, const Computation &comparator,
                      ArrayRef<Tensor> inputs, int64_t axis) {
  int64_t last = inputs.front().getRank() - 1;
  if (llvm::is_contained(inputs.front().getShape(), 0))
    return Tensors(inputs);
  Tensors lines = llvm::map_to_vector(inputs, [&](const Tensor &input) {
    return op.moveDim(input, axis, last);
  });
  SmallVector<Key> keys = findKeys(comparator);
  Tensor positions = keys.empty() ? sortByNetwork(op, comparator, lines)
                                  : sortByKeys(op, comparator, lines, keys);
  return llvm::map_to_vector(lines, [&](const Tensor &line) {
    return op.moveDim(op.gather(line, positions, last, last), last, axis);
  });
}

/// For the first `count` operands.
static FailureOr<Computation> getComparator(OpImporter &op, Region &region,
                                            size_t count) {
  SmallVector<Type> types;
  for (size_t index : llvm::seq(count)) {
    types.append(2, op.getOperandType(index));
    if (failed(op.requireShape(op.operands[index], op.operands[0].getShape())))
      return failure();
  }
  return Computation::get(op, region, types, op.getI1Type());
}

static Lowered lowerSort(OpImporter &op) {
  op.ignore({"is_stable"});
  int64_t rank = op.operands[0].getRank(), axis = op.getInt("dimension", -1);
  if (failed(op.require(-rank <= axis && axis < rank,
                        "a dimension of its operands")))
    return failure();
  PDEV_TRY(region, op.getRegion(0));
  PDEV_TRY(comparator, getComparator(op, *region, op.operands.size()));
  return sortWith(op, comparator, op.operands, (axis + rank) % rank);
}

/// The exact result meets any target for the recall.
static Lowered lowerApproximateTopK(OpImporter &op) {
  auto config = op.getAttribute<DictionaryAttr>("mhlo.backend_config");
  auto callees = op.getAttribute<ArrayAttr>("called_computations");
  size_t count = op.operands.size() / 2;
  int64_t rank = op.operands[0].getRank();
  auto dim = config ? config.getAs<IntegerAttr>("reduction_dim") : nullptr;
  int64_t axis = dim ? getConstantIntValue(dim).value_or(-1) : -1;
  PDEV_TRY(shape, op.getResultShape());
  if (failed(op.require(
          callees && callees.size() == 1 && axis >= 0 && axis < rank &&
              llvm::equal(shape, op.operands[0].getShape(), std::less_equal()),
          "a comparator, and a dimension to reduce")))
    return failure();
  Region *body = op.state.findFunction(op.getSource(), callees[0]);
  if (!body)
    return failure();
  PDEV_TRY(comparator, getComparator(op, *body, count));
  return llvm::map_to_vector(
      sortWith(op, comparator, ArrayRef(op.operands).take_front(count), axis),
      [&](const Tensor &sorted) {
        return op.slice(sorted, axis, op.getIndexAttr(0),
                        op.getIndexAttr(shape[axis]));
      });
}

Lowered hlo::findTopK(OpImporter &op, int64_t count) {
  Tensor input = op.operands[0];
  Type type = op.getOperandType();
  Shape shape(input.getShape());
  if (failed(op.require(!shape.empty() && count >= 0 && count <= shape.back() &&
                            llvm::isInt<32>(shape.back()) &&
                            !isa<ComplexType>(type),
                        "k to be within the last dimension of real numbers")))
    return failure();
  shape.back() = count;
  Tensor keys = type.isInteger(1) ? op.convert(input, op.getI8Type()) : input;
  if (type.isFloat())
    keys = op.map(
        input, [&](ArrayRef<Scalar> x) { return getTotalOrder(x[0], type); });
  auto top = TopKOp::create(op, keys.getType().clone(shape),
                            RankedTensorType::get(shape, op.getI32Type()), keys,
                            keys.isUnsigned);
  Tensor values = op.map(keys.like(top.getValues()), [&](ArrayRef<Scalar> x) {
    if (!type.isFloat())
      return convert(x[0], getComputeType(type));
    Scalar bits = getTotalOrder(x[0], type);
    unsigned width = type.getIntOrFloatBitWidth();
    return width < 8 ? bits & ((1 << width) - 1)
                     : bitcast(bits, getStorageType(type));
  });
  return Tensors{values, {top.getPositions()}};
}

OpFamily hlo::getSortOps() {
  return {"Sorting",
          {
              {"sort", "aa*->aa*", AllTypes, lowerSort},
              {"@ApproxTopK", "aaa*->aa*", AllTypes, lowerApproximateTopK},
              {"@stablehlo.dynamic_top_k", "Ti->Ti", TypeSet(Bools | Reals),
               [](OpImporter &op) -> Lowered {
                 PDEV_TRY(count, op.getConstantOperand(1, 1, 0));
                 return findTopK(op, count.front());
               }},
              {"chlo.top_k", "T->Ti", TypeSet(Bools | Reals),
               [](OpImporter &op) {
                 op.ignore({"is_stable"});
                 return findTopK(op, op.getInt("k"));
               }},
          }};
}
