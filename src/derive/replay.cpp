#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include "derive/derive.h"
#include "derive/recall.h"

namespace lanefold::derive {
namespace {

using namespace ir;
using Family = Pointers::Family;

struct Part {
    const Statement* statement;
    bool can_repeat = true;
    std::set<Family> needs;  // it cannot repeat without them: it makes them, or reads what changes
    std::set<Family> reads;
    std::set<Family> shapes;  // they cannot be made again without it
};

Part part_for(const Statement& statement, Pointers& pointers, const Overwrites& overwrites) {
    Part part{&statement};
    for (const Value result : statement.results) {
        if (result.type().is_pointer()) part.shapes.insert(pointers.family_of(result));
    }
    walk_from(statement, [&](const Statement& inner) {
        if (inner.is(Kind::Allocate)) {
            part.needs.insert(pointers.family_of(inner.results[0]));
            part.shapes.insert(pointers.family_of(inner.results[0]));
        } else if (inner.is(Kind::Load)) {
            part.reads.insert(pointers.family_of(inner));
            if (!overwrites.is_stable(inner.results[0]))
                part.needs.insert(pointers.family_of(inner));
        } else if (inner.is(Kind::Store)) {
            part.shapes.insert(pointers.family_of(inner));
        } else if (inner.is(Kind::Call) && !is_surrogate(inner)) {
            part.can_repeat = false;
            for (const Value pointer : pointers_passed_to(inner))
                part.shapes.insert(pointers.family_of(pointer));
        }
    });
    part.can_repeat &= !statement.is(Kind::Exit);
    return part;
}

// A costly nest that fills a row of an array in each iteration of the block. Its tapes then take no
// more room than the program does.
bool fills_a_row(const Statement& nest, const Block& block) {
    if (!nest.is(Kind::For) || !has_loops(nest.body()) || block.arguments.empty()) return false;
    return std::ranges::any_of(nest.body().statements, [&](const Statement& store) {
        return store.is(Kind::Store) &&
               std::ranges::any_of(store.subscripts(), DependsOn(block.arguments[0])) &&
               std::ranges::any_of(store.subscripts(), DependsOn(nest.index()));
    });
}

bool is_within(const Part& part, Replay depth, Pointers& pointers) {
    const Statement& statement = *part.statement;
    if (depth == Replay::Loads) return statement.is(Kind::Load) || statement.is(Kind::Allocate);
    const bool is_long = statement.is_loop() || std::ranges::any_of(statement.blocks, has_loops);
    return depth == Replay::Loops || !is_long ||
           std::ranges::any_of(part.shapes, [&](Family f) { return pointers[f].is_private(); });
}

// The families that a replay can make anew, with the same contents. It drops the parts that need
// others.
std::set<Family> repeatable_families(std::vector<Part>& parts, Pointers& pointers) {
    std::set<Family> families;
    for (const Family family : pointers.families()) {
        if (pointers[family].is_private()) families.insert(family);
    }
    const auto is_in = [&](Family family) { return families.contains(family); };
    for (size_t known = SIZE_MAX; known != families.size();) {
        known = families.size();
        for (Part& part : parts) {
            part.can_repeat &= std::ranges::all_of(part.needs, is_in);
            for (const Family family : part.can_repeat ? std::set<Family>() : part.shapes) {
                for (const Family reached : pointers.reached_from(family)) families.erase(reached);
            }
        }
    }
    return families;
}

}  // namespace

void replay(const Block& forward, Block& back, Replay depth, const Overwrites& overwrites,
            const std::shared_ptr<Context>& context) {
    Pointers pointers(forward);
    std::vector<Part> parts;
    for (const Statement& statement : forward.statements) {
        Part& part = parts.emplace_back(part_for(statement, pointers, overwrites));
        part.can_repeat &= is_within(part, depth, pointers) && !fills_a_row(statement, forward);
    }
    const std::set<Family> repeatable = repeatable_families(parts, pointers);
    std::erase_if(parts, [](const Part& part) { return !part.can_repeat; });

    ValueSet used = nodes_used_in(back);
    std::set<Family> wanted;
    std::vector<bool> is_taken(parts.size());
    for (bool has_grown = true; std::exchange(has_grown, false);) {
        for (size_t k = parts.size(); k-- > 0;) {
            const Statement& statement = *parts[k].statement;
            const auto is_wanted = [&](Family f) {
                return wanted.contains(f) && repeatable.contains(f);
            };
            const auto is_used = [&](Value result) { return used.contains(result); };
            if (is_taken[k] || !(std::ranges::any_of(statement.results, is_used) ||
                                 std::ranges::any_of(parts[k].shapes, is_wanted)))
                continue;
            is_taken[k] = has_grown = true;
            for_each_use(statement, [&](Value use) { collect(use, used); });
            for (const std::set<Family>* families : {&parts[k].reads, &parts[k].shapes}) {
                for (const Family family : *families) {
                    for (const Family reached : pointers.reached_from(family))
                        wanted.insert(reached);
                }
            }
        }
    }

    Block again;
    for (size_t k = 0; k < parts.size(); ++k) {
        if (is_taken[k]) again.statements.push_back(*parts[k].statement);
    }
    if (again.statements.empty()) return;
    erase_statements(again, [&](const Statement& statement) {
        return statement.is(Kind::Check) ||
               (statement.is(Kind::Store) && !repeatable.contains(pointers.family_of(statement)));
    });
    Substitution names;
    again = clone(again, names);
    const bool is_flat = std::ranges::all_of(again.statements, [](const Statement& statement) {
        return statement.blocks.empty() && !statement.is(Kind::Store);
    });
    names.apply(back);
    extend(again.statements, back.statements);
    back.statements = std::move(again.statements);
    if (!is_flat) tidy(back, context);
}

void read_back_results(const Statement& loop, const ValueSet& written_once, Block& back) {
    ValueSet inner = defined_within(loop);
    inner.erase(loop.index());
    DependsOn is_inner(inner);
    const ValueSet used = nodes_used_in(back);
    Block loads;
    Builder build(loop.index().context(), loads);
    Substitution names;
    for (const Statement& store : loop.body().statements) {
        if (store.is(Kind::Store) && written_once.contains(store.array()) &&
            store.gate().is_true() && used.contains(store.stored()) && is_inner(store.stored()) &&
            !is_inner(store.array()) &&
            std::ranges::none_of(store.subscripts(), std::ref(is_inner)))
            names.set(store.stored(), build.load(store.array(), {store.subscripts().begin(),
                                                                 store.subscripts().end()}));
    }
    names.apply(back);
    extend(loads.statements, back.statements);
    back.statements = std::move(loads.statements);
}

Values missing_from(const Block& back, const Block& forward) {
    ValueSet defined(forward.arguments.begin(), forward.arguments.end());
    for (const Statement& statement : forward.statements)
        defined.insert(statement.results.begin(), statement.results.end());
    Values missing = free_variables(back);
    std::erase_if(missing, [&](Value variable) { return !defined.contains(variable); });
    return missing;
}

}  // namespace lanefold::derive
