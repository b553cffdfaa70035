//===- Buffer.cpp - A tensor on one device --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Buffer.h"

#include "Core/OutOfMemory.h"

#include <algorithm>
#include <cstring>
#include <utility>

using namespace pd;
using namespace pd::pjrt;
using runtime::Tensor;

/// By `ElementType`.
static constexpr int typeNumbers[] = {
    abi::Buffer_Type_PRED,       abi::Buffer_Type_S8,
    abi::Buffer_Type_S16,        abi::Buffer_Type_S32,
    abi::Buffer_Type_S64,        abi::Buffer_Type_U8,
    abi::Buffer_Type_U16,        abi::Buffer_Type_U32,
    abi::Buffer_Type_U64,        abi::Buffer_Type_F16,
    abi::Buffer_Type_BF16,       abi::Buffer_Type_F32,
    abi::Buffer_Type_F64,        abi::Buffer_Type_C64,
    abi::Buffer_Type_C128,       abi::Buffer_Type_F8E4M3FN,
    abi::Buffer_Type_F8E5M2,     abi::Buffer_Type_F8E4M3FNUZ,
    abi::Buffer_Type_F8E5M2FNUZ, abi::Buffer_Type_F8E4M3,
    abi::Buffer_Type_F8E3M4,     abi::Buffer_Type_F8E4M3B11FNUZ,
    abi::Buffer_Type_F8E8M0FNU,  abi::Buffer_Type_F4E2M1FN,
    abi::Buffer_Type_S4,         abi::Buffer_Type_U4,
    abi::Buffer_Type_S2,         abi::Buffer_Type_U2};

int pjrt::getTypeNumber(ElementType type) {
  return typeNumbers[static_cast<size_t>(type)];
}

static Result<TensorSpec> getSpec(int number, std::span<const int64_t> shape) {
  if (number == abi::Buffer_Type_TOKEN)
    return TensorSpec{ElementType::Bool, {0}};
  const int *found = std::ranges::find(typeNumbers, number);
  if (found == std::end(typeNumbers))
    return unsupported(
        "an array on a pdev device cannot have this element type");
  return TensorSpec{static_cast<ElementType>(found - typeNumbers),
                    {shape.begin(), shape.end()}};
}

Error pjrt::getDeletedError() {
  return invalidArgument("the buffer has been deleted or donated");
}

ContentsRef Buffer::get() {
  std::lock_guard lock(mutex);
  return contents;
}

ContentsRef Buffer::take() {
  std::lock_guard lock(mutex);
  return std::move(contents);
}

/// For a yes, JAX asks for the address, and Ctrl-C could not end that wait. A
/// no is final: JAX asks twice in one read, and aborts if the answer has
/// changed.
bool Buffer::canShowMemory() {
  std::lock_guard lock(mutex);
  mustBeCopied = mustBeCopied || !memory.device.own->usesHostMemory() ||
                 !contents || !contents->completion->isReady() ||
                 !contents->tensor;
  return !mustBeCopied;
}

Status Buffer::lendOut() {
  std::lock_guard lock(mutex);
  if (!contents)
    return getDeletedError();
  loans.push_back(contents);
  return {};
}

Status Buffer::takeBack() {
  std::lock_guard lock(mutex);
  if (loans.empty())
    return invalidArgument("the buffer has no external reference");
  loans.pop_back();
  return {};
}

using Strides = std::vector<int64_t>;

/// In bytes. Without a layout, it is row-major.
static Result<Strides>
getStrides(const TensorSpec &type,
           const abi::Buffer_MemoryLayout *layout = nullptr) {
  size_t rank = type.shape.size();
  if (layout && (layout->type != abi::Buffer_MemoryLayout_Type_Tiled ||
                 layout->tiled.num_tiles > 0))
    return unsupported("a layout can only give the order of the dimensions");
  Strides strides(rank);
  auto stride = static_cast<int64_t>(getByteWidth(type.elementType));
  for (size_t i = 0; i < rank; ++i) {
    size_t dim = layout && layout->tiled.minor_to_major_size == rank
                     ? layout->tiled.minor_to_major[i]
                     : rank - 1 - i;
    strides[dim] = std::exchange(stride, stride * type.shape[dim]);
  }
  return strides;
}

static void copyStrided(char *to, const int64_t *toStrides, const char *from,
                        const int64_t *fromStrides,
                        std::span<const int64_t> shape, int64_t width) {
  // The last dimensions may be one run on both sides.
  while (!shape.empty() && toStrides[shape.size() - 1] == width &&
         fromStrides[shape.size() - 1] == width) {
    width *= shape.back();
    shape = shape.first(shape.size() - 1);
  }
  if (shape.empty()) {
    std::copy_n(from, width, to);
    return;
  }
  for (int64_t i = 0; i < shape[0]; ++i)
    copyStrided(to + i * *toStrides, toStrides + 1, from + i * *fromStrides,
                fromStrides + 1, shape.subspan(1), width);
}

static Status makeBuffer(Memory &memory, const Result<Tensor> &tensor,
                         Buffer *&buffer) {
  if (!tensor)
    return tensor.error();
  buffer =
      new Buffer(memory, tensor->getType(),
                 std::make_shared<Contents>(Contents{getSuccess(), *tensor}));
  return {};
}

static Result<Tensor> allocateFor(Device &device, int number,
                                  std::span<const int64_t> shape,
                                  const abi::Buffer_MemoryLayout *layout) {
  Result<TensorSpec> type = getSpec(number, shape);
  Result<Tensor> tensor =
      type ? Tensor::allocate(device.own, *type) : type.error();
  if (!tensor)
    return tensor;
  if (Result<Strides> strides = getStrides(*type, layout);
      !strides || *strides != *getStrides(*type))
    return unsupported("arrays on a pdev device are row-major");
  return tensor;
}

/// It always copies, since the owner of an array may change it afterwards.
static Status copyFromHost(abi::Client_BufferFromHostBuffer &args) {
  Memory &memory = args.memory ? *args.memory : args.device->getMemory();
  Result<Tensor> tensor = allocateFor(
      memory.device, args.type, {args.dims, args.num_dims}, args.device_layout);
  if (!tensor)
    return tensor.error();
  const TensorSpec &type = tensor->getType();
  size_t size = tensor->getByteSize();
  Strides dense = *getStrides(type);
  const auto *from = static_cast<const char *>(args.data);
  std::string staged;
  if (size > 0 && args.num_byte_strides > 0 &&
      !std::ranges::equal(
          dense, std::span(args.byte_strides, args.num_byte_strides))) {
    staged.resize(size);
    copyStrided(staged.data(), dense.data(), from, args.byte_strides,
                type.shape,
                static_cast<int64_t>(getByteWidth(type.elementType)));
    from = staged.data();
  }
  if (Status status =
          size > 0 ? memory.device.own->copyIn(tensor->getData(), from, size)
                   : Status();
      !status)
    return status;
  args.done_with_host_buffer = new Event{getSuccess()};
  return makeBuffer(memory, tensor, args.buffer);
}

static Status readInto(char *to, const Strides &strides, const Tensor &tensor) {
  const TensorSpec &type = tensor.getType();
  if (tensor.getByteSize() == 0)
    return {};
  Strides dense = *getStrides(type);
  if (strides == dense)
    return tensor.getDevice()->copyOut(to, tensor.getData(),
                                       tensor.getByteSize());
  Result<HostView> view = tensor.view();
  if (!view)
    return view.error();
  copyStrided(to, strides.data(), std::span(view->bytes).data(), dense.data(),
              type.shape, static_cast<int64_t>(getByteWidth(type.elementType)));
  return {};
}

static Status copyToHost(abi::Buffer_ToHostBuffer &args) {
  size_t size = *args.src->type.getByteSize();
  if (!args.dst) {
    args.dst_size = size;
    args.event = new Event{getSuccess()};
    return {};
  }
  ContentsRef contents = args.src->get();
  Result<Strides> strides = getStrides(args.src->type, args.host_layout);
  if (!contents || !strides)
    return contents ? strides.error() : getDeletedError();
  if (args.dst_size < size)
    return invalidArgument(
        strCat("the array needs ", size, " bytes, but got ", args.dst_size));
  auto copied = std::make_shared<Completion>();
  getAwaitable(contents->completion)
      ->onReady([=, to = static_cast<char *>(args.dst)](const Status &status) {
        copied->finish(status ? runtime::catchOutOfMemory([&] {
          return readInto(to, *strides, *contents->tensor);
        })
                              : status);
      });
  args.event = new Event{copied};
  return {};
}

/// Devices in the host's memory share the tensor, until one of them writes it.
static Status copyToDevice(Buffer &source, Memory &memory, Buffer *&copy) {
  ContentsRef from = source.get();
  if (!from)
    return getDeletedError();
  auto to =
      std::make_shared<Contents>(Contents{std::make_shared<Completion>(), {}});
  auto move = [from, to, own = memory.device.own]() -> Status {
    Result<Tensor> moved = own == from->tensor->getDevice()
                               ? from->tensor->copyTo(own)
                               : from->tensor->shareOrCopy(own);
    if (!moved)
      return moved.error();
    to->tensor = std::move(*moved);
    return {};
  };
  // This runs before the next job, so no job finds the copy unfinished.
  from->completion->onReady(
      [move, completion = to->completion](const Status &status) {
        completion->finish(status ? runtime::catchOutOfMemory(std::cref(move))
                                  : status);
      });
  copy = new Buffer(memory, source.type, to);
  return {};
}

static Status getAddress(Buffer &buffer, void *&address) {
  ContentsRef contents = buffer.get();
  Status status =
      contents ? getAwaitable(contents->completion)->wait() : getDeletedError();
  if (status)
    address = contents->tensor->getData();
  return status;
}

void pjrt::addBufferCalls(Table &table) {
  table.add<abi::Client_BufferFromHostBuffer>(
      [](auto &args) { return copyFromHost(args); });
  table.add<abi::Client_CreateUninitializedBuffer>([](auto &args) {
    Memory &memory = args.memory ? *args.memory : args.device->getMemory();
    return makeBuffer(memory,
                      allocateFor(memory.device, args.shape_element_type,
                                  {args.shape_dims, args.shape_num_dims},
                                  args.shape_layout),
                      args.buffer);
  });
  table.add<abi::Buffer_ToHostBuffer>(
      [](auto &args) { return copyToHost(args); });
  table.add<abi::Buffer_CopyToDevice>([](auto &args) {
    return copyToDevice(*args.buffer, args.dst_device->getMemory(),
                        args.dst_buffer);
  });
  table.add<abi::Buffer_CopyToMemory>([](auto &args) {
    return copyToDevice(*args.buffer, *args.dst_memory, args.dst_buffer);
  });
  table.add<abi::Buffer_Destroy>([](auto &args) { delete args.buffer; });
  table.add<abi::Buffer_Delete>([](auto &args) { args.buffer->take(); });
  table.add<abi::Buffer_IsDeleted>(
      [](auto &args) { args.is_deleted = !args.buffer->get(); });
  table.add<abi::Buffer_ElementType>([](auto &args) {
    args.type = getTypeNumber(args.buffer->type.elementType);
  });
  table.add<abi::Buffer_Dimensions>([](auto &args) {
    lend(args.dims, args.num_dims, args.buffer->type.shape);
  });
  table.add<abi::Buffer_UnpaddedDimensions>([](auto &args) {
    lend(args.unpadded_dims, args.num_dims, args.buffer->type.shape);
  });
  table.add<abi::Buffer_DynamicDimensionIndices>(
      [](auto &args) { args.num_dynamic_dims = 0; });
  table.add<abi::Buffer_OnDeviceSizeInBytes>([](auto &args) {
    args.on_device_size_in_bytes = *args.buffer->type.getByteSize();
  });
  table.add<abi::Buffer_Device>(
      [](auto &args) { args.device = &args.buffer->memory.device; });
  table.add<abi::Buffer_Memory>(
      [](auto &args) { args.memory = &args.buffer->memory; });
  table.add<abi::Buffer_ReadyEvent>([](auto &args) {
    ContentsRef contents = args.buffer->get();
    args.event = new Event{contents ? contents->completion
                                    : std::make_shared<Completion>()};
    if (!contents)
      args.event->completion->finish(getDeletedError());
  });
  table.add<abi::Buffer_IsOnCpu>(
      [](auto &args) { args.is_on_cpu = args.buffer->canShowMemory(); });
  table.add<abi::Buffer_IncreaseExternalReferenceCount>(
      [](auto &args) { return args.buffer->lendOut(); });
  table.add<abi::Buffer_DecreaseExternalReferenceCount>(
      [](auto &args) { return args.buffer->takeBack(); });
  table.add<abi::Buffer_OpaqueDeviceMemoryDataPointer>([](auto &args) {
    return getAddress(*args.buffer, args.device_memory_ptr);
  });
  table.add<abi::Buffer_UnsafePointer>([](auto &args) {
    void *address = nullptr;
    Status status = getAddress(*args.buffer, address);
    args.buffer_pointer = reinterpret_cast<uintptr_t>(address);
    return status;
  });
}
