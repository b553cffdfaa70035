//===- DLPack.cpp - Tensors to and from other libraries -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Boundary.h"
#include "DLPackVersioned.h"
#include "Devices/GPU/GpuDevice.h"
#include "ParallelDevice/Support/GpuABI.h"

#include <array>

using namespace pd;
using namespace pd::capi;
using namespace pd::runtime;

/// By element type. DLPack 1.1 numbers the floats of 8 bits from 7 to 14, and
/// packs smaller types, which we do not.
static constexpr std::array<uint8_t, size_t(ElementType::F4E2M1FN)> typeCodes =
    {dlpack::boolCode,
     kDLInt,
     kDLInt,
     kDLInt,
     kDLInt,
     kDLUInt,
     kDLUInt,
     kDLUInt,
     kDLUInt,
     kDLFloat,
     kDLBfloat,
     kDLFloat,
     kDLFloat,
     kDLComplex,
     kDLComplex,
     10,
     12,
     11,
     13,
     8,
     7,
     9,
     14};

static DLDataType toDLPack(ElementType type) {
  if (static_cast<size_t>(type) >= typeCodes.size())
    throw Error{
        ErrorCode::Unsupported,
        strCat("DLPack has no type for ", getName(type), " in a byte each")};
  return {typeCodes[static_cast<size_t>(type)],
          static_cast<uint8_t>(8 * getByteWidth(type)), 1};
}

static ElementType fromDLPack(DLDataType given) {
  for (size_t number = 0; number < typeCodes.size(); ++number)
    if (DLDataType type = toDLPack(static_cast<ElementType>(number));
        type.code == given.code && type.bits == given.bits && given.lanes == 1)
      return static_cast<ElementType>(number);
  throw Error{ErrorCode::Unsupported,
              strCat("DLPack's type with code ", given.code, ", ", given.bits,
                     " bits and ", countOf(given.lanes, "lane"),
                     " is none that tensors can hold")};
}

/// The stride of a dimension of size 1 means nothing.
static bool isRowMajor(std::span<const int64_t> shape, const int64_t *strides) {
  int64_t expected = 1;
  for (size_t dim = shape.size(); strides && dim-- > 0; expected *= shape[dim])
    if (shape[dim] != 1 && strides[dim] != expected)
      return false;
  return true;
}

/// Copies the elements in row-major order, and returns the end of the copy.
static char *gather(char *to, const char *from, std::span<const int64_t> shape,
                    const int64_t *strides, int64_t width) {
  if (isRowMajor(shape, strides)) {
    int64_t bytes = width;
    for (int64_t size : shape)
      bytes *= size;
    return std::copy_n(from, bytes, to);
  }
  for (int64_t i = 0; i < shape[0]; ++i)
    to = gather(to, from + i * strides[0] * width, shape.subspan(1),
                strides + 1, width);
  return to;
}

/// Null for the host.
static const LogicalDevice *findHolder(const Context &context,
                                       const DLDevice &given) {
  // Later versions have more kinds of memory than the enumeration here.
  int32_t memory = 0;
  std::memcpy(&memory, &given.device_type, sizeof(memory));
  if (memory == kDLCPU || memory == kDLCUDAHost)
    return nullptr;
  if (memory != dlpackCuda && memory != dlpackSimulator)
    throw Error{ErrorCode::Unsupported,
                strCat("cannot import a tensor from DLPack's device type ",
                       memory, "; move it to the host first")};
  return take(
      context.findDevice({.type = memory == dlpackCuda ? "GPU" : "SIMGPU",
                          .index = given.device_id}));
}

/// Copies all that the strides reach to the host, and moves `data` there.
static std::shared_ptr<const void> fetch(Device &holder, const DLTensor &tensor,
                                         const TensorSpec &type,
                                         const char *&data) {
  int64_t width = getByteWidth(type.elementType), low = 0,
          high = tensor.strides ? width : *type.getByteSize();
  for (int dim = 0; tensor.strides && dim < tensor.ndim; ++dim)
    (tensor.strides[dim] < 0 ? low : high) +=
        (type.shape[dim] - 1) * tensor.strides[dim] * width;
  std::shared_ptr<char[]> copy(new char[high - low]);
  check(holder.copyOut(copy.get(), data + low, high - low));
  data = copy.get() - low;
  return copy;
}

static Result<Handle> importTensor(const pdev_device_t *target,
                                   const DLTensor &tensor,
                                   std::shared_ptr<const void> owner) {
  const LogicalDevice &device = useDevice(target);
  const LogicalDevice *holder = findHolder(Context(device), tensor.device);
  if (tensor.ndim < 0 || tensor.ndim > static_cast<int>(maxRank))
    reject("a tensor's rank is 0 to ", maxRank, ", but got ", tensor.ndim);
  std::span shape = use(tensor.shape, tensor.ndim, "the shape");
  TensorSpec type{fromDLPack(tensor.dtype), {shape.begin(), shape.end()}};
  size_t bytes = take(type.getByteSize()),
         width = getByteWidth(type.elementType);
  if (bytes == 0)
    return Handle::fromHost(device, {type, {}});

  const char *data = static_cast<const char *>(tensor.data);
  if (!data)
    reject("the data is NULL");
  data += tensor.byte_offset;
  auto isAlignedTo = [&](size_t size) {
    return reinterpret_cast<uintptr_t>(data) % size == 0;
  };
  bool isDense = isRowMajor(shape, tensor.strides);
  if (holder && isDense)
    return Handle(*holder, {Tensor::borrow(holder->leaves[0], type,
                                           const_cast<char *>(data), owner)})
        .moveTo(device, isAlignedTo(PDEV_GPU_ALIGNMENT)
                            ? Handle::Storage::Shared
                            : Handle::Storage::New);
  if (holder)
    owner = fetch(*holder->leaves[0], tensor, type, data);
  if (isDense)
    return Handle::fromHost(
        device, {type, {data, bytes}, isAlignedTo(width) ? owner : nullptr});
  std::shared_ptr<char[]> dense(new char[bytes]);
  gather(dense.get(), data, shape, tensor.strides, width);
  return Handle::fromHost(device, {type, {dense.get(), bytes}, dense});
}

template <typename Managed>
static pdev_status_t *importManaged(const pdev_device_t *device,
                                    Managed *managed, pdev_tensor_t **out) {
  auto destroy = [](Managed *self) {
    if (self->deleter)
      self->deleter(self);
  };
  std::unique_ptr<Managed, decltype(destroy)> owned(managed, destroy);
  return giveTensor(out, [&] {
    use(managed, "the managed tensor");
    if constexpr (std::is_same_v<Managed, DLManagedTensorVersioned>)
      if (managed->version.major != dlpack::majorVersion)
        throw Error{ErrorCode::Unsupported,
                    strCat("the tensor is of DLPack ", managed->version.major,
                           ", and this runtime reads DLPack ",
                           dlpack::majorVersion)};
    return importTensor(device, managed->dl_tensor, std::move(owned));
  });
}

pdev_status_t *pdev_tensor_from_dlpack(const pdev_device_t *device,
                                       DLManagedTensor *managed,
                                       pdev_tensor_t **out) {
  return importManaged(device, managed, out);
}

pdev_status_t *
pdev_tensor_from_dlpack_versioned(const pdev_device_t *device,
                                  DLManagedTensorVersioned *managed,
                                  pdev_tensor_t **out) {
  return importManaged(device, managed, out);
}

namespace {
template <typename Managed>
struct Export : Object {
  explicit Export(Tensor given)
      : value(std::move(given)), shape(value.getType().shape),
        strides(shape.size()) {
    const pdev_device_table_t &table = value.getDevice()->getTable();
    DLDevice device = {kDLCPU, table.dlpack_device_id};
    if (table.dlpack_device_type)
      std::memcpy(&device.device_type, &table.dlpack_device_type,
                  sizeof(int32_t));
    int64_t stride = 1;
    for (size_t dim = shape.size(); dim-- > 0;
         stride *= std::max<int64_t>(shape[dim], 1))
      strides[dim] = stride;
    managed.dl_tensor = {value.getData(),
                         device,
                         static_cast<int>(shape.size()),
                         toDLPack(value.getType().elementType),
                         shape.data(),
                         strides.data(),
                         0};
    managed.manager_ctx = this;
    managed.deleter = [](Managed *self) {
      release(static_cast<Export *>(self->manager_ctx));
    };
  }

  Tensor value;
  std::vector<int64_t> shape, strides;
  Managed managed = {.dl_tensor = {.device = {kDLCPU, 0}}};
};
} // namespace

/// A tensor in memory that DLPack can name.
static Tensor exportValue(const pdev_tensor_t *tensor, bool copy) {
  Handle value = take(use(tensor, "tensor").value.read());
  if (std::span pieces = take(value.getPieces()); pieces.size() == 1) {
    const DeviceRef &device = pieces[0].getDevice();
    if (device->usesHostMemory() || device->getTable().dlpack_device_type)
      return copy ? take(pieces[0].copyTo(device)) : pieces[0];
  }
  return take(Tensor::fromHost(take(value.getContext().getDevice({})),
                               take(value.view())));
}

pdev_status_t *pdev_tensor_to_dlpack(const pdev_tensor_t *tensor,
                                     DLManagedTensor **out) {
  return give(out, [&] {
    return &(new Export<DLManagedTensor>(exportValue(tensor, false)))->managed;
  });
}

pdev_status_t *pdev_tensor_to_dlpack_versioned(const pdev_tensor_t *tensor,
                                               bool copy,
                                               DLManagedTensorVersioned **out) {
  return give(out, [&] {
    DLManagedTensorVersioned &managed =
        (new Export<DLManagedTensorVersioned>(exportValue(tensor, copy)))
            ->managed;
    managed.version = {dlpack::majorVersion, 0};
    managed.flags = copy ? dlpack::copiedFlag : dlpack::readOnlyFlag;
    return &managed;
  });
}
