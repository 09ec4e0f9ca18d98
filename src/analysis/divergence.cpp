#include "analysis/divergence.h"

#include <algorithm>

namespace lanefold::analysis {

using namespace ir;

Divergence::Divergence(const Statement& loop)
    : varying_(loop.body().arguments.begin(), loop.body().arguments.end()) {
    do {
        depends_ = DependsOn(varying_);
        is_stale_ = false;
        spread(loop.body());
    } while (is_stale_);
}

bool Divergence::varies(std::span<const Value> values) {
    return std::any_of(values.begin(), values.end(), [&](Value value) { return varies(value); });
}

bool Divergence::diverges(const Statement& statement) {
    if (statement.is(Kind::If)) return varies(statement.condition());
    if (!statement.is_loop()) return false;
    if (statement.is(Kind::For) && varies(std::span(statement.operands).first(3))) return true;
    const auto& body = statement.body().statements;
    return std::any_of(body.begin(), body.end(), [&](const Statement& s) {
        return s.is(Kind::Exit) && varies(s.condition());
    });
}

const char* Divergence::obstacle(const Statement& loop) {
    const char* found = nullptr;
    walk(loop.body(), [&](const Statement& statement) {
        if (statement.is(Kind::Allocate)) found = "it allocates an array";
        if (statement.is(Kind::Load) && statement.array().type().is_pointer() &&
            varies(statement.results[0]))
            found = "its iterations use different arrays";
        if (statement.is(Kind::Try) || statement.marks.threaded)
            found = "a loop inside it is already scheduled";
        if (statement.is_access() && varies(statement.array()))
            found = "its iterations use different arrays";
    });
    for_each_use(loop.body(), [&](Value use) {
        if (use.type().is_vector()) found = "it already holds vectors";
        if (use.type().is_pointer() && varies(use)) found = "its iterations use different arrays";
    });
    return found;
}

void Divergence::mark(Value variable, bool is_varying) {
    // A variable that was already asked about is an accumulator, and needs another round.
    if (is_varying && varying_.insert(variable).second && !depends_.add(variable)) is_stale_ = true;
}

void Divergence::spread(const Block& block) {
    for (const Statement& statement : block.statements) spread(statement);
}

void Divergence::spread(const Statement& statement) {
    if (statement.is(Kind::For))
        mark(statement.index(), varies(statement.begin()) || varies(statement.step()));
    if (statement.is_loop()) {
        for (size_t k = 0; k < statement.results.size(); ++k)
            mark(statement.accumulators()[k], varies(statement.initial()[k]));
    }
    for (const Block& block : statement.blocks) spread(block);

    const bool all_vary = statement.is(Kind::Allocate) || diverges(statement) ||
                          (statement.is(Kind::Load) && varies(statement.operands));
    for (size_t k = 0; k < statement.results.size(); ++k) {
        bool result_varies = all_vary;
        for (const Block& block : statement.blocks)
            result_varies |= k < block.yields.size() && varies(block.yields[k]);
        if (statement.is_loop()) {
            mark(statement.accumulators()[k], varies(statement.body().yields[k]));
            result_varies |= varies(statement.initial()[k]);
            for (const Statement& exit : statement.body().statements)
                result_varies |= exit.is(Kind::Exit) && varies(exit.operands[1 + k]);
            // A loop that all iterations share gives its accumulators as its results.
            mark(statement.accumulators()[k], result_varies && !all_vary);
        }
        mark(statement.results[k], result_varies);
    }
}

}  // namespace lanefold::analysis
