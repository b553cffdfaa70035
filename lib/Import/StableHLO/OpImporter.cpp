//===- OpImporter.cpp - What a lowering sees of its op --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "OpImporter.h"

#include "Dialects.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::hlo;

bool hlo::fits(const Tensor &tensor, RankedTensorType declared) {
  return tensor.getType().getElementType() ==
             getStorageType(declared.getElementType()) &&
         succeeded(
             verifyCompatibleShape(tensor.getShape(), declared.getShape()));
}

Shape hlo::getOtherDims(int64_t rank, ArrayRef<int64_t> first,
                        ArrayRef<int64_t> second) {
  return llvm::filter_to_vector(llvm::seq(rank), [&](int64_t dim) {
    return !llvm::is_contained(first, dim) && !llvm::is_contained(second, dim);
  });
}

Shape hlo::pick(ArrayRef<int64_t> values, ArrayRef<int64_t> places) {
  return llvm::map_to_vector(places,
                             [&](int64_t place) { return values[place]; });
}

/// Operands have equal shapes, but for the scalars that select and clamp allow,
/// and for the broadcasting of CHLO.
Lowered OpImporter::lowerElementwise(const OpRule &rule) {
  std::optional<Sizes> sizes = getBroadcastSizes(operands);
  bool broadcasts = rule.name.starts_with("chlo.broadcast_");
  if (failed(require(sizes.has_value(), "operands of one shape")))
    return failure();
  Shape shape = *getConstantIntValues(*sizes);
  if (broadcasts) {
    Shape dims = getInts("broadcast_dimensions");
    if (failed(require(
            llvm::equal(dims, llvm::seq(std::ssize(shape) - std::ssize(dims),
                                        std::ssize(shape))),
            "to broadcast as NumPy does")) ||
        failed(requireValid(shape)))
      return failure();
  }
  SmallVector<Access> accesses;
  for (auto [index, operand] : llvm::enumerate(operands)) {
    bool mayBeScalar = (rule.name == "select" && index == 0) ||
                       (rule.name == "clamp" && index != 1);
    if (!broadcasts && (!mayBeScalar || operand.getRank() != 0) &&
        failed(requireShape(operand, shape)))
      return failure();
    accesses.push_back(broadcast(operand, *sizes));
  }
  if (rule.name == "remainder")
    if (std::optional<Tensor> index = findAxisIndex(*this))
      return *index;
  if (rule.name == "add" && getOperandType().isFloat())
    if (std::optional<Tensor> sum = addToSlice(operands[0], operands[1]))
      return *sum;
  return generate(*sizes, accesses,
                  [&](ArrayRef<Scalar> x) { return rule.formula(*this, x); });
}

LogicalResult OpImporter::verifyAttributes() {
  if (hasBadAttribute)
    return failure();
  if (isNamed(op, "stablehlo.custom_call"))
    ignore({"api_version", "backend_config", "call_target_name",
            "called_computations", "has_side_effect", "operand_layouts",
            "output_operand_aliases", "result_layouts", "result_tilings"});
  for (NamedAttribute attribute : getUnreadAttributes()) {
    if (!attribute.getName().strref().contains('.'))
      return error() << "has the unsupported attribute " << attribute.getName();
    state.warnOfIgnored(attribute.getName(), getLoc());
  }
  return success();
}

Lowered OpImporter::run(const OpRule &rule) {
  auto shardings =
      getAttribute<ArrayAttr>("sdy.sharding", /*isRequired=*/false);
  Lowered results = rule.lower ? rule.lower(*this) : lowerElementwise(rule);
  if (failed(results) || failed(verifyAttributes()))
    return failure();
  SmallVector<RankedTensorType> declared = getLeafTypes(op->getResultTypes());
  if (results->size() != declared.size())
    return error() << "must have " << results->size() << " results";
  for (auto [index, result, type] : llvm::enumerate(*results, declared)) {
    if (!fits(result, type))
      return error() << "gives "
                     << (result.getType().getElementType() ==
                                 getStorageType(type.getElementType())
                             ? result.getType().clone(type.getElementType())
                             : result.getType())
                     << " for these inputs, but is declared to give " << type;
    result.isUnsigned = isStoredUnsigned(type.getElementType());
    if (shardings && index < shardings.size()) {
      PDEV_TRY(sharding,
               state.meshes.getSharding(shardings[index], type, getLoc()));
      result = constrain(*this, result, sharding);
    }
  }
  return results;
}

FailureOr<Shape> OpImporter::getResultShape(unsigned index) {
  auto type = cast<RankedTensorType>(op->getResult(index).getType());
  if (failed(require(type.hasStaticShape(), "a result of a static shape")))
    return failure();
  return Shape(type.getShape());
}

FailureOr<Region *> OpImporter::getRegion(unsigned index, unsigned count) {
  if (auto callees = op->getAttrOfType<ArrayAttr>("called_computations");
      callees && callees.size() == count) {
    Region *body = state.findFunction(op, callees[index]);
    return body ? FailureOr<Region *>(body) : FailureOr<Region *>();
  }
  if (failed(require(op->getNumRegions() == count,
                     Twine(count) + (count == 1 ? " region" : " regions"))) ||
      failed(FunctionImporter::getReturn(op->getRegion(index))))
    return failure();
  return &op->getRegion(index);
}

LogicalResult OpImporter::require(bool condition, const Twine &what) {
  if (!condition && !hasBadAttribute)
    return error() << "needs " << what;
  return failure(hasBadAttribute);
}

LogicalResult OpImporter::requireShape(const Tensor &tensor,
                                       ArrayRef<int64_t> shape) {
  if (tensor.getShape() == shape)
    return success();
  return error() << "needs the shape [" << shape << "], but has ["
                 << tensor.getShape() << "]";
}

LogicalResult OpImporter::requireValid(ArrayRef<int64_t> shape) {
  uint64_t count = 1;
  for (int64_t size : shape)
    count = llvm::SaturatingMultiply<uint64_t>(count, size == 0 ? 1 : size);
  if (count > pd::maxTensorBytes || shape.size() > 2 * pd::maxRank)
    return error() << "would give a tensor of the shape [" << shape << "]";
  return success();
}

LogicalResult OpImporter::requireDims(ArrayRef<int64_t> dims, int64_t rank,
                                      StringRef name) {
  llvm::SmallDenseSet<int64_t> seen;
  return require(llvm::all_of(dims,
                              [&](int64_t dim) {
                                return dim >= 0 && dim < rank &&
                                       seen.insert(dim).second;
                              }),
                 name + " to be distinct dimensions below " + Twine(rank));
}

FailureOr<int64_t> OpImporter::getDim(StringRef name, int64_t rank) {
  int64_t dim = getInt(name);
  if (failed(require(dim >= 0 && dim < rank,
                     "'" + name + "' to be a dimension below " + Twine(rank))))
    return failure();
  return dim;
}

FailureOr<Shape> OpImporter::getDims(StringRef name, int64_t rank) {
  Shape dims = getInts(name);
  if (failed(requireDims(dims, rank, ("'" + name + "'").str())))
    return failure();
  return dims;
}

static FailureOr<Shape> verifyList(OpImporter &op, Shape list,
                                   const Twine &name, size_t count,
                                   int64_t least) {
  least = std::max(least, -pd::maxTensorBytes);
  if (failed(op.require(list.size() == count,
                        name + " to have " + Twine(count) + " entries")))
    return failure();
  for (int64_t entry : list)
    if (entry < least || entry > pd::maxTensorBytes)
      return op.error() << "cannot have " << entry << " in " << name;
  return list;
}

FailureOr<Shape> OpImporter::getList(StringRef name, size_t count,
                                     int64_t least,
                                     std::optional<int64_t> otherwise) {
  Shape list = getInts(name);
  if (list.empty() && otherwise)
    list.assign(count, *otherwise);
  return verifyList(*this, list, "'" + name + "'", count, least);
}

FailureOr<Shape> OpImporter::getConstantOperand(unsigned index, size_t count,
                                                int64_t least) {
  Tensor flat =
      reshapeTo(operands[index], operands[index].getType().getNumElements());
  Shape list;
  for (int64_t at : llvm::seq(std::min<int64_t>(
           flat.getShape().front(), static_cast<int64_t>(count) + 1))) {
    std::optional<int64_t> known =
        getConstantIntValue(toIndex(getElement(flat, at)).value);
    if (!known)
      return error() << "operand " << index << " must be known at compile time";
    list.push_back(*known);
  }
  return verifyList(*this, list, "operand " + Twine(index), count, least);
}

Scalar OpImporter::getElement(const Tensor &tensor, ArrayRef<int64_t> indices) {
  if (TypedAttr known = state.evaluator.getElement(tensor, indices))
    return {this, arith::ConstantOp::create(*this, known), tensor.isUnsigned};
  return extract(tensor, llvm::map_to_vector(indices, [&](int64_t i) {
                   return size(i).value;
                 }));
}

Scalar OpImporter::toIndex(const Scalar &integer) {
  bool mayWrap = integer.isUnsigned && integer.getType().isInteger(64);
  return frontend::convert(mayWrap ? min(integer, pd::maxTensorBytes) : integer,
                           getIndexType());
}

Tensor OpImporter::convertElements(const Tensor &tensor, Type from, Type to) {
  if (!isEncoded(to) && from.isInteger() && to.isInteger())
    return convert(tensor, to);
  return from == to ? tensor : map(tensor, [&](ArrayRef<Scalar> x) {
    return convertElement(x[0], from, to);
  });
}
