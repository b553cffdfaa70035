//===- Verify.cpp - Compares a run with that of one device ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Runtime/Compile/Verify.h"

#include "ParallelDevice/Support/Files.h"
#include "ParallelDevice/Support/HalfFloats.h"
#include "ParallelDevice/Support/Printer.h"
#include "ParallelDevice/Support/Strings.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <sstream>

using namespace pd;
using namespace pd::runtime;

/// The index of the first element that differs, or the count. An error is
/// measured against the largest element too, since a sum that cancels keeps the
/// error of its terms.
template <typename Stored, typename Wide>
static size_t compareFloats(std::string_view actual, std::string_view expected,
                            double tolerance) {
  auto read = [](std::string_view bytes, size_t index) {
    Stored stored{};
    std::memcpy(&stored, bytes.data() + index * sizeof(Stored), sizeof(Stored));
    return static_cast<double>(static_cast<Wide>(stored));
  };
  size_t count = expected.size() / sizeof(Stored);
  double scale = 0.01;
  for (size_t i = 0; i < count; ++i)
    if (std::isfinite(read(expected, i)))
      scale = std::max(scale, std::abs(read(expected, i)));
  for (size_t i = 0; i < count; ++i) {
    double x = read(actual, i), y = read(expected, i);
    if (x != y && !(std::isnan(x) && std::isnan(y)) &&
        !(std::abs(x - y) <= tolerance * scale))
      return i;
  }
  return count;
}

static size_t findFirstDifferent(ElementType type, std::string_view actual,
                                 std::string_view expected) {
  switch (type) {
  case ElementType::F16:
    return compareFloats<F16, float>(actual, expected, 1e-2);
  case ElementType::BF16:
    return compareFloats<BF16, float>(actual, expected, 5e-2);
  case ElementType::F32:
    return compareFloats<float, float>(actual, expected, 1e-4);
  case ElementType::F64:
    return compareFloats<double, double>(actual, expected, 1e-10);
  default:
    return (std::ranges::mismatch(actual, expected).in1 - actual.begin()) /
           getByteWidth(type);
  }
}

std::optional<std::string> runtime::findDifference(const HostTensor &actual,
                                                   const HostTensor &expected) {
  if (actual.type != expected.type)
    return strCat("tensor<", actual.type.str(), "> for tensor<",
                  expected.type.str(), '>');
  ElementType type = actual.type.elementType;
  size_t width = getByteWidth(type),
         index = findFirstDifferent(type, actual.bytes, expected.bytes);
  if (index * width == actual.bytes.size())
    return std::nullopt;
  auto show = [&](const HostTensor &tensor) {
    return formatElements(
        {{type, {}}, tensor.bytes.substr(index * width, width)});
  };
  std::vector<int64_t> position = actual.type.shape;
  auto rest = static_cast<int64_t>(index);
  for (size_t dim = position.size(); dim-- > 0;)
    rest /= std::exchange(position[dim], rest % position[dim]);
  return strCat(
      show(actual), " for ", show(expected),
      position.empty() ? "" : strCat(" at [", strJoin(position, ", "), ']'));
}

static CompileRequest onOneDevice(CompileRequest request) {
  Plan plan;
  plan.function = request.plan.function;
  plan.targetCpu = request.plan.targetCpu;
  plan.oneDevice = plan.ignoreDevices = true;
  request.plan = plan;
  request.extraArguments.clear();
  return request;
}

/// Runs both again with the result of every op, and adds the first that differs
/// to `error`.
static Error locate(Error error, CompileRequest request,
                    std::span<const Output> outputs, const Rerun &rerun) {
  Result<TemporaryDirectory> directory = TemporaryDirectory::create();
  if (!directory)
    return error;
  std::string list = directory->getPath() + "/ops";
  CompileRequest reference = onOneDevice(request);
  request.extraArguments = reference.extraArguments = {"--probe", list};
  request.plan.strict = false;
  Result<std::vector<Output>> actual = rerun(request),
                              expected = rerun(reference);
  Result<std::string> ops = readFile(list);
  if (!actual || !expected || !ops || actual->size() != expected->size())
    return error;
  // The probes follow the results, and the variables follow them.
  size_t first = std::ranges::count_if(outputs, [](const Output &output) {
    return output.name.starts_with("result");
  });
  std::istringstream lines(*ops);
  std::string name, location;
  for (size_t i = first;
       lines >> name && std::getline(lines, location) && i < actual->size();
       ++i) {
    if (std::optional<std::string> difference =
            findDifference((*actual)[i].value, (*expected)[i].value)) {
      error.message += strCat("; the first op that differs is this '", name,
                              "', with ", *difference);
      error.location = trim(location);
      break;
    }
  }
  return error;
}

Status runtime::verify(const CompileRequest &request,
                       std::span<const Output> outputs, const Rerun &rerun) {
  Result<std::vector<Output>> expected = rerun(onOneDevice(request));
  if (!expected)
    return expected.error();
  for (size_t i = 0; i < std::min(outputs.size(), expected->size()); ++i)
    if (std::optional<std::string> difference =
            findDifference(outputs[i].value, (*expected)[i].value))
      return locate({ErrorCode::FailedCheck,
                     strCat(outputs[i].name,
                            " is not that of one device: ", *difference)},
                    request, outputs, rerun);
  return {};
}
