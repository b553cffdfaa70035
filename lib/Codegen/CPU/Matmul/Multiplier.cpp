//===- Multiplier.cpp - The instruction that adds products ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "CPU/Matmul/Multiplier.h"

#include "ParallelDevice/Codegen/Arena.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::pdev;

int64_t Multiplier::getGroup() const {
  return getByteWidth(sum) / getByteWidth(left);
}

Type Multiplier::getBits(Type type) {
  return type.isBF16() || type.isF16() ? IntegerType::get(type.getContext(), 16)
                                       : type;
}

static Value widenBits(KernelBuilder &b, Value bits, Type from, Type to,
                       bool isUnsigned) {
  if (from == to)
    return bits;
  auto like = [&](Type element) {
    return getWideType(element, getWidth(bits));
  };
  if (from.isBF16()) {
    Value word = arith::ExtUIOp::create(b, like(b.getI32Type()), bits);
    word = arith::ShLIOp::create(
        b, word,
        b.widen(arith::ConstantIntOp::create(b, 16, 32), getWidth(bits)));
    return arith::BitcastOp::create(b, like(to), word);
  }
  if (from.isF16())
    return arith::ExtFOp::create(
        b, like(to), arith::BitcastOp::create(b, like(from), bits).getResult());
  Type integer = like(to.isFloat() ? b.getI32Type() : to);
  Value wide = isUnsigned ? b.createOrFold<arith::ExtUIOp>(integer, bits)
                          : b.createOrFold<arith::ExtSIOp>(integer, bits);
  return to.isFloat() ? arith::SIToFPOp::create(b, like(to), wide) : wide;
}

Value Multiplier::widen(KernelBuilder &b, Value bits) const {
  return widenBits(b, bits, right, left, isRightUnsigned);
}

Value Multiplier::loadLeft(KernelBuilder &b, Value pointer) const {
  Type type = getGroup() == 1 ? left : b.getI32Type();
  return LLVM::LoadOp::create(b, type, pointer, getByteWidth(left));
}

/// Null if the target has no instruction for it.
static Value emitDotInstruction(KernelBuilder &b, const Multiplier &types,
                                Value x, Value y, Value sums,
                                const CpuTarget &target) {
  int64_t bits = 32 * getWidth(sums);
  if (!target.triple.isX86() || bits > target.nativeVectorBits)
    return {};
  auto call = [&](const Twine &name, ValueRange operands) {
    return LLVM::CallIntrinsicOp::create(
               b, sums.getType(), b.getStringAttr("llvm.x86." + name), operands)
        .getResult(0);
  };
  if (types.left.isInteger(16))
    return arith::AddIOp::create(b, sums,
                                 call(bits == 512   ? "avx512.pmaddw.d.512"
                                      : bits == 256 ? "avx2.pmadd.wd"
                                                    : "sse2.pmadd.wd",
                                      {x, y}));
  if (types.left.isBF16() && target.hasAvx512Bf16) {
    Type pairs = getWideType(types.left, getWidth(x));
    x = arith::BitcastOp::create(b, pairs, x);
    y = arith::BitcastOp::create(b, pairs, y);
    return call("avx512bf16.dpbf16ps." + Twine(bits), {sums, x, y});
  }
  if (types.left.isInteger(8) &&
      types.isLeftUnsigned != types.isRightUnsigned &&
      (target.hasAvx512Vnni || (target.hasAvxVnni && bits <= 256))) {
    if (types.isRightUnsigned)
      std::swap(x, y);
    return call("avx512.vpdpbusd." + Twine(bits), {sums, x, y});
  }
  return {};
}

static Value addProduct(KernelBuilder &b, Value x, Value y, Value sums) {
  if (getElementTypeOrSelf(sums).isFloat())
    return LLVM::FMulAddOp::create(b, x, y, sums);
  return arith::AddIOp::create(b, sums, arith::MulIOp::create(b, x, y));
}

Value Multiplier::multiplyAdd(KernelBuilder &b, Value scalar, Value vector,
                              Value sums, const CpuTarget &target) const {
  int64_t lanes = getWidth(sums), group = getGroup();
  Value repeated = b.widen(scalar, lanes);
  if (group == 1)
    return addProduct(b, repeated, vector, sums);
  repeated = LLVM::BitcastOp::create(b, vector.getType(), repeated);
  if (Value result =
          emitDotInstruction(b, *this, repeated, vector, sums, target))
    return result;
  for (int64_t member : llvm::seq(group)) {
    auto picks = llvm::map_to_vector(
        llvm::seq(lanes), [&](int64_t lane) { return lane * group + member; });
    auto take = [&](Value groups, bool isUnsigned) {
      return widenBits(b, vector::ShuffleOp::create(b, groups, groups, picks),
                       left, sum, isUnsigned);
    };
    Value x = take(repeated, isLeftUnsigned);
    sums =
        addProduct(b, x, take(vector, isRightUnsigned && left == right), sums);
  }
  return sums;
}

std::string Multiplier::getName() const {
  if (left == sum && right == sum)
    return llvm::formatv("{0}", sum);
  return llvm::formatv("{0}{1}x{2}{3}", isLeftUnsigned ? "u" : "", left,
                       isRightUnsigned ? "u" : "", right);
}
