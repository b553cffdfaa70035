//===- Print.cpp - Tensors as text ----------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Execution/Print.h"

#include "ParallelDevice/Support/HalfFloats.h"
#include "ParallelDevice/Support/TensorSpec.h"

#include <array>
#include <charconv>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <limits>

using namespace pd;
using namespace pd::runtime;

template <typename T>
static T loadAs(const char *element) {
  T value;
  std::memcpy(&value, element, sizeof(T));
  return value;
}

/// With more digits only if it needs them to be read back.
template <typename T>
static std::string formatFloat(T value) {
  if (std::isnan(value))
    return "nan";
  std::array<char, 32> text;
  char *end = nullptr;
  for (int digits : {std::numeric_limits<T>::digits10,
                     std::numeric_limits<T>::max_digits10}) {
    end = std::to_chars(text.begin(), text.end(), value,
                        std::chars_format::general, digits)
              .ptr;
    if (T read = 0; std::from_chars(text.data(), end, read), read == value)
      break;
  }
  return {text.data(), end};
}

static std::string formatElement(ElementType type, const char *element) {
  using enum ElementType;
  switch (type) {
  case F16:
    return formatFloat(static_cast<float>(loadAs<pd::F16>(element)));
  case BF16:
    return formatFloat(static_cast<float>(loadAs<pd::BF16>(element)));
  case F32:
    return formatFloat(loadAs<float>(element));
  case F64:
    return formatFloat(loadAs<double>(element));
  case Bool:
    return *element & 1 ? "1" : "0";
  default:
    uint64_t bits = 0;
    std::memcpy(&bits, element, getByteWidth(type));
    size_t spare = 64 - 8 * getByteWidth(type);
    return getName(type).starts_with('u')
               ? std::to_string(bits)
               : std::to_string(static_cast<int64_t>(bits << spare) >> spare);
  }
}

namespace {
/// Writes a tensor as TensorFlow does, and reads only the elements that show.
struct TensorPrinter {
  Status add(int dim, int64_t offset);

  Device &device;
  const pdev_buffer_t &tensor;
  int64_t edge;
  std::string &line;
};
} // namespace

Status TensorPrinter::add(int dim, int64_t offset) {
  if (dim == tensor.rank) {
    auto type = static_cast<ElementType>(tensor.element_type);
    std::array<char, 8> element = {};
    Status status = device.copyOut(element.data(),
                                   static_cast<const char *>(tensor.data) +
                                       offset * getByteWidth(type),
                                   getByteWidth(type));
    if (status)
      status = device.synchronize();
    line += formatElement(type, element.data());
    return status;
  }
  std::string space = dim + 1 == tensor.rank
                          ? " "
                          : std::string(tensor.rank - dim - 1, '\n') +
                                std::string(dim + 1, ' ');
  int64_t size = tensor.dims[dim];
  line += '[';
  for (int64_t i = 0; i < size; ++i) {
    line += i > 0 ? space : "";
    if (i == edge && size - edge > edge) {
      line += "...";
      i = size - edge - 1;
    } else if (Status status = add(dim + 1, offset * size + i); !status) {
      return status;
    }
  }
  line += ']';
  return {};
}

Status runtime::printTensors(Device &device, const char *const *text,
                             std::span<const pdev_buffer_t *const> tensors,
                             int64_t edge, bool toStdout) {
  // A check that is still queued on the device may fail yet.
  if (Status status = device.synchronize(); !status)
    return status;
  std::string line = *text++;
  for (const pdev_buffer_t *tensor : tensors) {
    if (Status status = TensorPrinter{device, *tensor, edge, line}.add(0, 0);
        !status)
      return status;
    line += *text++;
  }
  // In one piece, so that the lines of several devices do not mix.
  std::FILE *stream = toStdout ? stdout : stderr;
  std::fwrite(line.data(), 1, line.size(), stream);
  std::fflush(stream);
  return {};
}
