//===- ReportPage.cpp - A report as a web page ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Report.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <map>

using namespace mlir;
using namespace mlir::pdev;
using llvm::formatv;

/// More devices than this are counted, and not drawn.
constexpr size_t maxDrawn = 64;

constexpr StringLiteral head = R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width">
)";

/// It applies only inside the main element, which a notebook shows by itself.
constexpr StringLiteral style = R"(<style>
main.pdev { font: 14px/1.4 system-ui, sans-serif; max-width: 76em; margin: 0 auto; padding: 1em;
            color: #222; background: #fff; overflow-wrap: anywhere }
.pdev th { white-space: nowrap }
.pdev h1 { margin: 0; font-size: 1.5em }
.pdev h2 { margin: 1.4em 0 .4em; font-size: 1.15em }
.pdev table { border-collapse: collapse; table-layout: auto; margin: 0; font-size: inherit; color: inherit }
.pdev table tr { background: none }
.pdev table tr > * { padding: .3em 1em .3em 0; text-align: left; vertical-align: top; border-bottom: 1px solid #ddd }
.pdev table tr > .number, .pdev .number { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums }
.pdev .word { white-space: nowrap }
.pdev small { color: #666; font-size: .9em }
.pdev .bar { height: .8em; margin-top: .3em; min-width: 1px; background: #4a7ab5 }
.pdev .mesh { display: inline-grid; gap: 4px }
.pdev .device { padding: .5em .8em; border-radius: 4px; white-space: nowrap }
.pdev summary { cursor: pointer; display: list-item }
.pdev .row { padding: .25em 0; border-bottom: 1px solid #ddd }
.pdev div.row { padding-left: 1.1em }
.pdev .row .number { float: right; width: 8em }
.pdev details.layer > :not(summary) { margin-left: 1.2em }
.pdev svg { display: block }
.pdev svg text { font-size: 11px; text-anchor: middle; dominant-baseline: central }
.pdev svg rect { stroke: #fff; stroke-width: 2 }
</style>
)";

/// All text from the program goes through this.
static std::string escape(StringRef text) {
  std::string escaped;
  llvm::raw_string_ostream stream(escaped);
  llvm::printHTMLEscaped(text, stream);
  return escaped;
}

/// The golden angle keeps neighbours apart, however many there are.
static std::string getColor(size_t position, int lightness = 82) {
  return formatv("hsl({0} 60% {1}%)", (210 + position * 137) % 360, lightness);
}

static std::string drawBar(double value, double most) {
  return formatv(R"(<td><div class="bar" style="width:{0:F1}em"></div>)",
                 most > 0 ? 9 * value / most : 0);
}

static void drawMesh(raw_ostream &page, const Report &report) {
  if (report.axes.empty())
    return;
  auto axes = llvm::map_range(report.axes, [](const auto &axis) {
    return formatv("{0} = {1}", escape(axis.first), axis.second).str();
  });
  page
      << "<h2>Mesh: " << llvm::join(axes, ", ") << "</h2>\n"
      << formatv(
             R"(<div class="mesh" style="grid-template-columns:repeat({0},auto);">)",
             std::min<int64_t>(report.axes.back().second, 8));
  for (auto [position, name] :
       llvm::enumerate(ArrayRef(report.meshDevices).take_front(maxDrawn)))
    page << formatv(
        R"(<div class="device" style="background:{0}"><b>{1}</b> {2}</div>)",
        getColor(position), position, escape(name));
  page << "</div>\n";
  if (report.meshDevices.size() > maxDrawn)
    page << "<p>And " << report.meshDevices.size() - maxDrawn << " more.\n";
}

/// Draws the first two split dimensions. Each piece lists the positions that
/// hold it.
static void drawPieces(raw_ostream &page,
                       ArrayRef<SmallVector<pd::Interval>> pieces) {
  constexpr double width = 96, height = 36;
  SmallVector<int64_t> shape(pieces.front().size(), 1);
  for (ArrayRef<pd::Interval> box : pieces)
    for (auto [size, piece] : llvm::zip_equal(shape, box))
      size = std::max(size, piece.offset + piece.size);
  auto dims = llvm::filter_to_vector(llvm::seq(shape.size()), [&](size_t dim) {
    return llvm::any_of(pieces, [&](ArrayRef<pd::Interval> box) {
      return box[dim] != pieces.front()[dim];
    });
  });
  // Only the first dimension runs down, unless two later ones are split.
  if (dims.size() == 1 && dims.front() > 0)
    dims.insert(dims.begin(), shape.size());
  dims.resize(2, shape.size());
  std::map<std::array<double, 4>, SmallVector<size_t>> holders;
  for (auto [position, box] : llvm::enumerate(pieces)) {
    auto scale = [&, &box = box](size_t dim, int64_t pd::Interval::*field,
                                 double whole, double extent) {
      return dim == shape.size()
                 ? whole
                 : extent * static_cast<double>(box[dim].*field) /
                       static_cast<double>(shape[dim]);
    };
    holders[{scale(dims[1], &pd::Interval::offset, 0, width),
             scale(dims[0], &pd::Interval::offset, 0, height),
             scale(dims[1], &pd::Interval::size, width, width),
             scale(dims[0], &pd::Interval::size, height, height)}]
        .push_back(position);
  }
  page << formatv(R"(<svg width="{0:F0}" height="{1:F0}" role="img">)", width,
                  height);
  for (const auto &[box, positions] : holders) {
    auto [x, y, w, h] = box;
    bool isEverywhere = positions.size() == pieces.size();
    std::string label = isEverywhere
                            ? "all"
                            : formatv("{0}", llvm::make_range(positions.begin(),
                                                              positions.end()))
                                  .str();
    page << formatv(
        R"(<rect x="{0}" y="{1}" width="{2}" height="{3}" fill="{4}"><title>{5}</title></rect>)",
        x, y, w, h, isEverywhere ? "#e6e6e6" : getColor(positions.front()),
        label);
    if (h >= 11 && w >= 6.5 * static_cast<double>(label.size()))
      page << formatv(R"(<text x="{0}" y="{1}">{2}</text>)", x + w / 2,
                      y + h / 2, label);
  }
  page << "</svg>";
}

static void drawValues(raw_ostream &page, ArrayRef<Report::Value> values,
                       ArrayRef<size_t> indices) {
  if (indices.empty())
    return;
  page << "<table>\n";
  for (size_t index : indices) {
    const Report::Value &value = values[index];
    page << "<tr><td>";
    if (!value.pieces.empty() && value.pieces.size() <= maxDrawn &&
        !value.stage)
      drawPieces(page, value.pieces);
    page << formatv(
        R"(<td class="number">{0}<td><b>{1}</b><td class="word">{2}<td class="word">{3}<td class="number">{4})"
        "\n",
        index, escape(value.name), escape(value.type),
        escape(value.layout) +
            (value.stage ? formatv(" on stage {0}", *value.stage).str() : ""),
        formatBytes(value.bytes));
  }
  page << "</table>\n";
}

/// Those that no layer shows. Many are folded away.
static void drawOtherValues(raw_ostream &page, StringRef title,
                            ArrayRef<Report::Value> values) {
  constexpr size_t mostShown = 8;
  auto indices =
      llvm::filter_to_vector(llvm::seq(values.size()), [&](size_t i) {
        return values[i].layer.value_or("").empty();
      });
  if (indices.empty())
    return;
  page << "<h2>" << title << "</h2>\n";
  if (indices.size() > mostShown)
    page << "<details><summary>All " << indices.size() << "</summary>\n";
  drawValues(page, values, indices);
  if (indices.size() > mostShown)
    page << "</details>\n";
}

static void drawLayer(raw_ostream &page, const Report &report,
                      const Report::Layer &layer, bool isOpen) {
  // They float to the right, so the last comes first.
  std::string row = formatv(
      R"(<span class="number">{0}</span><span class="number">{1}</span><span class="number">{2}</span>{3})",
      formatBytes(layer.movedBytes), formatBytes(layer.weightBytes),
      formatFlops(layer.flops),
      escape(StringRef(layer.name).substr(layer.name.rfind('/') + 1)));
  if (layer.children.empty() && layer.variables.empty()) {
    page << R"(<div class="row">)" << row << "</div>\n";
    return;
  }
  page << formatv(
      R"(<details class="layer"{0}><summary class="row">{1}</summary>)",
      isOpen ? " open" : "", row);
  drawValues(page, report.arguments, layer.variables);
  for (size_t child : layer.children)
    drawLayer(page, report, report.layers[child], /*isOpen=*/false);
  page << "</details>\n";
}

static void drawLayers(raw_ostream &page, const Report &report) {
  constexpr size_t mostShown = 24;
  const Report::Layer &all = report.layers.front();
  if (all.children.empty())
    return;
  page << R"(<h2>Layers</h2>
<div class="row"><b class="number">Moved</b><b class="number">Variables</b><b class="number">Arithmetic</b><b>Layer</b></div>
)";
  // The scope with most of the work is usually the model.
  for (size_t child : all.children) {
    const Report::Layer &layer = report.layers[child];
    drawLayer(page, report, layer,
              2 * layer.flops > all.flops &&
                  layer.children.size() + layer.variables.size() <= mostShown);
  }
}

static void drawCollectives(raw_ostream &page,
                            ArrayRef<const Report::Collective *> collectives,
                            double most) {
  page
      << R"(<table><tr><th>Collective<th>Axes<th class="number">Size<th class="number">Runs<th><th>Op<th>Cause)"
      << '\n';
  for (const Report::Collective *item : collectives)
    page
        << formatv(
               R"(<tr><td class="word">{0}<td class="word">{1}<td class="number">{2}<td class="number">{3}{4}<td>{5}<small>{6}</small><td>{7}{8})",
               item->kind, escape(llvm::join(item->axes, ", ")),
               formatBytes(item->bytes),
               item->runs ? std::to_string(*item->runs) : "varies",
               drawBar(item->getTotalBytes(), most),
               item->op.empty() ? "" : escape(item->op) + "<br>",
               escape(item->location), escape(item->cause),
               item->origin.empty() ? ""
                                    : "<br><small>It follows from " +
                                          escape(item->origin) + ".</small>")
        << '\n';
  page << "</table>\n";
}

static void drawTraffic(raw_ostream &page, const Report &report) {
  constexpr size_t mostShown = 6;
  std::vector<const Report::Collective *> all = report.getCostliestFirst();
  if (all.empty())
    return;
  double most = all.front()->getTotalBytes();
  page << "<h2>Collectives, the costliest first</h2>\n";
  drawCollectives(page, ArrayRef(all).take_front(mostShown), most);
  if (all.size() <= mostShown)
    return;
  page << "<details><summary>" << all.size() - mostShown << " more</summary>\n";
  drawCollectives(page, ArrayRef(all).drop_front(mostShown), most);
  page << "</details>\n";
}

static void drawTotals(raw_ostream &page, const Report &report) {
  const Report::Layer &all = report.layers.front();
  size_t count = report.collectives.size();
  page << "<p>";
  if (count == 0)
    page << "The devices exchange nothing.";
  else
    page << formatv("<b>{0}</b> {1} <b>{2}</b> in each call.", count,
                    count == 1 ? "collective moves" : "collectives move",
                    formatBytes(all.movedBytes));
  if (all.weightBytes > 0)
    page << " The variables hold <b>" << formatBytes(all.weightBytes)
         << "</b>.";
  page << '\n';
}

static void drawLoad(raw_ostream &page, const Report &report) {
  page
      << R"(<table><tr><th>Device<th class="number">Arithmetic<th><th class="number">Peak memory<th>)"
      << '\n';
  double mostFlops = *llvm::max_element(report.flops),
         mostBytes = static_cast<double>(*llvm::max_element(report.peakBytes));
  for (auto [name, flops, bytes] :
       llvm::zip(ArrayRef(report.devices).take_front(maxDrawn), report.flops,
                 report.peakBytes))
    page
        << formatv(
               R"(<tr><td>{0}<td class="number">{1}{2}<td class="number">{3}{4})",
               escape(name), formatFlops(flops), drawBar(flops, mostFlops),
               formatBytes(bytes),
               drawBar(static_cast<double>(bytes), mostBytes))
        << '\n';
  page << "</table>\n";
}

static void drawStages(raw_ostream &page, const Report &report) {
  constexpr double width = 480, height = 24;
  if (report.microbatches > 1)
    page << formatv("<p>The batch runs in <b>{0}</b> microbatches.\n",
                    report.microbatches);
  if (report.stages.empty())
    return;
  page << R"(<h2>Stages</h2>
<table><tr><th>Stage<th>Layers<th class="number">Arithmetic<th class="number">Peak memory<th class="number">Idle<th>Schedule, with backward passes darker
)";
  for (auto [index, stage] : llvm::enumerate(report.stages)) {
    page << formatv(
        R"(<tr><td>{0}<td>{1}<td class="number">{2}<td class="number">{3}<td class="number">{4:P0}<td><svg width="{5:F0}" height="{6:F0}" role="img">)",
        index, escape(abridgeList(stage.layers)), formatFlops(stage.flops),
        formatBytes(stage.peakBytes), stage.idleShare, width, height);
    for (const auto &[label, microbatch, start, end] : stage.spans) {
      page << formatv(
          R"(<rect x="{0}" width="{1}" height="{2}" fill="{3}"><title>{4} {5}</title></rect>)",
          start * width, (end - start) * width, height,
          getColor(microbatch, label == "backward" ? 64 : 82), escape(label),
          microbatch);
      if ((end - start) * width >= 14)
        page << formatv(R"(<text x="{0}" y="{1}">{2}</text>)",
                        (start + end) / 2 * width, height / 2, microbatch);
    }
    page << "</svg>\n";
  }
  page << "</table>\n";
}

std::string Report::toHtml() const {
  std::string text;
  llvm::raw_string_ostream page(text);
  page << head << formatv("<title>{0}</title>\n", escape(function))
       << "<main class=\"pdev\">\n"
       << style << formatv("<h1>{0}</h1>\n", escape(function));
  drawTotals(page, *this);
  drawLoad(page, *this);
  drawStages(page, *this);
  drawTraffic(page, *this);
  drawLayers(page, *this);
  drawMesh(page, *this);
  drawOtherValues(page, "Arguments", arguments);
  drawOtherValues(page, "Results", results);
  page << "</main>\n";
  page << "</html>\n";
  return text;
}
