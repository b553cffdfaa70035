//===- Layouts.cpp - The layouts of XLA and DTensor -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "FunctionImporter.h"
#include "Ops/Shared.h"
#include "ParallelDevice/Support/DeviceName.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/LEB128.h"

#include <map>

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::tf;

/// A null mesh leaves the value as it is, unless it is to be whole.
static Tensor constrain(OpImporter &op, MeshOp mesh,
                        ArrayRef<SmallVector<StringAttr>> dims,
                        ArrayRef<int64_t> open) {
  Tensor input = op.operands[0];
  if (!mesh && !dims.empty())
    return input;
  auto splits = llvm::map_to_vector(dims, [&](ArrayRef<StringAttr> axes) {
    return SplitAttr::get(op.getContext(), axes, 1);
  });
  auto constraint =
      ConstrainOp::create(op, input, LayoutAttr::get(op.getContext(), splits),
                          mesh ? mesh.getRef() : nullptr);
  constraint.setOpen(open);
  return input.like(constraint);
}

//===----------------------------------------------------------------------===//
// XLA
//===----------------------------------------------------------------------===//

namespace {
/// The fields of XLA's OpSharding message that place the tiles.
enum Field : uint8_t {
  Kind = 1,
  Tiles = 3,
  Devices = 4,
  IotaShape = 9,
  IotaOrder = 10
};
enum Tiling : uint8_t { Replicated = 0, Maximal = 1, Tiled = 3, Unknown = 5 };
using Message = std::map<uint64_t, SmallVector<int64_t>>;
} // namespace

static std::optional<uint64_t> consumeVarint(StringRef &bytes) {
  unsigned length = 0;
  const char *error = nullptr;
  uint64_t value = llvm::decodeULEB128(bytes.bytes_begin(), &length,
                                       bytes.bytes_end(), &error);
  bytes = bytes.substr(length);
  return error ? std::nullopt : std::optional(value);
}

/// Reads the integer fields of a protocol buffer, packed or not.
static std::optional<Message> parseMessage(StringRef bytes) {
  constexpr uint64_t varint = 0, delimited = 2;
  Message message;
  while (!bytes.empty()) {
    std::optional<uint64_t> key = consumeVarint(bytes),
                            value = consumeVarint(bytes);
    if (!key || !value ||
        (*key % 8 != varint &&
         (*key % 8 != delimited || *value > bytes.size())))
      return std::nullopt;
    SmallVector<int64_t> &field = message[*key / 8];
    if (*key % 8 == varint) {
      field.push_back(static_cast<int64_t>(*value));
      continue;
    }
    for (StringRef packed =
             std::exchange(bytes, bytes.drop_front(*value)).take_front(*value);
         !packed.empty();) {
      std::optional<uint64_t> entry = consumeVarint(packed);
      if (!entry)
        break;
      field.push_back(static_cast<int64_t>(*entry));
    }
  }
  return message;
}

/// The product of sizes that a mesh can have, or 0.
static int64_t countDevices(ArrayRef<int64_t> sizes) {
  int64_t count = 1;
  for (int64_t size : sizes) {
    if (size < 1 || size > pd::maxDeviceCount / count)
      return 0;
    count *= size;
  }
  return count;
}

/// The device of each tile. Newer XLA gives a transposed iota in place of a
/// list.
static SmallVector<int64_t> getTileDevices(Message &message, int64_t count) {
  ArrayRef<int64_t> shape = message[IotaShape], order = message[IotaOrder];
  if (shape.empty() || countDevices(shape) != count ||
      order.size() != shape.size() || !isPermutationVector(order))
    return message[Devices];
  SmallVector<int64_t> steps = applyPermutation(computeStrides(shape), order),
                       strides = computeStrides(applyPermutation(shape, order));
  return llvm::map_to_vector(llvm::seq(count), [&](int64_t tile) {
    return linearize(delinearize(tile, strides), steps);
  });
}

/// For each dimension of `tiles`, the axes that split it. They follow the order
/// of the devices if they can, and otherwise only give as many tiles.
static SmallVector<SmallVector<size_t>>
assignAxes(ArrayRef<int64_t> tiles, ArrayRef<int64_t> devices,
           ArrayRef<int64_t> axisSizes) {
  SmallVector<int64_t> tileStrides = computeStrides(tiles),
                       meshStrides = computeStrides(axisSizes);
  // The tile of the next device along an axis tells which dimension that axis
  // splits, and how finely.
  auto getTile = [&](size_t axis) {
    return llvm::find(devices, meshStrides[axis]) - devices.begin();
  };
  auto order = llvm::to_vector(llvm::seq(axisSizes.size()));
  llvm::sort(order, [&](size_t a, size_t b) {
    return std::pair(getTile(b), a) < std::pair(getTile(a), b);
  });
  SmallVector<SmallVector<size_t>> dims;
  for (int64_t rest : tiles) {
    SmallVector<size_t> &axes = dims.emplace_back();
    llvm::erase_if(order, [&](size_t axis) {
      if (rest % axisSizes[axis] != 0)
        return false;
      rest /= axisSizes[axis];
      axes.push_back(axis);
      return true;
    });
  }
  return dims;
}

static Lowered lowerXlaSharding(OpImporter &op) {
  auto bytes =
      op.getAttribute<StringAttr>("_XlaSharding", /*isRequired=*/false);
  if (auto own = op.getAttribute<StringAttr>("sharding", /*isRequired=*/false);
      own && (!bytes || !own.empty()))
    bytes = own;
  SmallVector<int64_t> open = op.getInts("unspecified_dims");
  int64_t rank = op.operands[0].getRank();
  std::optional<Message> message = parseMessage(bytes ? bytes.strref() : "");
  if (!message ||
      llvm::any_of(open, [&](int64_t dim) { return dim < 0 || dim >= rank; }))
    return op.error() << "has a malformed sharding";
  int64_t kind = (*message)[Field::Kind].empty()
                     ? int64_t{Replicated}
                     : (*message)[Field::Kind].back();
  if (kind == Maximal || kind == Unknown)
    return op.operands[0];
  if (kind == Replicated)
    return constrain(op, nullptr, {}, open);
  ArrayRef<int64_t> tiles = (*message)[Tiles];
  int64_t count = countDevices(tiles);
  if (kind != Tiled || count == 0 || std::ssize(tiles) < rank)
    return op.error() << "has a sharding that does not tile "
                      << op.operands[0].getType();
  if (count == 1)
    return op.operands[0];

  // With an axis for each prime factor, one mesh serves all tilings.
  SmallVector<int64_t> sizes;
  SmallVector<StringAttr> names;
  for (int64_t rest = count, prime = 2; rest > 1; ++prime) {
    for (; rest % prime == 0; rest /= prime) {
      names.push_back(op.getStringAttr("axis" + Twine(sizes.size())));
      sizes.push_back(prime);
    }
  }
  SmallVector<SmallVector<StringAttr>> dims;
  for (ArrayRef<size_t> axes :
       assignAxes(tiles, getTileDevices(*message, count), sizes))
    dims.push_back(
        llvm::map_to_vector(axes, [&](size_t axis) { return names[axis]; }));
  // Further dimensions of the tiles replicate.
  dims.truncate(rank);
  return constrain(op, op.state.getLayoutMesh(names, sizes, {}, op.getLoc()),
                   dims, open);
}

//===----------------------------------------------------------------------===//
// DTensor
//===----------------------------------------------------------------------===//

/// `sharding_specs:batch,unsharded, mesh:NAME|batch=2,model=2|IDS|LOCAL
/// IDS|DEVICES`
static Lowered lowerRelayout(OpImporter &op) {
  StringRef text = op.getString("layout");
  auto [specs, meshText] = text.split(" mesh:");
  if (specs.starts_with("maximal:"))
    return op.operands[0];
  auto split = [](StringRef list, char separator) {
    return llvm::to_vector(llvm::split(list, separator));
  };
  SmallVector<StringRef> parts = split(meshText, '|');
  auto reject = [&] {
    return op.error() << "has the malformed layout '" << text << "'";
  };
  if (!specs.consume_front("sharding_specs:") || parts.size() < 2)
    return reject();
  SmallVector<StringAttr> names;
  SmallVector<int64_t> sizes;
  for (StringRef axis : split(parts[1], ',')) {
    StringAttr name = op.getStringAttr(axis.split('=').first);
    if (llvm::is_contained(names, name) ||
        axis.split('=').second.getAsInteger(10, sizes.emplace_back()))
      return reject();
    names.push_back(name);
  }
  if (countDevices(sizes) == 0)
    return reject();

  SmallVector<SmallVector<StringAttr>> dims(op.operands[0].getRank());
  SmallVector<StringAttr> unused = names;
  SmallVector<int64_t> open;
  for (auto [dim, spec] : llvm::enumerate(split(specs, ','))) {
    if (spec.empty() || spec == "unsharded" || spec == "scalar")
      continue;
    StringAttr name = op.getStringAttr(spec);
    bool isOpen = spec == "any" || spec == "match";
    if (dim >= dims.size() || (!isOpen && !llvm::is_contained(unused, name)))
      return reject();
    if (isOpen)
      open.push_back(static_cast<int64_t>(dim));
    else
      dims[dim].push_back(name);
    llvm::erase(unused, name);
  }
  SmallVector<StringRef> devices =
      parts.size() > 4 ? split(parts[4], ',') : SmallVector<StringRef>();
  return constrain(op,
                   op.state.getLayoutMesh(names, sizes, devices, op.getLoc()),
                   dims, open);
}

OpFamily tf::getLayoutOps() {
  return {"Layouts",
          {
              {"XlaSharding", "T->T", AllTypes, lowerXlaSharding},
              {"Relayout", "T->T", AllTypes, lowerRelayout},
              {"RelayoutLike", "Ta->T", AllTypes,
               [](OpImporter &op) { return op.operands[0]; }},
          }};
}
