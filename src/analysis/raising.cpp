#include "analysis/raising.h"

#include <algorithm>

#include "ir/effects.h"
#include "ir/walk.h"

namespace lanefold::analysis {
namespace {

using namespace ir;

constexpr int most_repeated_checks = 16;  // each gets a copy of the statements

bool raises(const Statement& statement) { return effects(statement).raises; }

class Waits {
public:
    explicit Waits(const Statement& loop) {
        walk(loop.body(), [&](const Statement& s) {
            for (const Value result : s.results) is_data_.add(result);
        });
        visit(loop.body(), 0);
    }

    int deepest_before_a_check = -1;

private:
    bool may_not_end(const Statement& loop) {
        return loop.is(Kind::While) || is_data_(loop.begin()) || is_data_(loop.end()) ||
               loop.end().as_integer() > INT32_MAX;
    }

    void visit(const Block& block, int depth) {
        for (const Statement& statement : block.statements) {
            if (statement.plain) continue;
            if (statement.is(Kind::Check)) deepest_before_a_check = deepest_;
            const int before = count_;
            for (const Block& inner : statement.blocks) visit(inner, depth + statement.is_loop());
            if (!statement.is_loop()) continue;
            // The next trip's checks come after the loops in this one.
            if (count_ > before && has_own_check(statement.body()))
                deepest_before_a_check = deepest_;
            if (!may_not_end(statement)) continue;
            ++count_;
            deepest_ = std::max(deepest_, depth);
        }
    }

    bool has_own_check(const Block& block) {
        return std::ranges::any_of(block.statements, [&](const Statement& statement) {
            if (statement.is_loop() && (statement.plain || may_not_end(statement))) return false;
            return statement.is(Kind::Check) ||
                   std::ranges::any_of(statement.blocks,
                                       [&](const Block& inner) { return has_own_check(inner); });
        });
    }

    DependsOn is_data_{ValueSet{}};
    int count_ = 0;
    int deepest_ = -1;
};

}  // namespace

bool has_one_error(const Statement& loop) {
    const Statement* first = nullptr;
    bool holds = true;
    walk(loop.body(), [&](const Statement& check) {
        if (!check.is(Kind::Check)) return;
        if (first == nullptr) first = &check;
        holds &= check.operands.size() == 1 && check.position.line == first->position.line &&
                 check.position.file == first->position.file && check.error == first->error &&
                 check.exception == first->exception && check.message == first->message;
    });
    return holds;
}

bool has_adjacent_checks(const Statement& loop) {
    const auto& body = loop.body().statements;
    const auto after = std::find_if_not(std::ranges::find_if(body, raises), body.end(),
                                        [](const Statement& s) { return s.is(Kind::Check); });
    return std::none_of(after, body.end(), raises);
}

std::span<const Statement> repeatable_start(const Statement& loop) {
    const auto& body = loop.body().statements;
    const std::span<const Statement> start(body.begin(),
                                           std::find_if(body.rbegin(), body.rend(), raises).base());
    int checks = 0;
    walk(loop.body(), [&](const Statement& statement) { checks += statement.is(Kind::Check); });
    const auto is_repeatable = [](const Statement& statement) {
        return !effects(statement).writes && !statement.is(Kind::Exit);
    };
    return checks <= most_repeated_checks && std::ranges::all_of(start, is_repeatable)
               ? start
               : start.first(0);
}

int depth_of_wait_before_check(const Statement& loop) { return Waits(loop).deepest_before_a_check; }

}  // namespace lanefold::analysis
