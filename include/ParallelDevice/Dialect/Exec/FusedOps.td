//===- FusedOps.td - Contractions and attention ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_DIALECT_EXEC_FUSEDOPS_TD
#define PARALLELDEVICE_DIALECT_EXEC_FUSEDOPS_TD

include "ParallelDevice/Dialect/Exec/FusedOpInterface.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"

class Exec_FusedOp<string mnemonic, dag attributes, list<string> formulas>
    : Exec_Op<mnemonic, [Exec_FusedOpInterface, RecursiveMemoryEffects,
                         DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let arguments = !con((ins Variadic<AnyShaped>:$inputs, AnyShaped:$output,
                            AffineMapArrayAttr:$indexing_maps), attributes);
  let results = (outs Optional<AnyRankedTensor>:$result);
  let regions = !dag(region, !listsplat(MaxSizedRegion<1>, !size(formulas)), formulas);
  let assemblyFormat = [{
    attr-dict `ins` `(` $inputs `:` type($inputs) `)`
    `outs` `(` $output `:` type($output) `)`
  }] # !interleave(!foreach(name, formulas, "(`" # name # "` $" # name # "^)?"), " ")
     # "(`->` type($result)^)?";
  let extraClassDeclaration = [{
    MutableOperandRange getDpsInitsMutable() { return getOutputMutable(); }
    ArrayRef<int64_t> getShape(OpOperand *operand) {
      return cast<ShapedType>(operand->get().getType()).getShape();
    }
  }];
  let hasFolder = 1;
  let hasVerifier = 1;
}

def Exec_ContractOp : Exec_FusedOp<"contract",
    (ins TypeAttr:$accumulator, I64Attr:$column,
         UnitAttr:$lhs_unsigned, UnitAttr:$rhs_unsigned,
         DefaultValuedAttr<I64Attr, "0">:$panel,
         DefaultValuedAttr<I64Attr, "1">:$group, UnitAttr:$nibbles),
    ["decode", "epilogue"]> {
  let summary = "A matmul or a convolution";
  let description = [{
    It sums the products of its first two inputs in the `accumulator` type,
    over the loops that the output lacks. `column` is a loop that indexes the
    right side and the output, but not the left side. Vectors lie along it.

    The left side's type selects the instruction. If it is narrower than the
    accumulator, one instruction adds as many products as fit the accumulator's
    width, and those are neighbours along the last loop. The right side is
    widened to that type as it is read, after `decode` if there is one.

    With a `panel`, the right side is *packed*: it consists of panels of that
    many columns, in which `group` neighbours along the last loop stay together.
    With `nibbles`, a byte holds a column of the panel's first half in its low
    four bits, and that of the second half in the others.
  }];
}

def Exec_AttentionOp : Exec_FusedOp<"attention",
    (ins I64Attr:$query, I64Attr:$key, I64Attr:$depth, I64Attr:$column),
    ["score", "probability", "epilogue"]> {
  let summary = "`softmax(q @ k) @ v` in f32, without storing the scores";
  let description = [{
    The first three inputs are the queries, the keys and the values. The
    attributes name loops: `depth` is the sum of the first matmul, `key` that of
    the softmax and of the second, and `column` runs along a value.

    `score` applies before the softmax, and `probability` after it. The latter
    must be linear in its value, because the kernel divides by the softmax's sum
    last.
  }];
}

def Exec_YieldOp : Exec_Op<"yield", [Pure, ReturnLike, Terminator,
                                     ParentOneOf<["ContractOp", "AttentionOp"]>]> {
  let summary = "The result of a formula";
  let arguments = (ins AnyType:$value);
  let assemblyFormat = "$value attr-dict `:` type($value)";
}

def Exec_IndexOp : Exec_Op<"index", [Pure, ParentOneOf<["ContractOp", "AttentionOp"]>]> {
  let summary = "In a formula, the position along a loop";
  let arguments = (ins I64Attr:$dim);
  let results = (outs Index:$result);
  let assemblyFormat = "$dim attr-dict";
}

#endif // PARALLELDEVICE_DIALECT_EXEC_FUSEDOPS_TD
