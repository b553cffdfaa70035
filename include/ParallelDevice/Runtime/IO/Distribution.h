//===- Distribution.h - Host values to and from a call --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_RUNTIME_IO_DISTRIBUTION_H
#define PARALLELDEVICE_RUNTIME_IO_DISTRIBUTION_H

#include "ParallelDevice/Runtime/Execution/Executable.h"

namespace pd::runtime {

/// The type that a host value must have to become `component` of `parameter`.
const TensorSpec &getHostType(const pdx::Parameter &parameter,
                              size_t component);

/// Puts an argument of `executable` on its devices. A `Global` value is cut
/// into its pieces. A `PerDevice` argument takes a value for each component, or
/// one for all.
Result<ParallelTensor> distribute(const Executable &executable, size_t argument,
                                  std::span<const HostTensor> values);

/// The same for `parameter`, which messages call argument `argument`.
Result<ParallelTensor> distribute(const pdx::Parameter &parameter,
                                  size_t argument,
                                  std::span<const DeviceRef> devices,
                                  std::span<const HostView> values);

/// The static type of the `Global` value that has these pieces.
Result<TensorSpec> getWholeType(const pdx::Parameter &parameter,
                                std::span<const Tensor> pieces);

/// Joins the pieces of a `Global` value. It copies nothing if one is the whole.
Result<HostView> assemble(const pdx::Parameter &parameter,
                          std::span<const Tensor> pieces);

/// The reverse of `distribute`, for an argument or a result: a value for each
/// component if it is `PerDevice`, and else the one whole value.
Result<std::vector<HostTensor>> collect(const pdx::Parameter &parameter,
                                        const ParallelTensor &value);

} // namespace pd::runtime

#endif // PARALLELDEVICE_RUNTIME_IO_DISTRIBUTION_H
