#include "front/lowering/liveness.h"

namespace lanefold::front {
namespace {

bool is_endless(const Node& loop) {
    return loop.is(Syntax::While) && !loop[0].is(Syntax::Name) && !loop[0].is(Syntax::String) &&
           (loop[0].text == "True" || loop[0].text == "1");
}

}  // namespace

Slots operator|(Slots a, const Slots& b) {
    for (size_t k = 0; k < a.size(); ++k) a[k] = a[k] || b[k];
    return a;
}

Liveness::Liveness(const Node& function) {
    for_each_local(function, [&](const std::string& name) { declare(name); });
    captured_ = shared_ = nonlocal_ = Slots(size());
    for (const Node* statement : function.body) {
        walk(*statement, [&](const Node& node) {
            if (node.is(Syntax::Generator)) add_reads(node, shared_);
            if (!node.is(Syntax::Function) && !node.is(Syntax::Lambda)) return true;
            add_reads(node, captured_);
            walk(node, [&](const Node& inner) {
                if (inner.is(Syntax::Nonlocal)) add_reads(inner, nonlocal_);
                return inner.kind > Syntax::Parameter;
            });
            return false;
        });
    }
    shared_ = std::move(shared_) | captured_;
    before(function.body, captured_, {&captured_, &captured_}, true);
}

void Liveness::declare(const std::string& name) {
    if (slots_.emplace(name, names_.size()).second) names_.push_back(name);
}

int Liveness::slot(const std::string& name) const {
    const auto found = slots_.find(name);
    return found == slots_.end() ? -1 : found->second;
}

Slots Liveness::assigned_in(const Node& loop) const {
    Slots assigned(size());
    const auto add = [&](const std::string& name) {
        if (slot(name) >= 0) assigned[slot(name)] = true;
    };
    if (loop.is(Syntax::For)) for_each_target(loop[0], add);
    if (loop.is(Syntax::While)) for_each_binding(loop[0], add);
    for (const Node* statement : loop.body) for_each_binding(*statement, add);
    return assigned;
}

void Liveness::add_reads(const Node& root, Slots& live) const {
    walk(root, [&](const Node& node) {
        if (node.is(Syntax::Name) && slot(node.text) >= 0) live[slot(node.text)] = true;
        if (node.is(Syntax::Generator) || node.is(Syntax::Lambda) || node.is(Syntax::Function)) {
            add_free_reads(node, live);
            return false;
        }
        if (!node.is(Syntax::Walrus)) return true;
        add_reads(node[1], live);
        return false;
    });
}

void Liveness::add_free_reads(const Node& function, Slots& live) const {
    Slots read(size());
    for (const Node* statement : function.body) add_reads(*statement, read);
    const auto hide = [&](const std::string& name) {
        if (slot(name) >= 0) read[slot(name)] = false;
    };
    for (const Node* parameter : function.children) add_reads(*parameter, live);
    for (const Node* decorator : function.otherwise) add_reads(*decorator, live);
    // A generator's first iterable belongs to the enclosing scope.
    if (function.is(Syntax::Generator)) add_reads((*function.body[0])[1], live);
    for_each_local(function, hide);
    live = std::move(live) | read;
}

void Liveness::add_target(const Node& target, Slots& live) const {
    if (target.is(Syntax::Name)) {
        if (slot(target.text) >= 0) live[slot(target.text)] = captured_[slot(target.text)];
    } else if (target.is(Syntax::Tuple) || target.is(Syntax::List) || target.is(Syntax::Starred)) {
        for (size_t k = target.children.size(); k-- > 0;) add_target(target[k], live);
    } else {
        add_reads(target, live);
    }
}

Slots Liveness::before(const Nodes& block, Slots live, Targets targets, bool record) {
    for (size_t k = block.size(); k-- > 0;) {
        live = before(*block[k], std::move(live), targets, record);
    }
    return live;
}

Slots Liveness::before(const Node& statement, Slots live, Targets targets, bool record) {
    if (record) after_[&statement] = live;
    switch (statement.kind) {
    case Syntax::Break: return *targets.on_break;
    case Syntax::Continue: return *targets.on_continue;
    case Syntax::For:
    case Syntax::While: return before_loop(statement, live, targets, record);
    case Syntax::Try:
    case Syntax::Finally: return before_attempt(statement, live, targets, record);
    case Syntax::If:
        live = before(statement.body, live, targets, record) |
               before(statement.otherwise, live, targets, record);
        add_reads(statement[0], live);
        return live;
    case Syntax::Assign:
        for (size_t k = statement.children.size(); k-- > 1;) add_target(statement[k], live);
        add_reads(statement[0], live);
        return live;
    case Syntax::Return:
    case Syntax::Raise: live = captured_; [[fallthrough]];
    default: add_reads(statement, live); return live;
    }
}

Slots Liveness::before_attempt(const Node& attempt, const Slots& after, Targets outer,
                               bool record) {
    const Slots at_jumps = *outer.on_break | *outer.on_continue | captured_;
    Slots next = before(attempt.otherwise, attempt.is(Syntax::Finally) ? after | at_jumps : after,
                        outer, record);
    Slots on_error = attempt.is(Syntax::Finally) ? next : Slots(size());
    for (const Node* handler : attempt.children) {
        on_error = std::move(on_error) | before(handler->body, after, outer, record);
        if (handler->has(0)) add_reads((*handler)[0], on_error);
    }
    if (record) heads_[&attempt] = next | on_error | at_jumps;
    return before(attempt.body, std::move(next), outer, record) | on_error;
}

// What is live at the head is what the code after the loop needs, with what one pass through the
// body reads before it assigns. Only recording takes a second pass, so the work is not exponential.
Slots Liveness::before_loop(const Node& loop, const Slots& after, Targets outer, bool record) {
    Slots head = before(loop.otherwise, after, outer, record);
    if (is_endless(loop)) head = captured_;
    Slots entry = before(loop.body, head, {&after, &head}, false);
    if (loop.is(Syntax::For)) add_target(loop[0], entry);
    if (loop.is(Syntax::While)) add_reads(loop[0], entry);
    head = std::move(head) | entry;
    if (record) {
        heads_[&loop] = head;
        before(loop.body, head, {&after, &head}, true);
    }
    if (loop.is(Syntax::For)) add_reads(loop[1], head);
    return head;
}

}  // namespace lanefold::front
