//===- Passes.h - The front end for StableHLO and Shardy ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_IMPORT_STABLEHLO_PASSES_H
#define PARALLELDEVICE_IMPORT_STABLEHLO_PASSES_H

#include "mlir/Pass/Pass.h"

namespace mlir::pdev {

/// On the module, after an import for PJRT: `pd::PjrtReply::aliases`.
inline constexpr llvm::StringLiteral aliasesAttrName = "pjrt.aliases";

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "ParallelDevice/Import/StableHLO/Passes.h.inc"

/// Lets the parser read `stablehlo`, `chlo` and `sdy`, and portable bytecode.
void registerStablehloDialects(DialectRegistry &registry);

/// Takes the bytecode out of what `jax.export.Exported.serialize` gives. Gives
/// a message if the source is bytecode of a version that we cannot read.
std::optional<std::string> unwrapPortableArtifact(std::string &source);

/// Prints a Markdown table of the supported ops.
void printStablehloOps(raw_ostream &stream);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_IMPORT_STABLEHLO_PASSES_H
