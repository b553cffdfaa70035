//===- Globals.h - Constants that the runtime reads -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_CODEGEN_CPU_GLOBALS_H
#define PARALLELDEVICE_LIB_CODEGEN_CPU_GLOBALS_H

#include "ParallelDevice/Dialect/Exec/ExecOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::pdev {

/// The constant data of a module's programs. Each method gives an address.
class Globals {
public:
  explicit Globals(ModuleOp module) : module(module) {}

  Value getString(ImplicitLocOpBuilder &b, StringRef text);
  Value getLocation(ImplicitLocOpBuilder &b);
  /// A `pdev_exchange_t`.
  Value getExchange(ImplicitLocOpBuilder &b, exec::ExchangeOp op);
  /// A `pdev_kernel_t`.
  Value getKernel(ImplicitLocOpBuilder &b, exec::LaunchOp op);
  /// A `pdev_gpu_kernel_t`.
  Value getGpuKernel(ImplicitLocOpBuilder &b, exec::GpuCallOp op,
                     int32_t operandCount);

private:
  /// What a trace calls a kernel.
  Value getLabel(ImplicitLocOpBuilder &b, StringRef kind);
  Value getIntegers(ImplicitLocOpBuilder &b, ArrayRef<int64_t> values);
  Value getAddress(ImplicitLocOpBuilder &b, Type type, Attribute value);
  Value
  getStruct(ImplicitLocOpBuilder &user,
            function_ref<SmallVector<Value>(ImplicitLocOpBuilder &)> getFields);
  LLVM::GlobalOp create(Type type, Attribute value);

  ModuleOp module;
  DenseMap<Attribute, LLVM::GlobalOp> known;
  unsigned count = 0;
};

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_CODEGEN_CPU_GLOBALS_H
