//===- Globals.cpp - Constants that the runtime reads ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "CPU/Globals.h"

#include "ParallelDevice/Dialect/Utils/Values.h"
#include "ParallelDevice/Support/GpuABI.h"
#include "ParallelDevice/Support/ProgramABI.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <cstddef>

using namespace mlir;
using namespace mlir::pdev;

LLVM::GlobalOp Globals::create(Type type, Attribute value) {
  auto builder = OpBuilder::atBlockEnd(module.getBody());
  return LLVM::GlobalOp::create(builder, builder.getUnknownLoc(), type,
                                /*isConstant=*/true, LLVM::Linkage::Private,
                                "data." + std::to_string(count++), value);
}

Value Globals::getAddress(ImplicitLocOpBuilder &b, Type type, Attribute value) {
  LLVM::GlobalOp &global = known[value];
  if (!global)
    global = create(type, value);
  return LLVM::AddressOfOp::create(b, global);
}

Value Globals::getString(ImplicitLocOpBuilder &b, StringRef text) {
  StringAttr terminated = b.getStringAttr(text + Twine('\0'));
  return getAddress(b,
                    LLVM::LLVMArrayType::get(b.getI8Type(), terminated.size()),
                    terminated);
}

Value Globals::getLocation(ImplicitLocOpBuilder &b) {
  return getString(b, formatLocation(b.getLoc()));
}

Value Globals::getLabel(ImplicitLocOpBuilder &b, StringRef kind) {
  StringRef name = getName(b.getLoc());
  return getString(b, name.empty() ? kind.str() : (kind + " " + name).str());
}

Value Globals::getIntegers(ImplicitLocOpBuilder &b, ArrayRef<int64_t> values) {
  if (values.empty())
    return LLVM::ZeroOp::create(b, b.getType<LLVM::LLVMPointerType>());
  return getAddress(b, LLVM::LLVMArrayType::get(b.getI32Type(), values.size()),
                    b.getI32TensorAttr(llvm::to_vector_of<int32_t>(values)));
}

Value Globals::getStruct(
    ImplicitLocOpBuilder &user,
    function_ref<SmallVector<Value>(ImplicitLocOpBuilder &)> getFields) {
  ImplicitLocOpBuilder b(user.getLoc(), user.getContext());
  LLVM::GlobalOp global = create(b.getI8Type(), nullptr);
  b.createBlock(&global.getInitializerRegion());
  SmallVector<Value> fields = getFields(b);
  global.setGlobalType(LLVM::LLVMStructType::getLiteral(
      b.getContext(), llvm::to_vector(ValueRange(fields).getTypes())));
  Value value = LLVM::PoisonOp::create(b, global.getGlobalType());
  for (auto [index, field] : llvm::enumerate(fields))
    value = LLVM::InsertValueOp::create(b, value, field, index);
  LLVM::ReturnOp::create(b, value);
  return LLVM::AddressOfOp::create(user, global);
}

Value Globals::getExchange(ImplicitLocOpBuilder &user, exec::ExchangeOp op) {
  static_assert(offsetof(pdev_exchange_t, groups) == 8 * sizeof(int32_t) &&
                sizeof(pdev_exchange_t) ==
                    8 * sizeof(int32_t) + 3 * sizeof(void *));
  SmallVector<int64_t> groups;
  uint32_t groupCount = 0, groupSize = 0;
  if (DenseIntElementsAttr table = op.getGroupsAttr()) {
    llvm::append_range(groups, table.getValues<int64_t>());
    groupCount = table.getType().getDimSize(0);
    groupSize = table.getType().getDimSize(1);
  }
  return getStruct(user, [&](ImplicitLocOpBuilder &b) {
    SmallVector<Value> fields;
    for (uint32_t field :
         {op.getKind(), op.getReduction(), op.getSplitDim(), op.getConcatDim(),
          op.getPeer(), groupCount, groupSize, op.getTag()})
      fields.push_back(LLVM::ConstantOp::create(b, b.getI32Type(),
                                                static_cast<int32_t>(field)));
    fields.append(
        {getIntegers(b, groups),
         getIntegers(b, op.getSources().value_or(ArrayRef<int64_t>())),
         getLocation(b)});
    return fields;
  });
}

Value Globals::getKernel(ImplicitLocOpBuilder &user, exec::LaunchOp op) {
  static_assert(offsetof(pdev_kernel_t, scratch_bytes) == 3 * sizeof(void *) &&
                sizeof(pdev_kernel_t) ==
                    3 * sizeof(void *) + 2 * sizeof(int64_t));
  return getStruct(user, [&](ImplicitLocOpBuilder &b) -> SmallVector<Value> {
    Type pointer = b.getType<LLVM::LLVMPointerType>(), index = b.getIndexType();
    Value function = func::ConstantOp::create(
        b, b.getFunctionType({pointer, pointer, pointer, index, index}, {}),
        op.getKernelAttr());
    return {
        UnrealizedConversionCastOp::create(b, pointer, function).getResult(0),
        getLabel(b, op.getLabel()), getLocation(b),
        LLVM::ConstantOp::create(b, b.getI64Type(), op.getScratchBytesAttr()),
        LLVM::ConstantOp::create(b, b.getI64Type(), op.getLaunches() ? 1 : 0)};
  });
}

Value Globals::getGpuKernel(ImplicitLocOpBuilder &user, exec::GpuCallOp op,
                            int32_t operandCount) {
  static_assert(offsetof(pdev_gpu_kernel_t, never_fails) ==
                2 * sizeof(void *) + 7 * sizeof(int32_t));
  SmallVector<int64_t> numbers = {op.getThreads(), op.getSharedBytes(),
                                  operandCount};
  llvm::append_range(numbers,
                     op.getProduct().value_or(ArrayRef<int32_t>{0, 0, 0, 0}));
  numbers.push_back(op.getNeverFails());
  return getStruct(user, [&](ImplicitLocOpBuilder &b) {
    SmallVector<Value> fields = {getString(b, op.getLabel()), getLocation(b)};
    for (int64_t number : numbers)
      fields.push_back(LLVM::ConstantOp::create(b, b.getI32Type(), number));
    return fields;
  });
}
