//===- Differences.h - The elements in which two tensors differ -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_COMPILE_DIFFERENCES_H
#define PARALLELDEVICE_LIB_RUNTIME_COMPILE_DIFFERENCES_H

#include "ParallelDevice/Support/HostTensor.h"

namespace pd::runtime {

/// Where a tensor differs from the expected one, as far as rounding has not
/// explained it. Both must outlive this.
class Differences {
public:
  /// A float's last place does not count.
  Differences(const HostTensor &actual, const HostTensor &expected);

  /// Drops each element that other roundings have moved, in `noisy`, by at
  /// least a quarter of its difference.
  void explain(const HostTensor &noisy);

  bool empty() const { return !hasOtherType && indices.empty(); }
  /// The first one, as in `2 for 3 at [0, 1]`.
  std::string describe() const;

private:
  const HostTensor *actual, *expected;
  bool hasOtherType;
  std::vector<size_t> indices;
};

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_COMPILE_DIFFERENCES_H
