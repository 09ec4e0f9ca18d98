// A stand-in for libcuda.so.1 that holds its caller to the contract in NVIDIA's reference manual.
//
// It promises as little as the manual does. Work runs only when something waits for it, and memory
// is not cleared. A breach is printed and counted, as well as refused. In place of a cubin or PTX
// it runs the LLVM module that they were made from, which it finds through LANEFOLD_CUDA_KEEP.
//
// STAND_IN_CARDS lists the compute capabilities of the cards, as in "86 121", and STAND_IN_DRIVER
// gives the driver's version, as in 12040.
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <span>
#include <sstream>

#include "card.h"

namespace stand_in {
namespace {

namespace fs = std::filesystem;

constexpr size_t card_bytes = size_t{256} << 20;

struct Driver {
    std::mutex mutex;
    pid_t process = 0;  // that initialized it
    std::deque<Card> cards;
    std::map<std::string, size_t> counters;
    std::map<fs::path, std::string> images;  // the kept cubins and PTX that it has read
};

Driver& driver = *new Driver;
thread_local std::vector<Card*> context_stack;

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

// Handles are not ordinals, so that a caller who confuses them is caught.
constexpr int first_handle = 100;

Card& card_of(int handle) {
    require(size_t(handle - first_handle) < driver.cards.size(), InvalidDevice, "no such device");
    return driver.cards[handle - first_handle];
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

int number_after(std::string_view label, const std::string& text) {
    return std::stoi(text.substr(text.find(label) + label.size()));
}

// From the flags in its ELF header, whose layout CUDA 13 changed.
int architecture_of(const char* cubin) { return uint8_t(cubin[cubin[8] >= 8 ? 49 : 48]); }

// The oldest driver that reads the version, such as 7.8 by CUDA 11.8 and 8.7 by CUDA 12.8.
int driver_for(const std::string& ptx) {
    const int major = number_after(".version ", ptx);
    const int minor = number_after(fmt::format(".version {}.", major), ptx);
    return 1000 * (major + 4) + 10 * (major == 8 && minor >= 6 ? minor + 1 : minor);
}

void load(Card& card, const char* image, std::span<char> log) {
    fs::path file = kept_file_of(image);
    const bool is_cubin = file.extension() == ".cubin";
    const std::string ptx = read(file.replace_extension(".ptx"));
    const int sm = is_cubin ? architecture_of(image) : number_after(".target sm_", ptx);
    require(sm <= card.sm && (!is_cubin || sm / 10 == card.sm / 10), NoBinaryForGpu,
            "the code is for another architecture");
    require(!is_cubin || version() >= 13000, InvalidImage,
            "a cubin of CUDA 13 for an older driver");
    if (!is_cubin && version() < driver_for(ptx)) {
        std::snprintf(log.data(), log.size(),
                      "ptxas fatal: the .version is newer than this driver");
        throw Refusal{UnsupportedPtxVersion};
    }
    try {
        card.modules.emplace_back(read(file.replace_extension(".ll")));
    } catch (const std::runtime_error& error) {
        require(false, InvalidImage, error.what());
    }
    count(is_cubin ? "cubins" : "ptx");
}

auto find_module(Card& card, const void* handle) {
    return find_handle(card.modules, handle, "no such module in this context");
}

}  // namespace

void require(bool condition, Status status, std::string_view breach) {
    if (condition) return;
    fmt::print(stderr, "stand-in driver: {}\n", breach);
    count("breaches");
    throw Refusal{status};
}

void count(const char* counter, size_t amount) { driver.counters[counter] += amount; }

Status in_context(const std::function<void(Card&)>& body) {
    return entered([&] {
        require(!context_stack.empty(), InvalidContext, "no context is current on this thread");
        if (context_stack.back()->has_faulted) throw Refusal{LaunchFailed};
        body(*context_stack.back());
    });
}

std::byte* bytes_at(Card& card, uint64_t address, size_t bytes) {
    std::byte* found = card.memory.find(address, bytes);
    require(found != nullptr, InvalidValue, "a range lies outside this context's allocations");
    return found;
}

extern "C" {

// For tests: "breaches", "queued", "launches", the "single launches" among them, "graphs" and the
// "updates" of their nodes, the host's "waits" for streams, "allocations", bytes "held", "uploaded"
// and "downloaded", and the modules loaded as "cubins" and as "ptx".
size_t standInCounter(const char* name) {
    const std::lock_guard lock(driver.mutex);
    size_t& queued = driver.counters["queued"] = 0;
    size_t& held = driver.counters["held"] = 0;
    for (const Card& card : driver.cards) queued += card.queued(), held += card.memory.used();
    return driver.counters[name];
}

Status cuInit(unsigned flags) {
    const std::lock_guard lock(driver.mutex);
    if (flags != 0) return InvalidValue;
    if (driver.process != 0) return driver.process == getpid() ? Success : NotInitialized;
    std::istringstream cards(variable("STAND_IN_CARDS", "86 121"));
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

Status cuDriverGetVersion(int* result) {
    *result = version();
    return Success;
}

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

Status cuCtxGetDevice(int* handle) {
    return in_context([&](Card& card) {
        for (*handle = first_handle; &card_of(*handle) != &card;) ++*handle;
    });
}

Status cuPointerGetAttribute(int* ordinal, int attribute, uint64_t address) {
    return entered([&] {
        require(attribute == 9, InvalidValue, "only a pointer's device is simulated");
        const auto card = std::ranges::find_if(
            driver.cards, [&](Card& it) { return it.memory.find(address, 1) != nullptr; });
        if (card == driver.cards.end()) throw Refusal{InvalidValue};
        *ordinal = int(card - driver.cards.begin());
    });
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
        require(card.queued() == 0, InvalidValue, "memory is freed while work is queued");
        require(card.memory.free(address), InvalidValue, "no such allocation to free");
    });
}

Status cuModuleLoadDataEx(void** module, const void* image, unsigned count, const int* options,
                          void** values) {
    return in_context([&](Card& card) {
        constexpr int error_log = 5;
        const size_t buffer = std::find(options, options + count, error_log) - options;
        const size_t size = std::find(options, options + count, error_log + 1) - options;
        require((buffer == count) == (size == count), InvalidValue,
                "a log needs both its buffer and its size");
        std::span<char> log;
        if (buffer < count) log = {static_cast<char*>(values[buffer]), size_t(values[size])};
        load(card, static_cast<const char*>(image), log);
        *module = &card.modules.back();
    });
}

Status cuModuleUnload(void* module) {
    return in_context([&](Card& card) {
        require(card.queued() == 0, InvalidValue, "a module is unloaded while work is queued");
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

}  // extern "C"
}  // namespace stand_in
