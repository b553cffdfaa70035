//===- Tensor.cpp - Tensors and variables ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Boundary.h"

using namespace pd;
using namespace pd::capi;
using namespace pd::runtime;

static_assert(PDEV_MAX_RANK == maxRank && PDEV_BYTE + 1 == elementTypeCount &&
              PDEV_U8 == int(ElementType::U8) &&
              PDEV_F32 == int(ElementType::F32));

ElementType capi::useElementType(const pdev_element_type_t &type) {
  // C may pass a number that C++ must not read as the enumeration.
  unsigned number = 0;
  std::memcpy(&number, &type, sizeof(number));
  if (number >= elementTypeCount)
    reject("there is no element type ", number);
  return static_cast<ElementType>(number);
}

std::vector<Handle> capi::useTensors(pdev_tensor_t *const *tensors,
                                     size_t count) {
  std::vector<Handle> values;
  values.reserve(count);
  for (pdev_tensor_t *tensor : use(tensors, count, "the list of tensors"))
    values.push_back(use(tensor, "a tensor").value);
  return values;
}

void capi::giveTensors(std::vector<Handle> values,
                       std::span<pdev_tensor_t *> out) {
  for (size_t i = 0; i < out.size(); ++i) {
    out[i] = new (std::nothrow) pdev_tensor_t{{}, std::move(values[i])};
    if (out[i])
      continue;
    for (pdev_tensor_t *&given : out.first(i))
      delete std::exchange(given, nullptr);
    throw std::bad_alloc();
  }
}

pdev_shape_t capi::getCommonShape(std::span<const TensorSpec> types) {
  const std::vector<int64_t> &first = types[0].shape;
  pdev_shape_t shape = {static_cast<int32_t>(first.size())};
  std::ranges::copy(first, shape.dims);
  for (const TensorSpec &type : types) {
    if (type.shape.size() != first.size())
      return {-1};
    for (size_t dim = 0; dim < first.size(); ++dim)
      if (type.shape[dim] != first[dim])
        shape.dims[dim] = -1;
  }
  return shape;
}

static const Handle &useTensor(const pdev_tensor_t *tensor) {
  return use(tensor, "tensor").value;
}

char *capi::copyString(const std::string &text) {
  if (char *copy = strdup(text.c_str()))
    return copy;
  throw std::bad_alloc();
}

pdev_status_t *pdev_tensor_create(const pdev_device_t *device,
                                  pdev_element_type_t type, const int64_t *dims,
                                  size_t rank, const void *data, size_t bytes,
                                  pdev_tensor_t **out) {
  return giveTensor(out, [&] {
    if (rank > maxRank)
      reject("a tensor's rank is at most ", maxRank, ", but got ", rank);
    std::span shape = use(dims, rank, "dims");
    std::span elements = use(static_cast<const char *>(data), bytes, "data");
    return Handle::fromHost(useDevice(device), {{useElementType(type),
                                                 {shape.begin(), shape.end()}},
                                                {elements.data(), bytes}});
  });
}

pdev_status_t *pdev_tensor_share(const pdev_tensor_t *tensor,
                                 pdev_tensor_t **out) {
  return give(out, [&] { return new pdev_tensor_t{{}, useTensor(tensor)}; });
}

void pdev_tensor_release(pdev_tensor_t *tensor) { release(tensor); }

pdev_status_t *pdev_tensor_freeze(const pdev_tensor_t *tensor) {
  return guard(
      [&] { runtime::Tensor::freeze(take(useTensor(tensor).getPieces())); });
}

pdev_element_type_t pdev_tensor_get_element_type(const pdev_tensor_t *tensor) {
  return tensor ? pdev_element_type_t(tensor->value.getElementType())
                : PDEV_BOOL;
}

bool pdev_tensor_is_variable(const pdev_tensor_t *tensor) {
  return tensor && tensor->value.isVariable();
}

bool pdev_tensor_is_global(const pdev_tensor_t *tensor) {
  return tensor && tensor->value.getLayout();
}

const pdev_device_t *pdev_tensor_get_device(const pdev_tensor_t *tensor) {
  return tensor ? wrap(&tensor->value.getDevice()) : nullptr;
}

const pdev_device_t *
pdev_tensor_get_backing_device(const pdev_tensor_t *tensor) {
  const LogicalDevice *device = unwrap(pdev_tensor_get_device(tensor));
  while (device && device->wrapped)
    device = device->wrapped;
  return wrap(device);
}

pdev_status_t *pdev_tensor_get_shape(const pdev_tensor_t *tensor,
                                     pdev_shape_t *shape) {
  return guard([&] {
    use(shape, "shape") = {-1};
    *shape = getCommonShape(take(useTensor(tensor).getTypes()));
  });
}

pdev_status_t *pdev_tensor_describe_type(const pdev_tensor_t *tensor,
                                         char **out) {
  return give(out, [&] {
    return copyString(strJoin(take(useTensor(tensor).getTypes()), ",",
                              std::mem_fn(&TensorSpec::str)));
  });
}

pdev_status_t *pdev_tensor_describe(const pdev_tensor_t *tensor, char **out) {
  return give(out,
              [&] { return copyString(take(useTensor(tensor).describe())); });
}

pdev_status_t *pdev_tensor_copy_to_host(const pdev_tensor_t *tensor, void *data,
                                        size_t bytes) {
  return guard([&] {
    HostView value = take(useTensor(tensor).view());
    if (bytes != value.bytes.size())
      reject("tensor<", value.type.str(), "> has ", value.bytes.size(),
             " bytes, and the buffer has ", bytes);
    value.bytes.copy(use(static_cast<char *>(data), bytes, "data").data(),
                     bytes);
  });
}

pdev_status_t *pdev_tensor_copy_to_device(const pdev_tensor_t *tensor,
                                          const pdev_device_t *device,
                                          pdev_tensor_t **out) {
  return giveTensor(out, [&] {
    return useTensor(tensor).moveTo(useDevice(device), Handle::Storage::New);
  });
}

pdev_status_t *pdev_broadcast(const pdev_tensor_t *tensor,
                              const pdev_device_t *device,
                              pdev_tensor_t **out) {
  return giveTensor(out, [&] {
    return useTensor(tensor).moveTo(useDevice(device), Handle::Storage::Shared);
  });
}

pdev_status_t *pdev_pack(const pdev_device_t *device,
                         pdev_tensor_t *const *tensors, size_t count,
                         pdev_tensor_t **out) {
  return giveTensor(out, [&] {
    std::vector<Handle> values = useTensors(tensors, count);
    if (device)
      return Handle::pack(useDevice(device), values);
    if (values.empty())
      reject("there is nothing to pack");
    std::vector<const LogicalDevice *> components(count);
    std::ranges::transform(values, components.begin(), [](const Handle &value) {
      return &value.getDevice();
    });
    return Handle::pack(
        *take(values[0].getContext().getCompositeDevice(components)), values);
  });
}

pdev_status_t *pdev_unpack(const pdev_tensor_t *tensor, pdev_tensor_t **out,
                           size_t count) {
  return guard([&] {
    std::ranges::fill(use(out, count, "the output"), nullptr);
    std::vector<Handle> values = take(useTensor(tensor).unpack());
    if (values.size() != count)
      reject("the tensor has ", countOf(values.size(), "component"),
             ", and the output has room for ", count);
    giveTensors(std::move(values), {out, count});
  });
}

pdev_status_t *pdev_device_ids(const pdev_device_t *device,
                               pdev_tensor_t **out) {
  return giveTensor(out,
                    [&] { return Handle::getDeviceIds(useDevice(device)); });
}

pdev_status_t *pdev_tensor_read(const pdev_tensor_t *tensor,
                                const pdev_limits_t *limits,
                                pdev_tensor_t **out) {
  return giveTensor(out,
                    [&] { return useTensor(tensor).read(useLimits(limits)); });
}

pdev_status_t *pdev_variable_create(const pdev_tensor_t *value,
                                    pdev_tensor_t **out) {
  return giveTensor(out, [&] { return useTensor(value).createVariable(); });
}

pdev_status_t *pdev_variable_assign(pdev_tensor_t *variable,
                                    const pdev_tensor_t *value,
                                    const pdev_limits_t *limits) {
  return guard([&] {
    check(useTensor(variable).assign(useTensor(value), useLimits(limits)));
  });
}
