// Joins the objects that reach one point along different paths.
#pragma once

#include "front/values/arrays.h"

namespace lanefold::front {

// One IR value in an object's flat layout. A null value means that any will do.
struct Lane {
    enum Role : uint8_t { Plain, Excess, Address, Extent, Stride, Link };
    ir::Type type;
    Value value;
    Role role = Plain;

    // Later passes may read any element that is in range, so an absent array has to be an empty
    // one. Its address is readable too, for rank 0. The link to an absent object is null.
    bool needs_filler() const { return role == Address || role == Extent || role == Link; }
    Value or_filler(ir::Context& context) const {
        if (value) return value;
        return role == Address ? context.table(std::string(8, 0)) : context.literal(type, 0);
    }
    ir::Promise promise() const {
        return role == Extent ? ir::Promise{0, ir::max_extent}
                              : ir::Promise{.is_excess = role == Excess};
    }
};
using Lanes = std::vector<Lane>;

// The types that an object may have, and how such an object is spread over IR values.
class Form {
public:
    enum class Rule : uint8_t {
        Branch,
        Loop,  // it is asked again and again, until the types at the head hold still
    };
    explicit Form(Rule rule = Rule::Branch) : rule_(rule) {}

    void unify_numbers() { unifies_ = true; }  // call it first

    // Widens the form to hold `object`, and tells whether it had to.
    bool include(const Object& object);
    // Call it before each pass over a loop. Values with an id below `first_node` precede the loop.
    void start_pass(uint32_t first_node);

    // Whether it holds no IR value but literals, so that it also serves another pass.
    bool is_reusable() const;

    void flatten(Arrays& arrays, const Object& object, Lanes& lanes) const;
    Object rebuild(Emitter& emitter, const Value*& values) const;

    std::optional<Scalar> narrow_integer() const;  // an 8- or 16-bit type that it holds

private:
    struct Variant {
        Object sample;
        bool is_constant = false;  // Number: it is always the sample
        bool has_excess = false;
        std::vector<Form> items;  // Tuple
        Shape* shape = nullptr;   // a list or a Reference
        Origins origins;          // Array
        std::string read_only;
        std::optional<Order> order;
    };

    bool include_case(const Object& object);
    bool include_unified(const Number& number);
    int find(const Object& object) const;
    const Variant* adopter_of(const Variant& variant) const;
    bool is_seed(const Variant& variant) const;
    bool is_fixed(const Number& number) const;
    bool has_excess() const;
    int place_of_int(Scalar scalar) const;
    bool has_both_signs() const;
    Scalar storage(const Variant& variant) const;
    std::vector<Scalar> storages() const;
    void flatten_variant(Arrays& arrays, const Variant& variant, const Object& object,
                         Lanes& lanes) const;
    Number rebuild_number(const Variant& variant, const std::map<Scalar, Value>& numbers,
                          Value excess) const;
    static Object rebuild_variant(Emitter& emitter, const Variant& variant, const Value*& values);

    Rule rule_;
    bool unifies_ = false;
    std::vector<Variant> variants_;
    std::set<std::pair<Scalar, bool>> adopters_;  // each makes the loop start afresh only once
    bool has_just_adopted_ = false;
    uint32_t first_node_ = 0;
};

// A select, unless one of the values serves for both.
Value join(const Emitter& emitter, Value condition, Value if_true, Value if_false);

std::vector<Case> cases_of(ir::Context& context, const Object& object);
Object either(std::vector<Case> cases);  // plain when there is only one

// Lowers both arms and joins what they give, item by item. Throws Unreachable if both arms do.
// An item of `before` that one arm keeps and the other forgets stays as it is.
Objects fork(Arrays& arrays, Value condition, const std::function<Objects()>& if_true,
             const std::function<Objects()>& if_false, const Objects& before = {});
Object choose(Arrays& arrays, Value condition, const std::function<Object()>& if_true,
              const std::function<Object()>& if_false);

// Applies `use` to each case of an object. With `needs_value`, a case that is None raises.
Object distribute(Arrays& arrays, const Object& object,
                  const std::function<Object(const Object&)>& use, bool needs_value = true);

// Raises where the object is that symbol, and gives what else it may be.
Object rule_out(Emitter& emitter, const Object& object, Symbol::Kind kind,
                const std::function<void(Value is_otherwise)>& check);
Object rule_out_none(Emitter& emitter, const Object& object);

// One value from an object that is a number on every path, each converted as `convert` says.
Value settle(Emitter& emitter, const Object& object,
             const std::function<Value(const Number&)>& convert);
// The same for a conversion that gives a Python int.
Number settle_int(Emitter& emitter, const Object& object,
                  const std::function<Number(const Number&)>& convert);

}  // namespace lanefold::front
