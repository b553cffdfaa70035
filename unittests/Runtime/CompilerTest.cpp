//===- CompilerTest.cpp - Running pd-compile, and the cache ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Runtime/Compile/Compiler.h"
#include "ParallelDevice/Support/Files.h"
#include "ParallelDevice/Support/Hash.h"
#include "Runtime/Harness.h"

#include <algorithm>

using namespace pd;
using namespace pd::runtime;
using namespace pd::test;
namespace fs = std::filesystem;

namespace {
/// A script stands in for pd-compile.
struct Compiling : testing::Test {
  void SetUp() override {
    setReply({});
    ASSERT_OK(writeFile(request.path, request.source));
    setCompiler("");
  }

  void setReply(const CompileReply &reply, bool hasProgram = true) {
    ASSERT_OK(writeFile(root / "answer",
                        reply.encode() + (hasProgram ? answer : "")));
  }

  /// It logs its arguments and its input, and runs `ending` last.
  void setCompiler(const std::string &ending) {
    ASSERT_OK(writeFile(root / "compiler", R"(#!/bin/sh
cd "${0%/*}"
echo "$* <$(cat)>" >> log
cat answer >&3
)" + ending));
    fs::permissions(root / "compiler", fs::perms::owner_all);
  }

  Result<Compilation> run() {
    Result<Compilation> result =
        compile(root / "compiler", request, CompileCache(root / "a" / "cache"));
    printed = result ? result->getMessages() : "";
    return result;
  }

  /// Compiles, and returns how often the compiler has run so far.
  int countRuns() {
    EXPECT_TRUE(take(run()).file);
    return std::ranges::count(take(readFile(root / "log")), '\n');
  }

  TemporaryDirectory directory = take(TemporaryDirectory::create());
  fs::path root = directory.getPath();
  std::string answer = pdx::write(makeFile(1)), printed;
  CompileRequest request{root / "a;b.mlir", "source"};
};
} // namespace

TEST_F(Compiling, PassesThePlanAndTheInputTypes) {
  request.plan.replicate = true;
  request.inputTypes = {{spec("2xf32"), spec("3xf32")}, {spec("i1")}};
  ASSERT_OK(run());
  EXPECT_TRUE(take(readFile(root / "log"))
                  .starts_with(request.path +
                               " --replicate --input-type 2xf32,3xf32 "
                               "--input-type i1 --reply-fd=3 "));
}

TEST_F(Compiling, PassesStandardInputOn) {
  request.path = "-";
  ASSERT_OK(run());
  std::string log = take(readFile(root / "log"));
  EXPECT_TRUE(log == "- --reply-fd=3 <source>\n") << log;
}

TEST_F(Compiling, CachesByEverythingThatMatters) {
  EXPECT_EQ(countRuns(), 1);
  EXPECT_EQ(countRuns(), 1);
  request.plan.strict = true;
  EXPECT_EQ(countRuns(), 2);
  request.inputTypes = {{spec("f32")}};
  EXPECT_EQ(countRuns(), 3);
  request.path = "-";
  EXPECT_EQ(countRuns(), 4);
  request.source = "other";
  EXPECT_EQ(countRuns(), 5);
  setCompiler("# A new build.");
  EXPECT_EQ(countRuns(), 6);
  EXPECT_EQ(countRuns(), 6);
}

TEST_F(Compiling, CachesWarningsAndReportsWithTheProgram) {
  setReply({.diagnostics = {{Diagnostic::Severity::Warning, "a:1:2", "w\xff"}},
            .reports = {"text", "json", "html"}});
  EXPECT_EQ(countRuns(), 1);
  EXPECT_EQ(countRuns(), 1);
  Compilation cached = take(run());
  EXPECT_EQ(cached.reply.diagnostics.at(0).message, "w\xff");
  EXPECT_TRUE(printed.starts_with("a:1:2: warning: w")) << printed;
  ASSERT_OK(cached.writeReports({{root / "r.json"}}));
  EXPECT_EQ(take(readFile(root / "r.json")), "json");
}

TEST_F(Compiling, DoesNotCacheAChangedSource) {
  request.source = "what the file held before";
  EXPECT_EQ(countRuns(), 1);
  EXPECT_EQ(countRuns(), 2);
}

TEST_F(Compiling, RecoversFromABadCache) {
  fs::path cache = root / "a" / "cache";
  EXPECT_EQ(countRuns(), 1);
  fs::path entry;
  for (const fs::directory_entry &file : fs::directory_iterator(cache))
    if (file.is_regular_file())
      entry = file;
  EXPECT_EQ(fs::status(cache).permissions(), fs::perms::owner_all);
  fs::resize_file(entry, 30);
  EXPECT_EQ(countRuns(), 2);
  EXPECT_EQ(countRuns(), 2);
  fs::permissions(cache, fs::perms::all);
  EXPECT_EQ(countRuns(), 3);
  fs::remove_all(cache);
  ASSERT_OK(writeFile(cache, "not a folder"));
  EXPECT_EQ(countRuns(), 4);
}

TEST_F(Compiling, ReportsHowTheCompilerEnded) {
  ASSERT_OK(writeFile(root / "answer", ""));
  setCompiler("echo bad >&2; exit 2");
  Compilation refused = take(run());
  EXPECT_FALSE(refused.file);
  EXPECT_EQ(refused.exitStatus, 2);
  EXPECT_EQ(printed, "bad\n");
  setCompiler("kill -KILL $$");
  EXPECT_FAILS(run(), "pd-compile was killed by signal 9");
  setCompiler("exit 1");
  EXPECT_FAILS(run(), "pd-compile failed with status 1");
  setCompiler("echo junk >&3");
  EXPECT_FAILS(run(), "output is unusable");
}

TEST_F(Compiling, StopsTheCompilerAtItsLimits) {
  setCompiler("exec sleep 600");
  request.limits.deadline.emplace(std::chrono::milliseconds(50));
  EXPECT_FAILS(run(), "exceeded its deadline");
}

TEST_F(Compiling, GivesTheErrorWithItsLocationAndNotes) {
  using enum Diagnostic::Severity;
  setReply({{{Warning, "a:1:2", "w: error: x"},
             {Error, "b: error: :3:4", "e"},
             {Note, "d", "n"}}},
           /*hasProgram=*/false);
  setCompiler("exit 1");
  pd::Error error = take(run()).getError();
  EXPECT_EQ(error.location, "b: error: :3:4");
  EXPECT_EQ(error.message, "e\nd: note: n");
}

TEST_F(Compiling, EvictsOnlyItsOwnLeastRecentlyUsedEntries) {
  CompileCache cache(root, 250);
  std::string a = fingerprint("a"), b = fingerprint("b"), c = fingerprint("c");
  std::string entry(100, 'x');
  for (const std::string &key : {a, b}) {
    cache.store(key, entry);
    fs::last_write_time(root / (key + ".reply"),
                        fs::file_time_type::clock::now() -
                            std::chrono::hours(key == a ? 2 : 1));
  }
  EXPECT_TRUE(cache.find(a));
  cache.store(c, entry);
  EXPECT_TRUE(cache.find(a) && cache.find(c));
  EXPECT_FALSE(cache.find(b));
  EXPECT_TRUE(fs::exists(root / "answer"));
}

TEST_F(Compiling, ListsTheCacheOnlyWhenItsTotalIsTooLarge) {
  CompileCache cache(root, 250);
  cache.store(fingerprint("a"), std::string(100, 'x'));
  // Only a listing can find this one.
  fs::path uncounted = root / (fingerprint("b") + ".reply");
  ASSERT_OK(writeFile(uncounted, std::string(1000, 'x')));
  fs::last_write_time(uncounted,
                      fs::file_time_type::clock::now() - std::chrono::hours(1));
  cache.store(fingerprint("c"), std::string(100, 'x'));
  EXPECT_TRUE(fs::exists(uncounted));
  cache.store(fingerprint("d"), std::string(100, 'x'));
  EXPECT_FALSE(fs::exists(uncounted));
}
