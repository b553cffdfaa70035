//===- ExchangeKernels.cpp - For collectives without NCCL -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "GPU/Kernels.h"
#include "ParallelDevice/Dialect/Utils/Values.h"
#include "ParallelDevice/Support/ProgramABI.h"
#include "PassDetail.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::pdev;

/// The operands are pointers, a count of threads, and further numbers.
static void addKernel(
    SymbolTable &symbols, Location loc, const std::string &name,
    size_t pointers, size_t numbers,
    function_ref<void(GpuBuilder &, Value thread, ValueRange operands)> body) {
  if (symbols.lookup(name))
    return;
  GpuBuilder b(loc, loc.getContext());
  SmallVector<Type> types(1 + pointers, b.getType<LLVM::LLVMPointerType>());
  types.append(1 + numbers, b.getIndexType());
  auto function = func::FuncOp::create(loc, name, b.getFunctionType(types, {}));
  symbols.insert(function);
  b.setInsertionPointToStart(function.addEntryBlock());
  ValueRange operands = function.getArguments().drop_front();
  Value thread = b.getGlobalThread(b.getBlock());
  b.when(b.less(thread, operands[pointers]),
         [&] { body(b, thread, operands); });
  func::ReturnOp::create(b);
}

static arith::AtomicRMWKind getKind(Reduction reduction, Type element) {
  if (!element.isInteger(1))
    return getArithKind(reduction, element);
  return llvm::is_contained({Reduction::Sum, Reduction::Max, Reduction::UMax},
                            reduction)
             ? arith::AtomicRMWKind::ori
             : arith::AtomicRMWKind::andi;
}

void pdev::addExchangeKernels(exec::ExchangeOp exchange, SymbolTable &symbols) {
  uint32_t kind = exchange.getKind();
  if (kind == PDEV_EXCHANGE_SEND || kind == PDEV_EXCHANGE_RECV)
    return;
  for (unsigned bytes : {1, 4}) {
    addKernel(symbols, exchange.getLoc(),
              PDEV_GPU_COPY_PREFIX + std::to_string(bytes), 2, 3,
              [&](GpuBuilder &b, Value thread, ValueRange operands) {
                Type unit = b.getIntegerType(8 * bytes);
                Value row = b.div(thread, operands[3]),
                      column = b.rem(thread, operands[3]);
                auto at = [&](size_t side) {
                  return b.advance(
                      operands[side], unit,
                      b.add(b.mul(row, operands[4 + side]), column));
                };
                Value value = b.load(at(1), unit, thread, 1);
                b.store(value, at(0), thread);
              });
  }
  if (kind != PDEV_EXCHANGE_ALL_REDUCE && kind != PDEV_EXCHANGE_REDUCE_SCATTER)
    return;
  Type element = getElementTypeOrSelf(exchange.getInput());
  addKernel(
      symbols, exchange.getLoc(),
      llvm::formatv(PDEV_GPU_COMBINE_PREFIX "{0}_{1}",
                    static_cast<int>(*getRuntimeElementType(element)),
                    exchange.getReduction()),
      3, 0, [&](GpuBuilder &b, Value thread, ValueRange operands) {
        auto at = [&](size_t operand) {
          return b.advance(operands[operand], element, thread);
        };
        Value x = b.load(at(1), element, thread, 1),
              y = b.load(at(2), element, thread, 1);
        Value combined = arith::getReductionOp(
            getKind(static_cast<Reduction>(exchange.getReduction()), element),
            b, b.getLoc(), x, y);
        b.store(combined, at(0), thread);
      });
}
