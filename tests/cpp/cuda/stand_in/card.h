// The state of the stand-in driver, and the checks that all its calls share.
#pragma once

#include <deque>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

#include "memory.h"
#include "program.h"

namespace stand_in {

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
    UnsupportedPtxVersion = 222,
    InvalidHandle = 400,
    NotFound = 500,
    LaunchFailed = 719,
    CaptureUnsupported = 900,
};

constexpr size_t max_shared_bytes = 48 << 10;

// A launch or a fill. It looks up its function and its memory when it is queued.
struct Node {
    const void* function = nullptr;
    unsigned groups = 0;
    unsigned threads = 0;
    std::vector<uint64_t> words;  // for a fill: the address, the value and the count
};

struct Graph {
    std::list<Node> nodes;            // each follows the one before
    std::vector<const Node*> source;  // of an executable graph: what its nodes were copied from
    bool is_executable = false;
};

// No stream waits for another unless it is told to.
struct Stream {
    struct Step {
        std::function<void()> run;
        bool is_work;  // or else a wait
    };
    std::deque<Step> queue;
    size_t added = 0;
    size_t done = 0;
    bool is_destroyed = false;
    Graph* capture = nullptr;
};

// How many steps of each stream it stands for.
using Event = std::vector<std::pair<Stream*, size_t>>;

// A card and its primary context.
struct Card {
    int sm;
    bool is_retained = false;
    Memory memory;
    std::list<std::vector<char>> pinned;
    std::list<Program> modules;
    std::list<Stream> streams{1};  // the first is the legacy default stream
    std::map<std::thread::id, Stream*> per_thread_streams;
    std::list<Event> events;
    std::list<Graph> graphs;
    bool has_faulted = false;  // then it is lost for good

    size_t queued() const;
};

struct Refusal {
    Status status;
};

// A breach is printed and counted, as well as refused.
void require(bool condition, Status status, std::string_view breach);
void count(const char* counter, size_t amount = 1);
Status in_context(const std::function<void(Card&)>& body);

template <class Item>
auto find_handle(std::list<Item>& items, const void* handle, std::string_view breach) {
    auto found = items.begin();
    while (found != items.end() && &*found != handle) ++found;
    require(found != items.end(), InvalidHandle, breach);
    return found;
}

std::byte* bytes_at(Card& card, uint64_t address, size_t bytes);

Stream& stream_of(Card& card, const void* handle);
void enqueue(Stream& stream, std::function<void()> work);
void wait_for(Card& card, Stream& stream);

}  // namespace stand_in
