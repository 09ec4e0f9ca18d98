#include "schedule/cpu/panels.h"

#include <algorithm>

#include "schedule/threads.h"

namespace lanefold::schedule {
namespace {

using namespace ir;
using Path = std::vector<const Statement*>;

constexpr int64_t rows_per_block = 256;  // each block packs again, which so many rows repay
constexpr int64_t fewest_blocks = 16;    // for threads to share
constexpr double most_panel_bytes = 8 << 20;

// The statements around a load, from inside `outer` down to the load itself. Empty if it is not
// there.
Path path_to(const Statement& outer, Value loaded) {
    for (const Block& block : outer.blocks) {
        for (const Statement& statement : block.statements) {
            if (statement.is(Kind::Load) && statement.results[0].is(loaded)) return {&statement};
            Path path = path_to(statement, loaded);
            if (path.empty()) continue;
            path.insert(path.begin(), &statement);
            return path;
        }
    }
    return {};
}

Value length_of(const Statement& loop) { return maximum(loop.end() - loop.begin(), 0); }

std::pair<Value, Value> columns_of_all_rows(const Statement& rows) {
    const Statement& columns = rows.body().statements.back();
    Substitution first;
    Substitution last;
    first.set(rows.index(), rows.begin());
    last.set(rows.index(), rows.end() - 1);
    return {minimum(first(columns.begin()), last(columns.begin())),
            maximum(first(columns.end()), last(columns.end()))};
}

struct Packed {
    const Statement* load;
    Path axes;     // the loops that it moves with
    Path repeats;  // those that it does not
};

// The root with its vector loop, and what is packed for them.
class Blocks {
public:
    Blocks(const Statement& root, const Panels& panels)
        : root(root),
          columns(panels.is_outside ? root.body().statements.back() : root),
          low(columns.begin()),
          high(columns.end()) {
        if (panels.is_outside) std::tie(low, high) = columns_of_all_rows(root);
        walk(columns.body(), [&](const Statement& load) {
            if (!load.is(Kind::Load) || !panels.loads.contains(load.results[0])) return;
            Packed& operand = operands.emplace_back(Packed{&load});
            Path loops = path_to(columns, load.results[0]);
            loops.pop_back();
            if (panels.is_outside) loops.insert(loops.begin(), &root);
            for (const Statement* loop : loops) {
                DependsOn moves(loop->index());
                (std::any_of(load.operands.begin(), load.operands.end(), std::ref(moves))
                     ? operand.axes
                     : operand.repeats)
                    .push_back(loop);
            }
        });
    }

    int64_t step() const { return columns.marks.lanes * columns.marks.copies; }

    // In floats, which cannot overflow.
    Value bytes_per_step() const {
        Context& context = low.context();
        Value total = context.real(Scalar::F64, 0);
        for (const Packed& operand : operands) {
            Value bytes = context.real(
                Scalar::F64, static_cast<double>(step() * operand.load->array().type().bytes()));
            for (const Statement* axis : operand.axes)
                bytes = bytes * cast(Scalar::F64, length_of(*axis));
            total = total + bytes;
        }
        return total;
    }

    const Statement& root;
    const Statement& columns;
    Value low;  // of the columns, over all rows
    Value high;
    std::vector<Packed> operands;
};

// Copies the columns [first, end) into a panel, and gives the load that replaces the original.
Statement pack(Builder& build, const Blocks& blocks, const Packed& operand, Value first, Value end,
               Value width, const target::Machine& machine) {
    const Statement& load = *operand.load;
    const Type element = load.array().type();
    Values extents;
    Values subscripts;
    Value bytes = width * element.bytes();
    for (const Statement* axis : operand.axes) {
        extents.push_back(length_of(*axis));
        subscripts.push_back(axis->index() - axis->begin());
        bytes = bytes * extents.back();
    }
    extents.push_back(width);
    subscripts.push_back(blocks.columns.index() - first);
    const Value panel = row_major_array(element.scalar, build.allocate(bytes), extents);

    Substitution renaming;
    const std::function<Values(size_t)> copy = [&](size_t depth) {
        const bool is_innermost = depth == operand.axes.size();
        const Statement& loop = is_innermost ? blocks.columns : *operand.axes[depth];
        loop_like(build, loop, is_innermost ? first : loop.begin(), is_innermost ? end : loop.end(),
                  {}, [&](Value index, const Values&) {
                      renaming.set(loop.index(), index);
                      if (!is_innermost) return copy(depth + 1);
                      const Value value = build.append(clone(load, renaming)).results[0];
                      build.store(panel, renaming(subscripts), value);
                      return Values{};
                  });
        if (is_innermost &&
            analysis::motion_of(load, blocks.columns) == analysis::Motion::Contiguous) {
            build.last().marks.lanes = machine.vector_bytes / element.bytes();
        }
        return Values{};
    };
    copy(0);

    Statement replacement = load;
    replacement.operands = {panel, load.gate(), load.fallback()};
    replacement.operands.insert(replacement.operands.end(), subscripts.begin(), subscripts.end());
    return replacement;
}

}  // namespace

bool is_packable(const Statement& loop, const Statement& load) {
    if (!load.gate().is_true() || has_ordered_effects(loop) || exits_early(loop)) return false;
    Path loops = path_to(loop, load.results[0]);
    loops.pop_back();
    ValueSet others = defined_within(loop);
    DependsOn is_local(others);
    others.erase(loop.index());
    for (const Statement* inner : loops) {
        if (!is_counted(*inner) || exits_early(*inner) || is_local(inner->begin()) ||
            is_local(inner->end()))
            return false;
        others.erase(inner->index());
    }
    DependsOn needs_more(others);
    return !is_local(load.array()) && !load.array().type().is_pointer() &&
           std::any_of(load.subscripts().begin(), load.subscripts().end(),
                       DependsOn(loop.index())) &&
           std::none_of(load.operands.begin(), load.operands.end(), std::ref(needs_more));
}

bool may_block_outside(const Nest& nest, int loop) {
    const Loop& columns = nest[loop];
    if (columns.parent < 0 || !columns.has_monotonic_range) return false;
    const Loop& rows = nest[columns.parent];
    const Statement& around = *rows.statement;
    if (!rows.may_run_in_parts || !rows.freedom.against_copies.empty() ||
        !rows.accumulators.empty())
        return false;
    // With one end fixed, the widest row reads all that any row does.
    DependsOn is_local(defined_within(around));
    if (is_local(columns.statement->begin()) && is_local(columns.statement->end())) return false;
    bool is_box = !has_ordered_effects(around);
    walk(columns.statement->body(), [&](const Statement& inner) {
        is_box &= !inner.is(Kind::For) || (!is_local(inner.begin()) && !is_local(inner.end()));
    });
    return is_box;
}

Value is_worth_packing(const Statement& root, const Panels& panels, const Model& model) {
    const Blocks blocks(root, panels);
    Value is_worth = (blocks.bytes_per_step() <= most_panel_bytes) & (blocks.low > -max_extent) &
                     (blocks.low < blocks.high) & (blocks.high < max_extent);
    for (const Packed& operand : blocks.operands) {
        // Also rules out an empty loop, under which the load need not be in range.
        Value reuses = root.index().context().real(Scalar::F64, 1);
        for (const Statement* loop : operand.repeats)
            reuses = reuses * cast(Scalar::F64, length_of(*loop));
        is_worth = is_worth & (reuses >= model.reuses_that_hide_a_copy(1));
    }
    return is_worth;
}

void build_with_panels(Builder& build, const Statement& root, const Panels& panels,
                       const Model& model, const std::function<void(const Statement&)>& finish) {
    Context& context = build.context();
    const Blocks blocks(root, panels);
    const Value steps = ceildiv(maximum(blocks.high - blocks.low, 0), blocks.step());
    const Value fitting =
        floordiv(model.block_bytes(), maximum(cast(Scalar::I64, blocks.bytes_per_step()), 1));
    const Value steps_per_block =
        maximum(minimum(fitting, ceildiv(steps, model.size(fewest_blocks))), 1);
    const Value width = steps_per_block * blocks.step();
    const Value bands = panels.is_outside
                            ? maximum(floordiv(length_of(root), model.size(rows_per_block)), 1)
                            : context.i64(1);
    const Value band_rows =
        floordiv(floordiv(length_of(root), bands), root.marks.copies) * root.marks.copies;

    const auto task = [&](Value number, const Values&) {
        const Value first = maximum(blocks.low + floordiv(number, bands) * width, blocks.low);
        const Value end = minimum(first + width, blocks.high);
        Statement block = root;
        Statement& columns = panels.is_outside ? block.body().statements.back() : block;
        columns.set_begin(maximum(first, columns.begin()));
        columns.set_end(minimum(end, columns.end()));
        Value has_work = context.boolean(true);
        if (panels.is_outside) {
            const Value band = mod(number, bands);
            block.set_begin(root.begin() + band * band_rows);
            block.set_end(select(eq(band + 1, bands), root.end(), block.begin() + band_rows));
            const auto [low, high] = columns_of_all_rows(block);
            has_work = low < high;
        }
        return build.branch(
            has_work,
            [&] {
                for (const Packed& operand : blocks.operands) {
                    const Statement replacement =
                        pack(build, blocks, operand, first, end, width, model.machine());
                    walk(columns.body(), [&](Statement& load) {
                        if (load.is(Kind::Load) && load.results[0].is(replacement.results[0]))
                            load = replacement;
                    });
                }
                finish(block);
                return Values{};
            },
            {});
    };
    const Block holder = build.nested({}, [&] {
        return loop_like(build, root, context.i64(0), ceildiv(steps, steps_per_block) * bands, {},
                         task);
    });
    const Statement& tasks = holder.statements[0];
    const auto range = [&](Value begin, Value end, const Values&) {
        return copy_over(build, tasks, begin, end, {});
    };
    if (panels.cycles) {
        build_threaded(build, tasks, {panels.cycles}, model, range);
    } else {
        range(tasks.begin(), tasks.end(), {});
    }
}

}  // namespace lanefold::schedule
