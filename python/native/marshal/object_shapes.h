// Finds the shapes of the caller's containers and instances, from what they hold now.
#pragma once

#include "dispatch/call.h"
#include "marshal/object_layout.h"

namespace lanefold::python {

// Sort::Other for what is not a container.
Sort sort_of(PyObject* object);
bool is_random_generator(PyObject* object);

// The code points of an array of strings, along one more axis. Null for any other object.
nb::object codes_of(PyObject* object);

class ShapeFinder {
public:
    ShapeFinder(front::Shapes& shapes, Describer& describer)
        : shapes_(shapes), describer_(describer) {}

    // Of a container, or of an instance that can be on the heap.
    front::Shape& shape_of(PyObject* object);

private:
    struct Task {
        nb::object object;
        front::Shape* shape;
        int depth;
    };

    front::Shape& new_shape(Sort sort, front::Class* type, int depth);
    void add_object(PyObject* object, front::Shape& shape, int depth);
    void add_contents(const Task& task);
    void add_attributes(const Task& task);
    void add_items(front::Shape& holder, const std::string& field, nb::handle items, int depth);
    void widen(front::Type& type, PyObject* object, int depth, int tuple_depth = 0);
    front::Variant outline_of(PyObject* object, int tuple_depth);

    front::Shapes& shapes_;
    Describer& describer_;
    std::unordered_map<PyObject*, std::pair<nb::object, front::Shape*>> seen_;
    std::map<std::pair<Sort, front::Class*>, front::Shape*> recursive_;
    std::vector<Task> tasks_;
};

}  // namespace lanefold::python
