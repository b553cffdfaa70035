//===- Dialect.td - The pdev dialect --------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_DIALECT_DIALECT_TD
#define PARALLELDEVICE_DIALECT_DIALECT_TD

include "mlir/IR/OpBase.td"

def Pdev_Dialect : Dialect {
  let name = "pdev";
  let cppNamespace = "::mlir::pdev";
  let summary = "Tensors and computations on a mesh of devices";
  let description = [{
    A plain tensor lives on one device, and a parallel tensor has a component on
    each device of a mesh. Getting on and off a mesh is always explicit.

    Ops of any dialect may carry these attributes. They are requests, which
    `pdev-replicate-ops` and `pdev-place` turn into regions; run those passes
    before canonicalization, which drops attributes.

    | Attribute | On | Meaning |
    | --- | --- | --- |
    | `pdev.device = "CPU:1"` | op, argument, result | It runs or lives on that device. |
    | `pdev.device = @mesh` | op | It runs on every device of the mesh. |
    | `pdev.devices = ["CPU:0", ...]` | module | The devices that the program may use. |
    | `pdev.initial = dense<...>` | trailing argument | Its value, which the executable holds; it takes no input. |
    | `pdev.input = [types]` | argument | The actual type: one, or one per device. |
    | `pdev.mesh = @mesh` | function | It is to be partitioned over the mesh. |
    | `pdev.layout = #pdev.layout<...>` | argument, result | Its layout on that mesh. Only with this can a result be partial. |
    | `pdev.layouts = [...]` | op | While it is partitioned: the layouts of its results, then of the first arguments of an `scf.while`. |
    | `pdev.microbatches = 8` | function, loop | Its batch is to run in this many pieces, or it runs some of them. |
    | `pdev.batch` | argument | Its first dimension is the batch. |
    | `pdev.stages = [@s0, @s1]` | function | The mesh of each stage of its pipeline. |
    | `pdev.stage = 1` | argument, mesh | The stage that it belongs to. |
    | `pdev.layers = array<i64: ...>` | mesh | The arguments that are the weights of its stage's layers, in their order. |
    | `pdev.cause = "..."` | constraint, collective | Why the partitioner added it. |
    | `pdev.bytes = 64` | `pdev.fetch` | The most that a device takes from others. |
    | `pdev.replicas = array<i64: ...>` | function | The mesh positions that run this variant of the entry function. |

    Constraints are numbered. The verifier and its tests use the same numbers.
  }];
  let dependentDialects = ["::mlir::tensor::TensorDialect"];
  let useDefaultTypePrinterParser = 1;
  let useDefaultAttributePrinterParser = 1;
  let hasCanonicalizer = 1;
  let hasOperationAttrVerify = 1;
  let hasRegionArgAttrVerify = 1;
  let hasRegionResultAttrVerify = 1;
  let extraClassDeclaration = [{
    static constexpr ::llvm::StringLiteral deviceAttrName = "pdev.device";
    static constexpr ::llvm::StringLiteral devicesAttrName = "pdev.devices";
    static constexpr ::llvm::StringLiteral initialAttrName = "pdev.initial";
    static constexpr ::llvm::StringLiteral inputAttrName = "pdev.input";
    static constexpr ::llvm::StringLiteral meshAttrName = "pdev.mesh";
    static constexpr ::llvm::StringLiteral layoutAttrName = "pdev.layout";
    static constexpr ::llvm::StringLiteral layoutsAttrName = "pdev.layouts";
    static constexpr ::llvm::StringLiteral microbatchesAttrName = "pdev.microbatches";
    static constexpr ::llvm::StringLiteral batchAttrName = "pdev.batch";
    static constexpr ::llvm::StringLiteral stagesAttrName = "pdev.stages";
    static constexpr ::llvm::StringLiteral stageAttrName = "pdev.stage";
    static constexpr ::llvm::StringLiteral layersAttrName = "pdev.layers";
    static constexpr ::llvm::StringLiteral causeAttrName = "pdev.cause";
    static constexpr ::llvm::StringLiteral bytesAttrName = "pdev.bytes";
    static constexpr ::llvm::StringLiteral replicasAttrName = "pdev.replicas";

  private:
    void registerTypesAndAttributes();
  }];
}

class Pdev_Op<string mnemonic, list<Trait> traits = []>
    : Op<Pdev_Dialect, mnemonic, traits>;

def Pdev_DeviceNameAttr : StringBasedAttr<
    CPred<"::llvm::isa<::mlir::StringAttr>($_self)">, "device name">;

#endif // PARALLELDEVICE_DIALECT_DIALECT_TD
