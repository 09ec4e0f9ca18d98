#include "ir/launch.h"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

#include "ir/tile_product.h"

namespace lanefold::ir {
namespace {

constexpr char unwritten_byte = '\x5a';  // shared memory starts as anything but zeros

struct GroupEnded {};

class LaunchRunner {
public:
    LaunchRunner(const Statement& launch, Threads& threads) : launch_(launch), threads_(threads) {}

    std::optional<FailedThread> run(int64_t groups) {
        const bool cooperates = std::ranges::any_of(launch_.body().statements, is_collective);
        for (int64_t group = groups; group-- > 0;) {
            threads_.set(launch_.group(), group);
            std::vector<std::string> shared;
            shared.reserve(launch_.body().statements.size());
            for (const Statement& statement : launch_.body().statements) {
                if (!statement.is(Kind::Allocate)) continue;
                shared.emplace_back(*statement.operands[0].as_integer(), unwritten_byte);
                threads_.set(statement.results[0],
                             reinterpret_cast<uint64_t>(shared.back().data()));
            }
            cooperates ? run_group() : run_apart();
        }
        return first_failure_;
    }

private:
    // Returns whether the thread goes on.
    template <class Action>
    bool survives(const Action& action) {
        try {
            action();
            return true;
        } catch (FailedThread& failure) {
            if (failure.check->error != Error::Stop &&
                (!first_failure_ || failure.details.back() < first_failure_->details.back()))
                first_failure_ = std::move(failure);
            return false;
        }
    }

    void run_apart() {
        for (int thread = launch_.threads; thread-- > 0;) {
            threads_.set(launch_.thread(), thread);
            survives([&] { threads_.run(launch_.body(), 0, launch_.body().statements.size()); });
        }
    }

    void run_group() {
        threads_.fork(launch_.threads);
        each([&](int thread) { threads_.set(launch_.thread(), thread); });
        try {
            run_together(launch_.body());
        } catch (const GroupEnded&) {
            return;
        }
    }

    template <class Action>
    void each(const Action& action) {
        for (int thread = launch_.threads; thread-- > 0;) {
            threads_.enter(thread);
            action(thread);
        }
    }

    template <class Answer>
    auto agreed(const Answer& answer) {
        std::optional<decltype(answer())> common;
        each([&](int) {
            const auto own = answer();
            if (common.value_or(own) != own) {
                throw std::logic_error(
                    fmt::format("line {}: the threads of a group part ahead of a barrier",
                                launch_.position.line));
            }
            common = own;
        });
        return *common;
    }

    int64_t uniform(Value value) {
        return static_cast<int64_t>(agreed([&] { return threads_.read(value); }));
    }

    void assign(std::span<const Value> to, std::span<const Value> from) {
        each([&](int) { threads_.assign(to, from); });
    }

    const Statement* run_together(const Block& block) {
        const auto& statements = block.statements;
        for (size_t first = 0;;) {
            const size_t end =
                std::find_if(statements.begin() + first, statements.end(), is_collective) -
                statements.begin();
            const bool is_last = &block == &launch_.body() && end == statements.size();
            const auto [is_alive, exit] = agreed([&] {
                const Statement* taken = nullptr;
                const bool alive = survives([&] { taken = threads_.run(block, first, end); });
                return std::pair(alive || is_last, taken);
            });
            if (!is_alive) throw GroupEnded{};
            if (exit != nullptr || end == statements.size()) return exit;
            run_collective(statements[end]);
            first = end + 1;
        }
    }

    bool iterate(const Statement& loop) {
        const Statement* exit = run_together(loop.body());
        if (exit != nullptr) {
            assign(loop.results, std::span(exit->operands).subspan(1));
        } else {
            assign(loop.accumulators(), loop.body().yields);
        }
        return exit == nullptr;
    }

    void multiply(const Statement& statement) {
        const TileProduct form = *TileProduct::of(statement);
        const auto* memory = reinterpret_cast<const char*>(uniform(statement.operands[0]));
        const std::array tiles{memory + uniform(statement.operands[1]),
                               memory + uniform(statement.operands[2])};
        each([&](int thread) {
            for (int k = 0; k < form.sums(); ++k) {
                const Value before = statement.operands[TileProduct::first_sum + k];
                threads_.set(statement.results[k],
                             form.evaluate(tiles, thread, k, threads_.read(before)));
            }
        });
    }

    void run_collective(const Statement& statement) {
        if (statement.is(Kind::Exchange)) {
            std::vector<uint64_t> given(launch_.threads);
            each([&](int thread) { given[thread] = threads_.read(statement.operands[0]); });
            each([&](int thread) {
                threads_.set(statement.results[0], given[thread ^ statement.operands[1].payload()]);
            });
        } else if (statement.is(Kind::Multiply)) {
            multiply(statement);
        } else if (statement.is(Kind::If)) {
            const Block& chosen = statement.blocks[uniform(statement.condition()) != 0 ? 0 : 1];
            run_together(chosen);
            assign(statement.results, chosen.yields);
        } else if (statement.is(Kind::While)) {
            assign(statement.accumulators(), statement.initial());
            while (iterate(statement)) {
            }
        } else if (statement.is(Kind::For)) {
            const __int128 end = uniform(statement.end());
            const int64_t step = uniform(statement.step());
            assign(statement.accumulators(), statement.initial());
            for (__int128 index = uniform(statement.begin()); step > 0 ? index < end : index > end;
                 index += step) {
                each([&](int) { threads_.set(statement.index(), static_cast<uint64_t>(index)); });
                if (!iterate(statement)) return;
            }
            assign(statement.results, statement.accumulators());
        }
    }

    const Statement& launch_;
    Threads& threads_;
    std::optional<FailedThread> first_failure_;
};

}  // namespace

bool is_collective(const Statement& statement) {
    return statement.is(Kind::Barrier) || statement.is(Kind::Exchange) ||
           statement.is(Kind::Multiply) ||
           std::ranges::any_of(statement.blocks, [](const Block& block) {
               return std::ranges::any_of(block.statements, is_collective);
           });
}

std::optional<FailedThread> run_launch(const Statement& launch, int64_t groups, Threads& threads) {
    return LaunchRunner(launch, threads).run(groups);
}

}  // namespace lanefold::ir
