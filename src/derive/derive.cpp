// Each request becomes a kernel of its own, the region, whose parameters are all that it uses from
// outside. That is differentiated, and put back in the request's place. Inner requests come first,
// so that a derivative of a derivative sees only plain IR.
#include "derive/derive.h"

#include <algorithm>
#include <utility>

#include "derive/additions.h"
#include "derive/loops.h"
#include "derive/reverse.h"
#include "simplify/passes.h"

namespace lanefold::derive {
namespace {

using namespace ir;

void for_each_body(Kernel& kernel, const std::function<void(Block&)>& visit) {
    visit(kernel.body);
    for (Kernel& function : kernel.functions) visit(function.body);
}

void for_each_call(Block& block, const std::function<void(Statement&)>& visit) {
    walk(block, [&](Statement& statement) {
        if (is_function_call(statement)) visit(statement);
    });
}

// Keeps the functions that the body reaches, which `fetch` gives by their old numbers.
std::vector<Kernel> functions_of(Block& body, const std::function<Kernel(int)>& fetch) {
    std::vector<int> numbers;
    const auto renumber = [&](Statement& call) {
        const auto place = std::ranges::find(numbers, call.number) - numbers.begin();
        if (place == std::ssize(numbers)) numbers.push_back(call.number);
        call.number = static_cast<int>(place);
    };
    for_each_call(body, renumber);
    std::vector<Kernel> functions;
    while (functions.size() < numbers.size())
        for_each_call(functions.emplace_back(fetch(numbers[functions.size()])).body, renumber);
    return functions;
}

// The default settings allow only rewrites that change no value.
void simplify_all(Kernel& region) {
    simplify::simplify(region, {});
    for (Kernel& function : region.functions) simplify::simplify(function, {});
}

void remove_surrogates(Block& body) {
    Substitution values;
    walk(body, [&](const Statement& statement) {
        if (is_surrogate(statement))
            values.set(statement.results[0], values(statement.operands[1]));
    });
    erase_statements(body, is_surrogate);
    values.apply(body);
}

void refuse_stored_pointers(const Block& body) {
    walk(body, [](const Statement& store) {
        if (store.is(Kind::Store) && store.array().type().is_pointer())
            throw Refusal{
                store.position,
                "on this target the reverse sweep cannot keep arrays that are passed between "
                "iterations, or whose sizes vary",
                "update an array in place, as in `u[:] = ...`, or use the target \"cpu\""};
    });
}

class Expansion {
public:
    Expansion(Kernel& kernel, Memory memory)
        : kernel_(kernel), context_(*kernel.context), memory_(memory) {}

    void run() {
        expand(kernel_.body, false);
        kernel_.functions =
            functions_of(kernel_.body, [&](int number) { return expanded(number); });
        for_each_body(kernel_, remove_surrogates);
    }

private:
    void expand(Block& block, bool is_nested) {
        Substitution results;
        for (Statement& statement : std::exchange(block.statements, {})) {
            results.apply(statement);
            if (statement.is(Kind::Allocate)) sizes_[statement.results[0]] = statement.operands[0];
            for (Block& inner : statement.blocks) expand(inner, is_nested || is_request(statement));
            if (!is_request(statement)) {
                block.statements.push_back(std::move(statement));
                continue;
            }
            const Values variables = statement.results;
            const Position position = statement.position;
            Builder build(context_, block);
            results.set(variables,
                        answer(request_in(std::move(statement)), position, is_nested, build));
        }
        block.yields = results(block.yields);
    }

    // A copy with its own variables, and no request.
    Kernel expanded(int number) {
        if (!open_.insert(number).second)
            throw Refusal{context_.position, "a function cannot take its own derivative"};
        Block body = std::move(kernel_.functions[number].body);
        expand(body, true);
        open_.erase(number);
        Substitution names;
        Kernel copy{kernel_.context, kernel_.functions[number].name, clone(body, names)};
        kernel_.functions[number].body = std::move(body);
        return copy;
    }

    Kernel region_of(Request& request) {
        Kernel region{kernel_.context, kernel_.name, std::move(request.body)};
        if (request.mode == Mode::ReverseAgain) {
            const ValueSet used = nodes_used_in(region.body);
            erase_statements(region.body, [&](const Statement& call) {
                return call.is(Kind::Call) && call.callee == Callee::Host &&
                       !used.contains(call.results[0]);
            });
        }
        region.body.arguments = request.variables;
        extend(region.body.arguments, free_variables(region.body));
        region.functions = functions_of(region.body, [&](int number) { return expanded(number); });
        simplify_all(region);
        return region;
    }

    static Values outputs_of(const Kernel& region, const Request& request) {
        return {region.body.yields.begin(),
                region.body.yields.begin() + ptrdiff_t(request.output_count)};
    }

    void prepare_for_reversal(Kernel& region, const Request& request) const {
        const auto with_analyses = [&](const auto& step) {
            Overwrites overwrites(region);
            return step(region,
                        Activity(region, overwrites.pointers, request.variables,
                                 outputs_of(region, request)),
                        overwrites);
        };
        if (with_analyses(straighten_loops)) simplify_all(region);
        if (unrotate_loops(region)) simplify_all(region);
        if (memory_ != Memory::Heap && settle_arrays(region)) simplify_all(region);
        with_analyses(straighten_loops);  // simplifying may have parted an exit from its yields
        with_analyses(copy_reused_operands);
    }

    // Appends the code, and gives the request's results.
    Values answer(Request request, Position position, bool is_nested, Builder& build) {
        context_.position = position;
        Kernel region = region_of(request);
        const bool is_forward = request.mode == Mode::Forward;
        if (!is_forward) prepare_for_reversal(region, request);
        context_.position = position;

        const Values outputs = outputs_of(region, request);
        Pointers pointers(region.body, &region.functions);
        const Activity activity(region, pointers, request.variables, outputs);
        Edges edges(request, region, sizes_);
        Tangents tangents(activity, pointers, is_forward, is_nested);
        const Values entered = edges.enter(build);
        Block shadows;
        Builder ahead(context_, shadows);
        edges.make_shadows(ahead, region, activity, pointers, tangents, memory_);
        for (size_t k = 0; k < request.tangents.size(); ++k) {
            const Value tangent = request.tangents[k];
            const Value variable = request.variables[k];
            if (!tangent.is(Op::Array)) tangents.set(variable, tangent);
            if (tangent.is(Op::Array))
                copy_elements(ahead, tangent, dense_like(request.inputs[k], tangents.of(variable)));
        }
        for_each_body(region, [&](Block& body) {
            walk(body, [&](Statement& call) {
                if (is_surrogate(call)) call.derived |= activity.is_active(call.results[0]);
            });
        });
        tangents.add_to(region);

        Values derivatives = is_forward ? outputs : request.variables;
        if (!is_forward)
            derivatives = add_reverse_sweep(region, derivatives, activity, tangents, edges,
                                            {is_nested, memory_});
        for (size_t k = 0; k < derivatives.size(); ++k) {
            const Value of = is_forward ? outputs[k] : request.variables[k];
            if (is_forward || of.type().is_pointer()) derivatives[k] = tangents.of(of);
        }
        std::ranges::copy(derivatives,
                          region.body.yields.begin() + ptrdiff_t(request.output_count));
        extend(shadows.statements, region.body.statements);
        region.body.statements = std::move(shadows.statements);
        finish(region, is_nested);

        context_.position = position;
        Substitution names;
        names.set(request.variables, entered);
        const Values results = put_back(std::move(region), names, build.block());
        edges.leave(build, entered);
        return results;
    }

    void finish(Kernel& region, bool is_nested) const {
        for_each_body(region, [&](Block& body) {
            if (!is_nested) remove_surrogates(body);
            tidy(body, region.context);
        });
        untangle(region, is_nested);
        for_each_body(region, [&](Block& body) {
            prune(body, region.context);
            skip_zeroing(body);
            lower_additions(body, context_);
        });
        if (memory_ != Memory::Heap) refuse_stored_pointers(region.body);
    }

    Values put_back(Kernel region, Substitution& names, Block& block) {
        const int first = static_cast<int>(kernel_.functions.size());
        for_each_body(region, [&](Block& body) {
            for_each_call(body, [&](Statement& call) { call.number += first; });
        });
        extend(kernel_.functions, region.functions);
        extend(kernel_.remarks, region.remarks);
        names.apply(region.body);
        extend(block.statements, region.body.statements);
        return region.body.yields;
    }

    Kernel& kernel_;
    Context& context_;
    Memory memory_;
    ValueMap<Value> sizes_;
    std::set<int> open_;  // the functions that are being expanded
};

}  // namespace

void differentiate(Kernel& kernel, Memory memory) { Expansion(kernel, memory).run(); }

}  // namespace lanefold::derive
