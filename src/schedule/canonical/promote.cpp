// Scalar replacement. Only the accesses that stand directly in a loop's body move; inner loops
// have given up theirs by then.
#include <algorithm>

#include "analysis/reuse.h"
#include "analysis/speculation.h"
#include "ir/effects.h"
#include "schedule/passes.h"
#include "schedule/rewrite.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

// Each one holds a register for the whole loop.
constexpr size_t most_cells = 32;

// An element that the loop accesses in every iteration.
struct Cell {
    Statement place;
    std::vector<size_t> accesses;  // positions in the body
    bool is_loaded = false;
    bool is_stored = false;
    Value certain_gate;  // if all accesses have this invariant gate and are always reached
    Value load_gate;     // where it is safe to read ahead of the loop
};

class Promoter {
public:
    Promoter(Statement& loop, analysis::Facts& facts, Builder& build)
        : loop_(loop),
          facts_(facts),
          build_(build),
          context_(build.context()),
          is_local_(defined_within(loop)) {}

    std::optional<Values> run() {
        std::vector<Cell> cells = find_cells();
        if (cells.empty()) return std::nullopt;
        Summary summary(loop_, facts_);
        std::erase_if(cells, [&](Cell& cell) { return !may_move(cell, summary.dependences()); });
        if (cells.empty()) return std::nullopt;
        cells.resize(std::min(cells.size(), most_cells));
        return move_out(cells);
    }

private:
    std::vector<Cell> find_cells() {
        std::vector<Cell> cells;
        bool is_always_reached = true;
        const auto& body = loop_.body().statements;
        for (size_t at = 0; at < body.size(); ++at) {
            const Statement& access = body[at];
            is_always_reached &=
                !access.is(Kind::Exit) && !access.is(Kind::While) && !effects(access).ordered;
            if (!access.is_access() || access.stored().type().is_vector() ||
                is_local_(access.array()))
                continue;
            if (std::any_of(access.subscripts().begin(), access.subscripts().end(),
                            std::ref(is_local_)))
                continue;
            const Value gate =
                is_always_reached && !is_local_(access.gate()) ? access.gate() : Value();
            auto cell = std::find_if(cells.begin(), cells.end(), [&](const Cell& known) {
                return analysis::same_place(known.place, access);
            });
            if (cell == cells.end()) cell = cells.insert(cell, {access, {}, false, false, gate});
            cell->accesses.push_back(at);
            (access.is(Kind::Load) ? cell->is_loaded : cell->is_stored) = true;
            if (!gate || !cell->certain_gate.is(gate)) cell->certain_gate = {};
            if (gate && (!cell->load_gate || gate.is_true())) cell->load_gate = gate;
        }
        return cells;
    }

    bool may_move(Cell& cell, analysis::Dependences& dependences) {
        // A search that only stores what it has found is better left a search.
        if (cell.is_stored && !cell.is_loaded && exits_early(loop_)) return false;
        if (cell.is_stored && exits_early(loop_)) cell.certain_gate = {};
        const auto& body = loop_.body().statements;
        const Statement& own = body[cell.accesses[0]];
        bool is_shared = false;
        walk(loop_.body(), [&](const Statement& other) {
            const bool is_own = std::any_of(cell.accesses.begin(), cell.accesses.end(),
                                            [&](size_t at) { return &body[at] == &other; });
            if (is_shared || is_own || !other.is_access()) return;
            is_shared =
                (cell.is_stored || other.is(Kind::Store)) && dependences.may_meet(own, other);
        });
        if (is_shared) return false;

        const Value runs = loop_.begin() < loop_.end();
        if (cell.certain_gate) cell.certain_gate = runs & cell.certain_gate;
        if (analysis::is_in_range(own, facts_)) {
            cell.load_gate = context_.boolean(true);
        } else if (cell.certain_gate) {
            cell.load_gate = cell.certain_gate;
        } else if (cell.load_gate && cell.load_gate.is_true()) {
            cell.load_gate = runs;
        } else {
            const analysis::Facts::Scope scope(facts_);
            facts_.assume(runs);
            cell.load_gate = analysis::is_in_range(own, facts_) ? runs : Value();
        }
        return cell.load_gate || !cell.is_loaded;
    }

    // The cell's value, and for an uncertain store whether it has happened, as the body goes by.
    struct Carried {
        Value value;
        Value is_written;
    };

    Value carry(Value initial) {
        loop_.operands.push_back(initial);
        return loop_.body().arguments.emplace_back(context_.variable(initial.type()));
    }

    Value carry_on(Value next) {
        loop_.body().yields.push_back(next);
        return loop_.results.emplace_back(context_.variable(next.type()));
    }

    // As in `x[j] < x[i] and best[j] > best[i]`.
    bool is_used_only_under_its_gate(const Statement& load) {
        // Under an invariant gate, the cell may be invalid.
        if (!is_local_(load.gate())) return false;
        Substitution closed;
        closed.set(load.gate(), context_.boolean(false));
        DependsOn uses_it(load.results[0]);
        bool is_used = std::ranges::any_of(closed(loop_.body().yields), std::ref(uses_it));
        for (const Statement& statement : loop_.body().statements) {
            if (statement.is(Kind::Store) && closed(statement.gate()).is_false()) continue;
            for_each_use(statement, [&](Value use) { is_used |= uses_it(closed(use)); });
        }
        return !is_used;
    }

    Values move_out(const std::vector<Cell>& cells) {
        const Values results = loop_.results;
        auto& body = loop_.body().statements;
        std::vector<Carried> carried;
        std::vector<size_t> cell_at(body.size(), cells.size());
        for (const Cell& cell : cells) {
            const Type type = cell.place.array().type();
            const Values subscripts(cell.place.subscripts().begin(), cell.place.subscripts().end());
            // No iteration reads the fallback, which an outer loop's promotion can see by its being
            // invalid.
            const Value before = cell.is_loaded
                                     ? build_.load(cell.place.array(), subscripts, cell.load_gate,
                                                   context_.invalid(type))
                                     : context_.literal(type, 0);
            carried.push_back({cell.is_stored ? carry(before) : before});
            if (cell.is_stored && !cell.certain_gate)
                carried.back().is_written = carry(context_.boolean(false));
            for (size_t at : cell.accesses) cell_at[at] = carried.size() - 1;
        }

        ValueSet needs_no_fallback;
        for (size_t at = 0; at < body.size(); ++at) {
            if (cell_at[at] < cells.size() && body[at].is(Kind::Load) &&
                is_used_only_under_its_gate(body[at]))
                needs_no_fallback.insert(body[at].results[0]);
        }
        Substitution loaded;
        std::vector<Statement> kept;
        for (size_t at = 0; at < body.size(); ++at) {
            Statement& statement = body[at];
            loaded.apply(statement);
            for (size_t k = 0; k < cells.size() && statement.is(Kind::Exit); ++k) {
                if (cells[k].is_stored)
                    statement.operands.insert(statement.operands.end(),
                                              {carried[k].value, carried[k].is_written});
            }
            if (cell_at[at] == cells.size()) {
                kept.push_back(std::move(statement));
                continue;
            }
            auto& [value, is_written] = carried[cell_at[at]];
            if (statement.is(Kind::Load)) {
                loaded.set(statement.results[0],
                           statement.fallback().is(Op::Invalid) ||
                                   needs_no_fallback.contains(statement.results[0])
                               ? value
                               : select(statement.gate(), value, statement.fallback()));
            } else if (is_written) {
                value = select(statement.gate(), statement.stored(), value);
                is_written = is_written | statement.gate();
            } else {
                value = statement.stored();
            }
        }
        body = std::move(kept);
        loop_.body().yields = loaded(loop_.body().yields);

        Block after;
        Builder write_back(context_, after);
        for (size_t k = 0; k < cells.size(); ++k) {
            if (!cells[k].is_stored) continue;
            const Statement& place = cells[k].place;
            const Value last = carry_on(carried[k].value);
            const Value gate =
                carried[k].is_written ? carry_on(carried[k].is_written) : cells[k].certain_gate;
            write_back.store(place.array(),
                             Values(place.subscripts().begin(), place.subscripts().end()), last,
                             gate);
        }
        build_.append(std::move(loop_));
        for (Statement& store : after.statements) build_.append(std::move(store));
        return results;
    }

    Statement& loop_;
    analysis::Facts& facts_;
    Builder& build_;
    Context& context_;
    DependsOn is_local_;
};

}  // namespace

void promote(Kernel& kernel, const target::Settings&) {
    rewrite_loops(kernel, Order::InnerFirst,
                  [](Statement& loop, analysis::Facts& facts, Builder& build) {
                      return Promoter(loop, facts, build).run();
                  });
}

}  // namespace lanefold::schedule
