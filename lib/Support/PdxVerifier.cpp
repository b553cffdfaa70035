//===- PdxVerifier.cpp - What an executable file promises -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Support/Pdx.h"
#include "ParallelDevice/Support/SplitRule.h"
#include "ParallelDevice/Support/Strings.h"

#include <algorithm>

using namespace pd;
using namespace pd::pdx;

template <typename... Parts>
static Error invalid(const Parts &...parts) {
  return invalidArgument(strCat(parts...));
}

static Status verifyType(const TensorSpec &type) {
  if (static_cast<int>(type.elementType) >= elementTypeCount)
    return invalid("unknown element type ", static_cast<int>(type.elementType));
  return type.checkLimits();
}

/// The part of each dimension that a component holds. A dynamic dimension
/// counts as one element.
using Box = std::vector<Interval>;

static Result<Box> getBox(const TensorSpec &whole, const Component &component) {
  size_t rank = whole.shape.size();
  if (component.type.elementType != whole.elementType ||
      component.type.shape.size() != rank || component.offsets.size() != rank)
    return invalid("a component differs from tensor<", whole.str(),
                   "> in rank or element type");
  Box box;
  for (size_t dim = 0; dim < rank; ++dim) {
    Interval piece{component.offsets[dim], component.type.shape[dim]};
    bool isDynamic = whole.shape[dim] == dynamicSize;
    if (isDynamic ? piece.offset != 0
                  : piece.offset < 0 || piece.size < 0 ||
                        piece.offset > whole.shape[dim] - piece.size)
      return invalid("a component lies outside tensor<", whole.str(), ">");
    box.push_back(isDynamic ? Interval{0, 1} : piece);
  }
  return box;
}

static bool overlap(const Box &a, const Box &b) {
  return std::ranges::equal(a, b, [](Interval x, Interval y) {
    return std::max(x.offset, y.offset) <
           std::min(x.offset + x.size, y.offset + y.size);
  });
}

/// Any two components are copies or disjoint, and together they leave no gap.
static Status verifyCover(const Parameter &parameter) {
  const TensorSpec &whole = *parameter.globalType;
  if (Status status = verifyType(whole); !status)
    return status;
  int64_t missing = 1;
  for (int64_t size : whole.shape)
    missing *= size == dynamicSize ? 1 : size;

  std::vector<Box> boxes;
  for (const Component &component : parameter.components) {
    Result<Box> box = getBox(whole, component);
    if (!box)
      return box.error();
    if (std::ranges::find(boxes, *box) != boxes.end())
      continue;
    if (std::ranges::any_of(boxes,
                            [&](const Box &b) { return overlap(b, *box); }))
      return invalid("two components overlap in part");
    int64_t volume = 1;
    for (Interval piece : *box)
      volume *= piece.size;
    missing -= volume;
    boxes.push_back(std::move(*box));
  }
  if (missing != 0)
    return invalid("the components do not cover tensor<", whole.str(), ">");
  return {};
}

static Status verifyParameter(const File &file, const Parameter &parameter,
                              bool isArgument) {
  if (parameter.distribution > Distribution::Global)
    return invalid("unknown distribution ",
                   static_cast<int>(parameter.distribution));
  size_t count = parameter.components.size();
  if (count == 0 || count > maxDeviceCount ||
      (count > 1 && parameter.distribution == Distribution::Single))
    return invalid("it cannot have ", count, " components");
  bool isGlobal = parameter.distribution == Distribution::Global;
  if (isGlobal != parameter.globalType.has_value())
    return invalid("a global value, and no other, must have a global type");
  if (parameter.isVariable && !isArgument)
    return invalid("only an argument can be a variable");
  if (parameter.update > Update::Never)
    return invalid("unknown kind of update ",
                   static_cast<int>(parameter.update));
  if (const std::optional<HostTensor> &value = parameter.initialValue) {
    Result<size_t> size = value->type.getByteSize();
    if (!size || *size != value->bytes.size())
      return invalid("its initial value does not have the size of its type");
  }

  for (const Component &component : parameter.components) {
    if (component.device >= file.devices.size())
      return invalid("there is no device ", component.device);
    if (!file.devices[component.device].program)
      return invalid("device ", component.device, " has no program");
    if (Status status = verifyType(component.type); !status)
      return status;
    if (component.type.elementType != parameter.components[0].type.elementType)
      return invalid("its components differ in element type");
    if (parameter.isVariable && !component.type.isStatic())
      return invalid("a variable must have a static shape");
    if (!isGlobal && !component.offsets.empty())
      return invalid("only the components of a global value have offsets");
  }
  return isGlobal ? verifyCover(parameter) : Status();
}

static Status verifyEntryPoint(const std::string &symbol, uint64_t arenaBytes) {
  if (symbol.empty() || symbol.find('\0') != std::string::npos)
    return invalid(quote(symbol), " is not a symbol");
  if (arenaBytes > maxTensorBytes)
    return invalid("an arena of ", arenaBytes, " bytes is too large");
  return {};
}

/// The rest of the file is valid.
static Status verifyPreparations(const File &file) {
  std::vector<size_t> counts(file.devices.size());
  for (const Parameter &argument : file.arguments)
    for (const Component &component : argument.components)
      ++counts[component.device];
  std::vector<size_t> fewest(file.programs.size(), SIZE_MAX);
  for (size_t i = 0; i < counts.size(); ++i)
    if (std::optional<uint32_t> program = file.devices[i].program)
      fewest[*program] = std::min(fewest[*program], counts[i]);

  for (size_t i = 0; i < fewest.size(); ++i) {
    for (const Preparation &each : file.programs[i].preparations) {
      if (Status status = verifyEntryPoint(each.symbol, each.arenaBytes);
          !status)
        return status;
      for (uint32_t position : each.arguments)
        if (position >= fewest[i])
          return invalid(quote(each.symbol), " has no argument ", position);
      for (const TensorSpec &type : each.results)
        if (!verifyType(type) || !type.isStatic())
          return invalid(quote(each.symbol), " has a result of no static type");
    }
  }
  return {};
}

static Status verifyFile(const File &file) {
  for (const Code &code : file.code)
    if (code.kind > CodeKind::Cuda)
      return invalid("unknown kind of code ", static_cast<int>(code.kind));

  for (const Program &program : file.programs) {
    if (program.code >= file.code.size())
      return invalid("there is no code ", program.code);
    if (Status status = verifyEntryPoint(program.symbol, program.arenaBytes);
        !status)
      return status;
  }

  if (file.devices.empty() || file.devices.size() > maxDeviceCount)
    return invalid("it cannot have ", file.devices.size(), " devices");
  for (const Device &device : file.devices) {
    if (!device.name.isComplete())
      return invalid("the name ", quote(device.name.str()), " is incomplete");
    if (device.program && *device.program >= file.programs.size())
      return invalid("there is no program ", *device.program);
  }

  for (bool isArgument : {true, false}) {
    const auto &parameters = isArgument ? file.arguments : file.results;
    for (size_t i = 0; i < parameters.size(); ++i)
      if (Status status = verifyParameter(file, parameters[i], isArgument);
          !status)
        return invalid(isArgument ? "argument " : "result ", i, ": ",
                       status.error().message);
  }
  return verifyPreparations(file);
}

Status pdx::verify(const File &file) {
  Status status = verifyFile(file);
  if (status)
    return status;
  return invalid("the .pdx file is invalid: ", status.error().message);
}
