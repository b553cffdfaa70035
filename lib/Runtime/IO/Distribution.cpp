//===- Distribution.cpp - Host values to and from a call ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Runtime/IO/Distribution.h"

#include "Core/OutOfMemory.h"
#include "ParallelDevice/Runtime/Cluster/Transfers.h"
#include "ParallelDevice/Support/BoxCopy.h"
#include "ParallelDevice/Support/Strings.h"

#include <map>

using namespace pd;
using namespace pd::runtime;

const TensorSpec &runtime::getHostType(const pdx::Parameter &parameter,
                                       size_t component) {
  return parameter.globalType ? *parameter.globalType
                              : parameter.components[component].type;
}

/// The shape of `component` in a global tensor of the static type `whole`.
static TensorSpec getPieceType(const pdx::Parameter &parameter,
                               const pdx::Component &component,
                               const TensorSpec &whole) {
  TensorSpec type = component.type;
  for (size_t dim = 0; dim < type.shape.size(); ++dim)
    if (parameter.globalType->shape[dim] == dynamicSize)
      type.shape[dim] = whole.shape[dim];
  return type;
}

static Result<Tensor> place(const pdx::Parameter &parameter,
                            const pdx::Component &component,
                            const HostView &value, const DeviceRef &device) {
  // `fromHost` reports a value whose bytes do not fit its type.
  Result<size_t> size = value.type.getByteSize();
  if (!size || *size != value.bytes.size())
    return Tensor::fromHost(device, value);
  TensorSpec type = parameter.globalType
                        ? getPieceType(parameter, component, value.type)
                        : value.type;
  if (device->isRemote())
    return Tensor::allocate(device, type);
  if (std::optional<size_t> start =
          findRun({value.type.shape, component.offsets}, type.shape,
                  getByteWidth(type.elementType))) {
    std::string_view run = value.bytes.substr(*start, *type.getByteSize());
    if (!value.owner || parameter.isWritten() || !device->usesHostMemory())
      return Tensor::fromHost(device, {type, run});
    return Tensor::borrow(device, type, const_cast<char *>(run.data()),
                          value.owner);
  }
  auto cut = [&](void *to) {
    if (*type.getByteSize() != 0)
      copyBox(to, {type.shape}, value.bytes.data(),
              {value.type.shape, component.offsets}, type.shape,
              getByteWidth(type.elementType));
  };
  if (device->usesHostMemory()) {
    Result<Tensor> piece = Tensor::allocate(device, type);
    if (piece)
      cut(piece->getData());
    return piece;
  }
  return catchOutOfMemory([&] {
    HostTensor piece = HostTensor::zeros(type);
    cut(piece.bytes.data());
    return Tensor::fromHost(device, piece);
  });
}

Result<ParallelTensor> runtime::distribute(const Executable &executable,
                                           size_t argument,
                                           std::span<const HostTensor> values) {
  const pdx::File &file = executable.getFile();
  if (argument >= file.arguments.size())
    return invalidArgument(
        strCat(quote(file.functionName), " has no argument ", argument));
  const pdx::Parameter &parameter = file.arguments[argument];
  return distribute(parameter, argument, executable.getDevices(parameter),
                    std::vector<HostView>(values.begin(), values.end()));
}

Result<ParallelTensor> runtime::distribute(const pdx::Parameter &parameter,
                                           size_t argument,
                                           std::span<const DeviceRef> devices,
                                           std::span<const HostView> values) {
  auto reject = [&](const auto &...parts) {
    return Error{ErrorCode::InvalidArgument,
                 strCat("argument ", argument, parts...), parameter.location};
  };

  size_t most = parameter.globalType ? 1 : devices.size();
  if (values.size() != 1 && values.size() != most)
    return reject(" takes one value",
                  most > 1 ? strCat(" for all devices, or ", most) : "",
                  ", but got ", values.size());

  std::vector<Tensor> tensors;
  std::map<std::vector<int64_t>, size_t> holders;
  for (size_t i = 0; i < devices.size(); ++i) {
    const HostView &value = values[values.size() == 1 ? 0 : i];
    const TensorSpec &type = getHostType(parameter, i);
    if (!type.accepts(value.type))
      return reject(" must be tensor<", type.str(), ">, but is tensor<",
                    value.type.str(), ">");
    // One copy of what is only read takes less memory and less cache.
    const pdx::Component &own = parameter.components[i];
    auto [first, isNew] = holders.try_emplace(own.offsets, i);
    if (!isNew && values.size() == 1 && !parameter.isWritten() &&
        parameter.components[first->second].type == own.type) {
      if (std::optional<Tensor> shared =
              tensors[first->second].shareWith(devices[i])) {
        tensors.push_back(std::move(*shared));
        continue;
      }
    }
    Result<Tensor> tensor = place(parameter, own, value, devices[i]);
    if (!tensor)
      return tensor.error();
    tensors.push_back(std::move(*tensor));
  }
  return ParallelTensor(std::move(tensors));
}

Result<TensorSpec> runtime::getWholeType(const pdx::Parameter &parameter,
                                         std::span<const Tensor> pieces) {
  auto misfit = [&] {
    return Error{ErrorCode::FailedCheck,
                 strCat("the pieces of tensor<", parameter.globalType->str(),
                        "> do not fit together: ",
                        strJoin(pieces, ", ",
                                [](const Tensor &piece) {
                                  return piece.getType().str();
                                })),
                 parameter.location};
  };
  TensorSpec type = *parameter.globalType;
  const TensorSpec &first = pieces[0].getType();
  if (first.shape.size() != type.shape.size())
    return misfit();
  for (size_t dim = 0; dim < type.shape.size(); ++dim)
    if (type.shape[dim] == dynamicSize)
      type.shape[dim] = first.shape[dim];
  for (size_t i = 0; i < pieces.size(); ++i)
    if (pieces[i].getType() !=
        getPieceType(parameter, parameter.components[i], type))
      return misfit();
  if (Status status = type.checkLimits(); !status)
    return status.error();
  return type;
}

static Result<HostTensor> join(const pdx::Parameter &parameter,
                               std::span<const Tensor> pieces) {
  Result<TensorSpec> type = getWholeType(parameter, pieces);
  if (!type)
    return type.error();
  if (pieces[0].getType() == *type)
    return pieces[0].toHost();
  HostTensor whole = HostTensor::zeros(*type);
  for (size_t i = 0; i < pieces.size(); ++i) {
    Result<HostView> piece = pieces[i].view();
    if (!piece)
      return piece.error();
    const std::vector<int64_t> &shape = piece->type.shape;
    copyBox(whole.bytes.data(), {type->shape, parameter.components[i].offsets},
            piece->bytes.data(), {shape}, shape,
            getByteWidth(type->elementType));
  }
  return whole;
}

Result<HostView> runtime::assemble(const pdx::Parameter &parameter,
                                   std::span<const Tensor> given) {
  std::vector<Tensor> pieces = preferLocal(given, parameter);
  if (Result<TensorSpec> type = getWholeType(parameter, pieces);
      type && pieces[0].getType() == *type)
    return pieces[0].view();
  Result<HostTensor> whole = join(parameter, pieces);
  if (!whole)
    return whole.error();
  auto owner = std::make_shared<HostTensor>(std::move(*whole));
  return HostView(owner->type, owner->bytes, owner);
}

Result<std::vector<HostTensor>>
runtime::collect(const pdx::Parameter &parameter, const ParallelTensor &value) {
  const std::vector<Tensor> &tensors = value.unpack();
  if (tensors.size() != parameter.components.size())
    return invalidArgument(
        strCat("expected ", countOf(parameter.components.size(), "component"),
               ", but got ", tensors.size()));
  std::vector<HostTensor> values;
  for (size_t i = 0; i < (parameter.globalType ? 1 : tensors.size()); ++i) {
    Result<HostTensor> host = catchOutOfMemory([&] {
      return parameter.globalType ? join(parameter, tensors)
                                  : tensors[i].toHost();
    });
    if (!host)
      return host.error();
    values.push_back(std::move(*host));
  }
  return values;
}
