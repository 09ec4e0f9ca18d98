// What broadcasting usually does with an axis whose length is known only at run time.
//
// Any such length may be 1, and then its subscript is 0 instead of the loop's index, which is not
// affine. So each length has a usual value: another length that it equals, or 1 for a slice like
// k:k+1. Code for the usual case runs when none of a list of exceptions holds.
#pragma once

#include "front/values/emitter.h"
#include "ir/walk.h"

namespace lanefold::front {

// Adds a condition to a list, unless it is there already or never holds.
void add_once(Values& values, Value value);

class Extents {
public:
    // Tells whether the call that is being compiled for stretches the first length to the second.
    std::function<bool(Value, Value)> is_stretched;
    // Whether a first length of 0 fits any second one.
    bool zero_fits_all = false;

    void expect_one(Value extent);
    bool is_usually_one(Value extent) const { return usual(extent).as_integer() == 1; }

    // The length of the result of two axes. `matches` gets the condition that they fit together.
    Value broadcast(Value a, Value b, Value& matches);
    // Notes that an axis is broadcast to a length that is given.
    void stretch_to(Value own, Value target);

    // Adds what must not hold for an axis to map onto a result's in the usual way.
    void add_exceptions(Value own, Value result, Values& exceptions) const;
    Value subscript(const Emitter& emitter, Value own, Value result, Value index) const;
    // The usual value where the open regions rule out the exceptions, and else the length itself.
    Value simplest(const Emitter& emitter, Value extent) const;

private:
    struct Expectation {
        Value usual;
        Values exceptions;
        std::set<uint32_t> sources;  // the lengths that it is the broadcast of
    };

    Value usual(Value extent, Values* exceptions = nullptr) const;
    std::set<uint32_t> sources_of(Value extent) const;

    ir::ValueMap<Expectation> expected_;
};

}  // namespace lanefold::front
