#include "schedule/replay.h"

#include <algorithm>

#include "analysis/reuse.h"
#include "schedule/rewrite.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

// The statements and values that the checks need.
class Slice {
public:
    explicit Slice(const Statement& loop) {
        for (size_t before = SIZE_MAX; before != needed_.size() + kept_.size();) {
            before = needed_.size() + kept_.size();
            visit(loop, nullptr);
        }
    }

    bool keeps(const Statement& statement) const { return kept_.contains(&statement); }

    // Values that nothing needs become zeros, which the simplifier then drops.
    Statement copy(const Statement& statement) const {
        Statement result = statement;
        result.marks = {};
        result.operands = kept_of(statement.operands);
        for (size_t k = 0; k < statement.blocks.size(); ++k) {
            Block& block = result.blocks[k];
            block.statements.clear();
            for (const Statement& inner : statement.blocks[k].statements) {
                if (keeps(inner)) block.statements.push_back(copy(inner));
            }
            block.yields = kept_of(block.yields);
        }
        return result;
    }

private:
    Values kept_of(Values values) const {
        for (Value& value : values) {
            if (!needed_.contains(value)) value = value.context().literal(value.type(), 0);
        }
        return values;
    }

    bool is_carried(const Statement& owner, size_t k) const {
        return needed_.contains(owner.results[k]) ||
               (owner.is_loop() && needed_.contains(owner.accumulators()[k]));
    }

    bool visit(const Statement& statement, const Statement* owner) {
        bool is_kept = statement.is(Kind::Check) || (statement.is(Kind::Exit) && keeps(*owner));
        for (Value result : statement.results) is_kept |= needed_.contains(result);
        for (const Block& block : statement.blocks) {
            for (auto inner = block.statements.rbegin(); inner != block.statements.rend(); ++inner)
                is_kept |= visit(*inner, &statement);
        }
        if (!is_kept) return false;
        kept_.insert(&statement);

        const Statement* loop = statement.is(Kind::Exit) ? owner
                                : statement.is_loop()    ? &statement
                                                         : nullptr;
        const size_t plain =
            statement.operands.size() - (loop != nullptr ? loop->results.size() : 0);
        for (size_t k = 0; k < statement.operands.size(); ++k) {
            if (k < plain || is_carried(*loop, k - plain)) collect(statement.operands[k], needed_);
        }
        for (const Block& block : statement.blocks) {
            for (size_t k = 0; k < block.yields.size(); ++k) {
                if (is_carried(statement, k)) collect(block.yields[k], needed_);
            }
        }
        return true;
    }

    ValueSet needed_;
    std::unordered_set<const Statement*> kept_;
};

}  // namespace

void merge_checks(Block& block) {
    std::vector<Statement> merged;
    for (Statement& statement : block.statements) {
        for (Block& inner : statement.blocks) merge_checks(inner);
        if (statement.is(Kind::Check)) statement.operands.resize(1);
        if (statement.is(Kind::Check) && !merged.empty() && merged.back().is(Kind::Check)) {
            merged.back().set_condition(merged.back().condition() & statement.condition());
        } else {
            merged.push_back(std::move(statement));
        }
    }
    block.statements = std::move(merged);
}

std::optional<Replay> replay_unless_in_place(const Statement& loop) {
    const Slice slice(loop);
    DependsOn is_local(defined_within(loop));
    Value are_apart = loop.index().context().boolean(true);
    walk(loop.body(), [&](const Statement& load) {
        if (!load.is(Kind::Load) || !slice.keeps(load)) return;
        walk(loop.body(), [&](const Statement& store) {
            if (!store.is(Kind::Store) ||
                (loop.no_overlap && !analysis::may_read_back(load, store)))
                return;
            const Value read = address_of(load.array());
            const Value written = address_of(store.array());
            const bool may_differ = loop.no_overlap && read.is(Op::Variable) &&
                                    written.is(Op::Variable) && !read.is(written) &&
                                    !is_local(read) && !is_local(written);
            are_apart =
                are_apart & (may_differ ? ne(cast(Scalar::I64, read), cast(Scalar::I64, written))
                                        : read.context().boolean(false));
        });
    });
    if (are_apart.is_false()) return std::nullopt;
    Substitution renaming;
    return Replay{{{}, {clone(slice.copy(loop), renaming)}, {}}, are_apart};
}

std::optional<Block> replay_of(const Statement& loop) {
    std::optional<Replay> replay = replay_unless_in_place(loop);
    if (!replay || !replay->are_apart.is_true()) return std::nullopt;
    return std::move(replay->block);
}

}  // namespace lanefold::schedule
