#include "derive/activity.h"

#include <algorithm>

#include "derive/derive.h"
#include "derive/rules.h"

namespace lanefold::derive {
namespace {

using namespace ir;

// An edge leads from a value or a place to one that is computed from it.
class Flow {
public:
    using Node = size_t;
    using Set = std::vector<bool>;

    Flow(const Kernel& region, Pointers& pointers) : pointers_(pointers) {
        add(region.body, region);
        for (const Kernel& function : region.functions) add(function.body, region);
        for (const Statement* call : opaque) add_opaque(*call);
    }

    // For an address or an Op::Array, that of the memory.
    Node node_of(Value value) {
        if (value.is(Op::Array)) return node_of(value[0]);
        if (value.type().is_pointer()) return place(pointers_.family_of(value), owner_of(value));
        post_order(
            value, [&](Value node) { return nodes.contains(node); },
            [&](Value node) { add_pure(node); });
        return nodes.at(value);
    }

    Set reached_from(std::vector<Node> pending, bool backwards) const {
        Set reached(users_.size());
        while (!pending.empty()) {
            const Node node = pending.back();
            pending.pop_back();
            if (reached[node]) continue;
            reached[node] = true;
            extend(pending, (backwards ? sources_ : users_)[node]);
        }
        return reached;
    }

    ValueMap<Node> nodes;
    std::map<std::pair<Pointers::Family, uint64_t>, Node> places;
    std::vector<const Statement*> accesses;
    std::vector<const Statement*> opaque;  // calls of code that is not IR
    std::vector<const Statement*> spent;   // surrogates
    std::map<const Statement*, Node> calls;
    std::vector<Node> optional;  // what only some paths use, or what may be overwritten
    std::vector<Node> radicands;

private:
    Node new_node() {
        users_.emplace_back(), sources_.emplace_back();
        return users_.size() - 1;
    }

    Node place(Pointers::Family family, uint64_t owner) {
        const auto [entry, is_new] = places.try_emplace({family, owner});
        return is_new ? entry->second = new_node() : entry->second;
    }

    void link(Node from, Node to) { users_[from].push_back(to), sources_[to].push_back(from); }

    void link(std::span<const Value> from, std::span<const Value> to) {
        for (size_t k = 0; k < to.size(); ++k) {
            if (!to[k].type().is_pointer()) link(node_of(from[k]), node_of(to[k]));
        }
    }

    void add_pure(Value node) {
        const Node own = nodes[node] = new_node();
        for (size_t k = 0; k < node.operands().size(); ++k) {
            if (!passes_through(node, k)) continue;
            link(nodes.at(node[k]), own);
            if (is_choice(node)) optional.push_back(nodes.at(node[k]));
            if (k == 0 && is_root(node)) radicands.push_back(nodes.at(node[k]));
        }
    }

    void add(const Block& body, const Kernel& region) {
        walk(body, [&](const Statement& statement) {
            for (const Block& block : statement.blocks) link(block.yields, statement.results);
            if (statement.is_loop()) add_loop(statement);
            if (statement.is(Kind::If)) note_optional(statement);
            if (statement.is_access()) {
                accesses.push_back(&statement);
                const Node memory = node_of(statement.array());
                if (statement.array().type().is_pointer()) return;
                const Node value = node_of(statement.stored());
                if (statement.is(Kind::Store)) {
                    optional.push_back(value);
                    return link(value, memory);
                }
                for (const Node source : {value, memory})
                    link(source, node_of(statement.results[0]));
            } else if (is_function_call(statement)) {
                const Block& callee = region.functions[statement.number].body;
                link(statement.operands, callee.arguments);
                link(callee.yields, statement.results);
                for (const Value result : statement.results) note_optional(result);
            } else if (is_surrogate(statement)) {
                for (const Partial& partial : partials_of(statement))
                    link(node_of(partial.operand), node_of(statement.results[0]));
                if (holds_once(statement) && statement.derived) spent.push_back(&statement);
            } else if (statement.is(Kind::Call)) {
                opaque.push_back(&statement);
            }
        });
    }

    void add_loop(const Statement& loop) {
        link(loop.initial(), loop.accumulators());
        link(loop.body().yields, loop.accumulators());
        link(loop.accumulators(), loop.results);
        for (size_t k = 0; k < loop.results.size(); ++k) {
            if (is_replaced(loop, k)) note_optional(loop.body().yields[k]);
        }
        for (const Statement& exit : loop.body().statements) {
            if (exit.is(Kind::Exit)) link(std::span(exit.operands).subspan(1), loop.results);
        }
    }

    // Whether an iteration may forget what the accumulator held.
    static bool is_replaced(const Statement& loop, size_t k) {
        const Value next = loop.body().yields[k];
        for (const Statement& inner : loop.body().statements) {
            for (size_t j = 0; inner.is_loop() && j < inner.results.size(); ++j) {
                if (inner.results[j].is(next) && inner.initial()[j].is(loop.accumulators()[k]))
                    return false;
            }
        }
        return !DependsOn(loop.accumulators()[k])(next);
    }

    void note_optional(Value value) {
        if (value.type().is_float()) optional.push_back(node_of(value));
    }

    // The front end's versions for broadcasting and overlap read the same in both arms.
    void note_optional(const Statement& branch) {
        ValueSet tested;
        collect(branch.condition(), tested);
        if (branch.rare ||
            std::ranges::any_of(tested, [](Value v) { return v.type().is_pointer(); }))
            return;
        for_each_use(branch, [&](Value use) { note_optional(use); });
    }

    // It may read and write all that its pointers lead to. Python writes only new memory.
    void add_opaque(const Statement& call) {
        const Node own = calls[&call] = new_node();
        const auto for_each_place = [&](Value pointer, const std::function<void(Node)>& visit) {
            for (const Pointers::Family family :
                 pointers_.reached_from(pointers_.family_of(pointer))) {
                place(family, 0);
                for (auto it = places.lower_bound({family, 0});
                     it != places.end() && it->first.first == family; ++it)
                    visit(it->second);
            }
        };
        for (const Value operand : call.operands) {
            if (operand.type().is_float()) link(node_of(operand), own);
        }
        for (const Value pointer : pointers_passed_to(call)) {
            for_each_place(pointer, [&](Node memory) {
                link(memory, own);
                if (call.callee != Callee::Host) link(own, memory);
            });
        }
        for (const Value result : call.results) {
            if (result.type().is_float()) link(own, node_of(result));
            if (result.type().is_pointer()) for_each_place(result, [&](Node to) { link(own, to); });
        }
    }

    Pointers& pointers_;
    std::vector<std::vector<Node>> users_;
    std::vector<std::vector<Node>> sources_;
};

Refusal for_call(const Statement& call) {
    if (call.callee == Callee::Foreign)
        return {call.position,
                "this C function has no derivative, and is given a value that needs one",
                "write the function in Python"};
    if (call.callee == Callee::Host)
        return {call.position, "a value that needs a derivative passes through Python here"};
    return {call.position, "this function has no derivative here",
            "docs/gradients.md lists the routines that have one"};
}

Refusal for_bits(Position position) {
    return {
        position, "a float that needs a derivative is used as its bits here",
        "derivatives pass through float32 and float64 alone, and through no view as another dtype"};
}

}  // namespace

Activity::Activity(const Kernel& region, Pointers& pointers, const Values& inputs,
                   const Values& outputs) {
    Flow flow(region, pointers);
    std::vector<Flow::Node> starts;
    std::vector<Flow::Node> ends;
    for (const Value input : inputs) starts.push_back(flow.node_of(input));
    for (const Value output : outputs) ends.push_back(flow.node_of(output));
    const Flow::Set varied = flow.reached_from(starts, false);
    const Flow::Set useful = flow.reached_from(ends, true);
    const auto is_between = [&](Flow::Node node) { return varied[node] && useful[node]; };

    for (const Statement* call : flow.opaque) {
        // A C function may keep what it is given, for a later call to return.
        const Flow::Node node = flow.calls.at(call);
        if (varied[node] && (useful[node] || call->callee == Callee::Foreign))
            throw for_call(*call);
    }
    for (const Statement* rule : flow.spent) {
        if (varied[flow.node_of(rule->operands[2])])
            throw Refusal{rule->position, "this function has a first derivative, but no second"};
    }
    std::map<Flow::Node, Type> elements;
    for (const Statement* access : flow.accesses) {
        const Flow::Node memory = flow.node_of(access->array());
        const Type type = access->array().type();
        if (!is_between(memory) || !type.is_float()) continue;
        if (elements.emplace(memory, type).first->second != type) throw for_bits(access->position);
        active_.insert(access->array());
    }
    const Flow::Set droppable = flow.reached_from(flow.optional, true);
    const Flow::Set under_root = flow.reached_from(flow.radicands, true);
    Value bits;
    for (const auto& [value, node] : flow.nodes) {
        if (!is_between(node)) continue;
        if (!value.type().is_float() && (!bits || value.id() < bits.id())) bits = value;
        active_.insert(value);
        if (droppable[node]) droppable_.insert(value);
        if (under_root[node]) under_root_.insert(value);
    }
    if (bits) throw for_bits(bits.position());
    for (const Statement* access : flow.accesses) {
        if (access->is(Kind::Store) && !access->array().type().is_float() &&
            is_between(flow.node_of(access->array())))
            throw for_bits(access->position);
    }

    for (const auto& [place, node] : flow.places) {
        if (is_between(node)) shadowed_.insert(place.first);
    }
    for (const Values* ends_of_flow : {&inputs, &outputs}) {
        for (const Value end : *ends_of_flow) {
            if (end.type().is_pointer()) shadowed_.insert(pointers.family_of(end));
        }
    }
    for (const Pointers::Family family : pointers.families()) {
        if (std::ranges::any_of(pointers.reached_from(family),
                                [&](Pointers::Family held) { return has_shadow(held); }))
            shadowed_.insert(family);
    }

    for (size_t known = SIZE_MAX; known != active_functions_.size();) {
        known = active_functions_.size();
        for (int number = 0; number < std::ssize(region.functions); ++number) {
            const Block& body = region.functions[number].body;
            const auto holds = [&](const auto& part) { return is_active(part); };
            if (std::ranges::any_of(body.yields, holds) ||
                std::ranges::any_of(body.statements, holds))
                active_functions_.insert(number);
        }
    }
}

bool Activity::is_active(const Statement& statement) const {
    bool found = false;
    walk_from(statement, [&](const Statement& part) {
        found |= std::ranges::any_of(part.results, [&](Value result) { return is_active(result); });
        found |= part.is(Kind::Store) && is_active(part.array());
        found |= is_function_call(part) && is_active_function(part.number);
    });
    return found;
}

}  // namespace lanefold::derive
