// The `record-errors` pass.
//
// A thread that fails a check writes a record and stops. Later launches see the record and do
// nothing, since they may rely on the check. The host looks at it before it trusts anything that it
// reads, and at the end; a Try then turns it into the error, ahead of any that the host raised.
//
// Many threads may fail at once, and the first in source order must win with all its details. So
// each word of the record holds the failure's inverted rank above 22 bits of content, and is
// written by an atomic maximum: every word then ends up with the same thread's content.
#include <algorithm>
#include <utility>

#include "ir/builder.h"
#include "ir/walk.h"
#include "lower/gpu.h"
#include "lower/polls.h"
#include "schedule/gpu/grid.h"

namespace lanefold::lower {
namespace {

using namespace ir;
using namespace schedule::gpu;

constexpr int content_bits = 22;
constexpr int64_t content_mask = (int64_t{1} << content_bits) - 1;
constexpr int64_t last_rank = (int64_t{1} << (64 - content_bits)) - 1;
constexpr int words_per_detail = 3;
constexpr int launches_between_looks = 1024;  // so that a long loop ends soon after an error

// The words of a record: the number of the launch, counted from 1; the check; its details.
enum Word { FailedLaunch, FailedCheck, FirstDetail };
constexpr int record_words = FirstDetail + words_per_detail * max_check_details;

Value inverted(Value rank) { return last_rank - minimum(cast(Scalar::U64, rank), last_rank); }

bool is_rare_side(const Statement& owner, size_t block) { return owner.rare && block == 0; }

// Rare blocks have records of their own, so that the usual path needs none for their sake.
bool has_raising_launch(const Statement& statement) {
    if (statement.is(Kind::Launch)) return contains(statement.body(), Kind::Check);
    for (size_t k = is_rare_side(statement, 0) ? 1 : 0; k < statement.blocks.size(); ++k) {
        if (std::ranges::any_of(statement.blocks[k].statements, has_raising_launch)) return true;
    }
    return false;
}

class Recorder {
public:
    // Without 64-bit atomics, the scheduler leaves no check with details to more than one thread.
    static void run(Context& context, Block& block, bool has_atomics) {
        Recorder recorder(context, has_atomics);
        if (std::ranges::none_of(block.statements, has_raising_launch)) {
            recorder.rewrite(block, context.i64(0));
            return;
        }
        Block body{{}, std::exchange(block.statements, {}), block.yields};
        Builder build(context, block);
        const Value memory = build.allocate(context.i64(record_words * 8), /*zeroed=*/true);
        recorder.record_ = row_major_array(Scalar::U64, memory, Values{context.i64(record_words)});
        recorder.rewrite(body, context.i64(0));
        Builder end(context, body);
        recorder.look(end);
        block.yields = build.compound(
            Kind::Try, {},
            {std::move(body), build.nested({}, [&] { return recorder.raise(build); })});
    }

private:
    Recorder(Context& context, bool has_atomics) : context_(context), has_atomics_(has_atomics) {}

    Value read(Builder& build, int word) const {
        return cast(Scalar::I64, build.load(record_, {context_.i64(word)}));
    }

    void look(Builder& host) {
        if (may_have_failed_)
            host.check(eq(read(host, FailedLaunch), 0), Error::Assertion, "a launch failed");
        may_have_failed_ = false;
    }

    // `count` is that of the raising launches so far. Returns it as it is after the block.
    Value rewrite(Block& block, Value count, bool counts_exits = false) {
        Builder build(context_, block);
        for (Statement& statement : std::exchange(block.statements, {})) {
            context_.position = statement.position;
            if (statement.is(Kind::Load) && !address_of(statement.array()).is(Op::Table))
                look(build);
            if (statement.is(Kind::Exit) && counts_exits) statement.operands.push_back(count);
            if (statement.is(Kind::Launch)) {
                count = rewrite_launch(statement, count);
            } else if (!statement.blocks.empty()) {
                count = rewrite_compound(statement, count);
            }
            build.append(std::move(statement));
        }
        return count;
    }

    Value rewrite_compound(Statement& statement, Value count) {
        const bool counts = has_raising_launch(statement);
        const bool before = may_have_failed_ || (counts && statement.is_loop());
        bool after = statement.is_loop() && before;
        if (counts && statement.is_loop()) {
            statement.operands.push_back(count);
            count =
                statement.body().arguments.emplace_back(context_.variable(Scalar::I64, "launches"));
        }
        for (size_t k = 0; k < statement.blocks.size(); ++k) {
            Block& block = statement.blocks[k];
            may_have_failed_ = before;
            const Value later = is_rare_side(statement, k)
                                    ? rewrite_rare(block, count)
                                    : rewrite(block, count, counts && statement.is_loop());
            if (counts && statement.is_loop()) {
                Builder build(context_, block);
                build_if(build,
                         ne(floordiv(later, launches_between_looks),
                            floordiv(count, launches_between_looks)),
                         [&] { look(build); });
            }
            if (counts) block.yields.push_back(later);
            after |= may_have_failed_;
        }
        may_have_failed_ = after;
        return counts ? statement.results.emplace_back(context_.variable(Scalar::I64, "launches"))
                      : count;
    }

    Value rewrite_rare(Block& block, Value count) {
        run(context_, block, has_atomics_);
        if (!contains(block, Kind::Launch) && !contains(block, Kind::Load)) return count;
        Block ahead;
        Builder build(context_, ahead);
        look(build);
        block.statements.insert(block.statements.begin(), ahead.statements.begin(),
                                ahead.statements.end());
        return count;
    }

    Value rewrite_launch(Statement& launch, Value count) {
        const bool raises = contains(launch.body(), Kind::Check);
        if (raises) count = count + 1;
        if (raises && launch.threads > 1 && has_atomics_) {
            poll_in_long_loops(launch, [&](Builder& build, Value rank) {
                const Value word = build.load(record_, {context_.i64(FailedCheck)});
                build.last().atomic = Op::Max;
                return (word >> content_bits) > inverted(rank);
            });
        }
        record_checks(launch.body(), launch, count);
        if (may_have_failed_) {
            // A failure in this same launch must not stop a thread that would fail earlier.
            Block ahead;
            Builder build(context_, ahead);
            const Value failed = read(build, FailedLaunch);
            build.check(raises ? eq(failed, 0) | eq(failed, count) : eq(failed, 0), Error::Stop,
                        "");
            auto& body = launch.body().statements;
            body.insert(body.begin(), ahead.statements.begin(), ahead.statements.end());
        }
        may_have_failed_ |= raises;
        return count;
    }

    void record_checks(Block& block, const Statement& launch, Value count) {
        Builder build(context_, block);
        for (Statement& statement : std::exchange(block.statements, {})) {
            for (Block& inner : statement.blocks) record_checks(inner, launch, count);
            if (!statement.is(Kind::Check) || statement.error == Error::Stop) {
                build.append(std::move(statement));
                continue;
            }
            context_.position = statement.position;
            build_if(build, ~statement.condition(),
                     [&] { record(build, statement, launch, count); });
            build.last().rare = true;
        }
    }

    void record(Builder& build, const Statement& check, const Statement& launch, Value count) {
        const Value rank = inverted(check.operands.back());
        const auto write = [&](int word, Value content) {
            build.store(record_, {context_.i64(word)},
                        rank << content_bits | (cast(Scalar::U64, content) & content_mask));
            if (launch.threads > 1 && has_atomics_) build.last().atomic = Op::Max;
        };
        write(FailedCheck, context_.i64(number_of(check)));
        int word = FirstDetail;
        for (Value detail : std::span(check.operands).subspan(1, check.operands.size() - 2)) {
            for (int part = 0; part < words_per_detail; ++part)
                write(word++, detail >> (part * content_bits));
        }
        build.store(record_, {context_.i64(FailedLaunch)}, cast(Scalar::U64, count));
        build.check(context_.boolean(false), Error::Stop, "");
    }

    int64_t number_of(const Statement& check) {
        const auto found = std::ranges::find_if(checks_, [&](const Statement& known) {
            return known.position == check.position && known.message == check.message &&
                   known.error == check.error && known.exception == check.exception &&
                   known.operands.size() == check.operands.size();
        });
        if (found != checks_.end()) return found - checks_.begin() + 1;
        checks_.push_back(check);
        return std::ssize(checks_);
    }

    Values raise(Builder& host) const {
        const Value failed = read(host, FailedCheck) & content_mask;
        for (size_t number = 0; number < checks_.size(); ++number) {
            Statement check = checks_[number];
            const auto with_details = [&] {
                check.operands.pop_back();
                check.set_condition(context_.boolean(false));
                int word = FirstDetail;
                for (Value& detail : std::span(check.operands).subspan(1)) {
                    detail = context_.i64(0);
                    for (int part = 0; part < words_per_detail; ++part)
                        detail = detail | (read(host, word++) & content_mask)
                                              << (part * content_bits);
                }
                host.append(check);
            };
            build_if(host, eq(failed, number + 1), with_details);
        }
        return {};
    }

    Context& context_;
    bool has_atomics_;
    Value record_;
    std::vector<Statement> checks_;
    bool may_have_failed_ = false;  // since the host last looked
};

}  // namespace

void record_errors(Kernel& kernel, const target::Settings& settings) {
    Recorder::run(*kernel.context, kernel.body, settings.machine.gpu.has_int64_atomics);
}

}  // namespace lanefold::lower
