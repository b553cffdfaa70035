//===- Options.cpp - The command line of pd-run ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Options.h"

#include "ParallelDevice/Support/MeshFlags.h"
#include "ParallelDevice/Support/Plan.h"
#include "ParallelDevice/Support/Strings.h"

#include <charconv>

using namespace pd;
using namespace pd::run;

/// Each call's time is kept, for the median.
static constexpr int64_t maxTimedCalls = 100'000'000;
static constexpr int64_t maxTimeoutSeconds = 1'000'000'000;

CommandLine run::createCommandLine() {
  CommandLine commandLine(
      "pd-run", "pd-run FILE.mlir|FILE.pdx [options]",
      "Runs a program on its devices. Source goes through pd-compile, and the "
      "result\nis cached. FILE may be - for standard input.",
      "pd-run step.mlir --replicate --devices CPU:0,CPU:1 \\\n"
      "      --input weights.npy --input x0.npy,x1.npy --output-dir out");
  Plan::addOptions(commandLine);
  commandLine.add({"--input", "FILES",
                   "The next argument, or a variable's initial value: FILE.npy "
                   "or FILE.npz:NAME. "
                   "A whole .npz file gives its arrays in turn. With "
                   "--replicate, a.npy,b.npy gives one for "
                   "each device, and a single file goes to all.",
                   /*repeatable=*/true});
  commandLine.add({"--output-dir", "DIR",
                   "Write result_K.npy, and arg_K.npy for each variable, "
                   "instead of printing them. With --replicate, "
                   "result_K.dD.npy and arg_K.dD.npy. Other files of such "
                   "names are removed."});
  commandLine.add({"--steps", "N",
                   "Call the program N times. Variables keep their values, and "
                   "the results are the last call's."});
  commandLine.add(
      {"--checkpoint", "FILE",
       "Save the variables, the results and the step to this .npz file at the "
       "end. If it exists and is this program's, resume from it, on any "
       "mesh."});
  commandLine.add({"--adopt-checkpoint", "",
                   "Resume from the checkpoint, and replace it, even if "
                   "another program saved it."});
  commandLine.add(
      {"--checkpoint-every", "N", "Also save after every N steps."});
  commandLine.add(
      {"--cluster", "JOBS",
       "Under mpirun, the jobs that the ranks have in turn, such as "
       "chief=1,worker=2. The default is TF_CONFIG, or else workers. Without "
       "it, a program that names no task runs in each rank by itself."});
  commandLine.add({"--benchmark", "N",
                   "After the first call, time N more, and print the times as "
                   "JSON."});
  commandLine.add({"--verify", "",
                   "Run the program on one device too, and name the first op "
                   "whose result differs."});
  commandLine.add(
      {"--trace", "FILE",
       "Write a timeline in Chrome's trace format. With --benchmark, it is of "
       "one more call after the timed ones."});
  commandLine.add({"--threads", "N",
                   "The threads that the devices divide among them. The "
                   "default is one for each core."});
  commandLine.add({.name = "--list-devices",
                   .valueName = "",
                   .help = "Run nothing, and print the devices, and which of "
                           "NVIDIA's driver and libraries were found.",
                   .needsNoFile = true});
  commandLine.add({"--gpu-memory-limit", "BYTES",
                   "What each GPU may allocate, such as 4G. By default, it "
                   "grows on demand."});
  commandLine.add(
      {"--timeout", "SECONDS",
       "The deadline for each call, and for another task's silence."});
  commandLine.add({"--plugin", "FILE",
                   "Load the devices of a shared library, after those of "
                   "PDEV_PLUGIN_PATH.",
                   /*repeatable=*/true});
  return commandLine;
}

/// Reads a number above 0 and up to `most`.
template <typename T>
static std::optional<T> parsePositive(const std::string &text, int64_t most) {
  T value = 0;
  const char *last = text.c_str() + text.size();
  auto [end, error] = std::from_chars(text.c_str(), last, value);
  if (error == std::errc() && end == last && value > 0 && value <= T(most))
    return value;
  return std::nullopt;
}

Result<RunOptions> RunOptions::fromCommandLine(const CommandLine &commandLine) {
  RunOptions options;
  for (const auto &[name, value] : commandLine.getOccurrences()) {
    if (name == "--input")
      options.inputs.push_back(value);
    else if (name == "--plugin")
      options.plugins.push_back(value);
    else if (name == "--report")
      options.reports.push_back(value);
  }
  options.outputDirectory = commandLine.get("--output-dir");
  options.trace = commandLine.get("--trace");
  options.verify = commandLine.has("--verify");
  if (Status usage = Plan::checkUsage(commandLine); !usage)
    return usage.error();
  if (options.verify && commandLine.has("--replicate"))
    return invalidArgument("--verify compares with one device, whose results "
                           "--replicate does not give");

  if (std::optional<std::string> text = commandLine.get("--benchmark")) {
    std::optional count = parsePositive<int64_t>(*text, maxTimedCalls);
    if (!count)
      return invalidArgument(strCat("--benchmark needs a count from 1 to ",
                                    maxTimedCalls, ", but got ", quote(*text)));
    options.timedCalls = *count;
  }
  options.checkpoint = commandLine.get("--checkpoint");
  options.context.cluster.description =
      commandLine.get("--cluster").value_or("");
  for (auto [flag, count] :
       {std::pair("--steps", &options.steps),
        {"--checkpoint-every", &options.checkpointEvery}}) {
    std::optional<std::string> text = commandLine.get(flag);
    std::optional given =
        text ? parsePositive<int64_t>(*text, INT64_MAX) : *count;
    if (!given)
      return invalidArgument(
          strCat(flag, " needs a count from 1, but got ", quote(*text)));
    *count = *given;
  }
  options.adoptsCheckpoint = commandLine.has("--adopt-checkpoint");
  for (const char *flag : {"--checkpoint-every", "--adopt-checkpoint"})
    if (commandLine.has(flag) && !options.checkpoint)
      return invalidArgument(strCat(flag, " needs --checkpoint"));
  if (options.verify && options.checkpoint)
    return invalidArgument(
        "--verify starts from the inputs, and so cannot go with --checkpoint");
  if (std::optional<std::string> text = commandLine.get("--threads")) {
    std::optional count = parsePositive<size_t>(*text, maxDeviceCount);
    if (!count)
      return invalidArgument(strCat("--threads needs a count from 1 to ",
                                    maxDeviceCount, ", but got ",
                                    quote(*text)));
    options.context.threadCount = *count;
  }
  if (std::optional<std::string> text = commandLine.get("--gpu-memory-limit")) {
    Result<int64_t> bytes = parseBytes("--gpu-memory-limit", *text);
    if (!bytes)
      return bytes.error();
    options.context.gpuMemoryLimit = *bytes;
  }
  if (std::optional<std::string> text = commandLine.get("--timeout")) {
    std::optional seconds = parsePositive<double>(*text, maxTimeoutSeconds);
    if (!seconds)
      return invalidArgument(
          strCat("--timeout needs seconds above 0 and up to ",
                 maxTimeoutSeconds, ", but got ", quote(*text)));
    options.call.timeout = std::chrono::round<std::chrono::nanoseconds>(
        std::chrono::duration<double>(*seconds));
    options.context.cluster.patience =
        std::min(options.context.cluster.patience, *options.call.timeout);
  }
  return options;
}
