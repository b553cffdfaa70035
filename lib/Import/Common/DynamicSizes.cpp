//===- DynamicSizes.cpp - Reasoning about dynamic sizes -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Common/DynamicSizes.h"

#include "ParallelDevice/Dialect/Ops.h"
#include "ParallelDevice/Dialect/Utils/Values.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/CheckedArithmetic.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::frontend;

/// A tree of sizes could otherwise grow exponentially.
constexpr int maxSizeDepth = 6;

static bool isSameFactor(Value x, Value y) {
  auto left = x.getDefiningOp<tensor::DimOp>(),
       right = y.getDefiningOp<tensor::DimOp>();
  return x == y ||
         (left && right && left.getSource() == right.getSource() &&
          isEqualConstantIntOrValue(left.getIndex(), right.getIndex()));
}

void SizeProduct::multiply(OpFoldResult size, int depth) {
  if (std::optional<int64_t> known = getConstantIntValue(size)) {
    // Such a shape is refused elsewhere.
    constant = llvm::checkedMul(constant, *known).value_or(INT64_MAX);
    return;
  }
  auto product = cast<Value>(size).getDefiningOp<arith::MulIOp>();
  if (!product || depth == maxSizeDepth)
    return factors.push_back(cast<Value>(size));
  for (Value operand : product->getOperands())
    multiply(operand, depth + 1);
}

std::optional<SizeProduct>
SizeProduct::divide(const SizeProduct &divisor) const {
  if (divisor.constant == 0 ||
      (constant == INT64_MIN && divisor.constant < 0) ||
      constant % divisor.constant != 0)
    return std::nullopt;
  SizeProduct ratio = *this;
  ratio.constant /= divisor.constant;
  for (Value factor : divisor.factors) {
    auto *own = llvm::find_if(ratio.factors, [&](Value other) {
      return isSameFactor(factor, other);
    });
    if (own == ratio.factors.end())
      return std::nullopt;
    ratio.factors.erase(own);
  }
  return ratio;
}

OpFoldResult SizeProduct::build(ImplicitLocOpBuilder &b) const {
  Value product = arith::ConstantIndexOp::create(b, constant);
  for (Value factor : factors)
    product = b.createOrFold<arith::MulIOp>(factor, product);
  return getAsOpFoldResult(product);
}

static bool isSizeAtDepth(Value index, int depth) {
  if (std::optional<int64_t> known = getConstantIntValue(index))
    return *known >= 0;
  Operation *op = index.getDefiningOp();
  if (!op || depth == maxSizeDepth)
    return false;
  // A sum or a product that wraps is the size of no tensor.
  return isa<tensor::DimOp>(op) ||
         (isa<arith::AddIOp, arith::MinSIOp, arith::MulIOp>(op) &&
          llvm::all_of(op->getOperands(), [&](Value operand) {
            return isSizeAtDepth(operand, depth + 1) &&
                   getConstantIntValue(operand).value_or(0) <= INT32_MAX;
          }));
}

bool frontend::isSize(Value index) {
  return index.getType().isIndex() && isSizeAtDepth(index, 0);
}

/// The dimension of an operand that gives its size to `dim` of `tensor`.
static std::optional<std::pair<Value, int64_t>> findEarlierDim(Value tensor,
                                                               int64_t dim) {
  using Found = std::optional<std::pair<Value, int64_t>>;
  Operation *op = tensor.getDefiningOp();
  if (!op)
    return std::nullopt;
  auto inFirst = [&](bool isKept) {
    return isKept && isa<RankedTensorType>(op->getOperand(0).getType())
               ? Found({op->getOperand(0), dim})
               : std::nullopt;
  };
  return llvm::TypeSwitch<Operation *, Found>(op)
      .Case([&](DestinationStyleOpInterface op) {
        return std::pair(op.getTiedOpOperand(cast<OpResult>(tensor))->get(),
                         dim);
      })
      .Case<ScanOp, ScatterOp, SortOp, TopKOp, tensor::BitcastOp,
            tensor::CastOp>([&](Operation *) { return inFirst(true); })
      .Case([&](tensor::ConcatOp op) {
        return inFirst(static_cast<int64_t>(op.getDim()) != dim);
      })
      .Case([&](tensor::PadOp op) { return inFirst(!op.getPaddedDims()[dim]); })
      .Case([&](GatherOp op) {
        auto list = [](TypedValue<RankedTensorType> operand) {
          return llvm::map_to_vector(
              llvm::seq(operand.getType().getRank()),
              [&](int64_t own) { return std::pair(Value(operand), own); });
        };
        return GatherOp::arrangeDims<std::pair<Value, int64_t>>(
            list(op.getSource()), list(op.getIndices()), op.getAxis(),
            op.getBatch())[dim];
      })
      .Default(std::nullopt);
}

OpFoldResult frontend::getSize(ImplicitLocOpBuilder &b, Value tensor,
                               int64_t dim) {
  while (true) {
    auto type = cast<RankedTensorType>(tensor.getType());
    if (!type.isDynamicDim(dim))
      return b.getIndexAttr(type.getDimSize(dim));
    std::optional<std::pair<Value, int64_t>> earlier =
        findEarlierDim(tensor, dim);
    if (!earlier)
      break;
    std::tie(tensor, dim) = *earlier;
  }
  if (auto empty = tensor.getDefiningOp<tensor::EmptyOp>())
    return empty.getDynamicSize(dim);
  if (auto expand = tensor.getDefiningOp<tensor::ExpandShapeOp>())
    return expand.getMixedOutputShape()[dim];
  auto collapse = tensor.getDefiningOp<tensor::CollapseShapeOp>();
  if (!collapse)
    return b.createOrFold<tensor::DimOp>(tensor, dim);
  SizeProduct product;
  ReassociationIndices group = collapse.getReassociationIndices()[dim];
  for (int64_t part : group)
    product *= getSize(b, collapse.getSrc(), part);
  return product.build(b);
}

namespace {
/// Repeats the arithmetic behind an element, on indices. A size that the
/// original arithmetic would have wrapped is of no use to a program.
class SizeFinder {
public:
  SizeFinder(ImplicitLocOpBuilder &b, Evaluator &evaluator)
      : b(b), evaluator(evaluator) {}
  Value find(Value tensor, ArrayRef<int64_t> indices);

private:
  /// `getArgument` gives those of the linalg body that `value` is in.
  Value find(Value value, function_ref<Value(BlockArgument)> getArgument);
  Value run(linalg::LinalgOp op, ArrayRef<int64_t> indices);
  Value getConstant(TypedAttr known) {
    auto integer = dyn_cast<IntegerAttr>(known);
    return integer && !isa<BoolAttr>(known)
               ? arith::ConstantIndexOp::create(
                     b, integer.getValue().getSExtValue())
               : Value();
  }

  ImplicitLocOpBuilder &b;
  Evaluator &evaluator;
  /// Shape arithmetic needs far fewer.
  int stepsLeft = 256;
};
} // namespace

Value SizeFinder::find(Value tensor, ArrayRef<int64_t> indices) {
  if (--stepsLeft < 0 || !cast<ShapedType>(tensor.getType()).hasStaticShape())
    return {};
  if (TypedAttr known = evaluator.getElement(tensor, indices))
    return getConstant(known);
  if (std::optional<Element> source = evaluator.findSource(tensor, indices))
    return find(source->tensor, source->indices);
  if (auto list = tensor.getDefiningOp<tensor::FromElementsOp>();
      list && indices.size() <= 1)
    return find(list.getOperand(indices.empty() ? 0 : indices.front()),
                [](BlockArgument) { return Value(); });
  auto op = tensor.getDefiningOp<linalg::LinalgOp>();
  return op ? run(op, indices) : Value();
}

Value SizeFinder::run(linalg::LinalgOp op, ArrayRef<int64_t> indices) {
  auto iterations = Evaluator::getIterations(op, indices);
  if (!iterations)
    return {};
  OpOperand *init = op.getDpsInitOperand(0);
  Value current = find(init->get(), indices);
  for (ArrayRef<int64_t> at : *iterations) {
    auto getArgument = [&](BlockArgument argument) -> Value {
      if (argument.getOwner() != op.getBlock())
        return {};
      OpOperand *use = op.getMatchingOpOperand(argument);
      if (use == init)
        return current;
      return op.isScalar(use)
                 ? find(use->get(), [](BlockArgument) { return Value(); })
                 : find(use->get(), op.getMatchingIndexingMap(use).compose(at));
    };
    current = find(op.getBlock()->back().getOperand(0), getArgument);
  }
  return current;
}

Value SizeFinder::find(Value value,
                       function_ref<Value(BlockArgument)> getArgument) {
  if (--stepsLeft < 0)
    return {};
  if (auto argument = dyn_cast<BlockArgument>(value))
    return getArgument(argument);
  Operation *op = value.getDefiningOp();
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    return getConstant(constant.getValue());
  if (value.getType().isIndex() &&
      !isa_and_nonnull<linalg::LinalgOp>(op->getParentOp()))
    return value;
  if (isa<arith::ExtSIOp, arith::IndexCastOp, arith::TruncIOp>(op) &&
      (value.getType().isIndex() ||
       value.getType().getIntOrFloatBitWidth() >= 32))
    return find(op->getOperand(0), getArgument);
  if (auto read = dyn_cast<tensor::ExtractOp>(op)) {
    auto at = getConstantIntValues(getAsOpFoldResult(read.getIndices()));
    return at ? find(read.getTensor(), *at) : Value();
  }
  if (!isa<arith::AddIOp, arith::MulIOp, arith::SubIOp>(op))
    return {};
  Value x = find(op->getOperand(0), getArgument),
        y = x ? find(op->getOperand(1), getArgument) : Value();
  if (!y)
    return {};
  return isa<arith::AddIOp>(op)   ? b.createOrFold<arith::AddIOp>(x, y)
         : isa<arith::MulIOp>(op) ? b.createOrFold<arith::MulIOp>(x, y)
                                  : b.createOrFold<arith::SubIOp>(x, y);
}

Value frontend::findSize(ImplicitLocOpBuilder &b, Evaluator &evaluator,
                         Value tensor, ArrayRef<int64_t> indices) {
  return SizeFinder(b, evaluator).find(tensor, indices);
}

Value frontend::reshapeBySizes(ImplicitLocOpBuilder &b, Value tensor,
                               ArrayRef<OpFoldResult> from,
                               ArrayRef<OpFoldResult> to) {
  SmallVector<ReassociationIndices> merged, parted;
  SmallVector<OpFoldResult> groupSizes;
  size_t i = 0, j = 0;
  auto hasMore = [](ArrayRef<OpFoldResult> sizes) {
    return !llvm::all_of(sizes, isOneInteger);
  };
  while (hasMore(from.drop_front(i)) || hasMore(to.drop_front(j))) {
    merged.emplace_back();
    parted.emplace_back();
    SizeProduct read, written;
    // A dimension of size 1 joins the next one.
    auto take = [](ArrayRef<OpFoldResult> sizes, size_t &at,
                   SizeProduct &product, ReassociationIndices &group) {
      while (at < sizes.size()) {
        group.push_back(static_cast<int64_t>(at));
        product *= sizes[at];
        if (!isOneInteger(sizes[at++]))
          return true;
      }
      return false;
    };
    if (!take(from, i, read, merged.back()))
      return {};
    do {
      if (!(read.divide(written) ? take(to, j, written, parted.back())
                                 : take(from, i, read, merged.back())))
        return {};
    } while (read != written);
    groupSizes.push_back(read.build(b));
  }
  if (merged.empty())
    return {};
  llvm::append_range(merged.back(), llvm::seq<int64_t>(i, std::ssize(from)));
  llvm::append_range(parted.back(), llvm::seq<int64_t>(j, std::ssize(to)));
  auto getType = [&](ArrayRef<OpFoldResult> sizes) {
    return cast<RankedTensorType>(tensor.getType())
        .clone(decomposeMixedValues(sizes).first);
  };
  tensor = castValue(b, b.getLoc(), getType(from), tensor);
  if (merged.size() != from.size())
    tensor = tensor::CollapseShapeOp::create(b, tensor, merged);
  tensor = castValue(b, b.getLoc(), getType(groupSizes), tensor);
  if (parted.size() == to.size())
    return tensor;
  return tensor::ExpandShapeOp::create(b, getType(to), tensor, parted, to);
}
