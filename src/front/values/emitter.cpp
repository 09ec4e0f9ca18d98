#include "front/values/emitter.h"

#include <fmt/core.h>

namespace lanefold::front {
namespace {

// Leaves room for the guards that later passes wrap around a nest.
constexpr size_t max_open_regions = ir::max_block_depth - 100;

}  // namespace

Region Emitter::open(Region::Kind kind) {
    if (regions.size() >= max_open_regions) {
        fail(fmt::format("branches and loops nest more than {} deep", max_open_regions),
             "replace a long chain of `elif` by a table");
    }
    Region region{kind, tick(), static_cast<uint32_t>(context.node_count())};
    region.spare = !regions.empty() && regions.back()->spare;
    return region;
}

void Emitter::within(Region& region, const std::function<void()>& fill) {
    struct Leave {
        std::vector<Region*>& regions;
        ~Leave() { regions.pop_back(); }
    };
    regions.push_back(&region);
    const Leave leave{regions};
    const Visit stay(*this, place_);
    fill();
}

bool Emitter::try_within(Region& region, const std::function<void()>& fill) {
    try {
        within(region, fill);
        return true;
    } catch (const Unreachable&) {
        return false;
    } catch (const CompileError& error) {
        if (is_in_a_case && !error.python_error.empty()) {
            try_within(region, [&] { raise(error); });
            return false;
        }
        if (unsettled_loops == 0) throw;
        if (!pending_error) pending_error = std::current_exception();
        return false;
    }
}

void Emitter::at_depth(size_t depth, const std::function<void()>& fill) {
    const Override outer(regions, {regions.begin(), regions.begin() + depth});
    fill();
}

Values Emitter::close(ir::Kind kind, Values operands, std::initializer_list<Region*> parts,
                      const std::vector<ir::Promise>& promises) {
    std::vector<ir::Block> blocks;
    for (Region* part : parts) blocks.push_back(std::move(part->block));
    Values results;
    for (Value yield : blocks[0].yields) {
        results.push_back(context.variable(
            yield.type(), "", promises.empty() ? ir::Promise() : promises[results.size()]));
    }
    return builder()
        .append({kind, std::move(operands), std::move(results), std::move(blocks)})
        .results;
}

Value Emitter::decide(Value condition) const {
    if (condition.is(ir::Op::Literal)) return condition;
    const Value opposite = negate(condition);
    for (const Region* region : regions) {
        for (Value fact : region->facts) {
            if (fact.is(condition) || fact.is(opposite)) return context.boolean(fact.is(condition));
        }
    }
    return condition;
}

void Emitter::imply(Value condition, Value value, Value literal) {
    if (!condition.is(ir::Op::Literal)) implied_[condition].emplace_back(value, literal);
}

Value Emitter::serving_both(Value condition, Value if_true, Value if_false) const {
    if (if_true.is(if_false)) return if_true;
    const auto agree_where = [&](Value holds) {
        const auto found = implied_.find(holds);
        if (found == implied_.end()) return false;
        ir::Substitution known;
        uint32_t oldest = UINT32_MAX;
        for (const auto& [value, literal] : found->second) oldest = std::min(oldest, value.id());
        // Older values cannot hold these, which keeps the walk short.
        ir::ValueSet seen;
        const auto is_done = [&](Value node) {
            if (node.id() < oldest) known.set(node, node);
            return node.id() < oldest || seen.contains(node);
        };
        for (const Value root : {if_true, if_false})
            ir::post_order(root, is_done, [&](Value node) { seen.insert(node); });
        for (const auto& [value, literal] : found->second) known.set(value, literal);
        return known(if_true).is(known(if_false));
    };
    return agree_where(condition) ? if_false : agree_where(negate(condition)) ? if_true : Value();
}

void Emitter::check(Value condition, ir::Error error, std::string message, const Values& details) {
    if (gate) condition = negate(gate) | condition;
    if (!decide(condition).is_true())
        builder().check(condition, error, std::move(message), details);
}

void Emitter::check(Value condition, const std::string& exception, std::string message,
                    const Values& details) {
    std::vector<ir::Statement>& statements = regions.back()->block.statements;
    const size_t before = statements.size();
    check(condition, ir::Error::Raised, std::move(message), details);
    if (statements.size() > before) statements.back().exception = exception;
}

void Emitter::move_to(Place place) {
    if (place.source && place.source != place_.source) {
        context.position.file = context.file(place.source->name());
    }
    place_ = place;
    context.position.line = place.at.line;
    context.position.column = place.at.offset + 1;
}

void Emitter::fail(std::string_view problem, std::string_view advice,
                   std::string python_error) const {
    throw CompileError(*place_.source, place_.at, problem, advice, std::move(python_error));
}

void Emitter::raise(const CompileError& error) {
    check(context.boolean(false), error.python_error, escape_braces(error.problem));
    throw Unreachable();
}

void Emitter::remark(std::string text) {
    for (const ir::Remark& remark : kernel_.remarks) {
        if (remark.position == context.position && remark.text == text) return;
    }
    kernel_.remarks.push_back({context.position, std::move(text)});
}

std::string escape_braces(std::string_view text) {
    std::string escaped;
    for (const char c : text) escaped.append(c == '{' || c == '}' ? 2 : 1, c);
    return escaped;
}

Value negate(Value condition) { return condition.is(ir::Op::Not) ? condition[0] : ~condition; }

Value equal(Value a, Value b) { return a.is(b) ? a.context().boolean(true) : eq(a, b); }

Value pick(Value condition, Value if_true, Value if_false) {
    if (if_true.is(if_false)) return if_true;
    if (if_true.is_true() || if_true.is(condition)) return condition | if_false;
    if (if_false.is_false() || if_false.is(condition)) return condition & if_true;
    if (if_true.is_false()) return negate(condition) & if_false;
    if (if_false.is_true()) return negate(condition) | if_true;
    if (condition.is(ir::Op::Not)) return select(condition[0], if_false, if_true);
    return select(condition, if_true, if_false);
}

}  // namespace lanefold::front
