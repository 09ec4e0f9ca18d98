// Lowers a function by running it on objects in place of values. docs/front-end.md explains it.
#pragma once

#include <deque>

#include "front/lower.h"
#include "front/lowering/liveness.h"
#include "front/lowering/plan.h"
#include "front/lowering/static_typing.h"
#include "front/values/heap.h"
#include "front/values/merge.h"

namespace lanefold::front {

inline constexpr int max_call_depth = 64;
inline constexpr int max_expression_depth = 1000;
inline constexpr int max_tuple_length = 1 << 16;
inline constexpr int max_tuple_depth = 64;
inline constexpr int longest_unrolled_list = 256;
// After inlining: the user's expressions, and all work, the library's included.
inline constexpr int64_t max_user_expressions = 200'000;
inline constexpr int64_t max_lowering_steps = 600'000;
inline constexpr size_t max_variables = 20'000;  // of one function

struct Draws;
struct Loop;
struct Promise;

// Slots after a frame's variables. All but the result hold Python bools.
enum class Control : uint8_t {
    Stopped,  // a `continue`, `break` or `return` has run, so the next statement must not
    Leaving,  // a `break` or `return`
    Broke,
    Returned,
    Result,
};
inline constexpr size_t control_slots = 5;

struct Frame {
    Function function;
    const Liveness* locals = nullptr;  // null for a module's expression
    Objects slots;
    int site = 0;
    bool is_library = false;  // its subscripts are in range, and its errors belong to its caller
    bool follows_python =
        true;              // it is the user's, or one of Python's own functions that they call
    bool unrolls = false;  // a generator that makes a tuple
    bool is_running = true;
    bool has_static_types = false;     // see static_typing.h
    bool raises_on_zero = true;        // with those, whatever the type of the divisor
    bool serves_static_types = false;  // it has those, or is the library's and its caller does
    const Node* loop = nullptr;        // the innermost that is open
    int guards = 0;                    // how deeply code that follows a jump is nested
    // The variables that closures assign or carry away, and all of a generator's, are its fields.
    Object cells;
    Slots in_cells;
    // For each open `try`: the object that has a copy of the variables which outlive an error.
    std::vector<std::pair<Reference, Slots>> copies;
    int handling = -1;  // the Caught of the innermost open `except`

    bool is_in_cells(int slot) const { return size_t(slot) < in_cells.size() && in_cells[slot]; }

    Object& operator[](Control control) { return slots[locals->size() + size_t(control)]; }
    Value flag(Control control) { return (*this)[control].as<Number>()->value; }
};

struct Arguments {
    Objects positional;
    std::vector<std::pair<std::string, Object>> keywords;
    Object spread;  // a dict after `**`, whose keys are not constants
};

// What a `for` runs over: the item for each index in [begin, end).
struct Sequence {
    Value begin;
    Value end;
    std::function<Object(Value index)> item;
    bool has_tuple = false;  // so its items may differ in type

    Value count() const;
};

// What a `try` has caught: one of these checks, by the number in a record that also has its
// details.
struct Caught {
    std::map<int, ir::Statement> raisers;
    Value record;
    int home;                 // when the region that has the record opened
    bool is_certain = false;  // the body never ends otherwise
};

enum class Texts : uint8_t { Constant, AtRunTime };

Object record_of(std::string owner, std::vector<std::string> names, Objects items);
bool is_generator(const Object& object);        // an expression, which has not started
Object text_over(Value address, Value length);  // of its code points
bool is_object(const Object& object);           // a Reference, or a record of the library's
bool is_instance(const Namespace& object);
bool is_class(const Object& object);
std::string out_of_bounds_message(size_t axis);
bool is_advanced(const Object& index);  // it picks elements that no view can hold
// The last argument may stand for any number: see library/spreads.py.
bool ends_in_a_spread(const Arguments& arguments);
Class* class_of(const Object& object);  // of a number or a tuple, if that is a subclass

class Lowering {
public:
    Lowering(const Invocation& invocation, Plan& plan);
    Lowered run();
    const Invocation& invocation() const { return invocation_; }
    const Frame& frame() const { return *frame_; }
    bool follows_python() const { return frame_->follows_python; }

private:
    Lowered lowered_;

public:
    Emitter emitter;
    Arrays arrays;
    Heap heap;
    StaticTyping static_typing{*this};

    // calls.cpp
    Object call(const Object& callee, Arguments arguments);
    Object call(const Object& callee, Objects positional) {
        return call(callee, Arguments{std::move(positional)});
    }
    Object call_library(const std::string& name, Objects positional);
    Object call_function(const Function& function, const Arguments& arguments,
                         bool unrolls = false);
    Object tuple_from(const Object& iterable);
    Function snapshot(const Function& function);  // sees its parent's variables as they are now

    // functions.cpp. The first few places get a copy of the function, and the rest share one.
    Object call_sharing(const Function& function, const Arguments& arguments);

    // operators.cpp
    Object operate(std::string_view symbol, const Object& left, const Object& right);
    void set_attribute(const Object& object, const std::string& name, const Object& value);
    bool has_derived_arrays() const { return !array_classes_.empty(); }
    Object members_of_enum(const Namespace& type);
    Object attribute_of_int_enum(const Object& object, const std::string& name);
    Value same_member(const Object& left, const Object& right);
    void write_result(const Object& target, const Object& result);
    void check_in_place(const Object& out, const Object& result) const;
    Value test(const Object& object);  // bool(object)
    Value index_of(const Object& object);

    // scalars.cpp
    Object apply(const Ufunc& ufunc, Objects operands, bool as_operator);
    Object call_math(const Ufunc& ufunc, const Objects& given);
    Object extreme(ir::Op op, const Object& a, const Object& b);

    // integers.cpp
    Object operate_on_ints(const Ufunc& ufunc, const Numbers& x);  // null for the simple operators

    // results.cpp
    void check_result_fits(const Object& result);
    Object exportable(const Object& result);
    Datum export_number(const Number& number);

    // subscripts.cpp
    Object attribute(const Object& object, const std::string& name);
    const Frame* checks_subscripts_in = nullptr;  // though it is the library's
    Object tuple_of_any_length(const Object& iterable);
    Object get_item(const Object& container, const Object& index);
    void set_item(const Object& container, const Object& index, const Object& value);
    Value checked_position(Value extent, Value index, const std::string& message);
    Array table(Scalar dtype, const Values& literals);

    // iteration.cpp
    Sequence sequence(const Object& iterable);
    Objects items_of(const Object& iterable);                     // whose length must be a constant
    std::optional<Sequence> as_sequence(const Object& iterable);  // nothing if it must be stepped
    Objects unpack(const Object& iterable, size_t count);

    // lists.cpp
    Object list_from(const Object& iterable);
    bool has_fixed_length(const Object& iterable);
    Object list_over(Shape& shape, const Reference& items);
    Reference items_of_list(const Object& list);
    // The list as a Reference. Where it was none, the next attempt at lowering has one.
    Object changing(const Object& list, bool resizes);

    // storing.cpp
    Shape& shape_here(const std::string& owner, Class* type = nullptr, const Node* code = nullptr,
                      int part = 0);
    // With no lazy array, closure over a frame or int beyond 64 bits. Other objects stay as they
    // are.
    Object storable(const Object& object, Texts texts);
    Object text_at_run_time(const Object& text);

    // methods.cpp
    Object method(const Object& self, const std::string& name);  // bound, or null
    Object call_special(const Object& self, const std::string& name,
                        Objects others = {});  // or null

    // instances.cpp
    Object parent_of(const Objects& arguments);  // super()

    // generators.cpp
    Object start_generator(const Function& function, const Arguments& arguments);
    Value advance(const Reference& generator);

    // drawing.cpp
    Object drawn_ahead(const Object& source,
                       const std::string& fill);  // None if it has to be drawn here
    void draw_in_turn();

    // promises.cpp
    Value thread_number();

    // requests.cpp
    void require_python(std::string_view what);
    Object ask(const std::string& name, const Objects& likely_answers, const Object& arguments,
               std::vector<ir::Statement> raisers = {});

    // derivatives.cpp
    Object differentiate(const Objects& arguments);
    int open_derivatives = 0;

    // layouts.cpp
    Object as_constant(const Object& object);  // or as it is
    std::optional<bool> lies_in_call(Value extent, uint64_t least, uint64_t most);

    // lower.cpp
    Object import(const Datum& datum, const std::string& name);
    bool is_parameter(const Array& array) const;
    Object resolve_builtin(const std::string& name);

private:
    Value parameter(int lane, ir::Type type, const std::string& name, ir::Promise promise = {});
    Object import_array(const Datum& datum, const std::string& name);
    Order order_of_parameter(const Datum& datum);
    int lane_of(Value parameter) const;  // -1 for any other value
    bool is_stretched(Value own, Value other);
    Object import_shared(const Datum& datum, const std::string& name);
    Datum export_result(const Object& object);
    Datum export_stored(const Object& object);
    Frame& push_frame(const Function& function);
    Emitter::Place place_of(const Node& node) const;

    // integers.cpp
    static bool is_bit_field(const Node& binary);
    Object bit_field(const Node& binary);

    // scalars.cpp
    Object apply_to_numbers(const Ufunc& ufunc, const Numbers& x);
    void check_integer_exponent(const Objects& operands, bool as_operator);

    // expressions.cpp
    Object evaluate(const Node& node);
    Object evaluate_node(const Node& node);
    int64_t steps_so_far() const;
    void count_copy_of_variables();
    void count_items(const Object& object, int depth, int64_t& count);
    Value condition(const Node& node);
    Object number_literal(const std::string& digits);
    Object bytes_literal(std::string_view characters);
    Object evaluate_list(const Nodes& nodes);
    Objects evaluate_items(const Nodes& nodes);
    Object comparison(const Node& node, size_t link, const Object& left, bool as_condition);
    Object formatted(const Node& joined);
    Object display(const Node& node);
    Object static_display(const Node& node);
    Object make_function(const Node& node);
    Object branch(Value condition, const std::function<Object()>& if_true,
                  const std::function<Object()>& if_false);

    // calls.cpp
    Object evaluate_call(const Node& node);
    Arguments evaluate_arguments(const Node& call);
    void add_starred(const Node& starred, Objects& positional);
    Object outside_a_fold(const Object& argument, bool may_run_now = false);
    Object call_method(const Object& self, const std::string& name, Arguments arguments);
    Object call_builtin(const std::string& name, Arguments arguments);
    // Null unless an argument is a record whose class has its own form of NumPy's function.
    Object call_for_record(const std::string& name, const Arguments& arguments);
    Object call_definition(const std::string& name, const Datum* definition, bool meets_complex,
                           Arguments arguments);
    Object call_primitive(const std::string& name, Arguments arguments);
    Object call_on_parts(const std::string& name, Arguments arguments);
    Object call_ufunc(const Ufunc& ufunc, Arguments arguments);

    // lists.cpp
    Object own_lists(const Object& value, int& parts);
    Object in_memory(Shape& shape, const Objects& items);
    Object lists_as_arrays(const Object& argument, bool is_index = false);

    // variables.cpp
    Object read(const std::string& name, const Node* at = nullptr);
    void bind(const std::string& name, const Object& value, const Node* at = nullptr);
    const Definitions* definitions_of(const Frame& frame) const;  // or null
    void reshape_in_place(const Node& name, const Object& array, const Object& shape);
    void make_cells(Frame& frame);
    Object closure_of(const Function& function);
    Function opened(const Tuple& closure);

    // parameters.cpp
    void bind_parameters(Frame& frame, const Arguments& arguments);
    void bind_spread(const Function& function, const Object& spread, size_t first, Objects& bound);
    Object default_of(const Function& function, size_t place);
    Object rest_of_keywords(const Arguments& rest, const Node& parameter, const Objects& taken);
    void spread_keywords(const Object& mapping, Arguments& arguments);

    // functions.cpp
    Object inline_function(const Function& function, const Arguments& arguments, bool unrolls);
    void watch_inlining(const Function& function, const Arguments& arguments);
    int64_t size_so_far() const;
    Object call_outlined(const Function& function, const Arguments& arguments);
    void lower_function(size_t number);
    void hand_errors_back(ir::Block& body, std::vector<Raiser>& raisers);
    void raise_what_was_handed_back(Value record, const std::vector<Raiser>& raisers);
    void finish_functions();

    // methods.cpp
    Object operate_on_sequences(std::string_view symbol, const Object& left, const Object& right);
    Object operate_on_objects(std::string_view symbol, const Object& left, const Object& right);
    Object update_in_place(std::string_view symbol, const Object& left, const Object& right);
    Object attribute_of_object(const Object& self, const std::string& name);

    // instances.cpp
    Object construct(Class& type, Arguments arguments);
    Object class_member(const Object& self, Class& type, const std::string& name,
                        const Class* after = nullptr);
    Object attribute_of_instance(const Reference& self, const std::string& name);

    // attempts.cpp
    void execute_try(const Node& node);
    void execute_finally(const Node& node);
    Caught attempt(const Node& node, const std::function<bool(const ir::Statement&)>& catches);
    bool matches(const ir::Statement& raiser, const Object& classes);
    const Caught& caught_in(const Object& exception);
    void raise_again(const Caught& caught);
    Object as_python_exception(const Object& exception);

    Reference parcel_of(const Object& value, int part = 0);

    // generators.cpp
    Object hand_out_generator(const std::function<Object()>& call_kernel);
    void note_yields_that_it_keeps(Shape& holder, const Object& item);

    // drawing.cpp
    void emit_loop_that_may_draw(const Node& node, const Sequence& items, int site);
    void draw_by_strips(const Draws& draws);

    // promises.cpp
    bool is_promised_parallel(const Node& loop);
    void emit_promised_loop(const Node& node, const Sequence& items, int site);
    bool is_private_to(const Node& loop, size_t slot) const;

    // objects.cpp
    Object call_object(const Namespace& callee, Arguments arguments);
    Object call_cached(const Namespace& callee, const Arguments& arguments);
    Object replace_fields(Tuple record, const Arguments& arguments);
    Object compare_objects(std::string_view symbol, const Object& left, const Object& right);
    Object object_attribute(const Namespace& object, const std::string& name);
    Object follow_getter(const Namespace& object, const std::string& name, const Datum& getter);
    Object own_attribute(const Object& object, const std::string& name);

    // subclasses.cpp
    Object operate_by_class(std::string_view symbol, const Object& left, const Object& right);
    Object operate_unary(std::string_view symbol, const Object& operand);
    Object call_by_class(const std::string& name, Arguments& arguments);
    Object call_checking_classes(const Object& callee, Arguments arguments);
    Object operate_on_members(std::string_view symbol, const Number& left, const Number& right);
    Object operate_on_tensors(std::string_view symbol, const Object& left, const Object& right);
    Object invert_flags(const Number& flags);
    Object as_base(const Object& object, bool is_numpy_operand);
    void refuse_departure(const Object& object, const std::string& use, bool has_arguments);

    // buffers.cpp
    Object operate_on_bytes(std::string_view symbol, const Object& left, const Object& right);
    void check_buffer_operands(std::string_view symbol, const Object& left, const Object& right);
    void set_in_buffer(const Array& view, bool is_element, const Object& value);
    Value buffer_element(const Array& buffer, const Number& number);
    void check_range(const Number& number, Scalar type, ir::Error error, std::string message);

    // messages.cpp
    struct Message;
    void raise(const Node& exception);
    void fail_unless(Value holds, const Node* message);
    void emit_failure(const std::string& exception, const Nodes& arguments);
    Datum show_expression(const Node& node, Message& message);
    Datum show(const Object& value, Message& message);
    Datum show_number(const Number& number, Message& message);

    // callees.cpp
    std::string builtin_named(const Node& function, const Node& callee);

    // statements.cpp
    void execute(std::span<const Node* const> block, Loop* directly_in = nullptr);
    void execute(const Node& statement);
    void assign(const Node& target, const Object& value);
    void erase(const Node& target);
    void update(const Node& statement);
    void jump(std::initializer_list<Control> flags, const Slots& live);
    void set_flags(std::initializer_list<Control> flags, Value value);
    void keep_only(const Slots& live);
    Slots live_at_jumps() const;
    void unless_stopped(const Slots& live_after, const std::function<void()>& run);
    void fork_state(Value condition, const Slots& live_after, const std::function<void()>& if_true,
                    const std::function<void()>& if_false);

    // loops.cpp
    void execute_loop(const Node& node);
    void unroll(const Node& node, const Sequence& items, int64_t count);
    void emit_loop(const Node& node, const Sequence* items, const Reference* iterator = nullptr);
    void lower_pass(Loop& loop, const Sequence* items, Region& body);
    void exit_if_leaving(Loop& loop);
    Values carried_values(Loop& loop);
    void finish_loop(const Node& node, bool may_run_out);

    // subscripts.cpp
    Object tuple_item(const Tuple& tuple, Value position);
    Object tuple_slice(const Tuple& tuple, const Tuple& slice);
    Span span_of(const Tuple& slice, Value extent);
    Value position_in(Value extent, const Object& index, const std::string& message);
    std::optional<Array> view(const Array& array, const Object& index, bool& is_element);
    void set_view(const Array& view, bool is_element, const Object& value);

    const Invocation& invocation_;
    Plan& plan_;
    struct Activation {
        const Node* function;
        size_t regions;
        const Arguments* arguments;
        int64_t steps_before;
    };
    std::vector<Activation> activations_;  // of the user's functions
    struct Inlining {
        int calls = 0;
        int64_t expressions = 0;
        int64_t steps = 0;
        std::set<int> sites;  // a loop's passes come to one again and again
    };
    std::map<const Node*, Inlining> inlinings_;
    // The sites that have a copy, by the library's function and the shape of its first argument.
    std::map<std::pair<const Node*, const Shape*>, std::set<int>> own_copies_;
    // By their number in the plan: the functions lowered so far, each with its first error.
    std::map<size_t, std::pair<ir::Kernel, std::exception_ptr>> functions_;
    std::vector<size_t> open_functions_;
    std::deque<Caught> caught_;
    std::set<const Shape*> returned_lists_;
    int open_attempts_ = 0;
    Values resumption_lanes_;
    Draws* draws_ = nullptr;      // of the innermost `for`
    Objects caches_;              // a dict for each that the plan lists
    Promise* promise_ = nullptr;  // of the outermost `prange`
    // The types at which each loop has settled, by its site and the types that it started from.
    std::map<std::pair<int, std::string>, std::map<size_t, Form>> settled_loops_;
    Frame* frame_ = nullptr;
    std::deque<Frame> frames_;
    std::vector<const Node*> calls_;
    std::map<const Node*, Liveness> liveness_;
    std::map<int, Object> parameter_arrays_;
    std::vector<Class*> array_classes_;  // of the tensors and subclasses among those
    int64_t steps_ = 0;
    int64_t user_expressions_ = 0;
    int64_t outlined_calls_ = 0;
    int depth_ = 0;
};

}  // namespace lanefold::front
