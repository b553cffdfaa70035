//===- Handle.cpp - A value on any kind of device -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Runtime/Eager/Handle.h"

#include "Core/ContextState.h"
#include "Eager/Snapshot.h"
#include "ParallelDevice/Runtime/Cluster/Transfers.h"
#include "ParallelDevice/Runtime/IO/Distribution.h"
#include "ParallelDevice/Support/Printer.h"
#include "ParallelDevice/Support/Strings.h"

#include <algorithm>
#include <map>

using namespace pd;
using namespace pd::runtime;

Handle::Handle(const LogicalDevice &device, ElementType elementType,
               LayoutRef layout)
    : context(device), device(&device), elementType(elementType),
      layout(std::move(layout)),
      pieces(std::make_shared<std::vector<Tensor>>()) {}

Handle::Handle(const LogicalDevice &device, std::vector<Tensor> pieces,
               LayoutRef layout, bool isVariable)
    : Handle(device, pieces.front().getType().elementType, std::move(layout)) {
  *this->pieces = std::move(pieces);
  variable = isVariable;
}

Status Handle::checkContext(const Context &expected) const {
  if (&context.getState() == &expected.getState())
    return {};
  return invalidArgument(strCat("a tensor on ", device->name.shortStr(),
                                " belongs to another context"));
}

Result<std::span<const Tensor>> Handle::getPieces(const Limits &limits) const {
  if (Status status = producer ? producer->wait(limits) : Status(); !status)
    return status.error();
  return std::span<const Tensor>(*pieces);
}

Result<std::vector<TensorSpec>> Handle::getTypes(const Limits &limits) const {
  Result<std::span<const Tensor>> all = getPieces(limits);
  if (!all)
    return all.error();
  if (layout) {
    Result<TensorSpec> whole = getWholeType(*layout, *all);
    if (!whole)
      return whole.error();
    return std::vector{*whole};
  }
  bool areEqual = std::ranges::adjacent_find(*all, std::not_equal_to(),
                                             &Tensor::getType) == all->end();
  std::vector<TensorSpec> types;
  for (const Tensor &piece : areEqual ? all->first(1) : *all)
    types.push_back(piece.getType());
  return types;
}

static Result<Tensor> place(const DeviceRef &device, const HostView &value) {
  if (!value.owner || !device->usesHostMemory())
    return Tensor::fromHost(device, value);
  return Tensor::borrow(device, value.type,
                        const_cast<char *>(value.bytes.data()), value.owner);
}

Result<Handle> Handle::fromHost(const LogicalDevice &device,
                                const HostView &value) {
  std::vector<Tensor> pieces;
  for (const DeviceRef &leaf : device.leaves) {
    std::optional<Tensor> shared =
        pieces.empty() ? std::nullopt : pieces[0].shareWith(leaf);
    Result<Tensor> piece = shared ? *shared : place(leaf, value);
    if (!piece)
      return piece.error();
    pieces.push_back(std::move(*piece));
  }
  return Handle(device, std::move(pieces));
}

static Error notParallel(const LogicalDevice &device) {
  return invalidArgument(
      strCat(device.name.shortStr(), " is not a parallel device"));
}

Result<Handle> Handle::pack(const LogicalDevice &device,
                            std::span<const Handle> values) {
  if (!device.isParallel())
    return notParallel(device);
  if (values.size() != device.components.size())
    return invalidArgument(
        strCat("cannot pack ", countOf(values.size(), "tensor"), " onto ",
               device.name.shortStr(), ", which has ",
               countOf(device.components.size(), "component")));
  bool isVariable = std::ranges::equal(
      values, device.components,
      [](const Handle &value, const LogicalDevice *component) {
        return value.variable && !value.layout && value.device == component;
      });

  std::vector<Tensor> pieces;
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i].elementType != values[0].elementType)
      return invalidArgument(strCat(
          "cannot pack tensors of different element types: tensor 0 has ",
          getName(values[0].elementType), ", and tensor ", i, " has ",
          getName(values[i].elementType)));
    Result<Handle> moved =
        isVariable ? values[i]
                   : values[i].moveTo(*device.components[i], Storage::Shared);
    if (!moved)
      return moved;
    pieces.insert(pieces.end(), moved->pieces->begin(), moved->pieces->end());
  }
  return Handle(device, std::move(pieces), nullptr, isVariable);
}

Result<Handle> Handle::getDeviceIds(const LogicalDevice &device) {
  std::vector<Handle> ids;
  for (const LogicalDevice *component : device.components) {
    auto id = static_cast<int32_t>(ids.size());
    Result<Handle> value =
        fromHost(*component, {{ElementType::I32, {}},
                              {reinterpret_cast<char *>(&id), sizeof(id)}});
    if (!value)
      return value;
    ids.push_back(std::move(*value));
  }
  return pack(device, ids);
}

Result<std::vector<Handle>> Handle::unpack() const {
  if (!device->isParallel())
    return notParallel(*device);
  Result<std::span<const Tensor>> all = getPieces();
  if (!all)
    return all.error();
  std::vector<Handle> values;
  auto next = all->begin();
  for (const LogicalDevice *component : device->components) {
    auto first = std::exchange(next, next + std::ssize(component->leaves));
    values.emplace_back(*component, std::vector(first, next), nullptr,
                        variable);
  }
  return values;
}

/// Appends the pieces that `sources` give `target`.
static Status move(std::span<const Tensor> sources, const LogicalDevice &target,
                   Handle::Storage storage, std::vector<Tensor> &pieces) {
  if (sources.size() != target.leaves.size()) {
    if (!target.isParallel())
      return invalidArgument(strCat("cannot copy a parallel tensor to ",
                                    target.name.shortStr(),
                                    "; unpack it first"));
    for (const LogicalDevice *component : target.components)
      if (Status status = move(sources, *component, storage, pieces); !status)
        return status;
    return {};
  }
  for (size_t i = 0; i < sources.size(); ++i) {
    Result<Tensor> piece = storage == Handle::Storage::New
                               ? sources[i].copyTo(target.leaves[i])
                               : sources[i].shareOrCopy(target.leaves[i]);
    if (!piece)
      return piece.error();
    pieces.push_back(std::move(*piece));
  }
  return {};
}

Result<Handle> Handle::moveTo(const LogicalDevice &target,
                              Storage storage) const {
  if (Status status = checkContext(Context(target)); !status)
    return status.error();
  if (variable && (layout || pieces->size() == 1) &&
      target.leaves.size() == 1 && target.leaves[0]->usesHostMemory()) {
    ContextState &state = context.getState();
    std::vector<Tensor> value;
    if (Status status = state.queue.run({},
                                        [&]() -> Status {
                                          Result<Tensor> whole = takeSnapshot(
                                              *pieces, layout.get(),
                                              target.leaves[0], state.threads);
                                          if (!whole)
                                            return whole.error();
                                          value.push_back(std::move(*whole));
                                          return {};
                                        });
        !status)
      return status.error();
    return Handle(target, std::move(value));
  }
  if (layout) {
    Result<HostView> whole = gatherWhole();
    if (!whole)
      return whole.error();
    return fromHost(target, {whole->type, whole->bytes,
                             storage == Storage::New ? nullptr : whole->owner});
  }
  Result<Handle> value = read();
  if (!value)
    return value;
  std::vector<Tensor> moved;
  if (Status status = move(*value->pieces, target, storage, moved); !status)
    return status.error();
  return Handle(target, std::move(moved));
}

Result<HostView> Handle::view() const {
  if (!layout && device->leaves.size() > 1)
    return invalidArgument(strCat("a tensor on ", device->name.shortStr(),
                                  " has a value on each component; unpack it "
                                  "first"));
  Result<Handle> value = read();
  if (!value)
    return value.error();
  return layout ? assemble(*layout, *value->pieces)
                : value->pieces->front().view();
}

Result<HostView> Handle::gatherWhole() const {
  Result<Handle> value = read();
  Result<std::vector<Tensor>> here =
      value ? gather(*value->pieces, layout.get()) : value.error();
  if (!here)
    return here.error();
  return Handle(*device, std::move(*here), layout).view();
}

/// Copies each piece on its device. Those that share their memory borrow one
/// copy.
static Result<std::vector<Tensor>> copyPieces(std::span<const Tensor> pieces) {
  struct Memory {
    size_t userCount = 0;
    std::shared_ptr<Tensor> copy;
  };
  std::map<std::pair<void *, size_t>, Memory> memories;
  auto getMemory = [&](const Tensor &piece) -> Memory & {
    return memories[{piece.getData(), piece.getByteSize()}];
  };
  for (const Tensor &piece : pieces)
    if (piece.getDevice()->usesHostMemory())
      ++getMemory(piece).userCount;

  std::vector<Tensor> copies;
  for (const Tensor &piece : pieces) {
    Memory &memory = getMemory(piece);
    bool isShared = piece.getDevice()->usesHostMemory() && memory.userCount > 1;
    if (!isShared || !memory.copy) {
      Result<Tensor> copy = piece.copyTo(piece.getDevice());
      if (!copy)
        return copy.error();
      if (!isShared) {
        copies.push_back(std::move(*copy));
        continue;
      }
      memory.copy = std::make_shared<Tensor>(std::move(*copy));
    }
    copies.push_back(Tensor::borrow(piece.getDevice(), piece.getType(),
                                    memory.copy->getData(), memory.copy));
  }
  Tensor::freeze(copies);
  return copies;
}

Result<Handle> Handle::copy(bool asVariable) const {
  Result<std::vector<Tensor>> copies = copyPieces(*pieces);
  if (!copies)
    return copies.error();
  return Handle(*device, std::move(*copies), layout, asVariable);
}

Status Handle::unshare() const {
  for (const Tensor &piece : *pieces) {
    if (!piece.isBorrowed())
      continue;
    Result<Tensor> own = piece.copyTo(piece.getDevice());
    if (!own)
      return own.error();
    piece.replaceMemory(*own);
  }
  return {};
}

Result<Handle> Handle::createVariable() const {
  Result<Handle> value = read();
  return value ? value->copy(/*asVariable=*/true) : value;
}

Result<Handle> Handle::read(const Limits &limits) const {
  if (Result<std::span<const Tensor>> ready = getPieces(limits); !ready)
    return ready.error();
  Result<Handle> value = *this;
  if (!variable)
    return value;
  Status status = context.getState().queue.run(limits, [&] {
    value = copy(/*asVariable=*/false);
    return Status();
  });
  return status ? value : status.error();
}

static std::string describeTypes(std::span<const TensorSpec> types) {
  constexpr size_t most = 16;
  return strJoin(types.first(std::min(types.size(), most)), ", ",
                 [](const TensorSpec &type) {
                   return strCat("tensor<", type.str(), '>');
                 }) +
         (types.size() > most ? ", ..." : "");
}

Status Handle::assign(const Handle &value, const Limits &limits) const {
  if (!variable)
    return invalidArgument("only a variable can be assigned");
  if (Status status = value.checkContext(context); !status)
    return status;
  Result<Handle> source = value.read(limits);
  if (source && !layout)
    source = source->moveTo(*device, Storage::Shared);
  Result<std::vector<TensorSpec>> types = getTypes(),
                                  given = source ? source->getTypes()
                                                 : source.error();
  if (!types || !given)
    return given ? types.error() : given.error();
  if (*types != *given)
    return invalidArgument(strCat("cannot assign ", describeTypes(*given),
                                  " to a variable of ", describeTypes(*types)));

  std::vector<Tensor> from = *source->pieces;
  if (layout) {
    Result<HostView> whole = source->gatherWhole();
    Result<ParallelTensor> cut =
        whole ? distribute(*layout, 0, device->leaves, {&*whole, 1})
              : whole.error();
    if (!cut)
      return cut.error();
    from = cut->unpack();
  }
  return context.getState().queue.run(limits, [&]() -> Status {
    if (std::ranges::any_of(*pieces, &Tensor::isBorrowed)) {
      Result<std::vector<Tensor>> copies = copyPieces(from);
      if (!copies)
        return copies.error();
      for (size_t i = 0; i < from.size(); ++i)
        (*pieces)[i].replaceMemory((*copies)[i]);
      return {};
    }
    Status status;
    for (size_t i = 0; status && i < from.size(); ++i)
      status = (*pieces)[i].overwrite(from[i]);
    return status;
  });
}

Result<std::string> Handle::describe() const {
  constexpr size_t mostPieces = 16;
  Result<Handle> value = read();
  Result<std::vector<TensorSpec>> types =
      value ? value->getTypes() : value.error();
  if (!types)
    return types.error();
  std::span<const Tensor> all = *value->pieces;
  bool showsTypes = layout || types->size() > 1;
  std::vector<std::string> items;
  for (const Tensor &piece : all.first(std::min(all.size(), mostPieces))) {
    if (piece.getDevice()->isRemote()) {
      items.push_back(strCat(
          device->isParallel() ? piece.getDevice()->getName().shortStr() + ": "
                               : "",
          "(in another task)"));
      continue;
    }
    Result<HostView> host = piece.view();
    if (!host)
      return host.error();
    std::string &item = items.emplace_back();
    if (device->isParallel())
      item = piece.getDevice()->getName().shortStr() + ": ";
    if (showsTypes)
      item += strCat("tensor<", host->type.str(), "> ");
    item += formatElements(host->type, host->bytes);
  }
  if (all.size() > mostPieces)
    items.push_back(strCat("and ", all.size() - mostPieces, " more"));
  return strCat(variable ? "variable " : "", "tensor<",
                types->size() > 1 ? strCat("*x", getName(elementType))
                                  : types->front().str(),
                "> on ", device->name.shortStr(), " = ",
                device->isParallel() ? strCat('{', strJoin(items, ", "), '}')
                                     : items.front());
}
