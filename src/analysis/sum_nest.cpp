#include "analysis/sum_nest.h"

#include <algorithm>
#include <utility>

#include "analysis/polynomial.h"
#include "ir/operations.h"

namespace lanefold::analysis {
namespace {

using namespace ir;

class Reader {
public:
    explicit Reader(const Statement& root) : is_local_(defined_within(root)) {
        nest.condition = root.index().context().boolean(true);
    }

    bool read_loop(const Statement& loop) {
        if (!loop.is(Kind::For) || loop.plain || loop.marks != Marks{} ||
            loop.results.size() != 1 || !loop.results[0].type().is_integer() ||
            loop.step().as_integer() != 1 || loop.index().type() != Scalar::I64 ||
            is_local_(loop.begin()) || is_local_(loop.end()))
            return false;
        nest.loops.push_back(&loop);
        nest.totals.insert(nest.totals.end(), {loop.results[0], loop.accumulators()[0]});
        return read_block(loop.body(), loop.accumulators()[0]);
    }

    SumNest nest;

private:
    bool read_block(const Block& block, Value total) {
        const Statement* inner = nullptr;
        for (const Statement& statement : block.statements) {
            if (statement.is(Kind::Load)) {
                nest.loads.push_back(&statement);
            } else if (std::exchange(inner, &statement) != nullptr) {
                return false;
            }
        }
        Value next = block.yields[0];
        for (; next.is(Op::Select) && (next[1].is(total) || next[2].is(total));
             next = next[next[1].is(total) ? 2 : 1])
            require(next[0], next[2].is(total));
        if (inner == nullptr) return read_term(next, total);
        if (inner->results.size() != 1 || !inner->results[0].is(next)) return false;
        if (!inner->is(Kind::If))
            return inner->is(Kind::For) && inner->initial()[0].is(total) && read_loop(*inner);
        const size_t idle = inner->blocks[0].yields[0].is(total) ? 0 : 1;
        require(inner->condition(), idle == 1);
        nest.totals.push_back(next);
        return inner->blocks[idle].statements.empty() && inner->blocks[idle].yields[0].is(total) &&
               read_block(inner->blocks[1 - idle], total);
    }

    bool read_term(Value next, Value total) {
        if (!next.is(Op::Add) || !(next[0].is(total) || next[1].is(total))) return false;
        Value term = next[next[0].is(total) ? 1 : 0];
        for (; term.is(Op::Select) && (term[1].as_integer() == 0 || term[2].as_integer() == 0);
             term = term[term[1].as_integer() == 0 ? 2 : 1])
            require(term[0], term[1].as_integer() != 0);
        nest.term = term;
        for (const Statement* load : nest.loads) {
            Substitution off;
            off.set(load->results[0], load->fallback());
            if (load->fallback().is(Op::Literal) && Polynomial::of(off(term)) == 0)
                require(load->gate(), true);
        }
        DependsOn reads_total(ValueSet(nest.totals.begin(), nest.totals.end()));
        return !reads_total(term) && !reads_total(nest.condition) &&
               std::ranges::none_of(nest.loads, [&](const Statement* load) {
                   return std::ranges::any_of(load->operands, std::ref(reads_total));
               });
    }

    void require(Value condition, bool holds) {
        nest.condition = nest.condition & (holds ? condition : ~condition);
    }

    DependsOn is_local_;
};

}  // namespace

Value SumNest::trips(size_t loop) const {
    return maximum(loops[loop]->end(), loops[loop]->begin()) - loops[loop]->begin();
}

const Statement* SumNest::load_of(Value value) const {
    const auto found = std::ranges::find_if(
        loads, [&](const Statement* load) { return load->results[0].is(value); });
    return found == loads.end() ? nullptr : *found;
}

std::optional<SumNest> sum_nest(const Statement& loop) {
    if (!loop.is(Kind::For)) return std::nullopt;
    Reader reader(loop);
    return reader.read_loop(loop) ? std::optional(std::move(reader.nest)) : std::nullopt;
}

ValueSet inner_loops_of_layers(const Block& block) {
    ValueSet indices;
    walk(block, [&](const Statement& channels) {
        if (!channels.is(Kind::For) || !channels.results.empty()) return;
        for (const Statement& sum : channels.body().statements) {
            if (!sum.is(Kind::For) || sum.results.empty() || !sum.results[0].type().is_integer())
                continue;
            DependsOn is_own(channels.index());
            DependsOn is_summed(defined_within(sum));
            std::array<int, 2> loads{};  // shared, and each channel's own
            ValueSet inner;
            bool suits = true;
            walk(sum.body(), [&](const Statement& statement) {
                if (statement.is(Kind::For)) inner.insert(statement.index());
                if (!statement.is_access()) return;
                const auto subscripts = statement.subscripts();
                ++loads[std::ranges::any_of(subscripts, std::ref(is_own))];
                suits &= statement.is(Kind::Load) && statement.array().type().bits() <= 16 &&
                         std::ranges::none_of(subscripts, [&](Value subscript) {
                             return is_own(subscript) && is_summed(subscript);
                         });
            });
            if (suits && loads[0] == 1 && loads[1] == 1) indices.merge(inner);
        }
    });
    return indices;
}

}  // namespace lanefold::analysis
