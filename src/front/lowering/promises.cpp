// `prange` under `parallel=True` promises that no iteration needs the elements that another writes.
//
// The promise does not cover what Numba gives each thread a copy of, or locks: an array that is
// summed with `+=`, a random generator, the output. Nor can threads change the objects that they
// share, since each has a heap of its own. A loop that does any of that gets no mark.
#include <algorithm>

#include "front/lowering/lowering.h"

namespace lanefold::front {

struct Promise {
    const Node& loop;
    Value thread;  // a variable, which nothing defines yet
    bool needs_thread = false;
};

namespace {

bool updates_an_outer_array(const Node& loop, const Frame& frame, ir::Context& context) {
    const Slots assigned = frame.locals->assigned_in(loop);
    for (size_t slot = 0; slot < assigned.size(); ++slot) {
        if (!assigned[slot] || !frame.locals->at_head(loop)[slot]) continue;
        if (std::ranges::any_of(cases_of(context, frame.slots[slot]), is_array, &Case::object))
            return true;
    }
    return false;
}

// Each thread gets one run of iterations, and the first ones get what is left over.
ir::Statement by_threads(ir::Statement loop, Value thread, Value threads) {
    ir::Context& context = thread.context();
    ir::Statement outer{ir::Kind::For, {context.i64(0), threads, context.i64(1)}, loop.results};
    outer.position = loop.position;
    outer.derived = true;
    const Value begin = loop.begin();
    const Value all = maximum(loop.end(), begin) - begin;
    const auto border = [&](Value k) {
        return begin + floordiv(all, threads) * k + minimum(k, mod(all, threads));
    };
    loop.set_begin(maximum(border(thread), begin));
    loop.set_end(minimum(border(thread + 1), loop.end()));
    ir::Block& body = outer.blocks.emplace_back(ir::Block{{thread}});
    for (size_t k = 0; k < loop.results.size(); ++k) {
        const Value carried = body.arguments.emplace_back(ir::fresh_like(loop.results[k]));
        outer.operands.push_back(std::exchange(loop.operands[3 + k], carried));
        loop.results[k] = ir::fresh_like(carried);
    }
    body.yields = loop.results;
    body.statements.push_back(std::move(loop));
    return outer;
}

}  // namespace

bool Lowering::is_promised_parallel(const Node& loop) {
    if (!frame_->has_static_types || frame_->is_library || !loop[1].is(Syntax::Call)) return false;
    const Node& callee = loop[1][0];
    const bool is_named =
        callee.is(Syntax::Name) || (callee.is(Syntax::Attribute) && callee.text == "prange");
    const Object function = is_named ? evaluate(callee) : none();
    return is_symbol(function, Symbol::Builtin) && function.as<Symbol>()->text == "numba.prange";
}

void Lowering::emit_promised_loop(const Node& node, const Sequence& items, int site) {
    if (promise_ != nullptr || !node.otherwise.empty() || !invocation_.is_in_process ||
        updates_an_outer_array(node, *frame_, emitter.context))
        return emit_loop_that_may_draw(node, items, site);

    Promise promise{node, emitter.context.variable(Scalar::I64, "thread")};
    bool is_broken = false;
    {
        const Override inside(promise_, &promise);
        const Override watched(heap.breaks_promise, &is_broken);
        emit_loop_that_may_draw(node, items, site);
    }
    std::vector<ir::Statement>& statements = emitter.builder().block().statements;
    ir::walk(statements.back().body(), [&](const ir::Statement& call) {
        is_broken |= call.is(ir::Kind::Call) && call.callee == ir::Callee::Function &&
                     heap.do_functions_keep_order();
    });
    is_broken |= ir::exits_early(statements.back());
    if (promise.needs_thread && is_broken) {
        ir::Substitution alone;
        alone.set(promise.thread, emitter.i64(0));
        alone.apply(statements.back());
    } else if (promise.needs_thread) {
        ir::Statement loop = std::move(statements.back());
        statements.pop_back();
        const Object count =
            import(frame_->function.resolver->find("<threads>").value(), "threads");
        const Value threads = maximum(index_of(call(count, Objects{})), 1);
        statements.push_back(by_threads(std::move(loop), promise.thread, threads));
    }
    statements.back().independent = !is_broken;
}

Value Lowering::thread_number() {
    if (promise_ == nullptr) {
        heap.keep_order();
        return emitter.i64(0);
    }
    promise_->needs_thread = true;
    return promise_->thread;
}

// A variable that only the loop knows is each iteration's own, even if not every path assigns it.
bool Lowering::is_private_to(const Node& loop, size_t slot) const {
    if (promise_ == nullptr || &promise_->loop != &loop || slot >= frame_->locals->size() ||
        !is_symbol(frame_->slots[slot], Symbol::Unbound))
        return false;
    bool is_known_outside = false;
    walk(*frame_->function.node, [&](const Node& node) {
        is_known_outside |= node.is(Syntax::Name) && node.text == frame_->locals->name(slot);
        return &node != &loop;
    });
    return !is_known_outside;
}

}  // namespace lanefold::front
