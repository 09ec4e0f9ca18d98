// A stand-in for libcuda.so.1 that holds its caller to the contract in NVIDIA's reference manual.
//
// It promises as little as the manual does. Work runs only when something waits for it, and memory
// is not cleared. A breach is printed and counted, as well as refused. In place of a cubin or PTX
// it runs the LLVM module that they were made from, which it finds through LANEFOLD_CUDA_KEEP.
//
// STAND_IN_CARDS lists the compute capabilities of the cards, as in "86 120", and STAND_IN_DRIVER
// gives the driver's version, as in 12040.
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <filesystem>
#include <fstream>
#include <functional>
#include <list>
#include <mutex>
#include <sstream>

#include "program.h"
#include "threads.h"

namespace stand_in {
namespace {

namespace fs = std::filesystem;

enum Status : int {
    Success = 0,
    InvalidValue = 1,
    OutOfMemory = 2,
    NotInitialized = 3,
    NoDevice = 100,
    InvalidDevice = 101,
    InvalidImage = 200,
    InvalidContext = 201,
    NoBinaryForGpu = 209,
    InvalidHandle = 400,
    NotFound = 500,
    LaunchFailed = 719,
};

constexpr size_t card_bytes = size_t{256} << 20;
constexpr size_t max_shared_bytes = 48 << 10;
constexpr size_t max_parameter_bytes = 4096;

// A card and its primary context.
struct Card {
    int sm;
    bool is_retained = false;
    Memory memory;
    std::list<Program> modules;
    std::deque<std::function<void()>> queue;
    bool has_faulted = false;  // then it is lost for good
};

struct Driver {
    std::mutex mutex;
    pid_t process = 0;  // that initialized it
    std::deque<Card> cards;
    std::map<std::string, size_t> counters;
    std::map<fs::path, std::string> images;  // the kept cubins and PTX that it has read
};

Driver& driver = *new Driver;
thread_local std::vector<Card*> context_stack;

struct Refusal {
    Status status;
};

void require(bool condition, Status status, std::string_view breach) {
    if (condition) return;
    fmt::print(stderr, "stand-in driver: {}\n", breach);
    ++driver.counters["breaches"];
    throw Refusal{status};
}

Status entered(const std::function<void()>& body) {
    const std::lock_guard lock(driver.mutex);
    if (driver.process != 0 && driver.process != getpid()) return NotInitialized;  // after a fork
    try {
        require(driver.process != 0, NotInitialized, "a call before cuInit");
        body();
        return Success;
    } catch (const Refusal& refusal) {
        return refusal.status;
    }
}

Status in_context(const std::function<void(Card&)>& body) {
    return entered([&] {
        require(!context_stack.empty(), InvalidContext, "no context is current on this thread");
        if (context_stack.back()->has_faulted) throw Refusal{LaunchFailed};
        body(*context_stack.back());
    });
}

// Handles are not ordinals, so that a caller who confuses them is caught.
constexpr int first_handle = 100;

Card& card_of(int handle) {
    require(size_t(handle - first_handle) < driver.cards.size(), InvalidDevice, "no such device");
    return driver.cards[handle - first_handle];
}

void require_default(void* stream) {
    require(reinterpret_cast<uintptr_t>(stream) <= 1, InvalidHandle, "no such stream");
}

std::byte* bytes_at(Card& card, uint64_t address, size_t bytes) {
    std::byte* found = card.memory.find(address, bytes);
    require(found != nullptr, InvalidValue, "a range lies outside this context's allocations");
    return found;
}

void drain(Card& card) {
    for (; !card.queue.empty(); card.queue.pop_front()) {
        try {
            card.queue.front()();
        } catch (const Fault& fault) {
            card.queue.clear();
            card.has_faulted = true;
            require(false, LaunchFailed, fault.what());
        }
    }
}

std::string variable(const char* name, const char* otherwise) {
    const char* value = std::getenv(name);
    return value != nullptr ? value : otherwise;
}

std::string read(const fs::path& file) {
    return (std::ostringstream() << std::ifstream(file, std::ios::binary).rdbuf()).str();
}

int version() { return std::stoi(variable("STAND_IN_DRIVER", "13000")); }

void choose_keep_folder() {
    if (std::getenv("LANEFOLD_CUDA_KEEP") != nullptr) return;
    static std::string folder = fs::temp_directory_path() / "stand-in-XXXXXX";
    setenv("LANEFOLD_CUDA_KEEP", mkdtemp(folder.data()), 1);
    std::atexit([] {
        if (getpid() == driver.process) fs::remove_all(folder);
    });
}

fs::path kept_file_of(const char* image) {
    for (const fs::path& file : fs::directory_iterator(variable("LANEFOLD_CUDA_KEEP", "."))) {
        const bool is_ptx = file.extension() == ".ptx";
        if (!is_ptx && file.extension() != ".cubin") continue;
        std::string& contents = driver.images[file];
        if (contents.empty()) contents = read(file) + std::string(is_ptx ? 1 : 0, '\0');
        if (std::mismatch(contents.begin(), contents.end(), image).first == contents.end())
            return file;
    }
    require(false, InvalidImage, "the image is neither a kept cubin nor terminated PTX");
    return {};
}

void load(Card& card, const char* image) {
    fs::path file = kept_file_of(image);
    const bool is_cubin = file.extension() == ".cubin";
    const std::string ptx = read(file.replace_extension(".ptx"));
    const int sm = std::stoi(ptx.substr(ptx.find(".target sm_") + std::strlen(".target sm_")));
    require(sm <= card.sm && (!is_cubin || sm / 10 == card.sm / 10), NoBinaryForGpu,
            "the code is for another architecture");
    require(!is_cubin || version() >= 13000, InvalidImage,
            "a cubin of CUDA 13 for an older driver");
    try {
        card.modules.emplace_back(read(file.replace_extension(".ll")));
    } catch (const std::runtime_error& error) {
        require(false, InvalidImage, error.what());
    }
    ++driver.counters[is_cubin ? "cubins" : "ptx"];
}

auto find_module(Card& card, const void* handle) {
    const auto found = std::ranges::find(card.modules, handle, [](Program& it) { return &it; });
    require(found != card.modules.end(), InvalidHandle, "no such module in this context");
    return found;
}

const Program::Entry& find_entry(const Card& card, const void* handle) {
    for (const Program& module : card.modules) {
        for (const auto& [name, entry] : module.entries()) {
            if (&entry == handle) return entry;
        }
    }
    require(false, InvalidHandle, "no such function in this context");
    std::abort();
}

}  // namespace

extern "C" {

// For tests: "breaches", "queued", "launches", "allocations", "uploaded" and "downloaded" bytes,
// and the modules loaded as "cubins" and as "ptx".
size_t standInCounter(const char* name) {
    const std::lock_guard lock(driver.mutex);
    size_t& queued = driver.counters["queued"] = 0;
    for (const Card& card : driver.cards) queued += card.queue.size();
    return driver.counters[name];
}

Status cuInit(unsigned flags) {
    const std::lock_guard lock(driver.mutex);
    if (flags != 0) return InvalidValue;
    if (driver.process != 0) return driver.process == getpid() ? Success : NotInitialized;
    std::istringstream cards(variable("STAND_IN_CARDS", "86 120"));
    for (int sm = 0; cards >> sm;) driver.cards.push_back({sm});
    if (driver.cards.empty()) return NoDevice;
    driver.process = getpid();
    choose_keep_folder();
    return Success;
}

Status cuGetErrorName(Status status, const char** name) {
    *name = status == NoDevice       ? "CUDA_ERROR_NO_DEVICE"
            : status == LaunchFailed ? "CUDA_ERROR_LAUNCH_FAILED"
                                     : nullptr;
    return *name != nullptr ? Success : InvalidValue;
}

Status cuGetErrorString(Status status, const char** text) {
    *text = status == NoDevice ? "there is no card" : "a kernel has faulted";
    return Success;
}

Status cuDriverGetVersion(int* result) { return *result = version(), Success; }

Status cuDeviceGetCount(int* count) {
    return entered([&] { *count = int(driver.cards.size()); });
}

Status cuDeviceGet(int* handle, int ordinal) {
    return entered([&] { card_of(*handle = first_handle + ordinal); });
}

Status cuDeviceGetName(char* name, int size, int handle) {
    return entered([&] { std::snprintf(name, size, "Stand-in %d", card_of(handle).sm); });
}

Status cuDeviceTotalMem_v2(size_t* bytes, int handle) {
    return entered([&] { card_of(handle), *bytes = card_bytes; });
}

Status cuDeviceGetAttribute(int* value, int attribute, int handle) {
    return entered([&] {
        const int sm = card_of(handle).sm;
        const std::map<int, int> values = {{1, 1024}, {8, max_shared_bytes}, {10, 32},
                                           {16, 4},   {75, sm / 10},         {76, sm % 10}};
        require(values.contains(attribute), InvalidValue, "unknown attribute");
        *value = values.at(attribute);
    });
}

Status cuDevicePrimaryCtxRetain(void** context, int handle) {
    return entered([&] { card_of(handle).is_retained = true, *context = &card_of(handle); });
}

Status cuCtxPushCurrent_v2(void* context) {
    return entered([&] {
        const auto card = std::ranges::find(driver.cards, context, [](Card& it) { return &it; });
        require(card != driver.cards.end() && card->is_retained, InvalidContext, "no such context");
        context_stack.push_back(&*card);
    });
}

Status cuCtxPopCurrent_v2(void** context) {
    return entered([&] {
        require(!context_stack.empty(), InvalidContext, "no context to pop");
        if (context != nullptr) *context = context_stack.back();
        context_stack.pop_back();
    });
}

Status cuCtxGetCurrent(void** context) {
    return entered([&] { *context = context_stack.empty() ? nullptr : context_stack.back(); });
}

Status cuStreamSynchronize(void* stream) {
    return in_context([&](Card& card) { require_default(stream), drain(card); });
}

Status cuMemAlloc_v2(uint64_t* address, size_t bytes) {
    return in_context([&](Card& card) {
        require(bytes > 0, InvalidValue, "an allocation of no bytes");
        if (bytes > card_bytes - card.memory.used()) throw Refusal{OutOfMemory};
        *address = card.memory.allocate(bytes);
        ++driver.counters["allocations"];
    });
}

Status cuMemFree_v2(uint64_t address) {
    return in_context([&](Card& card) {
        require(card.queue.empty(), InvalidValue, "memory is freed while work is queued");
        require(card.memory.free(address), InvalidValue, "no such allocation to free");
    });
}

Status cuMemcpyHtoD_v2(uint64_t to, const void* from, size_t bytes) {
    return in_context([&](Card& card) {
        card.queue.emplace_back([to = bytes_at(card, to, bytes),
                                 staged = std::string(static_cast<const char*>(from), bytes)] {
            std::memcpy(to, staged.data(), staged.size());
        });
        driver.counters["uploaded"] += bytes;
    });
}

Status cuMemcpyDtoH_v2(void* to, uint64_t from, size_t bytes) {
    return in_context([&](Card& card) {
        drain(card);
        std::memcpy(to, bytes_at(card, from, bytes), bytes);
        driver.counters["downloaded"] += bytes;
    });
}

Status cuMemcpyDtoD_v2(uint64_t to, uint64_t from, size_t bytes) {
    return in_context([&](Card& card) {
        card.queue.emplace_back([to = bytes_at(card, to, bytes), from = bytes_at(card, from, bytes),
                                 bytes] { std::memcpy(to, from, bytes); });
    });
}

Status cuMemsetD32Async(uint64_t to, unsigned word, size_t count, void* stream) {
    return in_context([&](Card& card) {
        require_default(stream);
        require(to % 4 == 0, InvalidValue, "a fill is not aligned");
        auto* words = reinterpret_cast<unsigned*>(bytes_at(card, to, 4 * count));
        card.queue.emplace_back([=] { std::fill_n(words, count, word); });
    });
}

Status cuModuleLoadDataEx(void** module, const void* image, unsigned count, const int* options,
                          void** /*values*/) {
    return in_context([&](Card& card) {
        constexpr int error_log = 5;
        require(std::count(options, options + count, error_log) ==
                    std::count(options, options + count, error_log + 1),
                InvalidValue, "a log needs both its buffer and its size");
        load(card, static_cast<const char*>(image));
        *module = &card.modules.back();
    });
}

Status cuModuleUnload(void* module) {
    return in_context([&](Card& card) {
        require(card.queue.empty(), InvalidValue, "a module is unloaded while work is queued");
        card.modules.erase(find_module(card, module));
    });
}

Status cuModuleGetFunction(const void** function, void* module, const char* name) {
    return in_context([&](Card& card) {
        const auto& entries = find_module(card, module)->entries();
        require(entries.contains(name), NotFound, "no such function in the module");
        *function = &entries.at(name);
    });
}

Status cuLaunchKernel(void* function, unsigned groups, unsigned groups_y, unsigned groups_z,
                      unsigned threads, unsigned threads_y, unsigned threads_z,
                      unsigned dynamic_bytes, void* stream, void** parameters, void** extra) {
    return in_context([&](Card& card) {
        require_default(stream);
        const Program::Entry& entry = find_entry(card, function);
        require(groups_y == 1 && groups_z == 1 && threads_y == 1 && threads_z == 1 &&
                    dynamic_bytes == 0 && extra == nullptr,
                InvalidValue, "a form of launch that is not simulated");
        require(groups >= 1 && groups <= INT32_MAX, InvalidValue, "the grid is out of range");
        require(threads >= 1 && threads <= 1024 &&
                    (entry.required_threads == 0 || entry.required_threads == threads),
                InvalidValue, "the kernel cannot run in a block of this size");
        require(entry.shared_bytes <= max_shared_bytes, InvalidValue, "too much shared memory");
        require(8 * entry.parameters <= max_parameter_bytes, InvalidValue, "too many parameters");
        Grid grid{entry.kernel, std::vector<uint64_t>(entry.parameters), groups, threads,
                  entry.shared_bytes};
        for (size_t k = 0; k < entry.parameters; ++k)
            std::memcpy(&grid.parameters[k], parameters[k], 8);
        card.queue.emplace_back([&card, grid] { run(grid, card.memory); });
        ++driver.counters["launches"];
    });
}

}  // extern "C"
}  // namespace stand_in
