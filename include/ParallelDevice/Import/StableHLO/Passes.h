//===- Passes.h - The front end for StableHLO and Shardy ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_IMPORT_STABLEHLO_PASSES_H
#define PARALLELDEVICE_IMPORT_STABLEHLO_PASSES_H

#include "mlir/Bytecode/BytecodeImplementation.h"
#include "mlir/Pass/Pass.h"

namespace mlir::pdev {

/// On the module, after an import for PJRT: fields of `pd::PjrtReply`.
inline constexpr llvm::StringLiteral aliasesAttrName = "pjrt.aliases",
                                     emptyArgumentsAttrName =
                                         "pjrt.empty_arguments",
                                     memoryKindsAttrName = "pjrt.memory_kinds";

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "ParallelDevice/Import/StableHLO/Passes.h.inc"

/// Lets the parser read `stablehlo`, `chlo` and `sdy`, and portable bytecode.
void registerStablehloDialects(DialectRegistry &registry);

/// Takes the bytecode out of what `jax.export.Exported.serialize` gives. Gives
/// a message if the source is bytecode of a version that we cannot read.
std::optional<std::string> unwrapPortableArtifact(std::string &source);

/// The operands of Shardy's ops keep their builtin types in portable bytecode,
/// and MLIR has numbered the small floats since our version. Null for any other
/// type.
Type readNewerBuiltinType(DialectBytecodeReader &reader);

/// Prints a Markdown table of the supported ops.
void printStablehloOps(raw_ostream &stream);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_IMPORT_STABLEHLO_PASSES_H
