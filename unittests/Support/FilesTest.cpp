//===- FilesTest.cpp - Whole files ----------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Support/Files.h"
#include "TestSupport.h"

#include <filesystem>

using namespace pd;
using namespace pd::test;
namespace fs = std::filesystem;

TEST(Files, RoundTripsThroughALink) {
  TemporaryDirectory directory = take(TemporaryDirectory::create());
  std::string path = directory.getPath() + "/é a", link = path + ".link";
  ASSERT_OK(writeFile(path, "old"));
  fs::create_symlink(path, link);
  std::string bytes(100'000, '\0');
  ASSERT_OK(writeFile(link, bytes));
  EXPECT_TRUE(fs::is_symlink(link));
  EXPECT_EQ(take(readFile(path)), bytes);
}

TEST(Files, AnUncommittedFileLeavesNoTrace) {
  TemporaryDirectory directory = take(TemporaryDirectory::create());
  std::string path = directory.getPath() + "/a";
  ASSERT_OK(writeFile(path, "old"));
  EXPECT_OK(PendingFile::create(path, {"new"}));
  EXPECT_EQ(take(readFile(path)), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(directory.getPath()), {}), 1);
}

TEST(Files, ErrorsNameTheFile) {
  TemporaryDirectory directory = take(TemporaryDirectory::create());
  std::string missing = directory.getPath() + "/no/file";
  EXPECT_FAILS(readFile(missing), "/no/file': No such file");
  EXPECT_FAILS(writeFile(missing, ""), "/no/file': No such file");
  EXPECT_FAILS(readFile(directory.getPath()), "Is a directory");
  EXPECT_FAILS(writeFile("/dev/full", "x"), "No space left");
}
