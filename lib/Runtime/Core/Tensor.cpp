//===- Tensor.cpp - Tensors on devices ------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Runtime/Core/Tensor.h"

#include "Core/OutOfMemory.h"
#include "ParallelDevice/Runtime/Cluster/Transfers.h"
#include "ParallelDevice/Support/Strings.h"
#include <atomic>
#include <map>

using namespace pd;
using namespace pd::runtime;

struct Tensor::Storage {
  Storage(DeviceRef device, TensorSpec type, void *data, size_t capacity)
      : device(std::move(device)), type(std::move(type)), data(data),
        capacity(capacity) {}
  Storage(const Storage &) = delete;
  Storage &operator=(const Storage &) = delete;
  ~Storage() {
    if (!owner)
      device->deallocate(data, capacity);
  }

  DeviceRef device;
  TensorSpec type;
  void *data;
  size_t capacity;
  /// Set if the memory is borrowed.
  std::shared_ptr<const void> owner;
  /// 0 until someone asks for it.
  std::atomic<uint64_t> version = 0;
  std::atomic<bool> isVolatile = false;
};

Tensor::Tensor(std::shared_ptr<Storage> storage)
    : storage(std::move(storage)) {}

const DeviceRef &Tensor::getDevice() const { return storage->device; }
const TensorSpec &Tensor::getType() const { return storage->type; }
void *Tensor::getData() const { return storage->data; }

const void *Tensor::getStorageIdentity() const {
  return storage->owner ? storage->owner.get() : storage.get();
}

bool Tensor::isBorrowed() const { return storage->owner != nullptr; }

bool Tensor::isSole() const {
  // Dropping a copy orders this thread after the users of handles that are
  // gone.
  bool isOnly = std::shared_ptr(storage).use_count() == 2;
  return isOnly && !isBorrowed();
}

void Tensor::replaceMemory(const Tensor &other) const {
  std::swap(storage->data, other.storage->data);
  std::swap(storage->capacity, other.storage->capacity);
  std::swap(storage->owner, other.storage->owner);
  storage->version = other.storage->version.exchange(0);
  storage->isVolatile = other.storage->isVolatile.exchange(storage->isVolatile);
}

uint64_t Tensor::getVersion() const {
  static std::atomic<uint64_t> last = 0;
  if (storage->isVolatile)
    return ++last;
  uint64_t version = storage->version;
  if (version == 0)
    storage->version.compare_exchange_strong(version, ++last);
  return storage->version;
}

void Tensor::renewVersion() const {
  // A store of the same value would still evict it from the workers' caches.
  if (storage->version != 0)
    storage->version = 0;
}

void Tensor::freeze(std::span<const Tensor> tensors) {
  std::map<std::pair<void *, size_t>, uint64_t> versions;
  for (const Tensor &tensor : tensors)
    if (tensor.storage->isVolatile.exchange(false))
      tensor.storage->version =
          versions
              .try_emplace({tensor.getData(), tensor.getByteSize()},
                           tensor.getVersion())
              .first->second;
}

Tensor Tensor::borrow(DeviceRef device, TensorSpec type, void *data,
                      std::shared_ptr<const void> owner) {
  auto storage =
      std::make_shared<Storage>(std::move(device), std::move(type), data, 0);
  storage->owner = std::move(owner);
  storage->isVolatile = true;
  return Tensor(std::move(storage));
}

Tensor Tensor::adopt(DeviceRef device, TensorSpec type, void *data,
                     size_t capacity) {
  return Tensor(std::make_shared<Storage>(std::move(device), std::move(type),
                                          data, capacity));
}

Result<Tensor> Tensor::allocate(DeviceRef device, TensorSpec type) {
  Result<size_t> size = type.getByteSize();
  if (!size)
    return size.error();
  Result<void *> data = device->allocate(*size);
  if (!data)
    return data.error();
  return adopt(std::move(device), std::move(type), *data, *size);
}

Result<Tensor> Tensor::fromHost(DeviceRef device, const HostView &value) {
  Result<size_t> size = value.type.getByteSize();
  if (size && *size != value.bytes.size())
    return invalidArgument(strCat("tensor<", value.type.str(), "> needs ",
                                  *size, " bytes, but got ",
                                  value.bytes.size()));
  Result<Tensor> tensor = allocate(std::move(device), value.type);
  if (!tensor)
    return tensor;
  if (Status status = tensor->getDevice()->copyIn(tensor->getData(),
                                                  value.bytes.data(), *size);
      !status)
    return status.error();
  return tensor;
}

Result<HostTensor> Tensor::toHost() const {
  return catchOutOfMemory([&]() -> Result<HostTensor> {
    HostTensor value = HostTensor::zeros(getType());
    if (Status status = getDevice()->copyOut(value.bytes.data(), getData(),
                                             value.bytes.size());
        !status)
      return status.error();
    return value;
  });
}

Result<Tensor> Tensor::copyTo(DeviceRef device) const {
  Result<Tensor> copy = allocate(std::move(device), getType());
  if (!copy)
    return copy;
  if (Status status = copy->overwrite(*this); !status)
    return status.error();
  return copy;
}

/// Whether other tasks take part in a copy.
static bool crossesTasks(const Device &from, const Device &to) {
  return from.getRank() && from.getRank() != to.getRank();
}

Status Tensor::overwrite(const Tensor &source) const {
  renewVersion();
  if (crossesTasks(*source.getDevice(), *getDevice()))
    return transfer(source, *this);
  if (getDevice()->isRemote())
    return {};
  return getDevice()->pack(getData(), *source.getDevice(), source.getData(),
                           getByteSize());
}

std::optional<Tensor> Tensor::shareWith(DeviceRef device) const {
  if (!device->usesHostMemory() || !getDevice()->usesHostMemory() ||
      crossesTasks(*getDevice(), *device))
    return std::nullopt;
  Tensor shared = borrow(std::move(device), getType(), getData(),
                         storage->owner ? storage->owner : storage);
  shared.storage->isVolatile = storage->isVolatile.load();
  shared.storage->version = getVersion();
  return shared;
}

Result<Tensor> Tensor::shareOrCopy(const DeviceRef &device) const {
  if (device == getDevice())
    return *this;
  if (std::optional<Tensor> shared = shareWith(device))
    return std::move(*shared);
  return copyTo(device);
}

Result<HostView> Tensor::view() const {
  if (getDevice()->usesHostMemory())
    return HostView(getType(),
                    {static_cast<const char *>(getData()), getByteSize()},
                    storage->owner ? storage->owner : storage);
  Result<HostTensor> copy = toHost();
  if (!copy)
    return copy.error();
  auto owner = std::make_shared<HostTensor>(std::move(*copy));
  return HostView(getType(), owner->bytes, owner);
}

static Error noDevices() {
  return invalidArgument("a parallel tensor needs at least one device");
}

Result<ParallelTensor> ParallelTensor::pack(std::span<const DeviceRef> devices,
                                            std::span<const Tensor> tensors) {
  if (devices.empty())
    return noDevices();
  if (tensors.size() != devices.size())
    return invalidArgument(strCat("cannot pack ",
                                  countOf(tensors.size(), "tensor"), " onto ",
                                  countOf(devices.size(), "device")));
  ParallelTensor packed;
  ElementType first = tensors[0].getType().elementType;
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (ElementType type = tensors[i].getType().elementType; type != first)
      return invalidArgument(strCat(
          "cannot pack tensors of different element types: tensor 0 has ",
          getName(first), ", and tensor ", i, " has ", getName(type)));
    Result<Tensor> component = tensors[i].getDevice() == devices[i]
                                   ? tensors[i]
                                   : tensors[i].copyTo(devices[i]);
    if (!component)
      return component.error();
    packed.components.push_back(std::move(*component));
  }
  return packed;
}

Result<ParallelTensor>
ParallelTensor::broadcast(std::span<const DeviceRef> devices,
                          const Tensor &tensor) {
  if (devices.empty())
    return noDevices();
  ParallelTensor copies;
  for (const DeviceRef &device : devices) {
    Result<Tensor> copy = tensor.copyTo(device);
    if (!copy)
      return copy.error();
    copies.components.push_back(std::move(*copy));
  }
  return copies;
}
