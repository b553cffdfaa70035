//===- HostCall.cpp - Calls from a program to its process -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Execution/HostCall.h"

using namespace pd;
using namespace pd::runtime;

Status runtime::callHost(const HostFunction &function, Device &device,
                         int64_t id,
                         std::span<const pdev_buffer_t *const> tensors,
                         size_t inputCount) {
  if (!function)
    return Error{ErrorCode::Unsupported,
                 "a callback runs only in a call on JAX's pdev platform; leave "
                 "it out to verify or export the function"};
  // A check that is still queued on the device may fail yet.
  Status status = device.synchronize();
  std::vector<void *> addresses;
  std::vector<HostTensor> copies(device.usesHostMemory() ? 0 : tensors.size());
  for (size_t i = 0; i < tensors.size(); ++i) {
    const pdev_buffer_t &tensor = *tensors[i];
    if (copies.empty()) {
      addresses.push_back(tensor.data);
      continue;
    }
    copies[i] =
        HostTensor::zeros({static_cast<ElementType>(tensor.element_type),
                           {tensor.dims, tensor.dims + tensor.rank}});
    addresses.push_back(copies[i].bytes.data());
    if (status && i < inputCount)
      status =
          device.copyOut(addresses[i], tensor.data, copies[i].bytes.size());
  }
  if (status)
    status = device.synchronize();
  if (status)
    status = function(id, addresses);
  for (size_t i = inputCount; status && i < copies.size(); ++i)
    status =
        device.copyIn(tensors[i]->data, addresses[i], copies[i].bytes.size());
  return status ? device.synchronize() : status;
}
