// A loop that draws a fixed number of floats of one kind in each iteration has them drawn ahead, a
// strip at a time. Its iterations then no longer wait for each other, and the generator may jump.
//
//     for i in range(n):                 for start in range(0, n, STRIP):
//         use(draw(), draw())     ->         end = min(start + STRIP, n)
//                                            fill(ready[:end - start])
//                                            for i in range(start, end):
//                                                use(ready[i - start, 0], ready[i - start, 1])
//
// The first attempt takes each loop to be such a one. If it is not, the plan says so to the next.
#include <algorithm>

#include "front/lowering/lowering.h"

namespace lanefold::front {

struct Draws {
    size_t depth;         // of the regions around the loop
    uint32_t first_node;  // any value with a lower id exists before the loop
    bool may_go_ahead;
    Draws* outer;

    int pass = 0;  // when the body that has these opened
    Object source;
    std::string fill;  // its method that draws them
    Values numbers;    // variables, which nothing defines yet
    bool is_spoilt = false;
};

namespace {

// Enough to repay threads, and few enough to stay in the cache.
constexpr int64_t draws_in_a_strip = 1 << 16;
constexpr int64_t draws_in_a_gpus_strip = 1 << 22;
constexpr int64_t fewest_iterations = 16;

Value state_of(const Object& source) {
    const Tuple& record = *source.as<Tuple>();
    const auto& names = record.fields.names;
    return record.items[std::ranges::find(names, "bits") - names.begin()].as<Number>()->value;
}

// A call may draw too. After an error that is not the kernel's own, the generator's state is
// unspecified, as that of arrays is.
bool may_upset_the_stream(const ir::Statement& loop) {
    return ir::exits_early(loop) || ir::contains(loop.body(), ir::Kind::Call);
}

}  // namespace

void Lowering::draw_in_turn() {
    heap.keep_order();
    for (Draws* loop = draws_; loop != nullptr; loop = loop->outer) loop->is_spoilt = true;
}

Object Lowering::drawn_ahead(const Object& source, const std::string& fill) {
    Draws* loop = draws_;
    const Value state = state_of(source);
    const bool is_due = loop && loop->may_go_ahead && emitter.regions.size() == loop->depth + 1 &&
                        !emitter.gate && (state.id() < loop->first_node || lane_of(state) >= 0);
    if (!is_due) {
        draw_in_turn();
        return none();
    }
    if (std::exchange(loop->pass, emitter.regions.back()->opened) != loop->pass)
        loop->numbers.clear();
    loop->is_spoilt |= loop->source && (!state_of(loop->source).is(state) || loop->fill != fill);
    loop->fill = fill;
    loop->source = source;
    return python(loop->numbers.emplace_back(emitter.context.variable(Scalar::F64)));
}

void Lowering::emit_loop_that_may_draw(const Node& node, const Sequence& items, int site) {
    Draws draws{.depth = emitter.regions.size(),
                .first_node = static_cast<uint32_t>(emitter.context.node_count()),
                .may_go_ahead = !plan_.drawing_in_turn.contains(site) && open_attempts_ == 0 &&
                                !heap.is_in_function && node.otherwise.empty() &&
                                items.count().as_integer().value_or(INT64_MAX) >= fewest_iterations,
                .outer = draws_};
    {
        const Override inside(draws_, &draws);
        emit_loop(node, &items);
    }
    if (draws.numbers.empty()) return;
    draw_in_turn();
    if (draws.is_spoilt || may_upset_the_stream(emitter.builder().last())) {
        plan_.has_changed |= plan_.drawing_in_turn.insert(site).second;
    } else {
        draw_by_strips(draws);
    }
}

// The loop is the last statement.
void Lowering::draw_by_strips(const Draws& draws) {
    std::vector<ir::Statement>& statements = emitter.builder().block().statements;
    ir::Statement loop = std::move(statements.back());
    statements.pop_back();
    const int64_t each = std::ssize(draws.numbers);
    const int64_t at_once = invocation_.is_on_gpu ? draws_in_a_gpus_strip : draws_in_a_strip;
    const int64_t strip = std::max(at_once / each, fewest_iterations);
    Value memory;
    emitter.at_depth(1,
                     [&] { memory = emitter.builder().allocate(emitter.i64(8 * each * strip)); });

    Region body = emitter.open(Region::Loop);
    const Value number = body.block.arguments.emplace_back(emitter.context.variable(Scalar::I64));
    const Value all = maximum(loop.end() - loop.begin(), emitter.i64(0));
    const Value start = loop.begin() + number * strip;
    const Value count = minimum(loop.end() - start, emitter.i64(strip));
    const Value ready = row_major_array(Scalar::F64, memory, Values{count * each});
    std::vector<ir::Statement> rest = std::exchange(loop.body().statements, {});
    ir::Builder build(emitter.context, loop.body());
    for (int64_t k = 0; k < each; ++k) {
        build.load(ready, {(loop.index() - start) * each + k});
        build.last().results[0] = draws.numbers[k];
    }
    std::ranges::move(rest, std::back_inserter(loop.body().statements));

    ir::Statement strips{
        ir::Kind::For,
        {emitter.i64(0), floordiv(all + (strip - 1), emitter.i64(strip)), emitter.i64(1)},
        loop.results};
    strips.derived = true;
    loop.set_begin(start);
    loop.set_end(start + count);
    for (size_t k = 0; k < loop.results.size(); ++k) {
        const Value carried = body.block.arguments.emplace_back(ir::fresh_like(loop.results[k]));
        strips.operands.push_back(std::exchange(loop.operands[3 + k], carried));
        loop.results[k] = ir::fresh_like(carried);
    }
    body.block.yields = loop.results;
    emitter.within(body, [&] {
        const Override<Draws*> outside(draws_, nullptr);
        const Override site(emitter.site, {plan_.number(emitter.site), nullptr});
        call(method(draws.source, draws.fill), Objects{view_of_memory(ready, {}, "", c_order(1))});
        body.block.statements.push_back(std::move(loop));
    });
    strips.blocks.push_back(std::move(body.block));
    emitter.builder().append(std::move(strips));
}

}  // namespace lanefold::front
