//===- Fingerprint.h - What tells one program from another ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_COMPILER_FINGERPRINT_H
#define PARALLELDEVICE_LIB_COMPILER_FINGERPRINT_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::pdev {

/// A hash of the ops of the public function, and of those that it calls, before
/// import. It leaves out what may change while a training goes on: locations,
/// names, shapes, devices, meshes, layouts and initial values.
///
/// Checkpoints hold it, so a later release must compute the same.
std::string getFingerprint(ModuleOp module);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_COMPILER_FINGERPRINT_H
