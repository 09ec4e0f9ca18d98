// The two passes after `vectorize` that hand a folded loop to the machine, or take it back.
#include <fmt/core.h>

#include "analysis/facts.h"
#include "ir/builder.h"
#include "ir/walk.h"
#include "target/predication.h"
#include "vectorize/scalable.h"
#include "vectorize/vectorize.h"

namespace lanefold::vectorize {
namespace {

using namespace ir;
using analysis::Facts;

bool is_folded(const Statement& loop) {
    return loop.is(Kind::For) && loop.marks.tail == Tail::Folded && loop.marks.lanes == 1;
}

// A 32-bit machine leaves these to the compiler's helper routines.
bool calls_a_helper(Value value) {
    const auto is_long = [](Type type) { return type.is_integer() && type.bits() == 64; };
    if (value.is(Op::Cast)) {
        const Type from = value[0].type();
        return value.type().is_float() ? is_long(from) : from.is_float() && is_long(value.type());
    }
    const int64_t divisor =
        value.is(Op::FloorDiv) || value.is(Op::Mod) ? value[1].as_integer().value_or(3) : 1;
    return is_long(value.type()) && (divisor & (divisor - 1)) != 0;
}

const char* hardware_obstacle(const Statement& loop, Facts& facts) {
    if (contains(loop.body(), Kind::For) || contains(loop.body(), Kind::While))
        return "it holds another loop";
    if (exits_early(loop)) return "it has a second exit";
    if (contains(loop.body(), Kind::Call)) return "it calls a function";
    if (contains(loop.body(), Kind::Check)) return "it may raise, which is a second exit";
    if (loop.step().as_integer() <= 0) return "its step is not a positive constant";
    if (!facts.fits(facts.exact_form(loop.end()) - facts.exact_form(loop.begin()), Scalar::I32))
        return "its count may not fit 32 bits";
    ValueSet values;
    for_each_use(loop.body(), [&](Value use) { collect(use, values); });
    DependsOn varies(defined_within(loop));
    for (Value value : values) {
        if (calls_a_helper(value) && varies(value))
            return "it calls a helper routine to divide or convert 64-bit integers";
    }
    return nullptr;
}

// A loop of whole, unmasked vectors, and then one masked step.
Values unfold(const Statement& loop, Builder& build) {
    Context& context = build.context();
    Substitution fixed;
    for_each_use(loop, [&](Value use) {
        ValueSet values;
        collect(use, values);
        for (Value value : values) {
            if (value.is(Op::Scaled)) fixed.set(value, value[0]);
        }
    });
    const Value step = fixed(loop.step());
    const Value count = maximum(loop.end(), 0);
    const Value whole = count - mod(count, step);

    Substitution unmasked = fixed;
    for (Value mask : target::lane_masks_in(loop))
        unmasked.set(mask, context.boolean(true, mask.type().lanes));
    Statement main = clone(loop, unmasked);
    main.set_end(whole);
    main.marks.tail = Tail::Narrowing;
    Values results = build.append(std::move(main)).results;

    const auto last_step = [&] {
        fixed.set(loop.index(), whole);
        fixed.set(loop.accumulators(), results);
        return splice(loop.body(), fixed, build.block());
    };
    return build.branch(whole < count, last_step, [&] { return results; });
}

void revert(Kernel& kernel, Block& block, size_t place, std::string_view reason) {
    const Statement loop = std::move(block.statements[place]);
    kernel.remarks.push_back(
        {loop.position, fmt::format("not tail-predicated, since {}; it is an ordinary vector loop "
                                    "with a masked last step",
                                    reason)});
    kernel.context->position = loop.position;
    Block made;
    Builder build(*kernel.context, made);
    unfold(loop, build);
    made.statements.back().results = loop.results;
    const auto at = block.statements.erase(block.statements.begin() + place);
    block.statements.insert(at, made.statements.begin(), made.statements.end());
}

void revert_within(Kernel& kernel, Block& block, uint32_t line, std::string_view reason) {
    for (size_t place = 0; place < block.statements.size(); ++place) {
        const Statement& loop = block.statements[place];
        if (loop.marks.tail == Tail::Predicated && (line == 0 || loop.position.line == line))
            revert(kernel, block, place, reason);
        for (Block& inner : block.statements[place].blocks)
            revert_within(kernel, inner, line, reason);
    }
}

class Predicator {
public:
    Predicator(Kernel& kernel, const target::Machine& machine)
        : kernel_(kernel), machine_(machine) {}

    void run(Block& block) {
        for (size_t place = 0; place < block.statements.size(); ++place) {
            if (is_folded(block.statements[place])) predicate(block, place);
            Statement& statement = block.statements[place];
            for (size_t side = 0; side < statement.blocks.size(); ++side) {
                const Facts::Scope scope(facts_);
                facts_.enter(statement, side);
                run(statement.blocks[side]);
            }
            facts_.pass(statement);
        }
    }

private:
    // The simplifier knows more inside the loop, so there the count may have another form.
    Value own_mask(Statement& loop) {
        for (Value mask : target::lane_masks_in(loop)) {
            if (!mask[0].is(loop.index())) continue;
            {
                const Facts::Scope scope(facts_);
                facts_.assume(loop.begin() < loop.end());
                if (!mask[1].is(loop.end()) && !facts_.proves(eq(mask[1], loop.end()))) continue;
            }
            Substitution exact;
            exact.set(mask, active_lanes(loop.index(), loop.end(), mask.type().lanes));
            exact.apply(loop.body());
            return exact(mask);
        }
        return {};
    }

    void predicate(Block& block, size_t place) {
        Statement& loop = block.statements[place];
        const Value mask = own_mask(loop);
        const char* obstacle = "its mask does not count the loop's own elements";
        if (mask) {
            Statement fixed = loop;
            if (loop.step().is(Op::Scaled)) fixed.set_step(loop.step()[0]);
            obstacle = target::predication_obstacle(fixed, mask, machine_);
        }
        if (obstacle == nullptr && loop.step().is(Op::Scaled))
            obstacle = make_scalable(block, place);
        if (obstacle == nullptr) {
            block.statements[place].marks.tail = Tail::Predicated;
            return;
        }
        revert(kernel_, block, place, obstacle);
    }

    Kernel& kernel_;
    const target::Machine& machine_;
    Facts facts_;
};

}  // namespace

void form_hardware_loops(Kernel& kernel, const target::Settings&) {
    Facts facts;
    analysis::walk_with_facts(kernel.body, facts, [&](Statement& loop) {
        if (!loop.is(Kind::For)) return true;
        const char* obstacle = hardware_obstacle(loop, facts);
        loop.marks.hardware = obstacle == nullptr;
        if (obstacle != nullptr && is_folded(loop))
            kernel.remarks.push_back(
                {loop.position, fmt::format("not a hardware loop, since {}", obstacle)});
        return true;
    });
}

void predicate_tails(Kernel& kernel, const target::Settings& settings) {
    Predicator(kernel, settings.machine).run(kernel.body);
}

void revert_predication(Kernel& kernel, uint32_t line, std::string_view reason) {
    revert_within(kernel, kernel.body, line, reason);
}

}  // namespace lanefold::vectorize
