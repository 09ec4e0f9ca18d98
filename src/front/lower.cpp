// Lowers a kernel again and again, until an attempt learns nothing new.
#include "front/lower.h"

#include <fmt/core.h>

#include "derive/derive.h"
#include "front/lowering/lowering.h"
#include "front/passes/halves.h"
#include "front/passes/scalarize.h"
#include "front/passes/twins.h"

namespace lanefold::front {
namespace {

constexpr int max_fusion_attempts = 8;
constexpr int max_attempts = 400;

Lowered settled(const Invocation& invocation, Plan& plan) {
    Shapes& shapes = *invocation.shapes;
    for (int attempt = 0, fusion_attempts = 1; attempt < max_attempts; ++attempt) {
        shapes.begin_attempt();
        if (invocation.raised) invocation.raised->clear();
        plan.has_changed = plan.fusion.changed = false;
        plan.fusion.store_all = fusion_attempts >= max_fusion_attempts;
        const bool was_order_seen = plan.fusion.is_order_seen;
        try {
            Lowered lowered = Lowering(invocation, plan).run();
            shapes.settle();
            if (plan.has_changed || shapes.has_changed) continue;
            if (!plan.fusion.changed && plan.fusion.is_order_seen == was_order_seen) return lowered;
            ++fusion_attempts;
        } catch (const Restart&) {
            continue;
        } catch (const CompileError&) {
            shapes.settle();
            if (!plan.has_changed && !shapes.has_changed) throw;
        }
    }
    const Datum& kernel = invocation.function;
    throw CompileError(kernel.module->source, kernel.node->at,
                       "the types of what the kernel stores never settle",
                       "a tuple cannot grow without end; use a list");
}

// A function that is called has no constants for arguments, and may need them. Nor has a generator
// a constant length.
Lowered with_or_without_calls(const Invocation& invocation) {
    Plan plan{.may_outline = invocation.is_in_process};
    try {
        return settled(invocation, plan);
    } catch (const CompileError&) {
        if (plan.outlined.empty() && !plan.has_lazy_arguments) throw;
        const std::exception_ptr first = std::current_exception();
        try {
            plan.outlined.clear();
            plan.may_outline = false;
            return settled(invocation, plan);
        } catch (const CompileError&) {
            std::rethrow_exception(first);  // which tells more
        }
    }
}

CompileError error_at(const Lowered& lowered, ir::Position position, std::string_view problem,
                      std::string_view advice) {
    const Definition* home = lowered.functions.data();
    for (const Definition& function : lowered.functions) {
        if (function.module->source.name() == lowered.kernel.context->file_name(position.file))
            home = &function;
    }
    return {home->module->source, {position.line, position.column - 1}, problem, advice};
}

void refuse_links(const Lowered& lowered) {
    ir::walk(lowered.kernel.body, [&](const ir::Statement& statement) {
        if (!statement.is_access() || !statement.array().type().is_pointer()) return;
        throw error_at(lowered, statement.position,
                       "on this target an object cannot hold another, nor can a variable take "
                       "turns to name lists that grow",
                       "use arrays, or the target \"cpu\"");
    });
}

// Objects that never escape become variables first, and the rest keep their classes of memory.
void answer_requests_for_derivatives(Lowered& lowered, const Invocation& invocation) {
    if (!derive::has_requests(lowered.kernel)) return;
    scalarize(lowered.kernel, true, true);
    try {
        using derive::Memory;
        derive::differentiate(lowered.kernel,
                              invocation.is_in_process ? Memory::Heap
                              : invocation.caller == Caller::C && !invocation.is_on_gpu
                                  ? Memory::Workspace
                                  : Memory::Buffers);
    } catch (const derive::Refusal& refusal) {
        throw error_at(lowered, refusal.position, refusal.problem, refusal.advice);
    }
}

}  // namespace

Lowered lower(const Invocation& invocation) {
    Lowered lowered = with_or_without_calls(invocation);
    replace_halves(lowered.kernel, invocation.has_half_conversions);
    answer_requests_for_derivatives(lowered, invocation);
    if (invocation.shapes->has_fields()) {
        scalarize(lowered.kernel, invocation.is_in_process,
                  lowered.needs_host && invocation.shapes->has_changed_callers());
        if (!invocation.is_in_process) refuse_links(lowered);
    }
    if (invocation.is_in_process) share_twin_nests(lowered.kernel);
    return lowered;
}

}  // namespace lanefold::front
