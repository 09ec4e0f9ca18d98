// Array expressions, fused into loops.
//
// An operation on arrays emits no loop. It gives a lazy array, whose recipe computes one element
// wherever one is read. A lazy array moves into memory only when it is written or outlives its
// block, when its operands change before it is read, or when computing it again would cost more.
// If that shows only after some of its elements were computed, the plan notes its site, and the
// whole kernel is lowered again.
#pragma once

#include "front/values/extents.h"
#include "front/values/numbers.h"
#include "front/values/order.h"
#include "front/values/views.h"

namespace lanefold::front {

// What earlier attempts at lowering a kernel have learnt.
struct FusionPlan {
    std::map<Site, int> sites;
    std::map<int, std::string> stored;  // the sites that go straight to memory, with the reason
    bool store_all = false;
    bool is_order_seen = false;  // that of an array which only guessed it: see order.h
    bool changed = false;

    int number(Site site) { return sites.emplace(site, sites.size() + 1).first->second; }
};

using Element = std::function<Value(const Values& subscripts)>;

struct Recipe {
    Element element;
    std::vector<Array> operands;
    bool pointwise;  // an element reads only the matching element of each operand
    Origins reads;
    Values stretches;  // each holds if an axis is not broadcast in the usual way
    int size = 1;      // of its tree of operands
    int cost = 0;      // of one element, in simple operations
    int evaluations = 0;
    int site;
    int born;
    Emitter::Place place;
};

class Arrays {
public:
    Arrays(Emitter& output, FusionPlan& plan)
        : emitter(output), orders(output.context, extents, plan.is_order_seen), plan_(plan) {}

    Emitter& emitter;
    Extents extents;
    Orders orders;

    // What an assignment does about a target that overlaps itself. A C object raises, since a copy
    // would make every update in place need a workspace.
    enum class SelfOverlap : uint8_t { Copy, Raise, Never };
    SelfOverlap self_overlap = SelfOverlap::Copy;

    // The extents must not be negative.
    Array allocate(Scalar dtype, const Values& shape, const Order& order, bool zeroed = false);
    // `element` reads no array but the operands, and writes none.
    Array lazy(Values shape, Order order, std::vector<Array> operands, Element element);
    // Applies a function of scalars to numbers and arrays, which broadcast together. The result
    // has a ufunc's order, unless one is given.
    Array map(const Objects& operands, const std::function<Number(const Numbers&)>& function,
              std::optional<Order> order = {});
    Array copy(const Array& array);

    Value load(const Array& array, const Values& subscripts);
    // The one element of an array of rank 0, on the fast path where there is one.
    Value only_element(const Array& array);
    void store(const Array& array, const Values& subscripts, Value value);
    // `target[...] = source`, for a number or an array. The source is read before it changes.
    void assign(const Array& target, const Object& source);

    // Puts the array's buffer in memory. `explain` shows a reason that is not empty.
    void materialize(const Array& array, const std::string& reason = {});

    // Loops over a shape in row-major order, carrying values.
    using Step = std::function<Values(const Values& subscripts, const Values& carried)>;
    Values nest(const Values& shape, const Values& initial, const Step& step);

private:
    // A first run of a recipe, which finds its type and cost without computing its operands.
    struct Trial {
        Recipe& recipe;
        Value innermost;
        uint32_t first_node;
    };

    Array make_lazy(Values shape, Order order, Recipe recipe);
    Value try_operand(const Array& array, const Values& subscripts);
    Value evaluate(const Array& array, const Values& subscripts);
    size_t depth_of(const Recipe& recipe) const;
    bool is_stale(const Recipe& recipe) const;

    Values broadcast(const std::vector<Array>& operands);
    void add_stretches(const Array& operand, const Values& shape, Values& stretches);
    Value load_broadcast(const Array& operand, const Values& shape, const Values& subscripts);
    Values versioned(const Values& stretches, const std::function<Values()>& emit);
    Values either_way(Value unusual, bool rare, const Values& facts,
                      const std::function<Values()>& usual, const std::function<Values()>& spare);

    void fill(const Array& target, const Values& stretches, const Element& element);
    void fill_new(const Array& target, Values stretches, const Element& element);
    void write_elements(const Array& target, const Element& element);
    void fill_from(const Array& target, const Array& source);
    void prepare_write(const Array& target);
    void note_write(const Array& target);
    struct Sharing {
        bool memory = false;       // the source may read the target's allocation
        bool same_buffer = false;  // and, through the same buffer, elements that are written
    };
    Value hazard(const Array& target, const Array& source, bool aligned, Sharing& sharing);
    Value hazard_within(const Array& target, Value overlaps);

    FusionPlan& plan_;
    std::map<int, int> last_write_;  // by origin
    Trial* trial_ = nullptr;
};

}  // namespace lanefold::front
