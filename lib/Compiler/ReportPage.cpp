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
<style>
body { font: 15px/1.4 system-ui, sans-serif; max-width: 72em; margin: 2em auto; padding: 0 1em;
       color: #222; background: #fff; overflow-wrap: break-word }
h2 { margin-top: 1.8em; font-size: 1.15em }
table { border-collapse: collapse }
th, td { padding: .3em 1em .3em 0; text-align: left; vertical-align: top; border-bottom: 1px solid #ddd }
.number { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums }
.word { white-space: nowrap }
.bar { height: .8em; margin-top: .3em; min-width: 1px; background: #4a7ab5 }
.mesh { display: inline-grid; gap: 4px }
.device { padding: .5em .8em; border-radius: 4px; white-space: nowrap }
.values { display: flex; flex-wrap: wrap; gap: 1.2em }
figure { margin: 0; width: 160px; font-size: 13px }
svg text { font-size: 11px; text-anchor: middle; dominant-baseline: central }
svg rect { stroke: #fff; stroke-width: 2 }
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
static std::string getColor(size_t position) {
  return formatv("hsl({0} 60% 82%)", (210 + position * 137) % 360);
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
  constexpr double width = 160, height = 90;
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

static void drawValues(raw_ostream &page, StringRef title,
                       ArrayRef<Report::Value> values) {
  if (values.empty())
    return;
  page << "<h2>" << title << "</h2>\n<div class=\"values\">\n";
  for (auto [index, value] : llvm::enumerate(values)) {
    page << "<figure>";
    if (!value.pieces.empty() && value.pieces.size() <= maxDrawn)
      drawPieces(page, value.pieces);
    page << formatv("<figcaption><b>{0}</b> {1}<br>{2}</figcaption></figure>\n",
                    index, escape(value.type), escape(value.layout));
  }
  page << "</div>\n";
}

static void drawTraffic(raw_ostream &page,
                        ArrayRef<Report::Collective> collectives) {
  page << "<h2>Traffic</h2>\n";
  if (collectives.empty()) {
    page << "<p>The devices exchange nothing.\n";
    return;
  }
  int64_t most =
      llvm::max_element(collectives, [](const auto &x, const auto &y) {
        return x.bytes < y.bytes;
      })->bytes;
  page
      << R"(<table><tr><th>Collective<th>Axes<th class="number">Size<th><th class="number">Runs<th>Location<th>Cause)"
      << '\n';
  for (const Report::Collective &item : collectives)
    page
        << formatv(
               R"(<tr><td class="word">{0}<td>{1}<td class="number">{2}{3}<td class="number">{4}<td>{5}<td>{6})",
               item.kind, escape(llvm::join(item.axes, ", ")),
               formatBytes(item.bytes),
               drawBar(static_cast<double>(item.bytes),
                       static_cast<double>(most)),
               item.runs ? std::to_string(*item.runs) : "varies",
               escape(item.location), escape(item.cause))
        << '\n';
  page << "</table>\n";
}

static void drawLoad(raw_ostream &page, const Report &report) {
  page
      << "<h2>Work and memory</h2>\n"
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

std::string Report::toHtml() const {
  std::string text;
  llvm::raw_string_ostream page(text);
  page << head
       << formatv("<title>{0}</title>\n<h1>{0}</h1>\n", escape(function));
  drawMesh(page, *this);
  drawTraffic(page, collectives);
  drawLoad(page, *this);
  drawValues(page, "Arguments", arguments);
  drawValues(page, "Results", results);
  page << "</html>\n";
  return text;
}
