//===- Checkpoint.cpp - Saved variables -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Runtime/IO/Checkpoint.h"

#include "Core/OutOfMemory.h"
#include "ParallelDevice/Runtime/Cluster/Cluster.h"
#include "ParallelDevice/Runtime/Cluster/Transfers.h"
#include "ParallelDevice/Runtime/IO/Distribution.h"
#include "ParallelDevice/Support/Strings.h"

#include <algorithm>
#include <cstring>
#include <set>

using namespace pd;
using namespace pd::runtime;

static constexpr std::string_view versionName = "pdev_format_version";

static std::string getComponentName(const std::string &name, size_t index) {
  return strCat(name, ".d", index);
}

static Status checkNames(std::span<const SavedValue> values) {
  std::set<std::string_view> taken = {"", versionName};
  for (const SavedValue &value : values) {
    std::string_view name = value.name,
                     stem = name.substr(0, name.find_last_not_of("0123456789") +
                                               1);
    if (!taken.insert(name).second ||
        (stem.size() < name.size() && stem.ends_with(".d")))
      return invalidArgument(strCat("cannot save a value as ", quote(name),
                                    ": the name is empty, taken or reserved"));
  }
  return {};
}

static Status write(NpzWriter &writer, const SavedValue &value,
                    std::span<const Tensor> pieces) {
  if (value.layout && value.layout->globalType) {
    Result<HostView> whole = assemble(*value.layout, pieces);
    return whole ? writer.add(value.name, *whole) : whole.error();
  }
  std::vector<HostView> views;
  for (const Tensor &piece : pieces) {
    Result<HostView> view = piece.view();
    if (!view)
      return view.error();
    views.push_back(std::move(*view));
  }
  // Replicas that are in step are one value, which any number of them can
  // restore.
  if (std::ranges::all_of(views, [&](const HostView &view) {
        return view.type == views[0].type && view.bytes == views[0].bytes;
      }))
    return writer.add(value.name, views[0]);
  Status status;
  for (size_t i = 0; status && i < views.size(); ++i)
    status = writer.add(getComponentName(value.name, i), views[i]);
  return status;
}

Status runtime::saveCheckpoint(const std::string &path,
                               std::span<const SavedValue> values) {
  if (Status status = checkNames(values); !status)
    return status;
  Cluster *cluster = nullptr;
  for (const SavedValue &value : values)
    cluster = cluster ? cluster : findCluster(value.pieces);

  Status status;
  std::optional<NpzWriter> writer;
  if (!cluster || cluster->getRank() == 0) {
    Result<NpzWriter> created = NpzWriter::create(path);
    status =
        !created
            ? created.error()
            : writer.emplace(std::move(*created))
                  .add(versionName,
                       {{ElementType::I32, {}},
                        {reinterpret_cast<const char *>(&checkpointVersion),
                         sizeof(checkpointVersion)}});
  }
  // It goes on after a failure, to stay in step with the other tasks.
  for (const SavedValue &value : values) {
    Result<std::vector<Tensor>> pieces = gather(value.pieces, value.layout, 0);
    if (status && writer)
      status =
          pieces
              ? catchOutOfMemory([&] { return write(*writer, value, *pieces); })
              : pieces.error();
  }
  if (status && writer)
    status = writer->commit();
  return cluster ? cluster->share(status) : status;
}

Result<Checkpoint> Checkpoint::open(const std::string &path) {
  Result<Npz> archive = Npz::open(path);
  if (!archive)
    return archive.error();
  // NumPy's own archives have no version, and serve too.
  if (archive->contains(versionName)) {
    Result<HostView> value = archive->read(versionName);
    if (!value)
      return value.error();
    int32_t version = 0;
    value->bytes.copy(reinterpret_cast<char *>(&version), sizeof(version));
    if (version < 1 || version > checkpointVersion)
      return Error{ErrorCode::Unsupported,
                   strCat(quote(path), " has version ", version,
                          " of the format for saved variables, and this "
                          "release reads up to ",
                          checkpointVersion)};
  }
  return Checkpoint(std::move(*archive));
}

Result<std::vector<HostView>> Checkpoint::read(const std::string &name) const {
  std::vector<std::string> names;
  while (!archive.contains(name) &&
         archive.contains(getComponentName(name, names.size())))
    names.push_back(getComponentName(name, names.size()));
  if (names.empty())
    names = {name};
  std::vector<HostView> values;
  for (const std::string &own : names) {
    Result<HostView> value = archive.read(own);
    if (!value)
      return value.error();
    values.push_back(std::move(*value));
  }
  return values;
}
