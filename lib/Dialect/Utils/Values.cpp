//===- Values.cpp - Helpers for values and types --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Dialect/Utils/Values.h"

#include "ParallelDevice/Dialect/Ops.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::pdev;
using pd::ElementType;

Value pdev::castValue(OpBuilder &builder, Location loc, Type type,
                      Value value) {
  if (value.getType() == type)
    return value;
  if (isa<TensorType>(type))
    return tensor::CastOp::create(builder, loc, type, value);
  return CastOp::create(builder, loc, type, value);
}

/// Merges only the dimensions that it must, so that a split of the others
/// passes through.
static Value reshapeByGroups(OpBuilder &builder, Location loc,
                             RankedTensorType type, Value value) {
  ArrayRef<int64_t> from = cast<ShapedType>(value.getType()).getShape(),
                    to = type.getShape();
  SmallVector<ReassociationIndices> merged, parted;
  int64_t i = 0, j = 0, read = 1, written = 1;
  while (read < type.getNumElements() || written < read) {
    bool starts = read == written;
    if (starts) {
      merged.emplace_back();
      parted.emplace_back();
    }
    if (starts || read < written) {
      do
        merged.back().push_back(i);
      while (from[i++] == 1);
      read *= from[i - 1];
    } else {
      do
        parted.back().push_back(j);
      while (to[j++] == 1);
      written *= to[j - 1];
    }
  }
  llvm::append_range(merged.back(), llvm::seq<int64_t>(i, std::ssize(from)));
  llvm::append_range(parted.back(), llvm::seq<int64_t>(j, std::ssize(to)));
  if (merged.size() != from.size())
    value = builder.createOrFold<tensor::CollapseShapeOp>(loc, value, merged);
  if (parted.size() == to.size())
    return value;
  return builder.createOrFold<tensor::ExpandShapeOp>(loc, type, value, parted);
}

Value pdev::reshapeTensor(OpBuilder &builder, Location loc,
                          RankedTensorType type, Value value,
                          ArrayRef<OpFoldResult> sizes) {
  auto source = cast<RankedTensorType>(value.getType());
  if (source.hasStaticShape() && type.hasStaticShape() &&
      type.getNumElements() > 1 &&
      source.getNumElements() == type.getNumElements())
    return reshapeByGroups(builder, loc, type, value);
  auto getGroups = [](int64_t rank) {
    SmallVector<ReassociationIndices> groups;
    if (rank != 0)
      groups.emplace_back(llvm::to_vector(llvm::seq(rank)));
    return groups;
  };
  // By way of one dimension; canonicalization composes the two steps.
  int64_t rank = source.getRank();
  if (rank == 0)
    value = builder.createOrFold<tensor::ExpandShapeOp>(loc, type.clone(1),
                                                        value, getGroups(0));
  else if (rank > 1)
    value = builder.createOrFold<tensor::CollapseShapeOp>(loc, value,
                                                          getGroups(rank));
  int64_t count =
      type.hasStaticShape() ? type.getNumElements() : ShapedType::kDynamic;
  value = castValue(builder, loc, type.clone(count), value);
  if (type.getRank() == 0)
    return builder.createOrFold<tensor::CollapseShapeOp>(loc, type, value,
                                                         getGroups(0));
  if (type.getRank() == 1)
    return value;
  return builder.createOrFold<tensor::ExpandShapeOp>(
      loc, type, value, getGroups(type.getRank()), sizes);
}

Value pdev::wrapScalar(OpBuilder &builder, Location loc, Value value) {
  if (!value.getType().isIntOrIndexOrFloat())
    return value;
  return tensor::FromElementsOp::create(
      builder, loc, RankedTensorType::get({}, value.getType()), value);
}

Value pdev::unwrapScalar(OpBuilder &builder, Location loc, Type type,
                         Value value) {
  if (!type.isIntOrIndexOrFloat())
    return value;
  return tensor::ExtractOp::create(builder, loc, value, ValueRange());
}

static SmallVector<std::pair<ElementType, Type>, 32>
getElementTypes(MLIRContext *context) {
  Builder b(context);
  auto getUnsigned = [&](unsigned width) {
    return b.getIntegerType(width, /*isSigned=*/false);
  };
  return {{ElementType::Bool, b.getI1Type()},
          {ElementType::I8, b.getI8Type()},
          {ElementType::I16, b.getI16Type()},
          {ElementType::I32, b.getI32Type()},
          {ElementType::I64, b.getI64Type()},
          {ElementType::U8, getUnsigned(8)},
          {ElementType::U16, getUnsigned(16)},
          {ElementType::U32, getUnsigned(32)},
          {ElementType::U64, getUnsigned(64)},
          {ElementType::F16, b.getF16Type()},
          {ElementType::BF16, b.getBF16Type()},
          {ElementType::F32, b.getF32Type()},
          {ElementType::F64, b.getF64Type()},
          {ElementType::C64, ComplexType::get(b.getF32Type())},
          {ElementType::C128, ComplexType::get(b.getF64Type())},
          {ElementType::F8E4M3FN, b.getType<Float8E4M3FNType>()},
          {ElementType::F8E5M2, b.getType<Float8E5M2Type>()},
          {ElementType::F8E4M3FNUZ, b.getType<Float8E4M3FNUZType>()},
          {ElementType::F8E5M2FNUZ, b.getType<Float8E5M2FNUZType>()},
          {ElementType::F8E4M3, b.getType<Float8E4M3Type>()},
          {ElementType::F8E3M4, b.getType<Float8E3M4Type>()},
          {ElementType::F8E4M3B11FNUZ, b.getType<Float8E4M3B11FNUZType>()},
          {ElementType::F8E8M0FNU, b.getType<Float8E8M0FNUType>()},
          {ElementType::F4E2M1FN, b.getType<Float4E2M1FNType>()},
          {ElementType::I4, b.getI4Type()},
          {ElementType::U4, getUnsigned(4)},
          {ElementType::I2, b.getI2Type()},
          {ElementType::U2, getUnsigned(2)},
          {ElementType::Byte, b.getIntegerType(8, /*isSigned=*/true)},
          {ElementType::I64, b.getIndexType()},
          {ElementType::C128, b.getIntegerType(128)}};
}

RankedTensorType pdev::getTensorType(MLIRContext *context,
                                     const pd::TensorSpec &spec) {
  SmallVector<int64_t> shape(spec.shape.begin(), spec.shape.end());
  llvm::replace(shape, pd::dynamicSize, ShapedType::kDynamic);
  for (auto [runtimeType, type] : getElementTypes(context))
    if (runtimeType == spec.elementType)
      return RankedTensorType::get(shape, type);
  llvm_unreachable("the table has every element type");
}

std::optional<ElementType> pdev::getRuntimeElementType(Type type) {
  for (auto [runtimeType, candidate] : getElementTypes(type.getContext()))
    if (candidate == type && runtimeType != ElementType::Byte)
      return runtimeType;
  return std::nullopt;
}

bool pdev::isEncoded(Type element) {
  if (auto complex = dyn_cast<ComplexType>(element))
    return complex.getElementType().isF32() || complex.getElementType().isF64();
  if (auto real = dyn_cast<FloatType>(element))
    return real.getWidth() <= 8;
  return !element.isSignedInteger() &&
         (element.isInteger(2) || element.isInteger(4));
}

Type pdev::getStorageType(Type element) {
  auto complex = dyn_cast<ComplexType>(element);
  if (isEncoded(element))
    return IntegerType::get(
        element.getContext(),
        complex ? 2 * complex.getElementType().getIntOrFloatBitWidth() : 8);
  return isa<IntegerType>(element)
             ? IntegerType::get(element.getContext(),
                                element.getIntOrFloatBitWidth())
             : element;
}

std::optional<pd::TensorSpec> pdev::getTensorSpec(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor || tensor.getEncoding())
    return std::nullopt;
  std::optional<ElementType> element =
      getRuntimeElementType(tensor.getElementType());
  if (!element)
    return std::nullopt;
  pd::TensorSpec spec{*element, tensor.getShape().vec()};
  llvm::replace(spec.shape, ShapedType::kDynamic, pd::dynamicSize);
  return spec;
}

arith::AtomicRMWKind pdev::getArithKind(Reduction reduction, Type element) {
  using enum arith::AtomicRMWKind;
  switch (reduction) {
  case Reduction::Sum:
    return element.isFloat() ? addf : addi;
  case Reduction::Prod:
    return element.isFloat() ? mulf : muli;
  case Reduction::Min:
    return element.isFloat() ? minimumf : mins;
  case Reduction::Max:
    return element.isFloat() ? maximumf : maxs;
  case Reduction::UMin:
    return minu;
  case Reduction::UMax:
    return maxu;
  }
  llvm_unreachable("unknown reduction");
}

std::string pdev::formatLocation(Location loc) {
  auto file = loc->findInstanceOf<FileLineColRange>();
  if (!file)
    return "";
  return llvm::formatv("{0}:{1}:{2}", file.getFilename().strref(),
                       file.getStartLine(), file.getStartColumn());
}

StringRef pdev::getName(Location loc) {
  StringRef found;
  loc->walk([&](Location part) {
    // TensorFlow also gives the op's type, with a colon, and appends the
    // function after an `@`.
    if (auto name = dyn_cast<NameLoc>(part);
        name && !name.getName().strref().ends_with(":"))
      found = name.getName().strref().split('@').first;
    return found.empty() ? WalkResult::advance() : WalkResult::interrupt();
  });
  return found;
}

std::string pdev::addName(StringRef message, Location loc) {
  // Without a scope, it says no more than the op's type does.
  StringRef name = getName(loc);
  return name.contains('/') ? (message + " (in " + name + ")").str()
                            : message.str();
}
