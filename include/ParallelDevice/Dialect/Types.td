//===- Types.td - Types and attributes of pdev ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_DIALECT_TYPES_TD
#define PARALLELDEVICE_DIALECT_TYPES_TD

include "ParallelDevice/Dialect/Dialect.td"
include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"

def Pdev_Reduction : I32EnumAttr<"Reduction", "how values combine", [
    I32EnumAttrCase<"Sum", 0, "sum">,
    I32EnumAttrCase<"Prod", 1, "prod">,
    I32EnumAttrCase<"Min", 2, "min">,
    I32EnumAttrCase<"Max", 3, "max">,
    I32EnumAttrCase<"UMin", 4, "umin">,
    I32EnumAttrCase<"UMax", 5, "umax">]> {
  let cppNamespace = "::mlir::pdev";
}

def Pdev_ReshardStep : I32EnumAttr<"ReshardStep", "one step between layouts", [
    I32EnumAttrCase<"Slice", 0, "slice">,
    I32EnumAttrCase<"AllReduce", 1, "all_reduce">,
    I32EnumAttrCase<"ReduceScatter", 2, "reduce_scatter">,
    I32EnumAttrCase<"AllGather", 3, "all_gather">,
    I32EnumAttrCase<"AllToAll", 4, "all_to_all">,
    I32EnumAttrCase<"Permute", 5, "permute">,
    I32EnumAttrCase<"Fetch", 6, "fetch">,
    I32EnumAttrCase<"KeepFirst", 7, "keep_first">]> {
  let cppNamespace = "::mlir::pdev";
}

def Pdev_SplitAttr : AttrDef<Pdev_Dialect, "Split"> {
  let mnemonic = "split";
  let summary = "How one dimension is split over mesh axes";
  let description = [{
    `n` blocks over `k` pieces give the first `n mod k` pieces one block more,
    and pieces may be empty. A block is one element unless `block` says
    otherwise. Several axes split in turn, the first one first.

    | Dimension | Split | Mesh | Pieces |
    | --- | --- | --- | --- |
    | 7 | `[x]` | `x = 3` | 3, 2, 2 |
    | 24 | `[x] block 6` | `x = 3` | 12, 6, 6 |
    | 6 | `[x, y]` | `x = 2, y = 2` | 2, 1, 2, 1 |
  }];
  let parameters = (ins ArrayRefParameter<"::mlir::StringAttr">:$axes,
                        "int64_t":$block);
  let hasCustomAssemblyFormat = 1;
}

def Pdev_LayoutAttr : AttrDef<Pdev_Dialect, "Layout"> {
  let mnemonic = "layout";
  let summary = "How a plain tensor is to be spread over a mesh";
  let description = [{
    The splits and partial axes of a `!pdev.tensor`, for a value whose type
    cannot hold them yet. `[]` is whole, at any rank.

    ```mlir
    #pdev.layout<[[data], []]>
    #pdev.layout<[], partial sum [model]>
    ```
  }];
  let parameters = (ins ArrayRefParameter<"SplitAttr">:$splits,
                        "Reduction":$partialReduction,
                        ArrayRefParameter<"::mlir::StringAttr">:$partialAxes);
  let builders = [
    AttrBuilder<(ins "::llvm::ArrayRef<SplitAttr>":$splits), [{
      return $_get($_ctxt, splits, Reduction::Sum,
                   ::llvm::ArrayRef<::mlir::StringAttr>());
    }]>];
  let hasCustomAssemblyFormat = 1;
}

def Pdev_ParallelTensorType : TypeDef<Pdev_Dialect, "ParallelTensor"> {
  let mnemonic = "tensor";
  let summary = "A tensor with a component on each device of a mesh";
  let description = [{
    Each axis of the mesh is in one of four states. Along an axis that the type
    does not name, all devices hold the same value.

    ```mlir
    // Replicated.
    !pdev.tensor<8x128xf32, @m>
    // One global tensor whose rows are split over `data`.
    !pdev.tensor<8x128xf32, @m, split [[data], []]>
    // The value is the sum of the components along `model`.
    !pdev.tensor<8x128xf32, @m, partial sum [model]>
    // Unrelated values, as in TensorFlow's parallel tensor.
    !pdev.tensor<?x128xf32, @m, varying [data]>
    // The same, with the shape on each device.
    !pdev.tensor<?x128xf32, @m, varying [data], components [5x128, 0x128]>
    ```

    Components of different ranks have the shape `*`; `scalar` is a component
    of rank 0.

    Constraints:
    - C1: no axis is named twice.
    - C2: `split` has an entry per dimension. A split dimension is static, and
      a multiple of its block.
    - C3: only a type that is varying and not split lists components, and each
      fits the shape.
    - C4: every axis belongs to the mesh, and there is a component per device.
  }];
  let parameters = (ins
    "::mlir::TensorType":$globalType,
    "::mlir::FlatSymbolRefAttr":$mesh,
    ArrayRefParameter<"SplitAttr", "empty if no dimension is split">:$splits,
    "Reduction":$partialReduction,
    ArrayRefParameter<"::mlir::StringAttr", "sorted">:$partialAxes,
    ArrayRefParameter<"::mlir::StringAttr", "sorted">:$varyingAxes,
    ArrayRefParameter<"::mlir::RankedTensorType">:$components);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    static ParallelTensorType getReplicated(::mlir::TensorType type,
                                            ::mlir::FlatSymbolRefAttr mesh);

    /// The same layout of another tensor.
    ParallelTensorType withGlobalType(::mlir::TensorType type) const;

    ::mlir::Type getElementType() const {
      return getGlobalType().getElementType();
    }
    /// Whether the components are copies or pieces of one tensor.
    bool isGlobal() const {
      return getPartialAxes().empty() && getVaryingAxes().empty();
    }
    bool isReplicated() const { return isGlobal() && getSplits().empty(); }
  }];
}

def Pdev_AnyTensor : AnyTypeOf<[AnyTensor, Pdev_ParallelTensorType]>;

def Pdev_VariableType : TypeDef<Pdev_Dialect, "Variable"> {
  let mnemonic = "variable";
  let summary = "Storage that stays on its devices between calls";
  let description = [{
    ```mlir
    !pdev.variable<tensor<4xf32>>
    !pdev.variable<!pdev.tensor<4xf32, @m, varying [data]>>
    ```

    Variables enter a program as arguments, and two of them never share
    storage.
  }];
  let parameters = (ins Pdev_AnyTensor:$valueType);
  let assemblyFormat = "`<` $valueType `>`";
}

def Pdev_TensorOrVariable
    : AnyTypeOf<[AnyTensor, Pdev_ParallelTensorType, Pdev_VariableType]>;

#endif // PARALLELDEVICE_DIALECT_TYPES_TD
