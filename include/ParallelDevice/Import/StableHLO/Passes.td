//===- Passes.td - The front end for StableHLO and Shardy -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_IMPORT_STABLEHLO_PASSES_TD
#define PARALLELDEVICE_IMPORT_STABLEHLO_PASSES_TD

include "mlir/Pass/PassBase.td"

def ReadStablehloPass : Pass<"pdev-read-stablehlo", "::mlir::ModuleOp"> {
  let summary = "Bring StableHLO's text and bytecode into one form";
  let description = [{
    The versioned ops of portable bytecode get their usual names. Attributes
    that are structures, such as dimension numbers, become one attribute for
    each field. Each op's location becomes its name and the user's line of
    Python. If a module has a `main`, its other functions become private.

    ```mlir
    // Before --pdev-read-stablehlo
    func.func @main(%x: tensor<4xf32>) -> tensor<f32> {
      %r = stablehlo.dot_general %x, %x, contracting_dims = [0] x [0]
          : (tensor<4xf32>, tensor<4xf32>) -> tensor<f32>
      return %r : tensor<f32>
    }
    ```

    ```mlir
    // After
    %r = "stablehlo.dot_general"(%x, %x)
        {lhs_contracting_dimensions = [0], rhs_contracting_dimensions = [0]}
    ```
  }];
  let dependentDialects = ["::mlir::func::FuncDialect"];
}

def ImportStablehloPass : Pass<"pdev-import-stablehlo", "::mlir::ModuleOp"> {
  let summary = "Lower StableHLO to linalg, and Shardy to layouts";
  let description = [{
    Each public function is rebuilt for the types of its inputs, with its calls
    inlined. Meshes, shardings and manual computations become their
    counterparts in the `pdev` dialect.

    ```mlir
    // Before --pdev-read-stablehlo --pdev-import-stablehlo
    sdy.mesh @m = <["x"=2]>
    func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
      %y = sdy.sharding_constraint %x <@m, [{"x"} ]> : tensor<4xf32>
      %r = stablehlo.tanh %y : tensor<4xf32>
      return %r : tensor<4xf32>
    }
    ```

    ```mlir
    // After
    pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
    ...
    %y = pdev.constrain %x to <[[x]]> on @m : tensor<4xf32>
    ...
    %t = math.tanh %in : f32
    ```
  }];
  let dependentDialects = [
    "::mlir::affine::AffineDialect", "::mlir::arith::ArithDialect",
    "::mlir::linalg::LinalgDialect", "::mlir::math::MathDialect",
    "::mlir::pdev::PdevDialect", "::mlir::scf::SCFDialect",
    "::mlir::tensor::TensorDialect"];
  let options = [
    ListOption<"devices", "devices", "std::string", "The devices, by their ids">,
    Option<"replacesMesh", "replaces-mesh", "bool", "false",
           "The program will not run on its own mesh, so that may be larger">,
    Option<"isForPjrt", "pjrt", "bool", "false",
           "Turn donated arguments into variables, and put every tensor on all devices">,
    ListOption<"wholeResults", "whole-results", "unsigned", "The results that are not to be split">,
  ];
}

#endif // PARALLELDEVICE_IMPORT_STABLEHLO_PASSES_TD
