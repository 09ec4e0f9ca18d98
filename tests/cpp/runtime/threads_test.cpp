// Tasks write to plain memory, so that ThreadSanitizer sees any order that the pool fails to keep.
#include <gmock/gmock.h>

#include <algorithm>
#include <atomic>
#include <thread>

#include "runtime/call.h"
#include "runtime/thread_pool.h"

namespace lanefold::runtime {
namespace {

using namespace std::chrono_literals;
using testing::Each;

template <class Task>
void run(int threads, int64_t count, Task task, Direction direction = Direction::Up) {
    run_in_parallel(
        threads, count, [](void* data, int64_t k) { (*static_cast<Task*>(data))(k); }, &task,
        nullptr, direction);
}

// Holds each of the first `threads` arrivals until all have come, which takes that many threads.
class Meeting {
public:
    explicit Meeting(int threads) : missing_(threads) {}

    void attend() {
        missing_.fetch_sub(1, std::memory_order_relaxed);
        while (missing_.load(std::memory_order_relaxed) > 0) std::this_thread::yield();
    }

private:
    std::atomic<int> missing_;
};

TEST(Pool, RunsEachTaskOnce) {
    for (int round = 0; round < 2000; ++round) {
        std::vector<int> runs(round % 70);
        run(
            1 + round % 5, std::ssize(runs), [&](int64_t k) { ++runs[k]; },
            round % 3 == 0 ? Direction::Down : Direction::Up);
        ASSERT_THAT(runs, Each(1)) << "round " << round;
    }
}

TEST(Pool, ShowsEachJobWhatTheLastOneWrote) {
    constexpr int threads = 4;
    std::vector<int> before(threads);
    std::vector<int> after(threads);
    for (int round = 1; round <= 100; ++round) {
        if (round % 10 == 0) std::this_thread::sleep_for(2ms);  // the workers fall asleep
        Meeting meeting(threads);
        run(threads, threads, [&](int64_t k) {
            meeting.attend();
            after[k] = before[(k + 1) % threads] + 1;
        });
        ASSERT_THAT(after, Each(round));
        std::swap(before, after);
    }
}

TEST(Pool, NumbersItsThreadsFromZero) {
    for (const int threads : {5, 2, 3}) {
        std::vector<int> tasks_of(threads);
        Meeting meeting(threads);
        run(threads, threads, [&](int64_t) {
            meeting.attend();
            ++tasks_of.at(thread_number());
        });
        EXPECT_THAT(tasks_of, Each(1));
    }
}

TEST(Pool, ServesCallersThatRaceOrNest) {
    std::vector<std::vector<int>> runs(4, std::vector<int>(64));
    std::vector<std::thread> callers;
    callers.reserve(runs.size());
    for (std::vector<int>& own : runs) {
        callers.emplace_back([&own] {
            for (int round = 0; round < 300; ++round)
                run(3, 8, [&](int64_t i) { run(3, 8, [&](int64_t j) { ++own[8 * i + j]; }); });
        });
    }
    for (std::thread& caller : callers) caller.join();
    EXPECT_THAT(runs, Each(Each(300)));
}

template <class Signature>
Signature* service(std::string_view name) {
    return reinterpret_cast<Signature*>(
        std::ranges::find(services(), name, &Service::name)->address);
}

// As generated code would: each iteration uses scratch memory, and every seventh from 20 on raises.
int32_t loop_body(Call* call, void* frame, int64_t index) {
    static_cast<Meeting*>(frame)->attend();
    auto* scratch = static_cast<int64_t*>(
        service<void*(Call*, int64_t, int64_t, size_t, const uint64_t*, size_t)>(
            "lanefold_allocate")(call, 64, 1, service<size_t(Call*)>("lanefold_mark")(call),
                                 nullptr, 0));
    scratch[0] += index;
    if (index < 20 || index % 7 != 0) return 0;
    service<void(Call*, int64_t, const int64_t*, int64_t)>("lanefold_fail")(call, 5, scratch, 1);
    return 1;
}

int32_t threaded_loop(Call& call, Routine body, void* frame, int64_t end, bool has_order) {
    return service<int32_t(Call*, Routine, void*, int64_t, int64_t, int64_t)>(
        "lanefold_threaded_loop")(&call, body, frame, 0, end, has_order);
}

TEST(ThreadedLoop, TurnsAroundUnlessItsOrderShows) {
    const auto order_of = [](bool has_order) {
        Call call{.threads = 1};
        std::vector<int64_t> order;
        const Routine note = [](Call*, void* frame, int64_t index) {
            static_cast<std::vector<int64_t>*>(frame)->push_back(index);
            return 0;
        };
        threaded_loop(call, note, &order, 3, has_order);
        return order;
    };
    using testing::ElementsAre;
    EXPECT_THAT(order_of(true), ElementsAre(0, 1, 2));
    EXPECT_THAT(order_of(true), ElementsAre(0, 1, 2));
    EXPECT_THAT(order_of(false), ElementsAre(2, 1, 0));
    EXPECT_THAT(order_of(false), ElementsAre(0, 1, 2));
}

TEST(ThreadedLoop, WithNoOrderEndsAtAnyFailure) {
    for (int round = 0; round < 2; ++round) {
        Call call{.threads = 1};
        int runs = 0;
        const Routine fail = [](Call*, void* frame, int64_t) {
            ++*static_cast<int*>(frame);
            return 1;
        };
        EXPECT_EQ(threaded_loop(call, fail, &runs, 9, false), 1);
        EXPECT_EQ(runs, 1);
    }
}

TEST(ThreadedLoop, ReportsItsEarliestFailure) {
    for (int round = 0; round < 200; ++round) {
        Call call{.threads = 4};
        Meeting meeting(call.threads);
        ASSERT_EQ(threaded_loop(call, loop_body, &meeting, 21, true), 0);
        ASSERT_EQ(threaded_loop(call, loop_body, &meeting, 128, true), 1);
        ASSERT_EQ(call.failed_site, 5);
        ASSERT_EQ(call.details[0], 21);
    }
}

}  // namespace
}  // namespace lanefold::runtime
