// Joins the nests of one chain.
#include <algorithm>
#include <utility>

#include "analysis/reuse.h"
#include "schedule/canonical/value_checks.h"
#include "schedule/gpu/chains.h"
#include "schedule/gpu/independence.h"
#include "schedule/gpu/on_chip.h"
#include "schedule/gpu/panels.h"
#include "schedule/gpu/team.h"
#include "schedule/rewrite.h"
#include "simplify/preconditions.h"

namespace lanefold::schedule::gpu {
namespace {

using namespace ir;

Value root_of_array(const Statement& access) { return root_of(address_of(access.array())); }

// The nests and allocations that run where every guard and check holds.
struct Usual {
    std::vector<Statement> statements;
    Value holds;
    ValueSet flags;  // of `flag-checks`
    ValueSet read_flags;

    bool add(const Statement& it) {
        if (it.is(Kind::Check)) {
            holds = holds & it.condition();
            return true;
        }
        if (it.is(Kind::Load) && flags.contains(root_of_array(it))) {
            read_flags.insert(it.results[0]);
            return true;
        }
        if (it.is(Kind::If) && it.rare && it.results.empty()) {
            if (DependsOn(read_flags)(it.condition())) return it.blocks[1].statements.empty();
            holds = holds & ~it.condition();
            return std::ranges::all_of(it.blocks[1].statements, [&](auto& s) { return add(s); });
        }
        if (!it.is(Kind::Allocate) && !(is_independent(it) && it.no_overlap && it.results.empty()))
            return false;
        for (const Statement* access : accesses_in(it)) {
            if (access->atomic && !access->unordered) return false;
            if (access->unordered) flags.insert(root_of_array(*access));
        }
        statements.push_back(it);
        return true;
    }
};

ValueSet roots_in(const Statement& nest, std::optional<Kind> kind = {}) {
    ValueSet roots;
    for (const Statement* access : accesses_in(nest)) {
        if (!access->unordered && (!kind || access->is(*kind)))
            roots.insert(root_of_array(*access));
    }
    return roots;
}

bool meet(const ValueSet& a, const ValueSet& b) {
    return std::ranges::any_of(a, [&](Value it) { return b.contains(it); });
}

// A loop that folds its products at once becomes one that stores them, and one that folds.
void append_with_products_apart(Builder& build, const Statement& loop) {
    const auto is_load = [](const Statement& it) { return it.is(Kind::Load); };
    if (!is_independent(loop) || loop.results.empty()) return void(build.append(loop));
    const auto& body = loop.body().statements;
    const auto depth = std::ranges::find_if_not(body, is_load);
    DependsOn is_carried(ValueSet(loop.accumulators().begin(), loop.accumulators().end()));
    bool may_part =
        depth != body.end() && depth->is(Kind::For) && !contains(depth->body(), Kind::Store);
    for (auto it = body.begin(); may_part && it <= depth; ++it)
        for_each_use(*it, [&](Value use) { may_part &= !is_carried(use); });
    if (!may_part) return void(build.append(loop));

    const Value count = trips_of(loop);
    const Value at = loop.index() - loop.begin();
    Statement first = loop;
    first.operands.resize(3);
    first.results = first.body().yields = {};
    first.body().arguments.resize(1);
    first.body().statements.resize(depth - body.begin() + 1);
    Statement second = loop;
    second.body().statements.resize(depth - body.begin());
    Builder fold(build.context(), second.body());
    for (const Value sum : depth->results) {
        const Value sums = row_major_array(sum.type().scalar,
                                           build.allocate(count * sum.type().bytes()), {&count, 1});
        Builder(build.context(), first.body()).store(sums, {at}, sum);
        fold.load(sums, {at});
        fold.last().results = {sum};
    }
    for (const Statement& it : std::span(depth + 1, body.end())) fold.append(it);
    Substitution fresh;
    build.append(clone(first, fresh));
    build.append(std::move(second));
}

class Linker {
public:
    Linker(const Site& site, ValueMap<bool> temporaries, const simplify::Origins& origins)
        : site_(site),
          context_(site.build.context()),
          temporaries_(std::move(temporaries)),
          origins_(origins) {}

    std::optional<Chain> join(std::span<const Statement* const> statements, bool is_under_a_guard) {
        Usual usual{.holds = context_.boolean(true)};
        if (!std::ranges::all_of(statements, [&](auto* it) { return usual.add(*it); }) ||
            !sort(usual))
            return std::nullopt;
        std::optional<Chain> chain = nests_.size() == 1 ? within(nests_[0]) : std::nullopt;
        size_t levels = SIZE_MAX;
        for (const Statement& nest : nests_)
            levels = std::min(levels, band_at(nest, site_.settings).size());
        for (; !chain && levels > 0; --levels) chain = over(levels, is_under_a_guard);
        if (!chain) return std::nullopt;

        // What the guards and checks test must be known before any of the statements has run.
        chain->holds = chain->holds & usual.holds;
        ValueSet unknown = chain->on_chip;
        unknown.merge(usual.read_flags);
        for (Statement& it : ahead_) {
            unknown.insert(it.results.begin(), it.results.end());
            if (it.is(Kind::Allocate) &&
                (chain->on_chip.contains(it.results[0]) || usual.flags.contains(it.results[0])))
                continue;
            chain->ahead.statements.push_back(std::move(it));
        }
        DependsOn is_unknown(unknown);
        const bool is_testable = !is_unknown(chain->holds) && !is_unknown(chain->holds_for_each);
        return is_testable ? std::move(chain) : std::nullopt;
    }

private:
    // A nest belongs to the chain if it touches what the chain has written. Any other goes ahead.
    bool sort(Usual& usual) {
        ValueSet touched;
        ValueSet written;
        const auto is_allocation = [&](Value it) { return origins_.is_allocation(it); };
        const auto is_known = [&](Value it) {
            return is_allocation(it) || origins_.is_parameter(it);
        };
        for (Statement& it : usual.statements) {
            if (it.is(Kind::Allocate)) {
                temporaries_[it.results[0]] = it.zeroed;
                origins_.add_allocation(it.results[0]);
                ahead_.push_back(std::move(it));
                continue;
            }
            const ValueSet roots = roots_in(it);
            ValueSet stored = roots_in(it, Kind::Store);
            if (nests_.empty() || meet(roots, written)) {
                touched.insert(roots.begin(), roots.end());
                written.merge(stored);
                nests_.push_back(std::move(it));
                continue;
            }
            if (meet(stored, touched) || may_raise(it) ||
                std::ranges::any_of(accesses_in(it), &Statement::unordered) ||
                !std::ranges::all_of(stored, is_allocation) ||
                !std::ranges::all_of(written, is_allocation) ||
                !std::ranges::all_of(roots, is_known) || !std::ranges::all_of(touched, is_known))
                return false;
            for (const Value root : roots) temporaries_.erase(root);
            ahead_.push_back(std::move(it));
        }
        return !nests_.empty();
    }

    // A whole chain in each iteration of one loop, as for the heads of attention.
    std::optional<Chain> within(const Statement& loop) {
        const Band band = band_at(loop, site_.settings);
        if (band.empty() || !has_fixed_ranges(band)) return std::nullopt;
        std::optional<Chain> chain = Linker(site_, {}, origins_).join(statements_of(band), true);
        if (!chain || !chain->ahead.statements.empty() || chain->arrangement.nests < 2 ||
            !chain->holds_for_each.is_true())
            return std::nullopt;
        Statement nest = loop;
        innermost_body(nest, band.size()).statements = {std::move(chain->nest)};
        chain->nest = std::move(nest);
        chain->levels += band.size();
        chain->arrangement.common_levels += band.size();
        DependsOn is_local(defined_within(loop));
        for (const Value clause :
             analysis::clauses_of(std::exchange(chain->holds, context_.boolean(true)))) {
            Value& part = is_local(clause) ? chain->holds_for_each : chain->holds;
            part = part & clause;
        }
        ValueSet inner = defined_within(loop);
        inner.erase(loop.index());
        const bool suits = !DependsOn(inner)(chain->holds_for_each) &&
                           !is_local(chain->arrangement.traffic) &&
                           has_fixed_ranges(levels_of(chain->nest, chain->levels));
        return suits ? std::move(chain) : std::nullopt;
    }

    bool has_fixed_ranges(const Band& band) const {
        Work work(context_, *band[0]);
        return std::ranges::all_of(band, [&](auto* loop) { return work.has_fixed_range(*loop); });
    }

    // The nests' first levels become one set of loops. `parts` gets what each nest did in a row.
    bool align(Chain& chain, std::vector<Statement>& parts) const {
        const Band first = levels_of(nests_[0], chain.levels);
        for (const Statement& nest : nests_) {
            const Band band = levels_of(nest, chain.levels);
            if (!has_fixed_ranges(band)) return false;
            Substitution same;
            for (size_t level = 0; level < band.size(); ++level) {
                same.set(band[level]->index(), first[level]->index());
                chain.holds = chain.holds & eq(band[level]->begin(), first[level]->begin()) &
                              eq(band[level]->end(), first[level]->end());
            }
            Block& row =
                parts.emplace_back(Statement{.kind = Kind::If, .blocks = {Block{}}}).body();
            for (const Statement* it : statements_of(band))
                row.statements.push_back(clone(*it, same));
        }
        return !simplify::typical(chain.holds).is_false();
    }

    // What the chain itself writes is taken not to be broadcast.
    void drop_broadcasts(Chain& chain, std::vector<Statement>& parts, const ValueSet& written) {
        DependsOn is_local(defined_within(chain.nest));
        for (Statement& part : parts) {
            DependsOn is_own(defined_within(part));
            walk(part.body(), [&](Statement& load) {
                if (!load.is(Kind::Load) || !written.contains(root_of_array(load))) return;
                for (Value& at : std::span(load.operands).subspan(3)) {
                    if (!at.is(Op::Select) || at[1].as_integer() != 0 || is_local(at[0]) ||
                        is_own(at[0]) || simplify::typical(at[0]).is_true())
                        continue;
                    chain.holds = chain.holds & ~at[0];
                    at = at[2];
                }
            });
        }
    }

    // The axes that are left, if each of the indices alone picks along another in every access.
    static std::optional<std::vector<size_t>> axes_of_a_row(const std::vector<Statement*>& accesses,
                                                            const Values& indices) {
        const Value array = accesses[0]->array();
        if (!std::ranges::all_of(accesses, [&](auto* it) { return it->array().is(array); }))
            return std::nullopt;
        std::vector<size_t> axes;
        ValueSet found;
        for (size_t axis = 0; axis < rank_of(array); ++axis) {
            const Value at = accesses[0]->subscripts()[axis];
            const bool picks_rows =
                std::ranges::any_of(indices, [&](Value index) { return index.is(at); }) &&
                std::ranges::all_of(accesses,
                                    [&](auto* it) { return it->subscripts()[axis].is(at); });
            if (picks_rows) found.insert(at);
            if (!picks_rows && extents_of(array)[axis].as_integer() != 1) axes.push_back(axis);
        }
        return found.size() == indices.size() ? std::optional(axes) : std::nullopt;
    }

    // Gives each temporary an array of one row. False if rows may meet in any other memory.
    bool contract(Chain& chain, std::vector<Statement>& parts, const ValueSet& written) {
        Values roots;
        ValueMap<std::vector<Statement*>> accesses;
        ValueMap<bool> temporaries = temporaries_;
        ValueSet allocated_in_a_row;
        for (Statement& part : parts) {
            for (const Statement& it : part.body().statements) {
                if (!it.is(Kind::Allocate)) continue;
                temporaries[it.results[0]] = it.zeroed;
                allocated_in_a_row.insert(it.results[0]);
            }
            std::erase_if(part.body().statements, [](auto& it) { return it.is(Kind::Allocate); });
            walk(part.body(), [&](Statement& it) {
                if (!it.is_access() || !written.contains(root_of_array(it))) return;
                if (!accesses.contains(root_of_array(it))) roots.push_back(root_of_array(it));
                accesses[root_of_array(it)].push_back(&it);
            });
        }
        Values indices;
        for (const Statement* level : levels_of(chain.nest, chain.levels))
            indices.push_back(level->index());
        Builder row(context_, innermost_body(chain.nest, chain.levels));
        for (const Value root : roots) {
            const Value whole = accesses[root][0]->array();
            const auto count = [&](std::optional<Kind> kind) {
                return static_cast<int>(std::ranges::count_if(
                    parts, [&](auto& part) { return roots_in(part, kind).contains(root); }));
            };
            const auto axes = axes_of_a_row(accesses[root],
                                            allocated_in_a_row.contains(root) ? Values() : indices);
            if (!axes && count({}) > 1) return false;
            if (!axes || axes->size() > 1 || !temporaries.contains(root) ||
                !address_of(whole).is(root))
                continue;
            const Value length = axes->empty() ? context_.i64(1) : extents_of(whole)[axes->front()];
            const Value bytes = length * whole.type().bytes();
            const int passes = count(Kind::Load) + count(Kind::Store);
            chain.passes_saved += passes;
            chain.arrangement.held = chain.arrangement.held + cast(Scalar::F64, bytes);
            chain.arrangement.traffic =
                chain.arrangement.traffic + cast(Scalar::F64, bytes) * static_cast<double>(passes);
            chain.on_chip.insert(root);
            const Value own =
                row_major_array(whole.type().scalar, row.allocate(bytes), {&length, 1});
            if (temporaries[root]) append_zero_fill(row, own);
            for (Statement* it : accesses[root])
                it->operands = {own, it->gate(), it->stored(),
                                axes->empty() ? context_.i64(0) : it->subscripts()[axes->front()]};
        }
        return std::ranges::all_of(allocated_in_a_row,
                                   [&](Value it) { return chain.on_chip.contains(it); });
    }

    std::optional<Chain> over(size_t levels, bool is_under_a_guard) {
        const Value yes = context_.boolean(true);
        const Value zero = context_.real(Scalar::F64, 0);
        const auto count = static_cast<int>(nests_.size());
        Chain chain{.nest = nests_[0],
                    .levels = levels,
                    .holds = yes,
                    .holds_for_each = yes,
                    .arrangement = {count == 1 ? levels : 0, count, zero, zero}};
        Block* body = &chain.nest.body();
        for (size_t level = 1; level < levels; ++level) {
            body->statements.erase(body->statements.begin(), body->statements.end() - 1);
            body = &body->statements[0].body();
        }
        body->statements.clear();

        std::vector<Statement> parts;
        if (!align(chain, parts)) return std::nullopt;
        ValueSet written;
        for (const Statement& part : parts) written.merge(roots_in(part, Kind::Store));
        drop_broadcasts(chain, parts, written);
        if (!contract(chain, parts, written) || chain.on_chip.empty()) return std::nullopt;
        Builder row(context_, *body);
        for (const Statement& part : parts) {
            for (const Statement& it : part.body().statements) append_with_products_apart(row, it);
        }
        chain.products = static_cast<int>(products_in(levels_of(chain.nest, levels)).size());
        if (chain.products < 2 || !flag_failures(chain)) return std::nullopt;
        const Value apart = count == 1 || is_under_a_guard ? yes : are_apart(chain);
        if (!apart) return std::nullopt;
        chain.holds = chain.holds & apart;

        DependsOn is_gone(chain.on_chip);
        bool is_closed = true;
        for_each_use(chain.nest, [&](Value use) { is_closed &= !is_gone(use); });
        return is_closed ? std::optional(std::move(chain)) : std::nullopt;
    }

    // The nest with only its accesses to the device's memory, or only its allocations gone.
    static Statement stripped(const Chain& chain, bool of_accesses_too) {
        Statement nest = chain.nest;
        ValueSet own;
        std::erase_if(innermost_body(nest, chain.levels).statements, [&](const Statement& it) {
            return it.is(Kind::Allocate) && own.insert(it.results[0]).second;
        });
        walk(nest.body(), [&](Statement& it) {
            if (of_accesses_too && it.is_access() &&
                (it.unordered || own.contains(root_of_array(it))))
                it = {Kind::Barrier};
        });
        return nest;
    }

    Value are_apart(const Chain& chain) const {
        DependsOn varies(defined_within(chain.nest));
        return simplify::no_overlap_test(stripped(chain, true), varies, origins_, site_.settings,
                                         context_);
    }

    // After a failure the statements run again as they were, so the nest must spoil no input.
    bool flag_failures(Chain& chain) const {
        const auto notes_failure = [](const Statement& it) {
            return it.is(Kind::Check) || it.unordered;
        };
        bool has_checks = false;
        walk(chain.nest.body(), [&](const Statement& it) { has_checks |= notes_failure(it); });
        if (!has_checks) return true;
        const Statement on_device = stripped(chain, true);
        bool may_repeat =
            has_only_value_checks(stripped(chain, false)) &&
            std::ranges::all_of(ahead_, [](auto& it) { return it.is(Kind::Allocate); });
        for (const Statement* load : accesses_in(on_device))
            may_repeat &= !load->is(Kind::Load) || !is_overwritten({&on_device}, *load);
        if (!may_repeat) return false;
        chain.flag = context_.variable(Scalar::Pointer);
        walk(chain.nest.body(), [&](Statement& it) {
            if (!notes_failure(it)) return;
            it = {.kind = Kind::Store,
                  .operands = {row_major_array(Scalar::U32, chain.flag, {}),
                               it.is(Kind::Check) ? ~it.condition() : it.gate(),
                               context_.integer(Scalar::U32, 1)},
                  .position = it.position,
                  .atomic = Op::Or,
                  .unordered = true};
        });
        return true;
    }

    const Site& site_;
    Context& context_;
    ValueMap<bool> temporaries_;
    simplify::Origins origins_;
    std::vector<Statement> nests_;
    std::vector<Statement> ahead_;
};

}  // namespace

bool may_be_a_link(const Statement& statement) {
    return statement.is(Kind::Check) || statement.is(Kind::Allocate) ||
           (statement.is(Kind::Load) && statement.subscripts().empty()) ||
           (statement.results.empty() && (statement.rare || is_independent(statement)));
}

std::optional<Chain> chain_of(const Site& site, const Block& statements,
                              const ValueMap<bool>& temporaries, const simplify::Origins& origins) {
    std::vector<const Statement*> all;
    all.reserve(statements.statements.size());
    for (const Statement& it : statements.statements) all.push_back(&it);
    std::optional<Chain> chain = Linker(site, temporaries, origins).join(all, false);
    if (!chain) return std::nullopt;
    const Band band = band_at(chain->nest, site.settings);
    const bool suits = band.size() == chain->levels && may_use_barriers_on_chip(band) &&
                       !DependsOn(defined_within(chain->nest))(chain->arrangement.traffic);
    return suits ? std::move(chain) : std::nullopt;
}

}  // namespace lanefold::schedule::gpu
