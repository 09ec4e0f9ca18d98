// The reverse of a nest that gathers is one that scatters: neighbouring iterations add to the same
// element, so it gets no lanes, tiles or threads. This moves such additions to nests of their own,
// which run over the elements and gather what each is given.
//
//     for i:                                for j:
//         dx[i - 1] += f(i)         ->          dx[j] += f(j + 1) + g(j - 1), each if in range
//         dx[i + 1] += g(i)
//
//     for i, j, k:                          for k, j:
//         db[k, j] += dc[i, j] * a[i, k]        db[k, j] += the sum over i
#include <algorithm>
#include <utility>

#include "derive/additions.h"
#include "derive/gather.h"
#include "derive/reverse.h"

namespace lanefold::derive {
namespace {

using namespace ir;

// A buffer that would be larger than the program's own arrays is filled a strip of rows at a time.
constexpr int64_t elements_in_a_strip = 1 << 16;
constexpr int64_t fewest_rows = 16;

bool meets_another(const Statement& own, Nest& nest) {
    const Statement& innermost = nest.loop(nest.depth() - 1);
    DependsOn moves(innermost.index());
    const auto is_moving = [&](const Statement& addition) {
        return std::ranges::any_of(addition.subscripts(), std::ref(moves));
    };
    const auto is_shifted = [&](const Statement& other) {
        if (!other.array().is(own.array())) return true;
        for (size_t k = 0; k < own.subscripts().size(); ++k) {
            const Value subscript = own.subscripts()[k];
            if (!subscript.is(other.subscripts()[k]) && nest.varies(subscript)) return true;
        }
        return false;
    };
    bool meets = false;
    walk(innermost.body(), [&](const Statement& other) {
        meets |= is_addition(other) && base_of(other).is(base_of(own)) && is_moving(other) &&
                 is_shifted(other);
    });
    return meets && is_moving(own);
}

bool is_tangled(const Source& source, Nest& nest) {
    return source.is_product || meets_another(source.addition, nest);
}

// Whether a subscript goes around the ends of its axis, as those of np.roll do.
bool wraps(const Statement& addition, Nest& nest) {
    ValueSet nodes;
    for (const Value subscript : addition.subscripts()) collect(subscript, nodes);
    for (size_t level = 0; level < nest.depth(); ++level) nodes.erase(nest.loop(level).index());
    const auto is_read = [&](Value node) { return node.is(Op::Variable) && nest.varies(node); };
    const auto turns = [&](Value subscript) {
        return (subscript.is(Op::Select) || subscript.is(Op::Mod)) && nest.varies(subscript[0]);
    };
    return !nest.varies(addition.array()) && std::ranges::none_of(nodes, is_read) &&
           std::ranges::any_of(addition.subscripts(), turns);
}

// Alone in a copy of the nest, it meets no other, and `split-borders` cuts that where it wraps.
void repeat_alone(const Statement& addition, Nest& nest, Builder& build,
                  ValueMap<Value> known = {}) {
    if (known.size() < nest.depth()) {
        const Statement& loop = nest.loop(known.size());
        build.loop(loop.begin(), loop.end(), {}, [&](Value index, const Values&) {
            known[loop.index()] = index;
            repeat_alone(addition, nest, build, known);
            return Values{};
        });
        return;
    }
    Values parts;
    for (const Value part : addition.operands)
        parts.push_back(nest.rebuild(part, addition.gate(), known, build));
    add_to_element(build, parts[0], {parts.begin() + 3, parts.end()}, parts[2]);
}

class Untangler {
public:
    Untangler(Kernel& region, bool is_nested)
        : context_(*region.context),
          pointers_(region.body, &region.functions),
          is_nested_(is_nested) {}

    void run(Block& block) {
        Builder build(context_, block);
        for (Statement& statement : std::exchange(block.statements, {})) {
            context_.position = statement.position;
            if (const std::vector<Values> paths = Nest::paths_from(statement); !paths.empty()) {
                untangle(std::move(statement), paths, build);
            } else {
                descend(std::move(statement), build);
            }
        }
    }

private:
    struct Moved {
        Block ahead;
        Block after;
        Value widest_row;  // of the buffers that need strips
    };

    void descend(Statement statement, Builder& build) {
        for (Block& inner : statement.blocks) run(inner);
        context_.position = statement.position;
        if (statement.is(Kind::For) && !has_loops(statement.body()) && !exits_early(statement))
            return sum_fixed_additions(std::move(statement), build);
        build.append(std::move(statement));
    }

    void untangle(Statement head, const std::vector<Values>& paths, Builder& build) {
        const Value first = context_.variable(Scalar::I64);
        const Value last = context_.variable(Scalar::I64);
        const Value begin = std::exchange(head.operands[0], first);
        const Value end = std::exchange(head.operands[1], last);
        Moved moved;
        for (const Values& path : paths) move_out(head, path, moved);
        const auto append = [&](Value from, Value to, const Values& initial) {
            Substitution range;
            range.set(first, from);
            range.set(last, to);
            range.apply(moved.ahead);
            range.apply(moved.after);
            head.operands = {from, to, head.step()};
            extend(head.operands, initial);
            range.apply(head.body());
            Values results = head.results;
            extend(build.block().statements, moved.ahead.statements);
            descend(std::move(head), build);
            extend(build.block().statements, moved.after.statements);
            return results;
        };
        const Values initial(head.initial().begin(), head.initial().end());
        if (!moved.widest_row) return void(append(begin, end, initial));

        const Values results = head.results;
        std::ranges::transform(results, head.results.begin(), fresh_like);
        const Value rows =
            maximum(floordiv(elements_in_a_strip / fewest_rows, maximum(moved.widest_row, 1)), 1) *
            fewest_rows;
        build.loop(context_.i64(0), ceildiv(maximum(end - begin, 0), rows), initial,
                   [&](Value strip, const Values& so_far) {
                       const Value from = begin + strip * rows;
                       return append(from, minimum(from + rows, end), so_far);
                   });
        build.last().results = results;
        build.last().derived = true;
    }

    // A sum that is zero may have a slope, so a derivative that is taken again skips no element.
    bool is_allowed(const Group& group) const { return !is_nested_ || !may_stray(group); }

    void join(Source source, std::vector<Group>& groups) const {
        for (Group& group : groups) {
            group.push_back(source);
            if (align(group.back(), group[0]) && is_allowed(group)) return;
            group.pop_back();
        }
        groups.push_back({std::move(source)});
    }

    std::vector<Source> tangled_sources(Nest nest) {
        Statement& innermost = nest.loop(nest.depth() - 1);
        std::vector<Source> sources;
        for (const Statement& place :
             movable_additions(innermost, static_cast<int>(nest.depth()))) {
            const std::optional<Source> source = source_for(place, nest);
            if (source && is_tangled(*source, nest)) sources.push_back(*source);
            if (!source && wraps(place, nest) && meets_another(place, nest))
                sources.push_back({place});  // with no axes
        }
        for (Source& source : sources)
            source.addition = merge_additions(innermost.body(), source.addition);
        return sources;
    }

    // Those that add to a different element in each iteration.
    static Statements take_riders(Nest& nest) {
        Statements riders;
        Statements& body = nest.loop(nest.depth() - 1).body().statements;
        for (Statement& addition : body) {
            if (!is_addition(addition) || addition.number < static_cast<int>(nest.depth()))
                continue;
            const std::optional<Source> source = source_for(addition, nest);
            if (source && source->summed.empty() && !is_tangled(*source, nest) &&
                nest.can_follow(addition))
                riders.push_back(addition), addition.number = -1;
        }
        std::erase_if(body, [](const Statement& s) { return is_addition(s) && s.number < 0; });
        return riders;
    }

    void move_out(Statement& head, const Values& path, Moved& moved) {
        const std::vector<Source> sources = tangled_sources(Nest(head, path, pointers_));
        if (sources.empty()) return;
        Nest nest(head, path, pointers_);
        std::vector<Group> groups;
        Statements alone;
        for (const Source& source : sources) {
            const bool is_alone = source.axes.empty();
            if (!(is_alone ? source.addition.gate().is_true() : is_allowed({source})) ||
                !nest.prepare(source.addition.stored(), source.is_product))
                continue;
            std::erase_if(nest.loop(nest.depth() - 1).body().statements, [&](const Statement& s) {
                return is_addition(s) && is_same_place(s, source.addition);
            });
            is_alone ? alone.push_back(source.addition) : join(source, groups);
        }
        const auto carrier =
            std::ranges::find_if(groups, [](const Group& g) { return g[0].summed.empty(); });
        const Statements riders = carrier == groups.end() ? Statements() : take_riders(nest);
        Builder ahead(context_, moved.ahead);
        Builder place(context_, nest.can_run_ahead() ? moved.ahead : moved.after);
        if (const Value row = nest.allocate(ahead))
            moved.widest_row = moved.widest_row ? maximum(moved.widest_row, row) : row;
        for (auto group = groups.begin(); group != groups.end(); ++group)
            gather(*group, group == carrier ? riders : Statements(), nest, place);
        for (const Statement& addition : alone) repeat_alone(addition, nest, place);
    }

    Context& context_;
    Pointers pointers_;
    bool is_nested_;
};

}  // namespace

void untangle(Kernel& region, bool is_nested) {
    unroll_coordinates(region.body, *region.context);
    if (!is_nested) buffer_columns(region.body, *region.context);
    Untangler untangler(region, is_nested);
    untangler.run(region.body);
    for (Kernel& function : region.functions) untangler.run(function.body);
}

}  // namespace lanefold::derive
