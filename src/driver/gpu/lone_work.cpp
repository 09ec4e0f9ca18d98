#include "driver/gpu/lone_work.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "ir/evaluate.h"
#include "ir/operations.h"
#include "ir/walk.h"
#include "schedule/summary/work.h"

namespace lanefold::driver {
namespace {

using namespace ir;

constexpr double much_work = 100'000;     // iterations, which take milliseconds
constexpr double work_of_a_launch = 256;  // below which the launch itself takes longer
constexpr std::string_view warning = "warning: no parallelism";

void for_each_outer_loop(const Block& block, const std::function<void(const Statement&)>& visit) {
    for (const Statement& statement : block.statements) {
        if (statement.is_loop()) {
            visit(statement);
            continue;
        }
        for (const Block& inner : statement.blocks) for_each_outer_loop(inner, visit);
    }
}

}  // namespace

// Follows statements with some values known. A loop's first iteration stands for all.
class LoneWork::Walk {
public:
    struct Found {
        const Statement* loop;
        double iterations;
        bool is_fallback;  // a guard has failed
    };
    std::vector<Found> found;

    explicit Walk(const LoneWork& owner) : owner_(owner) {}

    void set(std::span<const Value> variables, std::span<const uint64_t> lanes) {
        for (size_t k = 0; k < variables.size(); ++k) known_[variables[k]] = lanes[k];
    }

    void enter(const Statement& launch, double times) {
        known_[launch.group()] = known_[launch.thread()] = 0;
        follow(launch.body(), launch.threads == 1 ? times : 1);
    }

    void follow(const Block& block, double times) {
        for (const Statement& statement : block.statements) {
            if (const auto work = owner_.work_.find(&statement); work != owner_.work_.end()) {
                const double each = decode_float(Scalar::F64, get(work->second).value_or(0));
                found.push_back({&statement, each < work_of_a_launch ? each : each * times,
                                 statement.plain && is_rare_ && trips(statement) > 0});
            } else if (statement.is_loop()) {
                if (statement.is(Kind::For)) known_[statement.index()] = get(statement.begin());
                assign(statement.accumulators(), statement.initial());
                if (const double count = trips(statement); count > 0)
                    follow(statement.body(), times * count);
            } else if (statement.is(Kind::If)) {
                branch(statement, times);
            } else if (statement.is(Kind::Allocate)) {
                known_[statement.results[0]] = next_block_ += uint64_t{1} << 44;
            } else if (owner_.launches_.contains(&statement) && get(statement.groups()) == 1) {
                assign(statement.parameters(), statement.arguments());
                enter(statement, times);
            }
        }
    }

private:
    using Lane = std::optional<uint64_t>;

    void branch(const Statement& choice, double times) {
        const Lane condition = get(choice.condition());
        for (size_t k = 0; k < 2; ++k) {
            const bool is_rare = choice.rare && k == 0;
            if (condition ? (*condition != 0) != (k == 0) : is_rare) continue;
            const bool outer = std::exchange(is_rare_, is_rare_ || is_rare);
            follow(choice.blocks[k], times);
            is_rare_ = outer;
            if (condition) assign(choice.results, choice.blocks[k].yields);
        }
    }

    double trips(const Statement& loop) {
        if (!loop.is(Kind::For)) return 1;
        std::array<double, 3> range{};
        for (size_t k = 0; k < range.size(); ++k) {
            const Lane lane = get(loop.operands[k]);
            if (!lane) return 1;
            range[k] = static_cast<double>(static_cast<int64_t>(*lane));
        }
        return std::ceil((range[1] - range[0]) / range[2]);
    }

    void assign(std::span<const Value> variables, std::span<const Value> values) {
        for (size_t k = 0; k < variables.size(); ++k) known_[variables[k]] = get(values[k]);
    }

    Lane get(Value root) {
        post_order(
            root, [&](Value value) { return known_.contains(value); },
            [&](Value value) { known_[value] = compute(value); });
        return known_.at(root);
    }

    Lane compute(Value value) const {
        if (value.is(Op::Literal)) return value.payload();
        const auto operands = value.operands();
        std::array<uint64_t, 4> lanes{};
        if (operands.empty() || value.is(Op::Array) || value.type().is_vector()) return {};
        for (size_t k = 0; k < operands.size(); ++k) {
            const Lane lane = known_.at(operands[k]);
            if (!lane) return {};
            lanes.at(k) = *lane;
        }
        if (value.is(Op::Owned)) return lanes[0];
        if (value.is(Op::Select)) return lanes[lanes[0] != 0 ? 1 : 2];
        const Value typed = value.is(Op::Call) ? operands.back() : operands[0];
        return evaluate(value.op(), value.type().scalar, typed.type().scalar,
                        std::span(lanes).first(operands.size()), value.payload());
    }

    const LoneWork& owner_;
    ValueMap<Lane> known_;
    uint64_t next_block_ = uint64_t{1} << 60;  // beyond all real memory
    bool is_rare_ = false;
};

LoneWork::LoneWork(const Kernel& finished) : kernel_(finished) {
    for (const Statement* launch : launches_of(finished)) {
        if (contains(launch->body(), Kind::Barrier) || contains(launch->body(), Kind::Exchange))
            continue;
        for_each_outer_loop(launch->body(), [&](const Statement& loop) {
            launches_.insert(launch);
            work_.emplace(&loop, schedule::Work(*finished.context, loop).iterations(loop));
        });
    }
}

void LoneWork::note_launch(const Statement& launch, int64_t groups,
                           std::span<const uint64_t> arguments) {
    if (groups != 1 || !launches_.contains(&launch)) return;
    Walk walk(*this);
    walk.set(launch.parameters(), arguments);
    walk.enter(launch, 1);
    for (const auto& [loop, iterations, is_fallback] : walk.found) {
        if (iterations < (launch.threads == 1 ? work_of_a_launch : much_work)) continue;
        iterations_[loop] += iterations;
        if (iterations_[loop] < much_work ||
            std::ranges::count(named_, loop->position.line, &Position::line) > 0)
            continue;
        named_.push_back(loop->position);
        const std::lock_guard lock(mutex_);
        warnings_.push_back(
            {loop->position,
             fmt::format("one GPU thread runs a long loop of `{}`, far more slowly than a CPU "
                         "would: {}",
                         kernel_.name, reason_for(*loop))});
    }
}

std::vector<Remark> LoneWork::take_warnings() {
    const std::lock_guard lock(mutex_);
    return std::exchange(warnings_, {});
}

void LoneWork::foresee(std::span<const uint64_t> arguments, std::vector<Remark>& remarks) const {
    Walk walk(*this);
    walk.set(kernel_.body.arguments, arguments);
    walk.follow(kernel_.body, 1);
    for (const auto& [loop, iterations, is_fallback] : walk.found) {
        const auto forget_plans = [&](const Statement& inner) {
            if (inner.is_loop())
                std::erase_if(remarks, [&](auto& it) { return it.position == inner.position; });
        };
        const auto warns = [&](const Remark& remark) {
            return remark.position == loop->position && remark.text.starts_with(warning);
        };
        if ((!is_fallback && iterations < much_work) || std::ranges::any_of(remarks, warns))
            continue;
        if (is_fallback) {
            forget_plans(*loop);
            ir::walk(loop->body(), forget_plans);
        }
        remarks.push_back(
            {loop->position, fmt::format("{} for these arguments, so one thread runs it: {}",
                                         warning, reason_for(*loop))});
    }
}

std::string LoneWork::reason_for(const Statement& loop) const {
    for (const auto& [position, text] : kernel_.remarks) {
        if (position == loop.position &&
            (text.starts_with(warning) || text.starts_with("runs in order")))
            return text.substr(text.find(": ", warning.size()) + 2);
    }
    return loop.plain ? "its arrays overlap, or an index may be out of range"
                      : "too few iterations around it are independent";
}

}  // namespace lanefold::driver
