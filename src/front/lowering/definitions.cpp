#include "front/lowering/definitions.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace lanefold::front {
namespace {

using Reaching = std::set<size_t>;  // assignments of any variable, by their numbers

class Flow {
public:
    explicit Flow(const Node& function) {
        do {
            has_grown_ = false;
            now_.clear();
            for (const Node* parameter : function.children) assign(*parameter);
            follow(function.body);
        } while (has_grown_);
    }

    Definitions definitions() const {
        Definitions found;
        for (const auto& [read, reaching] : reads_) {
            const auto count = std::ranges::count(targets_, read->text, &Node::text);
            if (left_whole_.contains(read->text) || std::ssize(reaching) == count) continue;
            std::string& field = found.read_from[read] = read->text;
            for (const size_t number : reaching) field += fmt::format("@{}", number);
            for (const size_t number : reaching) found.written_to[targets_[number]].insert(field);
        }
        return found;
    }

private:
    struct Jumps {
        Reaching to_head;
        Reaching to_end;
    };

    void add(Reaching& to, const Reaching& more) {
        for (const size_t number : more) has_grown_ |= to.insert(number).second;
    }

    void leave_whole(const Node& binder) {
        for_each_binding(binder, [&](const std::string& name) { left_whole_.insert(name); });
    }

    // A function that is made here may run at any time, and so reads the variable's own field.
    void read(const Node& expression) {
        walk(expression, [&](const Node& node) {
            if (node.is(Syntax::Walrus)) leave_whole(node);
            if (node.is(Syntax::Name)) {
                for (const size_t number : now_) {
                    if (targets_[number]->text == node.text) reads_[&node].insert(number);
                }
            }
            return !node.is(Syntax::Lambda) && !(node.is(Syntax::Generator) && node.text == "(");
        });
    }

    void assign(const Node& target) {
        if (target.is(Syntax::Tuple) || target.is(Syntax::List) || target.is(Syntax::Starred)) {
            for (const Node* part : target.children) assign(*part);
            return;
        }
        if (!target.is(Syntax::Name) && !target.is(Syntax::Parameter)) return read(target);
        const size_t own = std::ranges::find(targets_, &target) - targets_.begin();
        if (own == targets_.size()) targets_.push_back(&target);
        std::erase_if(now_, [&](size_t other) { return targets_[other]->text == target.text; });
        now_.insert(own);
    }

    void follow(const Nodes& block) {
        for (const Node* statement : block) follow(*statement);
    }

    void follow_loop(const Node& loop) {
        Jumps& own = jumps_[&loop];
        if (loop.is(Syntax::For)) read(loop[1]);
        add(own.to_head, now_);
        now_ = own.to_head;
        loop.is(Syntax::For) ? assign(loop[0]) : read(loop[0]);
        Jumps* outer = std::exchange(innermost_, &own);
        follow(loop.body);
        innermost_ = outer;
        add(own.to_head, now_);
        const bool is_endless = loop.is(Syntax::While) && loop[0].text == "True";
        now_ = is_endless ? Reaching() : own.to_head;
        follow(loop.otherwise);
        now_.insert(own.to_end.begin(), own.to_end.end());
    }

    void follow(const Node& statement) {
        switch (statement.kind) {
        case Syntax::For:
        case Syntax::While: return follow_loop(statement);
        case Syntax::If: {
            read(statement[0]);
            Reaching other = now_;
            follow(statement.body);
            std::swap(now_, other);
            follow(statement.otherwise);
            return now_.merge(other);
        }
        case Syntax::Assign:
            read(statement[0]);
            for (size_t k = 1; k < statement.children.size(); ++k) assign(statement[k]);
            return;
        case Syntax::Update: read(statement); return assign(statement[0]);
        case Syntax::Break:
        case Syntax::Continue:
            if (innermost_ == nullptr) return;
            add(statement.is(Syntax::Break) ? innermost_->to_end : innermost_->to_head, now_);
            return now_.clear();
        case Syntax::Return:
        case Syntax::Raise: read(statement); return now_.clear();
        case Syntax::Expression:
        case Syntax::Assert: return read(statement);
        case Syntax::Function:
            walk(statement, [&](const Node& inner) {
                for (size_t k = 0; inner.is(Syntax::Nonlocal) && k < inner.children.size(); ++k)
                    for_each_target(inner[k], [&](const auto& name) { left_whole_.insert(name); });
                return true;
            });
            return leave_whole(statement);
        default:  // such as `try`, which may be left anywhere
            leave_whole(statement);
            if (innermost_ != nullptr && !statement.body.empty())
                add(innermost_->to_head, now_), add(innermost_->to_end, now_);
            read(statement);
        }
    }

    Nodes targets_;
    Reaching now_;
    std::map<const Node*, Reaching> reads_;
    std::map<const Node*, Jumps> jumps_;
    Jumps* innermost_ = nullptr;
    std::set<std::string> left_whole_;
    bool has_grown_ = false;
};

}  // namespace

Definitions definitions_in(const Node& function) { return Flow(function).definitions(); }

}  // namespace lanefold::front
