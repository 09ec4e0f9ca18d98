// The `precompute` pass.
//
//     w = allocate
//     for i in range(256): w[i] = cos(i)     ->     for i in range(256): x[i] *= table[i]
//     for i in range(256): x[i] *= w[i]
//
// The interpreter runs the math library's own code, so a table has the bits that the loop would
// give.
#include <algorithm>
#include <utility>

#include "analysis/interval.h"
#include "ir/builder.h"
#include "ir/interpreter.h"
#include "ir/walk.h"
#include "math/lower_math.h"
#include "simplify/passes.h"

namespace lanefold::simplify {
namespace {

using namespace ir;

// A call from Python waits for the compiler, and a C object does not.
struct Limits {
    int64_t bytes;       // of one array
    int64_t iterations;  // of all loops
    int64_t tabulated;   // elements of a table that the source does not name
};

Limits limits_for(const target::Settings& settings) {
    if (settings.machine.has_threads) return {64 << 10, 1 << 14, 0};
    return {int64_t{1} << 28, int64_t{1} << 26, settings.small_code ? 1 << 8 : 1 << 14};
}

// What a statement does with the arrays that may become tables.
struct Uses {
    ValueSet read;
    ValueSet written;
    ValueSet leaked;  // the address goes anywhere but into an access
    Values inputs;
    bool can_run = true;
};

Uses uses_of(const Statement& root) {
    const Block alone{{}, {root}, {}};
    Uses uses{.inputs = free_variables(alone)};
    const auto leak = [&](std::span<const Value> values) {
        for (const Value value : values) collect(value, uses.leaked);
    };
    walk(alone, [&](const Statement& statement) {
        uses.can_run &= !statement.is(Kind::Call) && !statement.is(Kind::Try) &&
                        !statement.is(Kind::Launch) && !statement.traced;
        for (const Block& block : statement.blocks) leak(block.yields);
        leak(std::span(statement.operands).subspan(statement.is_access() ? 1 : 0));
        if (!statement.is_access()) return;
        const Value address = root_of(address_of(statement.array()));
        (statement.is(Kind::Load) ? uses.read : uses.written).insert(address);
        if (!address.is(Op::Variable)) leak({&address, 1});
    });
    uses.can_run &= !root.is(Kind::Exit) && std::ranges::none_of(root.results, [](Value result) {
        return result.type().is_pointer() || result.type().is_vector();
    });
    return uses;
}

// Of the loops with constant ranges that it surely runs.
double sure_iterations(const Statement& loop) {
    if (!loop.is(Kind::For)) return 0;
    const Value trips = trip_count(loop.begin(), loop.end(), loop.step());
    double each = 1;
    for (const Statement& inner : loop.body().statements) each += sure_iterations(inner);
    return each * static_cast<double>(trips.as_integer().value_or(0));
}

// Makes each loop count its iterations, and raise when there have been too many.
void limit_iterations(Kernel& kernel, int64_t most) {
    Context& context = *kernel.context;
    Block start;
    const Value count =
        row_major_array(Scalar::I64, Builder(context, start).allocate(context.i64(8), true), {});
    walk(kernel.body, [&](Statement& statement) {
        statement.zeroed |= statement.is(Kind::Allocate);
        if (!statement.is_loop()) return;
        Builder build(context, statement.body());
        const Value next = build.load(count, {}) + 1;
        build.store(count, {}, next);
        build.check(next < most, Error::Memory, "");
    });
    kernel.body.statements.insert(kernel.body.statements.begin(), start.statements[0]);
}

class Precomputer {
public:
    Precomputer(Kernel& kernel, const target::Settings& settings)
        : kernel_(kernel), settings_(settings), limits_(limits_for(settings)) {}

    bool run(Block& block) {
        bool has_changed = run_constant_part(block);
        for (Statement& statement : block.statements) {
            for (Block& inner : statement.blocks) has_changed |= run(inner);
        }
        return has_changed;
    }

private:
    // The statements that need nothing but each other. Arrays that others write, or read too early,
    // leave `tables`.
    std::vector<bool> constant_part(const Block& block, ValueMap<int64_t>& tables) const {
        std::vector<Uses> uses;
        uses.reserve(block.statements.size());
        for (const Statement& statement : block.statements) uses.push_back(uses_of(statement));
        ValueSet leaked;
        for (const Value yield : block.yields) collect(yield, leaked);
        for (Uses& one : uses) leaked.merge(one.leaked);
        std::erase_if(tables, [&](const auto& table) { return leaked.contains(table.first); });
        for (;;) {
            const size_t before = tables.size();
            std::vector<bool> is_constant;
            ValueSet known;
            ValueSet read_by_others;
            for (size_t k = 0; k < uses.size(); ++k) {
                const Statement& statement = block.statements[k];
                const auto is_known = [&](Value input) { return known.contains(input); };
                is_constant.push_back(statement.is(Kind::Allocate)
                                          ? tables.contains(statement.results[0])
                                          : uses[k].can_run &&
                                                sure_iterations(statement) <=
                                                    static_cast<double>(limits_.iterations) &&
                                                std::ranges::all_of(uses[k].inputs, is_known));
                if (is_constant[k])
                    known.insert(statement.results.begin(), statement.results.end());
                if (!is_constant[k])
                    read_by_others.insert(uses[k].read.begin(), uses[k].read.end());
                for (const Value array : uses[k].written) {
                    if (!is_constant[k] || read_by_others.contains(array)) tables.erase(array);
                }
            }
            if (tables.size() == before) return is_constant;
        }
    }

    bool run_constant_part(Block& block) {
        ValueMap<int64_t> tables;  // with their sizes
        for (const Statement& statement : block.statements) {
            const auto bytes = statement.is(Kind::Allocate) && !statement.traced
                                   ? statement.operands[0].as_integer()
                                   : std::nullopt;
            if (bytes > 0 && bytes <= limits_.bytes) tables[statement.results[0]] = *bytes;
        }
        if (tables.empty() && settings_.machine.has_threads) return false;
        const std::vector<bool> is_constant = constant_part(block, tables);
        Kernel part{kernel_.context, "constants"};
        Block rest{block.arguments, {}, block.yields};
        for (size_t k = 0; k < is_constant.size(); ++k)
            (is_constant[k] ? part.body : rest).statements.push_back(block.statements[k]);
        if (!contains(part.body, Kind::For) && !contains(part.body, Kind::While) &&
            !contains(part.body, Kind::Store))
            return false;

        for (const Statement& statement : part.body.statements)
            std::ranges::copy(statement.results, std::back_inserter(part.body.yields));
        const Values results = part.body.yields;
        limit_iterations(part, limits_.iterations);
        math::lower_math(part, settings_);
        const Outcome outcome = interpreted(part);
        if (outcome.failure) return false;  // it is left to raise when the kernel runs

        Context& context = *kernel_.context;
        Substitution constants;
        for (size_t k = 0; k < results.size(); ++k) {
            const auto* bytes = reinterpret_cast<const char*>(outcome.results[k]);
            constants.set(results[k], tables.contains(results[k])
                                          ? context.table({bytes, bytes + tables[results[k]]})
                                          : context.literal(results[k].type(), outcome.results[k]));
        }
        constants.apply(rest);
        block = std::move(rest);
        return true;
    }

    // Without checks, the user's promise about a subscript may be false on a path that never runs.
    static Outcome interpreted(const Kernel& part) {
        try {
            return interpret(part, {});
        } catch (const std::logic_error&) {
            return {.failure = Failure{Error::Index}};
        }
    }

    Kernel& kernel_;
    const target::Settings& settings_;
    Limits limits_;
};

// A fused expression has no array. Where a costly part of one depends only on the indices of loops
// with constant ranges, this gives it one.
class Tabulator {
public:
    Tabulator(Kernel& kernel, int64_t most_elements)
        : context_(*kernel.context), most_elements_(most_elements), fill_(context_, fills_) {
        visit(kernel.body);
        kernel.body.statements.insert(kernel.body.statements.begin(), fills_.statements.begin(),
                                      fills_.statements.end());
    }

private:
    struct Traits {
        uint64_t loops = 0;  // a bit for each of `open_`
        bool is_constant = true;
        bool is_costly = false;
    };

    Traits traits_of(Value root) {
        post_order(
            root, [&](Value node) { return traits_.contains(node); },
            [&](Value node) {
                Traits own{.is_constant = !node.is(Op::Variable) && !node.is(Op::Invalid)};
                for (const Value operand : node.operands()) {
                    const Traits& inner = traits_.at(operand);
                    own = {own.loops | inner.loops, own.is_constant && inner.is_constant,
                           own.is_costly || inner.is_costly};
                }
                own.is_costly |= own.loops != 0 && node.type().is_float() &&
                                 (node.is(Op::Call) || node.is(Op::Sqrt) || node.is(Op::Div));
                traits_[node] = own;
            });
        return traits_.at(root);
    }

    void visit(Block& block) {
        for (Statement& statement : block.statements) {
            const bool is_fixed = statement.is(Kind::For) && statement.step().as_integer() == 1 &&
                                  statement.index().type() == Scalar::I64 && open_.size() < 64 &&
                                  trips_of(statement) > 0;
            if (is_fixed) {
                traits_[statement.index()] = {uint64_t{1} << open_.size()};
                open_.push_back(&statement);
                tabulate(statement.body());
            }
            for (Block& inner : statement.blocks) visit(inner);
            if (is_fixed) open_.pop_back();
        }
    }

    static int64_t trips_of(const Statement& loop) {
        return trip_count(loop.begin(), loop.end(), loop.step()).as_integer().value_or(0);
    }

    // Takes the largest such values whose last index is that of the innermost open loop.
    void tabulate(Block& body) {
        Block loads;
        Builder build(context_, loads);
        Substitution loaded;
        ValueSet seen;
        // What is found of a value that uses an inner loop's index holds only until that opens.
        const ValueMap<Traits> outside = traits_;
        for_each_use(body, [&](Value use) {
            for (Values pending{use}; !pending.empty();) {
                const Value value = pending.back();
                pending.pop_back();
                const Traits traits = traits_of(value);
                if (!traits.is_costly || !seen.insert(value).second) continue;
                if (traits.is_constant && traits.loops >> (open_.size() - 1) == 1 &&
                    (value.type().is_float() || value.type().is_integer())) {
                    if (const Value element = from_table(value, traits.loops, build))
                        loaded.set(value, element);
                } else {
                    pending.insert(pending.end(), value.operands().begin(), value.operands().end());
                }
            }
        });
        traits_ = outside;
        if (loads.statements.empty()) return;
        loaded.apply(body);
        body.statements.insert(body.statements.begin(), loads.statements.begin(),
                               loads.statements.end());
    }

    Value from_table(Value value, uint64_t loops, Builder& build) {
        std::vector<const Statement*> axes;
        Values extents;
        Values subscripts;
        analysis::Wide elements = 1;
        for (size_t k = 0; k < open_.size(); ++k) {
            if ((loops >> k & 1) == 0) continue;
            elements *= trips_of(*open_[k]);
            if (elements > most_elements_) return {};
            axes.push_back(open_[k]);
            extents.push_back(context_.i64(trips_of(*open_[k])));
            subscripts.push_back(open_[k]->index() - open_[k]->begin());
        }
        const Value bytes = context_.i64(static_cast<int64_t>(elements) * value.type().bytes());
        const Value table = row_major_array(value.type().scalar, fill_.allocate(bytes), extents);
        Substitution indices;
        Values at;
        const std::function<Values()> fill = [&] {
            if (at.size() == axes.size()) {
                fill_.store(table, at, indices(value));
                return Values{};
            }
            return fill_.loop(
                context_.i64(0), extents[at.size()], {}, [&](Value index, const Values&) {
                    indices.set(axes[at.size()]->index(), axes[at.size()]->begin() + index);
                    at.push_back(index);
                    return fill();
                });
        };
        fill();
        return build.load(table, subscripts);
    }

    Context& context_;
    int64_t most_elements_;
    Block fills_;
    Builder fill_;
    std::vector<const Statement*> open_;
    ValueMap<Traits> traits_;
};

}  // namespace

void precompute(Kernel& kernel, const target::Settings& settings) {
    bool has_changed = Precomputer(kernel, settings).run(kernel.body);
    if (const int64_t most = limits_for(settings).tabulated; most > 0) {
        const size_t before = kernel.body.statements.size();
        const Tabulator tabulator(kernel, most);
        if (kernel.body.statements.size() > before)
            has_changed |= Precomputer(kernel, settings).run(kernel.body);
    }
    if (has_changed) simplify(kernel, settings);
}

}  // namespace lanefold::simplify
