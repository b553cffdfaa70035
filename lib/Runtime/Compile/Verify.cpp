//===- Verify.cpp - Compares a run with that of one device ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// No fixed tolerance suits both a sum that cancels and a copy. So if an element
// differs, the program runs again on one device with its roundings perturbed,
// until a run has moved that element about as far or the runs are spent.
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Runtime/Compile/Verify.h"

#include "Differences.h"
#include "ParallelDevice/Support/Strings.h"

#include <algorithm>
#include <cstring>

using namespace pd;
using namespace pd::runtime;

/// A comparison that rounding can turn, as in a ReLU, turns in nearly half of
/// the runs. A large model has many, and each must turn once.
constexpr uint64_t maxNoisyRuns = 32;

namespace {
/// The first output that rounding does not explain.
struct Mismatch {
  size_t index;
  std::string description;
};

struct Verifier {
  Result<pdx::File> build(const CompileRequest &request) const;
  Result<std::vector<Output>> run(const CompileRequest &request) const;
  /// `reference` has given `expected`.
  Result<std::optional<Mismatch>> compare(std::span<const Output> actual,
                                          std::span<const Output> expected,
                                          CompileRequest reference) const;
  /// Runs both again with the result of every op, and adds the first that
  /// differs to `error`.
  Error locate(Error error, CompileRequest request, size_t numResults) const;

  const Context &context;
  const Rerun &rerun;
};
} // namespace

static CompileRequest onOneDevice(CompileRequest request) {
  Plan plan;
  plan.function = request.plan.function;
  plan.targetCpu = request.plan.targetCpu;
  plan.allowTf32 = request.plan.allowTf32;
  plan.oneDevice = plan.ignoreDevices = true;
  request.plan = plan;
  return request;
}

Result<pdx::File> Verifier::build(const CompileRequest &request) const {
  Result<Compilation> compiled = compile(context, request);
  if (!compiled)
    return compiled.error();
  if (compiled->file)
    return std::move(*compiled->file);
  Error error = compiled->getError();
  error.message = strCat("there is no program to compare with: ",
                         error.message.substr(0, error.message.find('\n')));
  return error;
}

Result<std::vector<Output>> Verifier::run(const CompileRequest &request) const {
  Result<pdx::File> file = build(request);
  if (!file)
    return file.error();
  return rerun(std::move(*file));
}

Result<std::optional<Mismatch>>
Verifier::compare(std::span<const Output> actual,
                  std::span<const Output> expected,
                  CompileRequest reference) const {
  std::vector<Differences> all;
  for (size_t i = 0; i < std::min(actual.size(), expected.size()); ++i)
    all.emplace_back(actual[i].value, expected[i].value);
  auto findFirst = [&] {
    return std::ranges::find_if_not(all, &Differences::empty);
  };
  if (findFirst() == all.end())
    return std::optional<Mismatch>();

  reference.instrumentation.roundingNoise = true;
  Result<pdx::File> file = build(reference);
  if (!file)
    return file.error();
  // The runs are numbered, so that the verdict is the same on every task.
  for (uint64_t number = 0; number < maxNoisyRuns; ++number) {
    std::memcpy(file->arguments.back().initialValue->bytes.data(), &number,
                sizeof(number));
    Result<std::vector<Output>> noisy = rerun(*file);
    // The noise may have tripped one of the program's checks.
    if (!noisy && noisy.error().code == ErrorCode::FailedCheck)
      continue;
    if (!noisy)
      return noisy.error();
    for (size_t i = 0; i < all.size(); ++i)
      all[i].explain((*noisy)[i].value);
    if (findFirst() == all.end())
      return std::optional<Mismatch>();
  }
  auto first = findFirst();
  return std::optional(
      Mismatch{static_cast<size_t>(first - all.begin()), first->describe()});
}

Error Verifier::locate(Error error, CompileRequest request,
                       size_t numResults) const {
  request.instrumentation.probe = true;
  request.plan.strict = false;
  CompileRequest reference = onOneDevice(request);
  Result<Compilation> probed = compile(context, reference);
  if (!probed || !probed->file)
    return error;
  Result<std::vector<Output>> actual = run(request),
                              expected = rerun(std::move(*probed->file));
  if (!actual || !expected || actual->size() != expected->size())
    return error;
  const std::vector<Probe> &ops = probed->reply.probes;
  if (numResults + ops.size() > actual->size())
    return error;

  // The probes follow the results, and the variables follow them.
  for (size_t i = 0; i < numResults; ++i)
    (*actual)[i] = (*expected)[i];
  Result<std::optional<Mismatch>> found = compare(
      std::span(*actual).first(numResults + ops.size()), *expected, reference);
  if (!found || !*found)
    return error;
  const auto &[name, location] = ops[(*found)->index - numResults];
  error.message += strCat("; the first op that differs is this '", name,
                          "', with ", (*found)->description);
  error.location = location;
  return error;
}

Status runtime::verify(const Context &context, const CompileRequest &request,
                       std::span<const Output> outputs, const Rerun &rerun) {
  Verifier verifier{context, rerun};
  CompileRequest fixed = request;
  fixed.instrumentation.fixedSeeds = true;
  CompileRequest reference = onOneDevice(fixed);
  Result<std::vector<Output>> expected = verifier.run(reference);
  if (!expected)
    return expected.error();

  // One more variable holds the seeds of unseeded random ops. `outputs` came
  // from other draws then, and so the plan runs again with these.
  Result<std::vector<Output>> redrawn = std::vector<Output>();
  if (expected->size() > outputs.size()) {
    redrawn = verifier.run(fixed);
    if (!redrawn)
      return redrawn.error();
    outputs = *redrawn;
  }

  Result<std::optional<Mismatch>> found =
      verifier.compare(outputs, *expected, reference);
  if (!found)
    return found.error();
  if (!*found)
    return {};
  size_t numResults = std::ranges::count_if(outputs, [](const Output &output) {
    return output.name.starts_with("result");
  });
  return verifier.locate(
      {ErrorCode::FailedCheck,
       strCat(outputs[(*found)->index].name,
              " is not that of one device: ", (*found)->description)},
      fixed, numResults);
}
