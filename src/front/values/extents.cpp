#include "front/values/extents.h"

#include <algorithm>

namespace lanefold::front {
namespace {

bool is_one(Value extent) { return extent.as_integer() == 1; }

// One node for both orders of the operands.
Value differ(Value a, Value b) { return negate(a.id() < b.id() ? equal(a, b) : equal(b, a)); }

bool are_ruled_out(const Emitter& emitter, const Values& exceptions) {
    return std::all_of(exceptions.begin(), exceptions.end(),
                       [&](Value exception) { return emitter.decide(exception).is_false(); });
}

}  // namespace

void add_once(Values& values, Value value) {
    const auto is_it = [&](Value other) { return other.is(value); };
    if (!value.is_false() && std::none_of(values.begin(), values.end(), is_it))
        values.push_back(value);
}

void Extents::expect_one(Value extent) {
    if (extent.is(ir::Op::Literal)) return;
    const Value one = extent.context().i64(1);
    expected_.emplace(extent, Expectation{one, {differ(extent, one)}, {extent.id()}});
}

Value Extents::usual(Value extent, Values* exceptions) const {
    for (auto found = expected_.find(extent); found != expected_.end();
         found = expected_.find(extent)) {
        for (Value exception : found->second.exceptions) {
            if (exceptions) add_once(*exceptions, exception);
        }
        extent = found->second.usual;
    }
    return extent;
}

std::set<uint32_t> Extents::sources_of(Value extent) const {
    const auto found = expected_.find(extent);
    return found == expected_.end() ? std::set{extent.id()} : found->second.sources;
}

void Extents::stretch_to(Value own, Value target) {
    own = usual(own), target = usual(target);
    if (!own.is(target) && !is_one(target) && is_stretched(own, target)) expect_one(own);
}

Value Extents::broadcast(Value a, Value b, Value& matches) {
    if (is_one(a) || is_one(b)) return is_one(a) ? b : a;
    Expectation result{.sources = sources_of(a)};
    const size_t in_a = result.sources.size();
    result.sources.merge(sources_of(b));
    if (result.sources.size() == in_a) return a;
    if (result.sources.size() == sources_of(b).size()) return b;

    const Value fits = eq(a, b) | eq(a, 1) | eq(b, 1);
    matches = matches & (zero_fits_all ? fits | eq(a, 0) : fits);
    stretch_to(a, b);
    stretch_to(b, a);
    const Value extent = b.is(ir::Op::Literal) ? b : pick(eq(a, 1), b, a);
    if (extent.is(ir::Op::Literal)) return extent;
    const Value first = usual(a, &result.exceptions);
    const Value second = usual(b, &result.exceptions);
    if (!is_one(first) && !is_one(second)) add_once(result.exceptions, differ(first, second));
    result.usual = is_one(first) ? second : first;
    expected_.emplace(extent, std::move(result));
    return extent;
}

void Extents::add_exceptions(Value own, Value result, Values& exceptions) const {
    if (own.is(result) || own.is(ir::Op::Literal)) return;
    own = usual(own, &exceptions);
    result = usual(result, &exceptions);
    if (!is_one(own)) add_once(exceptions, differ(own, result));
}

Value Extents::subscript(const Emitter& emitter, Value own, Value result, Value index) const {
    Values exceptions;
    add_exceptions(own, result, exceptions);
    if (own.is(result)) return index;
    if (!are_ruled_out(emitter, exceptions)) return pick(eq(own, 1), emitter.i64(0), index);
    return is_one(usual(own)) ? emitter.i64(0) : index;
}

Value Extents::simplest(const Emitter& emitter, Value extent) const {
    Values exceptions;
    const Value value = usual(extent, &exceptions);
    return are_ruled_out(emitter, exceptions) ? value : extent;
}

}  // namespace lanefold::front
