//===- Tensor.h - Tensors on devices --------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_RUNTIME_CORE_TENSOR_H
#define PARALLELDEVICE_RUNTIME_CORE_TENSOR_H

#include "ParallelDevice/Runtime/Core/Device.h"
#include "ParallelDevice/Support/HostTensor.h"

#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace pd::runtime {

/// A handle on dense storage on one device. Copies share the storage, so all of
/// them see what a call writes to a variable.
class Tensor {
public:
  /// The contents are undefined.
  static Result<Tensor> allocate(DeviceRef device, TensorSpec type);

  /// Takes over `data`, which `device` allocated with a size of `capacity`.
  static Tensor adopt(DeviceRef device, TensorSpec type, void *data,
                      size_t capacity);

  /// Uses memory that `device` can address, and that `owner` keeps alive.
  static Tensor borrow(DeviceRef device, TensorSpec type, void *data,
                       std::shared_ptr<const void> owner);

  static Result<Tensor> fromHost(DeviceRef device, const HostView &value);
  Result<HostTensor> toHost() const;

  /// Copies only if the memory is not the host's.
  Result<HostView> view() const;

  /// Gives new storage, also on the same device.
  Result<Tensor> copyTo(DeviceRef device) const;

  /// `source` has this type.
  Status overwrite(const Tensor &source) const;

  /// The same storage as a tensor of `device`, if both devices use the host's
  /// memory.
  std::optional<Tensor> shareWith(DeviceRef device) const;

  /// The same storage if `device` can use it, and else a copy.
  Result<Tensor> shareOrCopy(const DeviceRef &device) const;

  /// Whether its memory is another's, and so must not be written.
  bool isBorrowed() const;
  /// Whether this handle is all that can reach its memory.
  bool isSole() const;
  /// Gives all copies of this handle the memory of `other`, which is new and
  /// has this type and device.
  void replaceMemory(const Tensor &other) const;

  /// Tensors of one version have the same contents. Borrowed memory may change
  /// at any time, so until it is frozen each answer is a new one.
  uint64_t getVersion() const;
  /// To be called when the contents change.
  void renewVersion() const;
  /// Promises that nobody else writes to the memory that `tensors` borrow.
  static void freeze(std::span<const Tensor> tensors);

  const DeviceRef &getDevice() const;
  const TensorSpec &getType() const;
  /// An address on the device.
  void *getData() const;
  size_t getByteSize() const { return *getType().getByteSize(); }
  /// The same for a tensor and those that `shareWith` gives.
  const void *getStorageIdentity() const;

private:
  struct Storage;
  explicit Tensor(std::shared_ptr<Storage> storage);

  std::shared_ptr<Storage> storage;
};

/// One tensor for each entry of a list of devices. They have one element type
/// and any shapes, and a device may appear twice. Every argument and result of
/// a call is one of these.
class ParallelTensor {
public:
  /// A single component.
  ParallelTensor(Tensor tensor) : components{std::move(tensor)} {}

  /// The caller has checked that there are some, of one element type.
  explicit ParallelTensor(std::vector<Tensor> components)
      : components(std::move(components)) {}

  /// Shares the storage of a tensor that is already on its device, and copies
  /// the others there.
  static Result<ParallelTensor> pack(std::span<const DeviceRef> devices,
                                     std::span<const Tensor> tensors);

  /// Every component gets storage of its own, so the result can be a variable.
  static Result<ParallelTensor> broadcast(std::span<const DeviceRef> devices,
                                          const Tensor &tensor);

  const std::vector<Tensor> &unpack() const { return components; }
  std::vector<Tensor> take() && { return std::move(components); }

private:
  friend class Call;
  ParallelTensor() = default;

  std::vector<Tensor> components;
};

} // namespace pd::runtime

#endif // PARALLELDEVICE_RUNTIME_CORE_TENSOR_H
