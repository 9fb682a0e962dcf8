// What the sanitizers do in every program that is built with `--config=asan`.

extern "C" {

// A refusal for want of memory is no finding.
const char* __asan_default_options() { return "allocator_may_return_null=1"; }

const char* __ubsan_default_options() { return "print_stacktrace=1"; }

const char* __lsan_default_options() { return "print_suppressions=0"; }

// OpenMP keeps a block for good, and libtorch drops the directory of a ZIP file that it rejects.
const char* __lsan_default_suppressions() {
  return "leak:__kmp_allocate\n"
         "leak:mz_zip_reader_init\n"
         "leak:mz_zip_reader_read_central_dir\n";
}

}  // extern "C"
