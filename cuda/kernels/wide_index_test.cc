// Single threads of launches too large to run, where every index is past 32 bits.

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>

#include "gtest/gtest.h"
#include "regraft/cuda/kernels/kernel.h"

namespace regraft::cuda {
namespace {

constexpr int64_t kFar = (int64_t{1} << 32) + 5;

// An array that takes no memory, and faults except around the elements that the test has touched.
template <typename T>
class SparseArray {
 public:
  explicit SparseArray(int64_t size)
      : bytes_(size * sizeof(T)),
        data_(mmap(nullptr, bytes_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {
    EXPECT_NE(data_, MAP_FAILED);
  }
  SparseArray(const SparseArray&) = delete;
  ~SparseArray() { munmap(data_, bytes_); }

  T* data() { return static_cast<T*>(data_); }

  T& operator[](int64_t i) {
    const int64_t page = getpagesize();
    std::byte* start = static_cast<std::byte*>(data_) + i * sizeof(T) / page * page;
    EXPECT_EQ(mprotect(start, page, PROT_READ | PROT_WRITE), 0);
    return data()[i];
  }

 private:
  size_t bytes_;
  void* data_;
};

template <typename Body>
void RunFarThread(const Body& body) {
  RunThread(body, kFar / kThreadsPerBlock, kFar % kThreadsPerBlock);
}

TEST(WideIndexTest, LooksUpFarRowsForAFarBag) {
  SparseArray<float> rows(4 * (kFar + 3)), weights(kFar + 3), out(kFar + 1);
  SparseArray<int64_t> ids(kFar + 3), offsets(kFar + 2);
  rows[4 * kFar] = 2;
  rows[4 * (kFar + 1)] = 3;
  rows[4 * (kFar + 2)] = 0;
  offsets[kFar] = 7 + kFar;
  offsets[kFar + 1] = 7 + kFar + 3;
  for (int i = 0; i < 3; ++i) {
    ids[kFar + i] = kFar + i;  // The last is bad.
    weights[kFar + i] = 10 + i;
  }
  out[kFar] = 0;
  const DeviceTable table{.data = reinterpret_cast<const std::byte*>(rows.data()),
                          .rows = kFar + 2,
                          .bad_id_row = kFar + 2,
                          .row_stride = 16,
                          .dim = 1,
                          .chunks = 1,
                          .reports_bad_ids = true};
  const DeviceFeature feature{.ids = {ids.data()},
                              .offsets = offsets.data(),
                              .offsets_base = 7,
                              .weights = weights.data(),
                              .out = out.data(),
                              .out_rows = kFar + 1,
                              .out_stride = 1};
  ErrorRecord errors;
  RunFarThread(PoolKernel{kFar + 1, &table, &feature, 1, &errors});
  EXPECT_EQ(out[kFar], 10 * 2 + 11 * 3);
  EXPECT_EQ(errors.first_place, uint64_t{kFar + 2});
  RunFarThread(GatherKernel{kFar + 1, &table, &feature, 1, &errors});
  EXPECT_EQ(out[kFar], 2);
}

TEST(WideIndexTest, CopiesAndPadsFarRows) {
  SparseArray<std::byte> from(kFar + 2), to(kFar + 1);
  from[kFar] = std::byte{1};
  from[kFar + 1] = std::byte{2};
  to[kFar] = std::byte{0};
  const CopyKernel::Job job{
      .from = from.data(), .from_stride = 1, .to = to.data(), .to_stride = 1, .units_per_row = 1};
  RunFarThread(CopyKernel{kFar + 1, &job, 1});
  EXPECT_EQ(to[kFar], std::byte{1});

  const int64_t offsets[] = {1, kFar + 2};
  RunFarThread(PadKernel{.threads = kFar + 1,
                         .values = from.data(),
                         .out = to.data(),
                         .levels = {{offsets, 1}},
                         .num_levels = 1,
                         .dense_rows_per_bag = kFar + 1,
                         .units_per_row = 1});
  EXPECT_EQ(to[kFar], std::byte{2});
}

}  // namespace
}  // namespace regraft::cuda
