// All that Lanefold asks of the operating system. A port implements this in a folder beside linux/.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace lanefold::os {

// ---- Threads

using Thread = uintptr_t;  // never 0

Thread this_thread();
bool is_main_thread();

// A detached thread that leaves the host program's signals alone, unless the system refuses one.
std::optional<Thread> start_thread(const char* name, std::function<void()> work);

// It may return early. Unlike std::atomic::wait, it keeps nothing that a fork could leave locked.
void sleep_while_equal(const std::atomic<uint32_t>& word, uint32_t value,
                       std::optional<std::chrono::milliseconds> at_most);
void wake_all(const std::atomic<uint32_t>& word);

// Any of them may be null. The result only lets a static variable make the call.
bool on_fork(void (*before)(), void (*in_parent)(), void (*in_child)());

// ---- Alerts: one thread makes another call a handler, wherever that thread is

// There is one for the process. It may be left by std::longjmp.
using AlertHandler = void (*)(int);

// Never takes the place of a handler of the host program, and so may have to do nothing.
void alert(Thread thread, AlertHandler handler);

// A host program may shut alerts out of its threads. `admit_alerts` lets them into this one, until
// `shut_out_alerts` gets its result.
bool are_alerts_shut_out();
int admit_alerts(AlertHandler handler);
void shut_out_alerts(int admitted);

// A pointer for each thread that a handler may read. To reach a thread_local of a shared library
// may allocate, which a handler must not.
void* alert_context();
void set_alert_context(void* context);

// ---- Memory and stacks

// Fresh pages, or null. The lowest `guard_bytes` of a stack may not be touched.
void* map_memory(size_t bytes);
void* map_stack(size_t bytes, size_t guard_bytes);
void unmap(void* memory, size_t bytes);

// Huge pages cut the page faults and TLB misses of a large array. A small one is left as it is.
void prefer_huge_pages(void* memory, size_t bytes);

bool is_address_space_limited();

std::span<std::byte> stack_of_this_thread();  // empty if it is not known
void run_on_stack(std::span<std::byte> stack, void (*work)());

// ---- The machine

// Those that this process may run on, within a container's quota.
int usable_cpus();

// Level 1 or 2, of the first CPU. To ask the processor would describe whichever core runs this
// thread, and a hybrid one has cores of two kinds.
std::optional<int64_t> data_cache_bytes(int level);

// Whether the microcode against Downfall may be in force, which makes gathers slower than loads of
// one lane at a time. Nothing if the system is too old to know of it.
std::optional<bool> has_slowed_gathers();

// ---- Libraries and code

// ("cuda", 1) is libcuda.so.1 on Linux. Throws support::Error, with the loader's reason.
void* load_library(std::string_view name, int version);
void* loaded_library(const char* file);  // null unless the process has it already
// Also looks in the libraries that this one needs. Null if none has it.
void* find_symbol(void* library, const char* name);
bool is_in_c_library(const char* name);

// The file that holds this code, and the linker's digest of it. Either is empty if it is not known.
std::filesystem::path own_library();
const std::string& own_build_id();

struct NamedCode {
    uint64_t address;
    uint64_t bytes;
    std::string name;
};
bool was_started_by_profiler();
void tell_profiler(std::span<const NamedCode> functions);

// ---- Programs and files

struct Ending {
    int status = 0;
    int signal = 0;      // that stopped it, or 0
    std::string errors;  // the first MiB of its standard error
};
// No shell is involved. It passes the standard output to `take` as it arrives, and runs in `folder`
// unless that is empty. Throws support::Error if the program cannot be started.
Ending run_program(std::vector<std::string> arguments,
                   const std::function<void(std::string_view)>& take,
                   const std::filesystem::path& folder);

int process_id();
bool is_executable(const std::filesystem::path& file);
bool is_terminal(std::FILE* stream);
bool fits_wildcards(const std::string& pattern, const std::string& text);  // as in a shell

// Adds to the name until it is new, and admits only this user. On failure it sets errno.
std::optional<std::filesystem::path> make_private_folder(const std::filesystem::path& name);

// Nothing if another user may have had a hand in the file. Reading counts as a use.
std::optional<std::string> read_private_file(const std::filesystem::path& file, uint64_t max_bytes);
// Whole or not at all. A killed writer leaves a file with the same extension beside it.
void write_private_file(const std::filesystem::path& file, std::string_view contents);

struct FileUse {
    std::chrono::nanoseconds last;
    uint64_t bytes;
};
std::optional<FileUse> use_of(const std::filesystem::path& file);

}  // namespace lanefold::os
