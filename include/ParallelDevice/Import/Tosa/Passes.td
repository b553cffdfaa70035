//===- Passes.td - The TOSA front end -------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_IMPORT_TOSA_PASSES_TD
#define PARALLELDEVICE_IMPORT_TOSA_PASSES_TD

include "mlir/Pass/PassBase.td"

def ImportTosaPass : Pass<"pdev-import-tosa", "::mlir::ModuleOp"> {
  let summary = "Lower TOSA to linalg by upstream's conversions";
  let description = [{
    A module without TOSA ops is left alone.

    ```mlir
    // Before --pdev-import-tosa
    func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
      %y = tosa.exp %x : (tensor<4xf32>) -> tensor<4xf32>
      return %y : tensor<4xf32>
    }
    ```

    ```mlir
    // After
    func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
      %empty = tensor.empty() : tensor<4xf32>
      %y = linalg.generic ... ins(%x : tensor<4xf32>) outs(%empty : tensor<4xf32>) {
      ^bb0(%in: f32, %out: f32):
        %e = math.exp %in : f32
        linalg.yield %e : f32
      } -> tensor<4xf32>
      return %y : tensor<4xf32>
    }
    ```
  }];
}

#endif // PARALLELDEVICE_IMPORT_TOSA_PASSES_TD
