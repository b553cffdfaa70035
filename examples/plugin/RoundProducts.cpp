//===- RoundProducts.cpp - A pass for EXAMPLE devices ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Like many accelerators, these multiply with the precision of bf16.
//
//===----------------------------------------------------------------------===//

#include <ParallelDevice/Compiler/Plugin.h>
#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/IR/TypeUtilities.h>
#include <mlir/Pass/Pass.h>

using namespace mlir;

static Value roundToBF16(OpBuilder &builder, Value value) {
  Type narrow = builder.getBF16Type();
  if (auto shaped = dyn_cast<ShapedType>(value.getType()))
    narrow = shaped.clone(narrow);
  Value rounded =
      arith::TruncFOp::create(builder, value.getLoc(), narrow, value);
  return arith::ExtFOp::create(builder, value.getLoc(), value.getType(),
                               rounded);
}

namespace {
struct RoundProducts : PassWrapper<RoundProducts, OperationPass<>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(RoundProducts)

  void runOnOperation() override {
    getOperation()->walk([](arith::MulFOp product) {
      if (!getElementTypeOrSelf(product.getType()).isF32())
        return;
      OpBuilder builder(product);
      for (OpOperand &factor : product->getOpOperands())
        factor.set(roundToBF16(builder, factor.get()));
    });
  }
};
} // namespace

const pdev::CompilerPluginInfo pdevCompilerPlugin = {
    PDEV_COMPILER_PLUGIN_ABI_VERSION, LLVM_VERSION_MAJOR,
    [](pdev::DevicePassRegistry &registry) {
      registry.addPasses("EXAMPLE", [](OpPassManager &passes) {
        passes.addPass(std::make_unique<RoundProducts>());
      });
    }};
