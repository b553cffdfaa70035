//===- ReportText.cpp - The report for a terminal -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Report.h"

#include "ParallelDevice/Support/Strings.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::pdev;
using llvm::formatv;

static std::string abbreviate(double number, double base,
                              ArrayRef<StringRef> units) {
  size_t unit = 0;
  for (; number >= base && unit + 1 < units.size(); ++unit)
    number /= base;
  return formatv(unit == 0 ? "{0:F0} {1}" : "{0:F1} {1}", number, units[unit]);
}

std::string pdev::formatBytes(double bytes) {
  return abbreviate(bytes, 1024, {"B", "KiB", "MiB", "GiB", "TiB"});
}

std::string pdev::formatFlops(double flops) {
  return abbreviate(flops, 1000, {"FLOP", "kFLOP", "MFLOP", "GFLOP", "TFLOP"});
}

std::string pdev::abridgeList(ArrayRef<std::string> items) {
  constexpr size_t mostAtEnd = 2;
  if (items.size() <= 2 * mostAtEnd + 1)
    return llvm::join(items, ", ");
  return formatv("{0}, {1} more, {2}",
                 llvm::join(items.take_front(mostAtEnd), ", "),
                 items.size() - 2 * mostAtEnd,
                 llvm::join(items.take_back(mostAtEnd), ", "));
}

static void addLine(std::string &text, const std::string &line) {
  text += pd::escapeControls(line) + '\n';
}

static void addValue(std::string &text, StringRef kind, size_t index,
                     const Report::Value &value) {
  addLine(
      text,
      formatv("{0} {1}: {2} {3}{4}{5}{6}", kind, index, value.type,
              value.layout,
              value.stage ? formatv(" on stage {0}", *value.stage).str() : "",
              value.name.empty() ? "" : " ", value.name));
}

static void addLayer(std::string &text, const Report &report,
                     const Report::Layer &layer, const std::string &indent) {
  addLine(text, formatv("{0}{1}: {2}, {3} of variables, {4} moved", indent,
                        layer.name, formatFlops(layer.flops),
                        formatBytes(layer.weightBytes),
                        formatBytes(layer.movedBytes)));
  for (size_t index : layer.variables)
    addValue(text, indent + "  argument", index, report.arguments[index]);
  for (size_t child : layer.children)
    addLayer(text, report, report.layers[child], indent + "  ");
}

/// Each character is what the stage does in the middle of its stretch of time.
static std::string drawSpans(ArrayRef<Report::Stage::Span> spans) {
  constexpr size_t width = 72;
  std::string row(width, '.');
  for (auto [column, cell] : llvm::enumerate(row)) {
    double time = (static_cast<double>(column) + 0.5) / width;
    spans = spans.drop_while([&](const auto &span) { return span.end < time; });
    if (!spans.empty() && spans.front().start <= time)
      cell = static_cast<char>((spans.front().label == "backward" ? 'a' : 'A') +
                               spans.front().microbatch % 26);
  }
  return row;
}

static void addSchedule(std::string &text, const Report &report) {
  if (report.microbatches > 1)
    addLine(text,
            formatv("the batch runs in {0} microbatches", report.microbatches));
  for (auto [index, stage] : llvm::enumerate(report.stages)) {
    auto names = llvm::map_to_vector(
        stage.devices, [&](int64_t device) { return report.devices[device]; });
    addLine(text, formatv("stage {0} on {1}: {2}, {3}, idle {4:P0}", index,
                          abridgeList(names), formatFlops(stage.flops),
                          formatBytes(stage.peakBytes), stage.idleShare));
    if (!stage.layers.empty())
      addLine(text, "  layers: " + abridgeList(stage.layers));
  }
  if (report.microbatches == 1 || report.stages.size() < 2)
    return;
  addLine(text, "schedule: A is the first microbatch going forward, and a is "
                "its backward pass; the last stage does both at once");
  for (auto [index, stage] : llvm::enumerate(report.stages))
    addLine(text, formatv("{0,3} {1}", index, drawSpans(stage.spans)));
}

std::string Report::toText() const {
  std::string text;
  for (size_t first = 0, end = 1; first < devices.size(); first = end++) {
    while (end < devices.size() && flops[end] == flops[first] &&
           peakBytes[end] == peakBytes[first])
      ++end;
    std::string names =
        devices[first] + (end > first + 1 ? " to " + devices[end - 1] : "");
    addLine(text, formatv("{0}: {1}, {2}", names, formatFlops(flops[first]),
                          formatBytes(peakBytes[first])));
  }
  addSchedule(text, *this);
  if (collectives.size() > 1)
    addLine(text, formatv("{0} collectives move {1}", collectives.size(),
                          formatBytes(layers.front().movedBytes)));
  std::vector<const Collective *> sorted = getCostliestFirst();
  for (const Collective &item : llvm::make_pointee_range(sorted)) {
    std::string over =
        item.axes.empty() ? "" : " over " + llvm::join(item.axes, "+");
    std::string runs = !item.runs ? ", as often as the data says"
                       : *item.runs == 1
                           ? ""
                           : formatv(", {0} times", *item.runs).str();
    addLine(text, formatv("{0} of {1}{2} at {3}{4}", item.kind,
                          formatBytes(item.bytes), over, item.location, runs));
    addLine(text, "  " + (item.op.empty() ? "" : item.op + ": ") + item.cause);
    if (!item.origin.empty())
      addLine(text, "  that follows from " + item.origin);
  }
  for (auto [kind, values] :
       {std::pair("argument", &arguments), {"result", &results}})
    for (auto [index, value] : llvm::enumerate(*values))
      if (value.layer.value_or("").empty())
        addValue(text, kind, index, value);
  for (size_t child : layers.front().children)
    addLayer(text, *this, layers[child], "");
  return text;
}
