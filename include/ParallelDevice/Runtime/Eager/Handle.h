//===- Handle.h - A value on any kind of device ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_RUNTIME_EAGER_HANDLE_H
#define PARALLELDEVICE_RUNTIME_EAGER_HANDLE_H

#include "ParallelDevice/Runtime/Core/Cancellation.h"
#include "ParallelDevice/Runtime/Core/Context.h"
#include "ParallelDevice/Runtime/Core/Tensor.h"

namespace pd::runtime {

class AsyncCall;

/// A piece on each leaf of a logical device. The pieces are unrelated, unless a
/// layout makes them parts of one global tensor. Copies share them.
///
/// Only a variable's pieces ever change, and they are only touched in the
/// context's turn. Equal ones share their memory until a call writes them.
/// Those of an asynchronous call's result exist once the call
/// has succeeded; whatever needs them waits, and gives the call's error.
class Handle {
public:
  using LayoutRef = std::shared_ptr<const pdx::Parameter>;

  Handle(const LogicalDevice &device, std::vector<Tensor> pieces,
         LayoutRef layout = nullptr, bool isVariable = false);

  /// On a parallel device, every component gets the value.
  static Result<Handle> fromHost(const LogicalDevice &device,
                                 const HostView &value);

  /// Moves each value to its component. Variables that are all on theirs
  /// already give a variable with the same storage.
  static Result<Handle> pack(const LogicalDevice &device,
                             std::span<const Handle> values);

  /// On each component, its position as an `i32`.
  static Result<Handle> getDeviceIds(const LogicalDevice &device);

  const Context &getContext() const { return context; }
  const LogicalDevice &getDevice() const { return *device; }
  ElementType getElementType() const { return elementType; }
  const LayoutRef &getLayout() const { return layout; }
  bool isVariable() const { return variable; }

  Result<std::span<const Tensor>> getPieces(const Limits &limits = {}) const;

  /// The global type, the one that all pieces have, or else that of each.
  Result<std::vector<TensorSpec>> getTypes(const Limits &limits = {}) const;

  /// On the same storage.
  Result<std::vector<Handle>> unpack() const;

  enum class Storage { Shared, New };

  /// A value that has a piece for each leaf of `target` moves piece by piece.
  /// Any other goes to each component.
  Result<Handle> moveTo(const LogicalDevice &target, Storage storage) const;

  /// Fails for several unrelated pieces, and for one that only another task
  /// has.
  Result<HostView> view() const;

  Result<Handle> createVariable() const;
  /// A copy of a variable's value, or any other handle itself.
  Result<Handle> read(const Limits &limits = {}) const;
  Status assign(const Handle &value, const Limits &limits = {}) const;

  /// Shows the start of the first few pieces.
  Result<std::string> describe() const;

  Status checkContext(const Context &expected) const;

private:
  friend class Function;
  Handle(const LogicalDevice &device, ElementType elementType,
         LayoutRef layout);

  Result<Handle> copy(bool asVariable) const;
  /// Gives each piece of a variable memory of its own. It needs the turn.
  Status unshare() const;
  /// As `view`, for all tasks together.
  Result<HostView> gatherWhole() const;

  Context context;
  const LogicalDevice *device;
  ElementType elementType;
  bool variable = false;
  LayoutRef layout;
  std::shared_ptr<std::vector<Tensor>> pieces;
  std::shared_ptr<AsyncCall> producer;
};

} // namespace pd::runtime

#endif // PARALLELDEVICE_RUNTIME_EAGER_HANDLE_H
