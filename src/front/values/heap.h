// Objects in memory: making them, and reading and writing their fields and items.
//
// Each leaf of each field is a class of memory of its own (see ir::Op::Owned), so later passes know
// that a store to one changes no other, and no array.
#pragma once

#include "front/values/stored.h"

namespace lanefold::front {

// A leaf of an object, as an array of one element. That of a null object has none, so that no pass
// reads it ahead of the test that rules it out.
Value field_at(Value object, uint64_t owner, const Leaf& leaf);

class Heap {
public:
    Heap(Emitter& emitter, Shapes& shapes) : emitter_(emitter), shapes_(shapes) {}

    // A field that is read before it is surely set may be Unbound. So is any that `finish` finds
    // so.
    Reference make(Shape& shape);
    void finish(const Reference& object);

    // What is stored must be storable: see Lowering::storable.
    Object get(const Reference& object, const std::string& name);
    void set(const Reference& object, const std::string& name, const Object& value);

    // Subscripts are not checked.
    Reference make_items(Shape& shape, Value count, bool zeroed = false);
    Object get_item(const Reference& items, Value place);
    void set_item(const Reference& items, Value place, const Object& value);

    // A function may write any field.
    void note_call() { last_call_ = emitter_.tick(); }
    bool is_in_function = false;

    // Within a loop that is promised to be parallel: see lowering/promises.cpp.
    bool* breaks_promise = nullptr;
    void keep_order();  // the iterations of the loops around this place must
    bool do_functions_keep_order();

    using Watch = std::vector<std::pair<Shape*, std::string>>;
    Watch* watch = nullptr;  // if set, it gains each field that is read
    bool is_written_since(const Watch& fields, int time) const;

private:
    struct Stored {
        Object value;
        int time;
        int home;  // when its region opened
    };
    using Place = std::pair<uint32_t, std::string>;  // the id of an address, and a field

    const Stored* last_sure_store(Value address, const std::string& name) const;
    bool is_still_there(const Stored& stored, Shape& shape, const std::string& name) const;
    int last_write(Shape& shape, const std::string& name) const;
    Object load(Shape& shape, const std::string& name,
                const std::function<Value(uint64_t owner, const Leaf&)>& array, Value place);
    void store(Shape& shape, const std::string& name,
               const std::function<Value(uint64_t owner, const Leaf&)>& array, Value place,
               const Object& value);

    Emitter& emitter_;
    Shapes& shapes_;
    std::map<Place, std::vector<Stored>> stores_;
    std::map<std::pair<const Shape*, std::string>, int> last_writes_;
    int last_call_ = 0;
    struct Unfinished {
        Reference object;
        int home;
    };
    std::vector<Unfinished> unfinished_;
};

}  // namespace lanefold::front
