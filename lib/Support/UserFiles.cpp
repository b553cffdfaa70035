//===- UserFiles.cpp - Programs and arrays, as people name them -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Support/UserFiles.h"

#include "ParallelDevice/Support/CommandLine.h"
#include "ParallelDevice/Support/Npz.h"
#include "ParallelDevice/Support/Strings.h"

#include <algorithm>
#include <filesystem>

using namespace pd;
namespace fs = std::filesystem;

static bool isThere(const fs::path &path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

/// What the file is and how to convert it, or nothing if it may be ours.
static std::string_view recognize(const fs::path &path,
                                  std::string_view bytes) {
  if (path.filename() == "saved_model.pb" || isThere(path / "saved_model.pb"))
    return "a SavedModel; open its folder with pdev.load in Python, or write "
           "the text of tf.mlir.experimental.convert_saved_model to a file";
  fs::path suffix = path.extension();
  if (suffix == ".pb" || suffix == ".pbtxt")
    return "a protocol buffer; write the text of "
           "tf.mlir.experimental.convert_graph_def to a file";
  if (suffix == ".keras" || suffix == ".h5")
    return "a Keras model; give it to pdev in Python, or write the text of "
           "tf.mlir.experimental.convert_function to a file";
  if (suffix == ".onnx" || suffix == ".tflite")
    return "a model for another runtime; convert it to linalg or TOSA";
  if (suffix == ".npz" || bytes.starts_with("\x93NUMPY"))
    return "NumPy's data; give it with --input, after the program";
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF"))
    return "UTF-16 text; save it as UTF-8";
  if (bytes.starts_with("\x1F\x8B") || bytes.starts_with("PK\3\4"))
    return "compressed; unpack it first";
  return {};
}

Result<std::string> pd::readProgram(const std::string &path) {
  Result<std::string> bytes = readFile(path);
  std::string_view kind = recognize(path, bytes ? *bytes : std::string_view());
  if (kind.empty() || (!bytes && !isThere(path)))
    return bytes;
  return invalidArgument(
      strCat("expected MLIR or a .pdx file, but ", quote(path), " is ", kind));
}

std::vector<TensorSpec> Input::getTypes() const {
  std::vector<TensorSpec> types(values.size());
  std::ranges::transform(values, types.begin(), &HostView::type);
  return types;
}

/// The arrays that one entry of a list stands for.
static Result<Input> readEntry(const std::string &entry) {
  std::string path = entry;
  std::vector<std::string> names;
  if (size_t at = entry.rfind(".npz:");
      at != std::string::npos && !isThere(entry)) {
    path.resize(at + 4);
    names = {entry.substr(at + 5)};
  }
  Result<FileBytes> file = mapFile(path);
  if (!file)
    return file.error();
  if (names.empty() && !file->bytes.starts_with("PK")) {
    Result<HostView> value = viewNpy(*file);
    if (!value)
      return Error{value.error().code, strCat("cannot read ", quote(path), ": ",
                                              value.error().message)};
    return Input{{path}, {std::move(*value)}};
  }

  Result<Npz> archive = Npz::parse(std::move(*file), path);
  if (!archive)
    return archive.error();
  Input arrays;
  for (const std::string &name : names.empty() ? archive->getNames() : names) {
    Result<HostView> value = archive->read(name);
    if (!value)
      return value.error();
    arrays.paths.push_back(strCat(path, ':', name));
    arrays.values.push_back(std::move(*value));
  }
  return arrays;
}

Result<std::vector<Input>> pd::readInputs(std::span<const std::string> lists) {
  std::vector<Input> inputs;
  for (const std::string &list : lists) {
    // A name may have commas of its own.
    std::vector<std::string> entries =
        isThere(list) ? std::vector{list} : splitList(list);
    if (entries.size() > 1)
      inputs.emplace_back();
    for (const std::string &entry : entries) {
      if (entry.empty())
        return invalidArgument("--input has an empty entry in " + quote(list));
      Result<Input> arrays = readEntry(entry);
      if (!arrays)
        return arrays.error();
      size_t count = arrays->values.size();
      if (entries.size() > 1 && count != 1)
        return invalidArgument(
            strCat(quote(entry), " holds ", countOf(count, "array"),
                   "; name one, as in ", quote(entry + ":NAME")));
      for (size_t i = 0; i < count; ++i) {
        Input &input =
            entries.size() > 1 ? inputs.back() : inputs.emplace_back();
        input.paths.push_back(std::move(arrays->paths[i]));
        input.values.push_back(std::move(arrays->values[i]));
      }
    }
  }
  return inputs;
}
