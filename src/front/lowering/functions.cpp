// Calls of functions that are written in Python.
//
// A call is inlined, since fusion and scheduling need to see through it. A function that calls
// itself on data, or whose copies have grown large, is outlined: it becomes a function of the IR
// for each set of argument types.
#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "front/lowering/builtins.h"
#include "front/lowering/lowering.h"
#include "ir/effects.h"

namespace lanefold::front {
namespace {

constexpr size_t max_versions_of_a_function = 32;
constexpr int deepest_recursion_on_constants = 32;
// A function is outlined once it has had so many calls, of so many expressions each and in all.
constexpr int fewest_calls_outlined = 16;
constexpr int64_t fewest_expressions_outlined = 200;
constexpr int64_t most_expressions_inlined = 8000;
// One whose every call takes many steps is outlined sooner: at its next site, or even at its only
// one, where the passes over the loops around it would use up all the steps.
constexpr int64_t fewest_steps_of_a_large_call = 4000;
constexpr int64_t most_steps_before_a_new_site = 30'000;
constexpr int64_t most_steps_of_a_recursion = 8000;  // on constants
constexpr int64_t most_steps_inlined = max_lowering_steps / 4;

constexpr size_t most_own_copies = 2;
constexpr size_t most_own_copies_in_loops = 8;

bool are_alike(const Arguments& a, const Arguments& b) {
    const auto kind_of = [](const Object& object) {
        const Object first = object.as<Either>() ? object.as<Either>()->cases[0].object : object;
        return first.as<Array>() || is_sequence(first) ? describe(first) : "";
    };
    return std::ranges::equal(a.positional, b.positional, {}, kind_of, kind_of);
}

Values with_fillers(ir::Context& context, Values values, const Leaves& leaves) {
    values.resize(leaves.size());
    for (size_t k = 0; k < leaves.size(); ++k) {
        if (!values[k]) values[k] = context.literal(leaves[k].scalar, 0);
    }
    return values;
}

Values variables_for(ir::Context& context, const Leaves& leaves) {
    Values variables;
    for (const Leaf& leaf : leaves)
        variables.push_back(context.variable(leaf.scalar, "", promise_of(leaf)));
    return variables;
}

void for_each_call(ir::Block& block, const std::function<void(ir::Statement&)>& visit) {
    ir::walk(block, [&](ir::Statement& call) {
        if (call.is(ir::Kind::Call) && call.callee == ir::Callee::Function) visit(call);
    });
}

}  // namespace

Object Lowering::call_function(const Function& function, const Arguments& arguments, bool unrolls) {
    if (function.node->yields) return start_generator(function, arguments);
    if (is_library(*function.module) || function.node->is(Syntax::Generator))
        return inline_function(function, arguments, unrolls);
    if (plan_.outlined.contains(function.node)) {
        ++outlined_calls_;
        return call_outlined(function, arguments);
    }

    watch_inlining(function, arguments);
    Override callers(activations_, activations_);
    const int64_t before = size_so_far();
    const int64_t steps_before = steps_so_far();
    activations_.push_back({function.node, emitter.regions.size(), &arguments, steps_before});
    Object result = inline_function(function, arguments, unrolls);
    Inlining& so_far = inlinings_[function.node];
    ++so_far.calls;
    so_far.expressions += size_so_far() - before;
    so_far.steps += steps_so_far() - steps_before;
    so_far.sites.insert(plan_.number(emitter.site));
    return result;
}

// Nothing sees through an outlined call, so copies of its callers gain little. It counts as large.
int64_t Lowering::size_so_far() const {
    return user_expressions_ + outlined_calls_ * fewest_expressions_outlined;
}

Object Lowering::call_sharing(const Function& function, const Arguments& arguments) {
    const auto* first = arguments.positional.at(0).as<Reference>();
    std::set<int>& sites = own_copies_[{function.node, first ? &first->shape->root() : nullptr}];
    const int site = plan_.number(emitter.site);
    const bool is_in_a_loop = std::ranges::count(emitter.regions, Region::Loop, &Region::kind) > 0;
    // A function's version does not know of a promise or a derivative.
    const bool may_share = plan_.may_outline && promise_ == nullptr && open_derivatives == 0;
    if (may_share && !sites.contains(site) &&
        sites.size() >= (is_in_a_loop ? most_own_copies_in_loops : most_own_copies))
        return call_outlined(function, arguments);
    sites.insert(site);
    return inline_function(function, arguments, false);
}

void Lowering::watch_inlining(const Function& function, const Arguments& arguments) {
    if (!plan_.may_outline) return;
    const auto& [calls, expressions, steps, sites] = inlinings_[function.node];
    bool outlines = calls >= fewest_calls_outlined && expressions > most_expressions_inlined &&
                    expressions > calls * fewest_expressions_outlined;
    const bool is_new_site = !sites.contains(plan_.number(emitter.site));
    outlines |= steps > calls * fewest_steps_of_a_large_call &&
                (is_new_site ? steps > most_steps_before_a_new_site
                             : calls > 1 && steps > most_steps_inlined);
    int depth = 0;
    for (const Activation& earlier : activations_) {
        if (earlier.function != function.node) continue;
        // Under a test at run time, only a change of type could end it while compiling.
        outlines |=
            earlier.regions < emitter.regions.size() && are_alike(*earlier.arguments, arguments);
        outlines |=
            ++depth == deepest_recursion_on_constants || expressions > most_expressions_inlined;
        outlines |= steps_so_far() - earlier.steps_before > most_steps_of_a_recursion;
    }
    if (!outlines) return;
    plan_.outlined.insert(function.node);
    throw Restart();
}

Object Lowering::inline_function(const Function& function, const Arguments& arguments,
                                 bool unrolls) {
    Frame& frame = push_frame(function);
    frame.unrolls = unrolls;
    if (calls_.size() >= max_call_depth) {
        emitter.unsettled_loops = 0;
        const bool recurses = std::count(calls_.begin(), calls_.end(), calls_.back()) > 1;
        emitter.fail(fmt::format("calls nest more than {} deep", max_call_depth),
                     recurses
                         ? "on this target every call is inlined, so write the recursion as a loop"
                         : "");
    }
    bind_parameters(frame, arguments);
    make_cells(frame);

    Override callers(calls_, calls_);
    calls_.push_back(function.node);
    const Override inside(frame_, &frame);
    frame.is_running = false;
    const Override running(frame.is_running, true);
    execute(function.node->body);
    unless_stopped(frame.locals->captured(), [&] {
        frame[Control::Result] = none();
        jump({Control::Stopped}, frame.locals->captured());
    });
    if (frame[Control::Result]) return std::exchange(frame[Control::Result], {});
    // After a `try`, only the run shows that no path has returned.
    emitter.check(emitter.context.boolean(false), "SystemError",
                  "a path that always raises has ended");
    throw Unreachable();
}

Object Lowering::call_outlined(const Function& function, const Arguments& arguments) {
    Function callee = function;
    callee.self = {};
    Tuple keywords;
    for (const auto& [name, value] : arguments.keywords) {
        keywords.fields.names.push_back(name);
        keywords.items.push_back(value);
    }
    // The library differs under a derivative and for static types, so each has its own version.
    Tuple setting{Objects(open_derivatives, none())};
    if (is_library(*function.module) && frame_->serves_static_types)
        setting.items.push_back(text("static"));
    const Object given = storable(Tuple{{callee, Tuple{arguments.positional}, keywords,
                                         arguments.spread ? arguments.spread : none(), setting}},
                                  Texts::Constant);
    const Type type = stored_type(given);
    const bool is_attempted = open_attempts_ > 0;

    // The objects that a recursion makes would otherwise give it versions without end.
    const bool recurses = std::ranges::any_of(open_functions_, [&](size_t open) {
        return plan_.versions[open].function == function.node;
    });
    std::vector<size_t> candidates(open_functions_.rbegin(), open_functions_.rend());
    for (size_t number = 0; number < plan_.versions.size(); ++number) candidates.push_back(number);
    const auto found = std::ranges::find_if(candidates, [&](size_t number) {
        const Plan::Version& version = plan_.versions[number];
        return version.function == function.node && version.hands_errors_back == is_attempted &&
               version.signature->field("arguments").type.matches(type, !recurses);
    });
    const size_t number = found == candidates.end() ? plan_.versions.size() : *found;
    if (found == candidates.end()) {
        if (std::ranges::count_if(open_functions_, [&](size_t open) {
                return plan_.versions[open].function == function.node;
            }) >= int{max_versions_of_a_function})
            emitter.fail(fmt::format("`{}` calls itself with ever new types", function.node->text),
                         "pass a list for a tuple that grows");
        plan_.versions.push_back({function.node, &invocation_.shapes->make("Call"), is_attempted});
        plan_.versions.back().signature->field("result");
    }
    Shape& signature = *plan_.versions[number].signature;
    signature.include("arguments", type);
    if (!functions_.contains(number)) lower_function(number);
    if (!emitter.pending_error) emitter.pending_error = functions_.at(number).second;

    const Shape::Layout layout = signature.layout();
    ir::Statement call{
        ir::Kind::Call,
        with_fillers(emitter.context, to_leaves(emitter, signature.field("arguments").type, given),
                     layout.leaves.at("arguments")),
        variables_for(emitter.context, layout.leaves.at("result"))};
    call.number = static_cast<int>(number);
    if (is_attempted) call.results.push_back(emitter.context.variable(Scalar::Pointer));
    Values results = emitter.builder().append(std::move(call)).results;
    arrays.note_write_to_any();
    heap.note_call();
    if (is_attempted) {
        raise_what_was_handed_back(results.back(), plan_.versions[number].raisers);
        results.pop_back();
    }
    return from_leaves(emitter, signature.field("result").type, results);
}

void Lowering::raise_what_was_handed_back(Value record, const std::vector<Raiser>& raisers) {
    if (raisers.empty()) return;
    Caught caught{.record = record};
    for (const Raiser& raiser : raisers)
        caught.raisers.emplace(caught.raisers.size() + 1, raiser.check(emitter.context));
    Region failed = emitter.open(Region::Arm);
    Region passed = emitter.open(Region::Arm);
    emitter.within(failed, [&] { raise_again(caught); });
    emitter.close(ir::Kind::If, {ne(cast(Scalar::I64, record), 0)}, {&failed, &passed});
}

void Lowering::hand_errors_back(ir::Block& body, std::vector<Raiser>& raisers) {
    ir::Block outer{std::exchange(body.arguments, {})};
    const ir::Builder build(emitter.context, outer);
    const Value record = catch_errors(build, body, [&](const ir::Statement& check) {
        if (ir::is_a_limit_of_kernels(check)) return 0;
        const Raiser raiser(check);
        const auto place = std::ranges::find(raisers, raiser) - raisers.begin();
        if (place == std::ssize(raisers)) {
            raisers.push_back(raiser);
            plan_.has_changed = true;  // the function may have called itself
        }
        return static_cast<int>(place) + 1;
    });
    std::ranges::move(body.statements, std::back_inserter(outer.statements));
    outer.yields = body.yields;
    outer.yields.push_back(record_if_failed(build, record));
    body = std::move(outer);
}

void Lowering::lower_function(size_t number) {
    Shape& signature = *plan_.versions[number].signature;
    auto& [function, error] = functions_[number];
    function = {lowered_.kernel.context, plan_.versions[number].function->text};

    const Override no_regions(emitter.regions, {});
    const Override<Value> ungated(emitter.gate, {});
    const Override unsettled(emitter.unsettled_loops, 1);
    const Override<std::exception_ptr> own_error(emitter.pending_error, nullptr);
    const Override site(emitter.site, {-1 - static_cast<int>(number)});
    const Override in_function(heap.is_in_function, true);
    const Override<Heap::Watch*> unwatched(heap.watch, nullptr);
    const Override callers(calls_, {nullptr});
    const Override no_activations(activations_, {});
    const Override attempts(open_attempts_, plan_.versions[number].hands_errors_back);
    const Override<Draws*> no_draws(draws_, nullptr);
    const Override<Promise*> no_promise(promise_, nullptr);
    const Override<bool*> unpromised(heap.breaks_promise, nullptr);
    Override open(open_functions_, open_functions_);
    open_functions_.push_back(number);

    Region body = emitter.open(Region::Arm);
    body.block.arguments =
        variables_for(emitter.context, signature.layout().leaves.at("arguments"));
    Values yields;
    emitter.try_within(body, [&] {
        if (open_attempts_ > 0 && plan_.catches_recursion) call_library("check_stack", {});
        const Objects parts =
            from_leaves(emitter, signature.field("arguments").type, body.block.arguments)
                .as<Tuple>()
                ->items;
        Arguments arguments{
            parts[1].as<Tuple>()->items, {}, is_none(parts[3]) ? Object() : parts[3]};
        const Tuple& keywords = *parts[2].as<Tuple>();
        for (size_t k = 0; k < keywords.items.size(); ++k)
            arguments.keywords.emplace_back(keywords.fields.names[k], keywords.items[k]);
        const Function callee =
            parts[0].as<Function>() ? *parts[0].as<Function>() : opened(*parts[0].as<Tuple>());
        const Object result = storable(inline_function(callee, arguments, false), Texts::Constant);
        signature.include("result", stored_type(result));
        yields = to_leaves(emitter, signature.field("result").type, result);
    });
    body.block.yields =
        with_fillers(emitter.context, yields, signature.layout().leaves.at("result"));
    if (Plan::Version& version = plan_.versions[number]; version.hands_errors_back)
        hand_errors_back(body.block, version.raisers);
    function.body = std::move(body.block);
    error = emitter.pending_error;
}

// Keeps those that are called, and passes them the kernel's parameters that any of them uses.
void Lowering::finish_functions() {
    ir::Kernel& kernel = lowered_.kernel;
    if (functions_.empty()) return;
    std::vector<size_t> called;
    const auto renumber = [&](ir::Statement& call) {
        const auto known = std::ranges::find(called, call.number);
        const auto place = static_cast<int>(known - called.begin());
        if (known == called.end()) called.push_back(call.number);
        call.number = place;
    };
    for_each_call(kernel.body, renumber);
    Values shared;
    for (size_t k = 0; k < called.size(); ++k) {  // NOLINT(modernize-loop-convert): it grows
        ir::Kernel& function =
            kernel.functions.emplace_back(std::move(functions_.at(called[k]).first));
        for_each_call(function.body, renumber);
        for (const Value variable : ir::free_variables(function.body)) add_once(shared, variable);
    }
    const auto pass_on = [&](ir::Statement& call) {
        call.operands.insert(call.operands.end(), shared.begin(), shared.end());
    };
    for_each_call(kernel.body, pass_on);
    for (ir::Kernel& function : kernel.functions) {
        for_each_call(function.body, pass_on);
        ir::Substitution own;
        for (const Value variable : shared)
            own.set(variable, function.body.arguments.emplace_back(ir::fresh_like(variable)));
        own.apply(function.body);
    }
}

}  // namespace lanefold::front
