//===- ConvolutionOps.cpp - Convolutions with their padding ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Dialect/Ops.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::pdev;

ConvolutionOp::Labels ConvolutionOp::getLabels() {
  auto [operands, result] = getLayout().split("->");
  auto [input, kernel] = operands.split(',');
  return {input, kernel, result};
}

SmallVector<std::pair<int64_t, int64_t>> ConvolutionOp::getSharedDims() {
  Labels labels = getLabels();
  SmallVector<std::pair<int64_t, int64_t>> dims;
  for (auto [dim, label] : llvm::enumerate(labels.input))
    if (!llvm::isDigit(label) && labels.kernel.contains(label))
      dims.emplace_back(dim, labels.kernel.find(label));
  return dims;
}

static int64_t inferWindowCount(ConvolutionOp op, size_t window, int64_t input,
                                int64_t kernel) {
  if (ShapedType::isDynamic(input) || ShapedType::isDynamic(kernel))
    return ShapedType::kDynamic;
  auto dilate = [](int64_t size, int64_t dilation) {
    return std::max<int64_t>((size - 1) * dilation + 1, 0);
  };
  int64_t room = dilate(input, op.getInputDilations()[window]) +
                 op.getLow()[window] + op.getHigh()[window] -
                 dilate(kernel, op.getDilations()[window]);
  return room < 0 ? 0 : room / op.getStrides()[window] + 1;
}

RankedTensorType ConvolutionOp::inferType(TypeRange operands) {
  Labels labels = getLabels();
  auto getSize = [](Type type, StringRef own, char label) {
    return own.contains(label)
               ? cast<ShapedType>(type).getDimSize(own.find(label))
               : ShapedType::kDynamic;
  };
  SmallVector<int64_t> shape;
  for (char label : labels.result) {
    int64_t input = getSize(operands[0], labels.input, label);
    int64_t kernel = getSize(operands[1], labels.kernel, label);
    if (llvm::isDigit(label))
      shape.push_back(inferWindowCount(*this, label - '0', input, kernel));
    else
      shape.push_back(ShapedType::isStatic(input) ? input : kernel);
  }
  return cast<RankedTensorType>(operands[0]).clone(shape);
}

static LogicalResult verifyLists(ConvolutionOp op) {
  constexpr int64_t most = ConvolutionOp::maxExtent;
  constexpr size_t numDigits = 10;
  std::pair<ArrayRef<int64_t>, int64_t> lists[] = {{op.getStrides(), 1},
                                                   {op.getLow(), -most},
                                                   {op.getHigh(), -most},
                                                   {op.getDilations(), 1},
                                                   {op.getInputDilations(), 1}};
  for (auto [list, least] : lists) {
    if (list.size() != op.getStrides().size() || list.size() > numDigits)
      return op.emitOpError("needs lists of equal lengths, of at most ")
             << numDigits;
    for (int64_t entry : list)
      if (entry < least || entry > most)
        return op.emitOpError("list entry ")
               << entry << " is not in [" << least << ", " << most << "]";
  }
  return success();
}

static LogicalResult verifyLabels(ConvolutionOp op, StringRef labels,
                                  RankedTensorType type) {
  auto isDistinct = [&](char label) {
    return llvm::isAlnum(label) && labels.count(label) == 1;
  };
  if (static_cast<int64_t>(labels.size()) != type.getRank() ||
      !llvm::all_of(labels, isDistinct))
    return op.emitOpError("layout needs a distinct letter or digit for each "
                          "dimension of ")
           << type;
  StringRef digits = StringRef("0123456789").take_front(op.getStrides().size());
  for (char digit : digits)
    if (!labels.contains(digit))
      return op.emitOpError("layout lacks the digit '")
             << Twine(digit) << "' in \"" << labels << "\"";
  for (char label : labels) {
    if (llvm::isDigit(label) && !digits.contains(label))
      return op.emitOpError("lists have no entry for '") << Twine(label) << "'";
    if (op.getLayout().count(label) == 1)
      return op.emitOpError("only one tensor has '") << Twine(label) << "'";
  }
  return success();
}

LogicalResult ConvolutionOp::verify() {
  RankedTensorType input = getInput().getType(), kernel = getKernel().getType();
  Labels labels = getLabels();
  // C1, C2
  if (failed(verifyLists(*this)) ||
      failed(verifyLabels(*this, labels.input, input)) ||
      failed(verifyLabels(*this, labels.kernel, kernel)) ||
      failed(verifyLabels(*this, labels.result, getType())))
    return failure();
  // C3
  for (auto [ofInput, ofKernel] : getSharedDims())
    if (failed(verifyCompatibleDims(
            {input.getDimSize(ofInput), kernel.getDimSize(ofKernel)})))
      return emitOpError("operands differ in dimension '")
             << Twine(labels.input[ofInput]) << "'";
  for (auto [own, type] :
       {std::pair(labels.input, input), std::pair(labels.kernel, kernel)})
    for (auto [label, size] : llvm::zip_equal(own, type.getShape()))
      if (llvm::isDigit(label) && size > maxExtent)
        return emitOpError("dimension '")
               << Twine(label) << "' exceeds " << maxExtent;
  // C4
  Type expected = inferType(getOperandTypes());
  if (getType() != expected)
    return emitOpError("result must be ") << expected;
  return success();
}
