//===- SingleOp.h - How the runtime asks for one op -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_SUPPORT_SINGLEOP_H
#define PARALLELDEVICE_SUPPORT_SINGLEOP_H

#include "ParallelDevice/Support/HostTensor.h"

#include <map>

namespace pd {

/// One TensorFlow op, which `pd-compile --single-op` makes a program of.
struct SingleOp {
  /// As bits, so that a NaN equals itself.
  struct Float {
    uint32_t bits;
    auto operator<=>(const Float &) const = default;
  };
  struct Shape {
    /// A negative one is unknown.
    std::vector<int64_t> sizes;
    auto operator<=>(const Shape &) const = default;
  };
  using Attribute =
      std::variant<bool, int64_t, Float, std::string, ElementType, Shape,
                   std::vector<int64_t>, std::vector<Float>>;

  /// Each is an argument of the program.
  struct Input {
    ElementType elementType = ElementType::F32;
    bool isVariable = false;
    /// If set, the op takes this constant and not the argument.
    std::optional<HostTensor> value = {};
    auto operator<=>(const Input &) const = default;
  };

  std::string encode() const;
  static Result<SingleOp> decode(std::string_view bytes);
  auto operator<=>(const SingleOp &) const = default;

  /// As in `tf.raw_ops`.
  std::string name;
  std::map<std::string, Attribute> attributes;
  std::vector<Input> inputs;
};

} // namespace pd

#endif // PARALLELDEVICE_SUPPORT_SINGLEOP_H
