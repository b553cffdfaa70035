//===- Op.cpp - One TensorFlow op at a time -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Runtime/Eager/Op.h"

#include "ParallelDevice/Support/Strings.h"

#include <algorithm>

using namespace pd;
using namespace pd::runtime;

static Status checkName(std::string_view noun, std::string_view name) {
  auto isLetter = [](char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; };
  if (!name.empty() && isLetter(name[0]) &&
      std::ranges::all_of(name, [&](char c) {
        return isLetter(c) || (c >= '0' && c <= '9') || c == '_';
      }))
    return {};
  return invalidArgument(strCat("malformed ", noun, " name ", quote(name)));
}

Result<Op> Op::create(std::string_view name) {
  consumePrefix(name, "tf.");
  if (Status status = checkName("op", name); !status)
    return status.error();
  Op op;
  op.description.name = name;
  return op;
}

Status Op::setAttribute(std::string_view name, SingleOp::Attribute value) {
  Status status = checkName("attribute", name);
  if (status)
    description.attributes[std::string(name)] = std::move(value);
  return status;
}
