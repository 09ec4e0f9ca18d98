// Array expressions, fused into loops.
//
// An operation on arrays emits no loop. It gives a lazy array, whose recipe computes one element
// wherever one is read. A lazy array moves into memory only when it is written or outlives its
// block, when its operands change before it is read, or when computing it again would cost more.
// If that shows only after some of its elements were computed, the plan notes its site, and the
// whole kernel is lowered again.
#pragma once

#include <deque>

#include "front/values/extents.h"
#include "front/values/numbers.h"
#include "front/values/order.h"
#include "front/values/views.h"

namespace lanefold::front {

// What earlier attempts at lowering a kernel have learnt.
struct FusionPlan {
    std::map<ExpressionSite, int> sites;
    std::map<int, std::string> stored;  // the sites that go straight to memory, with the reason
    std::set<int> plain_loops;          // the sites of loops that do not serve as walks over a mask
    bool store_all = false;
    bool is_order_seen = false;  // that of an array which only guessed it: see order.h
    bool changed = false;

    int number(ExpressionSite site) { return sites.emplace(site, sites.size() + 1).first->second; }
};

using Element = std::function<Value(const Values& subscripts)>;

// The true elements of a mask, as it was at one time: see selections.cpp.
struct Selection {
    Array mask;
    Value count;
    Origins reads;
    int born = 0;
    int home = 0;               // when the region that holds the count opened
    std::vector<Array> places;  // their subscripts, a list for each axis, once those are needed
    int places_home = -1;
};

// The axis of an array that runs over a selection.
struct Picked {
    Selection* selection = nullptr;
    size_t axis = 0;
    bool operator==(const Picked&) const = default;
};

struct Recipe {
    Element element;
    std::vector<Array> operands;
    bool pointwise;  // an element reads only the matching element of each operand
    Value formula;   // of a pointwise one: its element, if those of the operands are the unknowns
    Values unknowns;
    Picked picked;  // if it selects from its first operand
    Origins reads;
    Values stretches;  // each holds if an axis is not broadcast in the usual way
    int size = 1;      // of its tree of operands
    int depth = 0;     // of that tree, in recipes that are not pointwise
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
    bool repeats_widening = false;  // see is_cheap_widening
    ir::ValueSet promised_apart;  // the addresses of arguments, if a written one overlaps no other

    // The extents must not be negative.
    Array allocate(Scalar dtype, const Values& shape, const Order& order, bool zeroed = false);
    // `element` reads no array but the operands, and writes none.
    Array lazy(Values shape, Order order, std::vector<Array> operands, Element element);
    // Applies a function of scalars to numbers and arrays, which broadcast together. The result
    // has a ufunc's order, unless one is given.
    Array map(const Objects& operands, const std::function<Number(const Numbers&)>& function,
              std::optional<Order> order = {});
    Array copy(const Array& array);
    // `array[mask]`, for a mask that fits its first axes. The axis that replaces them goes to
    // `axis`.
    Array selected(const Array& array, const Array& mask, size_t axis);

    Value load(const Array& array, const Values& subscripts);
    // The one element of an array of rank 0, on the fast path where there is one.
    Value only_element(const Array& array);
    void store(const Array& array, const Values& subscripts, Value value);
    // `target[...] = source`, for a number or an array. The source is read before it changes.
    void assign(const Array& target, const Object& source);
    // The same for the two parts of a complex array, in one loop.
    void assign_parts(const std::vector<Array>& targets, std::vector<Array> sources);
    // `target[mask] = source` for each pair, at once. A source has the dtype of its target.
    void assign_selected(const std::vector<Array>& targets, const Array& mask, size_t axis,
                         Objects sources);

    void prepare_write(const Array& target);  // before it is written in another way, and after
    void note_write(const Array& target);
    // For a call, which may write any array that it can reach.
    void note_write_to_any() { last_write_to_any_ = emitter.tick(); }

    // Puts the array's buffer in memory. `explain` shows a reason that is not empty.
    void materialize(const Array& array, const std::string& reason = {});

    // Loops over a shape in row-major order, carrying values.
    using Step = std::function<Values(const Values& subscripts, const Values& carried)>;
    Values nest(const Values& shape, const Values& initial, const Step& step) {
        return loops(shape, initial, step, false);
    }
    // The same, but an axis that runs over a selection may become a walk over its mask.
    Values fold(const Values& shape, const Values& initial, const Step& step) {
        return loops(shape, initial, step, true);
    }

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
    size_t depth_at(int time) const;
    bool is_written_since(const Origins& origins, int time) const;
    bool is_stale(const Recipe& recipe) const {
        return is_written_since(recipe.reads, recipe.born);
    }
    static bool is_costly(const Array& array);
    static bool is_cheap_widening(const Array& array);
    static Values stretches_of(const Array& array);
    Values loops(const Values& shape, const Values& initial, const Step& step, bool may_walk);

    Values broadcast(const std::vector<Array>& operands);
    void add_stretches(const Array& operand, const Values& shape, Values& stretches);
    Value load_broadcast(const Array& operand, const Values& shape, const Values& subscripts);
    Values versioned(const Values& stretches, const std::function<Values()>& emit);
    Values either_way(Value unusual, bool rare, const Values& facts,
                      const std::function<Values()>& usual, const std::function<Values()>& spare);

    void emit_store(const Array& array, const Values& subscripts, Value value);
    Array fitted(Array source, const Values& shape);
    void fill(const Array& target, const Values& stretches, const Element& element);
    void fill_new(const Array& target, Values stretches, const Element& element);
    void along_memory(const Array& array, const std::function<void(const Values&)>& visit);
    void write_elements(const Array& target, const Element& element);
    void fill_from(const Array& target, const Array& source);
    struct Sharing {
        bool memory = false;       // the source may read the target's allocation
        bool same_buffer = false;  // and, through the same buffer, elements that are written
    };
    Value hazard(const std::vector<Array>& targets, const Array& source, bool aligned,
                 Sharing& sharing, const std::optional<Picked>& through = {});
    Value hazard_within(const Array& target, Value overlaps);
    void write_unless(Value overlaps, const Sharing& sharing,
                      const std::function<Values()>& directly,
                      const std::function<Values()>& through_a_copy);

    // A loop over a mask, whose body runs where that is true.
    struct Walk {
        Selection& selection;
        bool may_nest = false;  // in the walk over a selection that the mask was computed from
        Values at;              // in the mask
        Value counter;          // of the true elements before
        int arm = -1;           // when its body opened
        bool is_read = false;   // an array took its subscripts from `at`
        bool needs_counter = false;
    };
    using WalkStep = std::function<Values(const Values& carried)>;
    using Trip = std::function<Values(Value index, const Values& carried)>;
    using SelectedElements =
        std::function<Values(const Values& in_source, const Values& in_target)>;

    bool is_unchanged(const Origins& reads, int born) const;
    bool are_equal(const Array& a, const Array& b) const;
    Selection& selection_by(const Array& mask);
    Values walk(Walk& walk, const Values& initial, const WalkStep& step);
    std::optional<Values> try_walk(Value extent, const Values& initial, const Trip& trip);
    void list_places(Selection& selection, int needed_since);
    Values place_of(Selection& selection, Value position, int needed_since);
    bool write_selected(const std::vector<Array>& targets, Picked picked,
                        const SelectedElements& elements);

    FusionPlan& plan_;
    std::map<int, int> last_write_;  // by origin
    int last_write_to_any_ = 0;
    Trial* trial_ = nullptr;
    std::deque<Selection> selections_;
    std::vector<Walk*> walks_;  // those that are open, outermost first
};

}  // namespace lanefold::front
