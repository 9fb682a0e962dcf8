#include <sys/resource.h>

#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <memory>
#include <string>
#include <vector>

#include "absl/crc/crc32c.h"
#include "absl/status/status_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "regraft/graph/ir/size_parser.h"
#include "regraft/graph/ir/text.h"
#include "regraft/serialization/model_file/checked_pass.h"
#include "regraft/serialization/model_file/mapped_pages.h"
#include "regraft/serialization/model_file/preamble.h"
#include "regraft/serialization/model_file/reader.h"
#include "regraft/serialization/model_file/writer.h"
#include "regraft/tools/testing/status_matchers.h"

namespace regraft::model_file {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;

constexpr char kGraph[] = R"(
%x: float32[s0, 3*s1 + 1, ?, min(s0, s1) // 2] = input
%n: int = input(4)
%w: uint8[4] = attribute tower.weight
%y: float32[] = call aten.any.default(%x, list=[%w, [1, -2.5]], text="a", flag=true, nothing=none)
    in (tower@1: Tower) with {allow_partial: true, tile: [8, 16]}
%pair = unflatten dict["a", "b"](*, none) (%y)
%z = call_module tower(%pair)
output(%z)
)";

const std::vector<std::string> kBlocks = {"four", "", std::string(70000, 'x')};

Header SampleHeader() {
  Header header{.graph = ir::ParseGraph(kGraph).value(),
                .interface = {.inputs = ir::ParseTreeSpec(R"(dict["x", "n"](*, *))").value(),
                              .guards = {ir::ParseSizeExpr("s0 % 2 == 0").value()},
                              .fixed_batch = 0},
                .root = {.children = {{"tower", "Tower", "", {{"weight", 0}, {"table", 1}}}}},
                .tensors = {{"uint8", {4}, {1}, 0}, {"uint8", {7, 10}, {1, 7}, 2, 5}},
                .report = {12, {"unlift"}, {{"head", "too odd"}}, {"careful"}, true},
                .examples = {{"[1]", "[2]"}}};
  const auto body = std::make_shared<ir::Graph>(ir::ParseGraph("%a = input\noutput(%a)").value());
  header.graph.InsertBefore(header.graph.output_node(), {.target = "f", .arguments = {{"", body}}});
  for (const std::string& block : kBlocks) header.blocks.push_back({.size = block.size()});
  return header;
}

absl::StatusOr<Contents> ReadBytes(const std::string& bytes) { return Read({nullptr, bytes}); }

class ModelFileTest : public testing::Test {
 protected:
  void SetUp() override {
    fs::create_directories(folder_);
    ABSL_ASSERT_OK(WriteSample());
  }

  void TearDown() override { fs::remove_all(folder_); }

  absl::Status WriteSample(const fs::path& path = {}) const {
    return Write(path.empty() ? path_ : path, SampleHeader(),
                 [](size_t i, Sink sink) { return sink(kBlocks[i]); })
        .status();
  }

  std::string Bytes() const {
    std::ifstream file(path_, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
  }

  std::vector<fs::path> Files() const { return {fs::directory_iterator(folder_), {}}; }

  const fs::path folder_ = fs::path(testing::TempDir()) / "model_file";
  const fs::path path_ = folder_ / "model.regraft";
};

TEST_F(ModelFileTest, KeepsEverything) {
  const std::string bytes = Bytes();
  const absl::StatusOr<Contents> contents = ReadBytes(bytes);
  ABSL_ASSERT_OK(contents);
  const Header& header = contents->header;
  const Header sample = SampleHeader();
  EXPECT_EQ(ir::Print(header.graph), ir::Print(sample.graph));
  EXPECT_EQ(header.interface.inputs, sample.interface.inputs);
  EXPECT_EQ(header.interface.guards, sample.interface.guards);
  EXPECT_EQ(header.interface.fixed_batch, 0);
  EXPECT_EQ(header.root.metadata, std::nullopt);
  EXPECT_EQ(header.root.children.at(0).metadata, "");
  EXPECT_EQ(header.root.children.at(0).buffers, sample.root.children[0].buffers);
  EXPECT_THAT(header.tensors.at(1),
              testing::FieldsAre("uint8", ElementsAre(7, 10), ElementsAre(1, 7), 2, 5));
  EXPECT_THAT(header.report,
              testing::FieldsAre(12, ElementsAre("unlift"), sample.report.not_swapped,
                                 ElementsAre("careful"), true));
  EXPECT_THAT(header.examples, ElementsAre(testing::FieldsAre("[1]", "[2]")));
  for (size_t i = 0; i < kBlocks.size(); ++i) EXPECT_EQ(contents->blocks.at(i).bytes, kBlocks[i]);
  EXPECT_EQ(header.blocks[2].offset % 4096, 0);
  ABSL_EXPECT_OK(VerifyChecksums(*contents));
}

TEST_F(ModelFileTest, RefusesANewerVersionByName) {
  std::string bytes = Bytes();
  bytes[offsetof(Preamble, version)] = 77;
  EXPECT_THAT(ReadBytes(bytes), Refuses("format version 77"));
}

TEST_F(ModelFileTest, NoticesDamage) {
  std::string bytes = Bytes();
  for (const size_t size : {size_t{10}, size_t{100}, bytes.size() - 1}) {
    EXPECT_THAT(ReadBytes(bytes.substr(0, size)), Refuses("truncated"));
  }
  bytes.back() ^= 1;
  EXPECT_THAT(VerifyChecksums(ReadBytes(bytes).value()), Refuses("wrong for 'tower.table';"));
  bytes[100] ^= 1;
  EXPECT_THAT(ReadBytes(bytes), Refuses("header does not match its checksum"));
}

TEST_F(ModelFileTest, SurvivesAnyHeaderWithAGoodChecksum) {
  const std::string original = Bytes();
  Preamble preamble;
  std::memcpy(&preamble, original.data(), sizeof(preamble));
  int refused = 0;
  for (size_t i = 0; i < 2 * preamble.header_size; ++i) {
    std::string bytes = original;
    bytes[sizeof(preamble) + i / 2] ^= i % 2 ? 0x04 : 0xff;
    preamble.header_checksum = static_cast<uint32_t>(
        absl::ComputeCrc32c({bytes.data() + sizeof(preamble), preamble.header_size}));
    std::memcpy(bytes.data(), &preamble, sizeof(preamble));
    const absl::StatusOr<Contents> contents = ReadBytes(bytes);
    refused += !contents.ok() || !VerifyChecksums(*contents).ok();
  }
  EXPECT_GT(refused, 0);
}

TEST_F(ModelFileTest, WritesNoHeaderThatItCouldNotRead) {
  const auto write = [&](auto spoil) {
    Header header = SampleHeader();
    spoil(header);
    return Write(path_, std::move(header), [](size_t i, Sink sink) { return sink(kBlocks[i]); });
  };
  EXPECT_THAT(write([](Header& h) { h.root.buffers["w"] = 2; }), Refuses("has no tensor"));
  EXPECT_THAT(write([](Header& h) { h.tensors[0].block = 3; }), Refuses("lacks its block"));
  EXPECT_THAT(write([](Header& h) { h.root.children[0].name = "a.b"; }), Refuses("a dot"));
  EXPECT_THAT(write([](Header& h) {
                ModuleEntry* deepest = &h.root;
                for (int i = 0; i < 1000; ++i) deepest = &deepest->children.emplace_back();
              }),
              Refuses("nested"));
}

TEST_F(ModelFileTest, AFullDiskLeavesTheOldFile) {
  std::ofstream(path_) << "old";
  std::signal(SIGXFSZ, SIG_IGN);
  rlimit usual = {};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &usual), 0);
  const rlimit small = {20000, usual.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &small), 0);
  const absl::Status status = WriteSample();
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &usual), 0);
  EXPECT_THAT(status, Refuses("cannot write the file"));
  EXPECT_EQ(Bytes(), "old");
  EXPECT_THAT(Files(), ElementsAre(path_));
}

TEST_F(ModelFileTest, AKillLeavesTheOldFile) {
  std::ofstream(path_) << "old";
  const auto die_midway = [](size_t i, Sink sink) {
    if (i == 2) std::raise(SIGKILL);
    return sink(kBlocks[i]);
  };
  EXPECT_EXIT(Write(path_, SampleHeader(), die_midway).IgnoreError(),
              testing::KilledBySignal(SIGKILL), "");
  EXPECT_EQ(Bytes(), "old");
}

TEST_F(ModelFileTest, ReplacesOnlyRegularFiles) {
  EXPECT_THAT(WriteSample(folder_), Refuses("name a regular file"));
  EXPECT_THAT(WriteSample(folder_ / "missing/model"), Refuses("cannot create"));

  std::ofstream(path_) << "old";
  fs::permissions(path_, fs::perms::owner_read);
  fs::create_symlink(path_, folder_ / "link");
  ABSL_ASSERT_OK(WriteSample(folder_ / "link"));
  EXPECT_TRUE(HasMagic(Bytes()));
  EXPECT_EQ(fs::status(path_).permissions(), fs::perms::owner_read);
}

TEST_F(ModelFileTest, ReleasingPagesChangesNoBytes) {
  const SharedBytes mapped = MapFile(path_).value();
  const std::string on_heap(1 << 20, 'x');
  const MappedPages pages;
  pages.Release(mapped.bytes.substr(3));
  pages.Release(on_heap);
  EXPECT_EQ(mapped.bytes, Bytes());
  EXPECT_EQ(on_heap.find_first_not_of('x'), std::string::npos);
}

TEST_F(ModelFileTest, KeepsFindingsApartFromTheirAbsence) {
  for (const Findings& findings : {Findings{}, {"", 0.0}, {"it divides by 4", 0.25}}) {
    Header header = SampleHeader();
    header.findings = findings;
    EXPECT_THAT(DecodeHeader(EncodeHeader(header).value())->findings,
                testing::FieldsAre(findings.padding_fault, findings.pooling_error));
  }
}

TEST_F(ModelFileTest, APassChecksWholeBlocksWhateverItReadsOfThem) {
  const std::string whole = Bytes();
  const size_t start = whole.size() - kBlocks[2].size();
  // Before, in, between and after the pieces that are read; and nowhere.
  for (const size_t damaged : {0, 150, 30000, 50050, 69999, 70000}) {
    std::string bytes = whole + ' ';
    bytes[start + damaged] ^= 1;
    const Contents contents = ReadBytes(bytes).value();
    CheckedPass pass(ListChecksums(contents), "the file");
    for (const size_t offset : {100, 120, 50000, 100}) {
      const BorrowedPages pages = pass.Read(contents.blocks[2].bytes.substr(offset, 100));
    }
    const BorrowedPages elsewhere = pass.Read(whole);
    EXPECT_EQ(pass.Finish().ok(), damaged == 70000) << damaged;
  }
}

TEST(CheckedPassTest, ChunksHoldEveryByteOnceAndInOrder) {
  const auto chunks_of = [](std::string_view bytes) {
    CheckedPass pass(nullptr, "the file");
    std::vector<std::string_view> chunks;
    for (const auto& chunk : pass.ReadInChunks(bytes, 3)) chunks.push_back(chunk.bytes);
    return chunks;
  };
  EXPECT_THAT(chunks_of(""), testing::IsEmpty());
  EXPECT_THAT(chunks_of("abcdef"), testing::ElementsAre("abc", "def"));
  EXPECT_THAT(chunks_of("abcdefg"), testing::ElementsAre("abc", "def", "g"));
}

TEST_F(ModelFileTest, APassKnowsOfDamageOnceTheLastChunkIsReached) {
  std::string bytes = Bytes();
  bytes[bytes.size() - kBlocks[2].size()] ^= 1;
  const Contents contents = ReadBytes(bytes).value();
  const std::string_view block = contents.blocks[2].bytes;
  CheckedPass pass(ListChecksums(contents), "the file");
  std::vector<absl::StatusCode> codes;
  for ([[maybe_unused]] const auto& chunk : pass.ReadInChunks(block, block.size() - 1)) {
    codes.push_back(pass.status().code());
  }
  EXPECT_THAT(codes, testing::ElementsAre(absl::StatusCode::kOk, absl::StatusCode::kDataLoss));
}

// The page faults of reading `bytes`.
int64_t FaultsIn(std::string_view bytes) {
  rusage before = {};
  rusage after = {};
  getrusage(RUSAGE_THREAD, &before);
  const bool is_uniform = bytes.find_first_not_of(bytes[0]) == bytes.npos;
  getrusage(RUSAGE_THREAD, &after);
  EXPECT_TRUE(is_uniform);
  return after.ru_minflt + after.ru_majflt - before.ru_minflt - before.ru_majflt;
}

TEST_F(ModelFileTest, APassLeavesWarmPagesWarmAndColdOnesCold) {
  constexpr size_t kMiB = 1 << 20;
  std::ofstream(path_) << std::string(16 * kMiB, 'x');
  const SharedBytes file = MapFile(path_).value();
  const std::string_view warm = file.bytes.substr(5 * kMiB, 4 * kMiB);
  EXPECT_GT(FaultsIn(warm), 0);

  CheckedPass pass(nullptr, "the file");
  for (const auto& chunk : pass.ReadInChunks(file.bytes, kMiB + 100)) FaultsIn(chunk.bytes);
  EXPECT_EQ(FaultsIn(warm), 0);
  EXPECT_GT(FaultsIn(file.bytes.substr(kMiB + 50, 1)), 0);
  EXPECT_GT(FaultsIn(file.bytes.substr(15 * kMiB, 1)), 0);
}

}  // namespace
}  // namespace regraft::model_file
