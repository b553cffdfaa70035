//===- Npy.cpp - NumPy's array files --------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A file is a magic string, a version, the length of the header, the header (a
// Python dictionary with the keys descr, fortran_order and shape), and data.
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Support/Npy.h"

#include "ParallelDevice/Support/Files.h"
#include "ParallelDevice/Support/Strings.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>

using namespace pd;

static_assert(std::endian::native == std::endian::little);

namespace {
struct Dtype {
  std::string_view code, name;
};

struct NpyHeader {
  TensorSpec type;
  bool bigEndian = false;
  bool fortranOrder = false;
  size_t dataOffset = 0;
};

/// The tokens of the Python literals that a header holds.
class Lexer {
public:
  explicit Lexer(std::string_view text) : rest(text) {}

  bool consume(std::string_view token) {
    rest = trim(rest);
    return consumePrefix(rest, token);
  }

  std::optional<std::string_view> takeString() {
    char mark = consume("'") ? '\'' : consume("\"") ? '"' : '\0';
    size_t end = rest.find(mark);
    if (!mark || end == std::string_view::npos)
      return std::nullopt;
    std::string_view text = rest.substr(0, end);
    rest.remove_prefix(end + 1);
    return text;
  }

  std::optional<bool> takeBool() {
    if (consume("True"))
      return true;
    return consume("False") ? std::optional(false) : std::nullopt;
  }

  std::optional<std::vector<int64_t>> takeShape() {
    if (!consume("("))
      return std::nullopt;
    std::vector<int64_t> shape;
    while (!consume(")")) {
      auto [end, error] = std::from_chars(
          rest.data(), rest.data() + rest.size(), shape.emplace_back());
      if (error != std::errc() || shape.back() < 0)
        return std::nullopt;
      rest.remove_prefix(end - rest.data());
      consume("L"); // Python 2's long integers.
      if (!consume(",") && !rest.starts_with(')'))
        return std::nullopt;
    }
    return shape;
  }

private:
  std::string_view rest;
};
} // namespace

static constexpr std::string_view npyMagic = "\x93NUMPY";
static constexpr size_t maxHeaderEnd = 1 << 20;

/// In the order of `ElementType`.
static constexpr std::array<Dtype, elementTypeCount> dtypes = {{
    {"b1", "bool"},
    {"i1", "int8"},
    {"i2", "int16"},
    {"i4", "int32"},
    {"i8", "int64"},
    {"u1", "uint8"},
    {"u2", "uint16"},
    {"u4", "uint32"},
    {"u8", "uint64"},
    {"f2", "float16"},
    {"V2", "bfloat16"},
    {"f4", "float32"},
    {"f8", "float64"},
    {"c8", "complex64"},
    {"c16", "complex128"},
    {"", "float8_e4m3fn"},
    {"f1", "float8_e5m2"},
    {"", "float8_e4m3fnuz"},
    {"", "float8_e5m2fnuz"},
    {"", "float8_e4m3"},
    {"", "float8_e3m4"},
    {"", "float8_e4m3b11fnuz"},
    {"", "float8_e8m0fnu"},
    {"", "float4_e2m1fn"},
    {"", "int4"},
    {"", "uint4"},
    {"", "int2"},
    {"", "uint2"},
    {"V1", "void"},
}};

std::string_view pd::getNumPyName(ElementType type) {
  return dtypes[static_cast<size_t>(type)].name;
}

static Status parseDescr(std::string_view descr, NpyHeader &header) {
  std::string_view code = descr;
  header.bigEndian = code.starts_with('>');
  if (code.find_first_of("<>|=") == 0)
    code.remove_prefix(1);
  const auto *dtype = std::ranges::find(dtypes, code, &Dtype::code);
  if (dtype != dtypes.end() && !code.empty()) {
    header.type.elementType = static_cast<ElementType>(dtype - dtypes.begin());
    return {};
  }
  if (code.starts_with('O'))
    return Error{ErrorCode::Unsupported,
                 "the array holds pickled Python objects; save numbers, as "
                 "with array.astype(np.float32)"};
  return Error{ErrorCode::Unsupported,
               strCat("the dtype ", quote(descr),
                      " is not supported; convert the array with astype to "
                      "bool, an integer type, a float of up to 64 bits or a "
                      "complex number of up to 128")};
}

/// A type that NumPy lacks is written as one field with that type's name.
static std::optional<ElementType> parseNamedByte(Lexer &lexer) {
  std::optional<std::string_view> name =
      lexer.consume("(") ? lexer.takeString() : std::nullopt;
  const auto *dtype = std::ranges::find(dtypes, name, &Dtype::name);
  auto type = static_cast<ElementType>(dtype - dtypes.begin());
  if (isSavedAsByte(type) && lexer.consume(",") &&
      lexer.takeString() == "|V1" && lexer.consume(")") && lexer.consume("]"))
    return type;
  return std::nullopt;
}

static Result<NpyHeader> parseDictionary(std::string_view text) {
  Error malformed =
      invalidArgument("the header is malformed; save it again with np.save");
  std::optional<std::string_view> descr;
  std::optional<ElementType> named;
  std::optional<bool> fortranOrder;
  std::optional<std::vector<int64_t>> shape;

  Lexer lexer(text);
  if (!lexer.consume("{"))
    return malformed;
  while (!lexer.consume("}")) {
    std::optional<std::string_view> key = lexer.takeString();
    if (!key || !lexer.consume(":"))
      return malformed;
    if (key == "descr" && lexer.consume("[")) {
      descr = "|V1";
      named = parseNamedByte(lexer);
      if (!named)
        return Error{ErrorCode::Unsupported,
                     "the array is structured; save each field as an array of "
                     "its own"};
    } else if (key == "descr") {
      descr = lexer.takeString();
    } else if (key == "fortran_order") {
      fortranOrder = lexer.takeBool();
    } else if (key == "shape") {
      shape = lexer.takeShape();
    } else {
      return malformed;
    }
    lexer.consume(",");
  }
  if (!descr || !fortranOrder || !shape)
    return malformed;

  NpyHeader header;
  header.fortranOrder = *fortranOrder;
  header.type.shape = std::move(*shape);
  if (Status status = parseDescr(*descr, header); !status)
    return status.error();
  header.type.elementType = named.value_or(header.type.elementType);
  if (Status status = header.type.checkLimits(); !status)
    return status.error();
  return header;
}

static Error explainMissingMagic(std::string_view bytes) {
  if (bytes.starts_with('\x80'))
    return invalidArgument(
        "this is a pickle, not a .npy file; save the array with np.save");
  return invalidArgument(
      strCat("this is ", bytes.empty() ? "empty, " : "",
             "not a .npy file; save the array with np.save"));
}

static Result<NpyHeader> parseHeader(std::string_view bytes) {
  Error truncated = invalidArgument(
      "the file is truncated in its header; save it again with np.save");
  std::string_view rest = bytes;
  if (!consumePrefix(rest, npyMagic))
    return explainMissingMagic(bytes);
  if (rest.size() < 6)
    return truncated;
  int version = static_cast<unsigned char>(rest[0]);
  if (version < 1 || version > 3)
    return Error{ErrorCode::Unsupported,
                 strCat("this is version ", version,
                        " of the .npy format; save it as version 1, 2 or 3")};

  size_t lengthWidth = version == 1 ? 2 : 4, length = 0;
  std::memcpy(&length, &rest[2], lengthWidth);
  size_t start = npyMagic.size() + 2 + lengthWidth;
  if (start + length > maxHeaderEnd)
    return invalidArgument(
        "the header is over 1 MiB long; save a plain array with np.save");
  if (start + length > bytes.size())
    return truncated;
  Result<NpyHeader> header = parseDictionary(bytes.substr(start, length));
  if (header)
    header->dataOffset = start + length;
  return header;
}

static std::string toRowMajor(const TensorSpec &type, std::string_view data) {
  size_t rank = type.shape.size(), width = getByteWidth(type.elementType);
  std::vector<size_t> strides(rank, width), index(rank, 0);
  for (size_t dim = 1; dim < rank; ++dim)
    strides[dim] = strides[dim - 1] * type.shape[dim - 1];

  std::string result(data.size(), '\0');
  for (size_t to = 0, from = 0; to < data.size(); to += width) {
    std::memcpy(&result[to], &data[from], width);
    for (size_t dim = rank; dim-- > 0;) {
      from += strides[dim];
      if (++index[dim] < static_cast<size_t>(type.shape[dim]))
        break;
      from -= strides[dim] * std::exchange(index[dim], 0);
    }
  }
  return result;
}

Result<HostTensor> pd::decodeNpy(std::string bytes) {
  Result<NpyHeader> header = parseHeader(bytes);
  if (!header)
    return header.error();
  const TensorSpec &type = header->type;
  size_t size = *type.getByteSize();
  std::string_view data =
      std::string_view(bytes).substr(header->dataOffset, size);
  if (data.size() < size)
    return invalidArgument(strCat("the file is truncated: tensor<", type.str(),
                                  "> needs ", size, " bytes, and it has ",
                                  data.size(), "; save it again with np.save"));

  if (header->fortranOrder)
    bytes = toRowMajor(type, data);
  else
    bytes.erase(0, header->dataOffset).resize(size);
  HostTensor tensor{type, std::move(bytes)};
  size_t width = getByteWidth(getPartType(type.elementType));
  if (header->bigEndian)
    for (auto at = tensor.bytes.begin(); at != tensor.bytes.end(); at += width)
      std::reverse(at, at + width);
  if (type.elementType == ElementType::Bool)
    for (char &element : tensor.bytes)
      element = element != 0;
  return tensor;
}

Result<HostView> pd::viewNpy(const FileBytes &file) {
  Result<NpyHeader> header = parseHeader(file.bytes);
  if (!header)
    return header.error();
  size_t size = *header->type.getByteSize();
  std::string_view data = file.bytes.substr(header->dataOffset, size);
  if (data.size() == size && !header->bigEndian && !header->fortranOrder &&
      header->type.elementType != ElementType::Bool)
    return HostView(header->type, data, file.owner);
  Result<HostTensor> converted = decodeNpy(std::string(file.bytes));
  if (!converted)
    return converted.error();
  auto owner = std::make_shared<HostTensor>(std::move(*converted));
  return HostView(owner->type, owner->bytes, owner);
}

std::string pd::encodeNpyHeader(const TensorSpec &type) {
  const Dtype &dtype = dtypes[static_cast<size_t>(type.elementType)];
  std::string descr =
      isSavedAsByte(type.elementType)
          ? strCat("[('", dtype.name, "', '|V1')]")
          : strCat(getByteWidth(type.elementType) == 1 ? "'|" : "'<",
                   dtype.code, '\'');
  std::string header = strCat(
      "{'descr': ", descr, ", 'fortran_order': False, 'shape': (",
      strJoin(type.shape, ", "), type.shape.size() == 1 ? "," : "", "), }");
  // The data starts at a multiple of 64. `maxRank` keeps version 1 sufficient.
  size_t start = npyMagic.size() + 4;
  header.append(63 - (start + header.size()) % 64, ' ');
  header += '\n';
  return strCat(npyMagic, '\1', '\0', static_cast<char>(header.size() & 255),
                static_cast<char>(header.size() >> 8), header);
}

std::string pd::encodeNpy(const HostTensor &tensor) {
  return encodeNpyHeader(tensor.type) + tensor.bytes;
}
