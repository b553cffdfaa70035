//===- Table.cpp - The functions that PJRT calls --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Table.h"

#include <algorithm>
#include <array>

using namespace pd;
using namespace pd::pjrt;

static int getCode(ErrorCode code) {
  switch (code) {
  case ErrorCode::InvalidArgument:
    return abi::Error_Code_INVALID_ARGUMENT;
  case ErrorCode::NotFound:
    return abi::Error_Code_NOT_FOUND;
  case ErrorCode::Unsupported:
    return abi::Error_Code_UNIMPLEMENTED;
  case ErrorCode::OutOfMemory:
    return abi::Error_Code_RESOURCE_EXHAUSTED;
  case ErrorCode::DeadlineExceeded:
    return abi::Error_Code_DEADLINE_EXCEEDED;
  case ErrorCode::Cancelled:
    return abi::Error_Code_CANCELLED;
  case ErrorCode::FailedCheck:
  case ErrorCode::System:
    break;
  }
  return abi::Error_Code_INTERNAL;
}

Failure *pjrt::toFailure(const Status &status) {
  static const abi::Error_FunctionTable table = {
      sizeof(table),
      sizeof(void *),
      nullptr,
      [](Failure *failure) { delete failure; },
      [](const Failure *failure, const char **text, size_t *size) {
        lend(*text, *size, failure->message);
      },
      [](const Failure *failure) { return failure->code; },
      [](const Failure *, void *, void *) {}};
  if (status)
    return nullptr;
  const Error &error = status.error();
  return new Failure{&table, getCode(error.code),
                     error.location.empty()
                         ? error.message
                         : strCat(error.location, ": ", error.message)};
}

Table::Table(std::span<abi::Function> slots) : slots(slots) {
  std::ranges::fill(slots, [](void *) {
    return toFailure(unsupported("the pdev platform does not support this"));
  });
}

static void addPluginCalls(Table &table) {
  table.add<abi::Error_Destroy>([](auto &args) { delete args.error; });
  table.add<abi::Error_Message>([](auto &args) {
    lend(args.message, args.message_size, args.error->message);
  });
  table.add<abi::Error_GetCode>(
      [](auto &args) { args.code = args.error->code; });
  table.add<abi::Error_ForEachPayload>([](auto &) {});
  table.add<abi::Plugin_Initialize>([](auto &) {});
  table.add<abi::Plugin_Attributes>([](auto &args) {
    // JAX writes the older of this version and its own.
    static constexpr int64_t version[] = {1, 27, 0};
    static constexpr std::string_view name = "stablehlo_current_version";
    static const std::array attributes = {
        abi::NamedValue{{sizeof(abi::NamedValue), nullptr},
                        name.data(),
                        name.size(),
                        abi::NamedValue_kInt64List,
                        {.int64_array_value = version},
                        std::size(version)}};
    lend(args.attributes, args.num_attributes, attributes);
  });
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] const abi::Api *GetPjrtApi() {
  static abi::Shardings_Extension shardings = {
      {sizeof(shardings), abi::Extension_Type_Shardings, nullptr}, {}};
  static abi::Layouts_Extension layouts = {
      {sizeof(layouts), abi::Extension_Type_Layouts, &shardings}, {}};
  static const abi::Api api = [] {
    abi::Api api = {
        {sizeof(api), &layouts},
        {{sizeof(abi::Api_Version), nullptr}, abi::API_MAJOR, abi::API_MINOR},
        {}};
    Table main(api.functions), ofLayouts(layouts.functions),
        ofShardings(shardings.functions);
    for (auto add : {addBufferCalls, addClientCalls, addEventCalls,
                     addExecuteCalls, addPluginCalls, addProgramCalls})
      add(main);
    addLayoutCalls(ofLayouts);
    addShardingCalls(ofShardings);
    return api;
  }();
  return &api;
}
