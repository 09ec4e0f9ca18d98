#include "front/syntax/resumable.h"

#include <algorithm>
#include <utility>

namespace lanefold::front {
namespace {

int count_yields(const Nodes& block) {
    int count = 0;
    for (const Node* statement : block) {
        walk(*statement, [&](const Node& node) {
            count += node.is(Syntax::Expression) && node[0].is(Syntax::Yield);
            return node.kind > Syntax::Parameter && !node.is(Syntax::Function);
        });
    }
    return count;
}

class Rewriter {
public:
    Rewriter(std::deque<Node>& arena, Location at) : arena_(arena), at_(at) {}

    const Node& rewrite(const Node& generator) {
        const bool is_expression = generator.is(Syntax::Generator);
        Nodes variables;
        for (const Node* parameter : is_expression ? Nodes() : generator.children)
            variables.push_back(name(parameter->text));
        if (is_expression) variables.push_back(name(std::string(first_iterable)));
        variables.push_back(name("<value>"));

        Nodes body{add({Syntax::Pass, at_, "", {}, {}, variables}),
                   branch(state_is("<", 0), {leave("False")})};
        append(body,
               block(is_expression ? Nodes{yielding(*generator.body[0], true)} : generator.body));
        append(body, end());
        const Node* parameter =
            add({Syntax::Parameter, at_, std::string(generator_parameter), {nullptr, nullptr}});
        Node function{Syntax::Function,
                      generator.at,
                      is_expression ? "<genexpr>" : generator.text,
                      {parameter},
                      body};
        function.last_line = generator.last_line;
        function.height = generator.height;
        return *add(std::move(function));
    }

private:
    // The loops of a generator expression, around a `yield` of what its fold would take in.
    const Node* yielding(const Node& header, bool is_first) {
        Node copy = header;
        if (is_first) copy.children[1] = name(std::string(first_iterable));
        const Node& inner = *header.body[0];
        copy.body = {inner.is(Syntax::Assign) ? yield(&inner[0][2]) : yielding(inner, false)};
        return add(std::move(copy));
    }

    Nodes block(const Nodes& statements) {
        Nodes done;
        Nodes waiting;  // they hold no `yield`, and are passed over on the way back to a later one
        int left = count_yields(statements);
        for (const Node* statement : statements) {
            const int count = count_yields({statement});
            if (count == 0) {
                append(waiting, without_yields(*statement));
                continue;
            }
            if (!waiting.empty())
                done.push_back(branch(state_is("==", 0), std::exchange(waiting, {})));
            at_ = statement->at;
            const Node* is_reached = state_is("<=", yields_ + count);
            Nodes own = with_yields(*statement);
            left -= count;
            append(done, left > 0 ? Nodes{branch(is_reached, own)} : own);
        }
        append(done, waiting);
        return done;
    }

    Nodes without_yields(const Node& statement) {
        if (statement.is(Syntax::Return)) {
            Nodes done = end();
            if (statement.has(0))
                done.insert(done.begin(),
                            add({Syntax::Expression, statement.at, "", statement.children}));
            return done;
        }
        if (statement.body.empty() || statement.is(Syntax::Function)) return {&statement};
        return {with_blocks(statement)};
    }

    const Node* with_blocks(Node statement) {
        statement.body = block(statement.body);
        statement.otherwise = block(statement.otherwise);
        for (const Node*& handler : statement.children) {
            if (handler && handler->is(Syntax::Handler)) handler = with_blocks(*handler);
        }
        return add(std::move(statement));
    }

    Nodes with_yields(const Node& statement) {
        if (statement.is(Syntax::Expression)) return suspend(statement[0]);
        const bool yields_in_body_alone =
            count_yields(statement.body) == count_yields({&statement});
        if (!statement.is(Syntax::If) && (!yields_in_body_alone || statement.is(Syntax::Finally)))
            return {add({Syntax::Foreign, at_,
                         "a `yield` in `finally` or before it, in `except`, or in the `else` of a "
                         "loop or `try`"})};
        Node copy = statement;
        if (statement.is(Syntax::For)) return loop_over(std::move(copy));
        if (statement.is(Syntax::If) || statement.is(Syntax::While)) {
            const Node* is_inside = statement.is(Syntax::If)
                                        ? state_is("<=", yields_ + count_yields(statement.body))
                                        : add({Syntax::Constant, at_, "True"});
            copy.children = {add(
                {Syntax::Conditional, at_, "", {state_is("==", 0), copy.children[0], is_inside}})};
            copy.text = "";
        }
        return {with_blocks(std::move(copy))};
    }

    Nodes loop_over(Node loop) {
        const std::string number = std::to_string(++loops_);
        const Node* source = name("<source" + number + ">");
        const Node* place = name("<place" + number + ">");
        const Node* start = branch(
            state_is("==", 0),
            {assign(source, call("source_of", {loop.children[1]})), assign(place, constant(0))});
        loop.body.insert(loop.body.begin(),
                         {assign(loop.children[0], call("item_of_source", {source, place})),
                          assign(place, call("place_after", {place}))});
        loop.kind = Syntax::While;
        loop.children = {call("source_goes_on", {source, place})};
        return {start, with_yields(loop)[0]};
    }

    Nodes suspend(const Node& expression) {
        if (expression.text == "from") {
            const Node* item = name("<item" + std::to_string(loops_) + ">");
            return loop_over({Syntax::For, at_, "", {item, expression.children[0]}, {yield(item)}});
        }
        const int number = ++yields_;
        const Node* value =
            expression.has(0) ? expression.children[0] : add({Syntax::Constant, at_, "None"});
        return {branch(state_is("==", number), {set_state(0)},
                       {assign(name("<value>"), value), set_state(number), leave("True")})};
    }

    Nodes end() { return {set_state(-1), leave("False")}; }

    static void append(Nodes& to, const Nodes& more) {
        to.insert(to.end(), more.begin(), more.end());
    }
    const Node* add(Node node) { return &arena_.emplace_back(std::move(node)); }
    const Node* name(std::string text) { return add({Syntax::Name, at_, std::move(text)}); }
    const Node* constant(int value) {
        const Node* digits = add({Syntax::Number, at_, std::to_string(std::abs(value))});
        return value < 0 ? add({Syntax::Unary, at_, "-", {digits}}) : digits;
    }
    const Node* call(const std::string& function, Nodes arguments) {
        arguments.insert(arguments.begin(), add({Syntax::Builtin, at_, ".iterators." + function}));
        return add({Syntax::Call, at_, "", std::move(arguments)});
    }
    const Node* assign(const Node* target, const Node* value) {
        return add({Syntax::Assign, at_, "", {value, target}});
    }
    const Node* set_state(int value) { return assign(name("<at>"), constant(value)); }
    const Node* state_is(const char* symbol, int value) {
        return add({Syntax::Comparison,
                    at_,
                    "",
                    {name("<at>"), add({Syntax::Link, at_, symbol, {constant(value)}})}});
    }
    const Node* branch(const Node* condition, Nodes body, Nodes otherwise = {}) {
        return add({Syntax::If, at_, "", {condition}, std::move(body), std::move(otherwise)});
    }
    const Node* leave(const char* result) {
        return add({Syntax::Return, at_, "", {add({Syntax::Constant, at_, result})}});
    }
    const Node* yield(const Node* value) {
        return add({Syntax::Expression, at_, "", {add({Syntax::Yield, at_, "", {value}})}});
    }

    std::deque<Node>& arena_;
    Location at_;
    int yields_ = 0;
    int loops_ = 0;
};

}  // namespace

const Node& resumable(const Node& generator, std::deque<Node>& arena) {
    return Rewriter(arena, generator.at).rewrite(generator);
}

}  // namespace lanefold::front
