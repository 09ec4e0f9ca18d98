// lanefold._native.sass: the C++ API on bytes. lanefold/sass.py gives it Python's types.
#include "lanefold/sass.h"

#include "bindings.h"

namespace lanefold::python {
namespace {

PyObject* error_type = nullptr;
PyObject* cannot_fix_type = nullptr;

std::string_view view(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }
nb::bytes bytes_of(const std::string& text) { return nb::bytes(text.data(), text.size()); }

// A message may quote a file that is not UTF-8.
nb::object text_of(const std::string& text) {
    return nb::steal(PyUnicode_DecodeUTF8(text.data(), text.size(), "replace"));
}

void translate(const std::exception_ptr& exception, void*) {
    try {
        std::rethrow_exception(exception);
    } catch (const sass::CannotFix& error) {
        const nb::object raised = nb::handle(cannot_fix_type)(text_of(error.what()));
        nb::list left;
        for (const sass::Unrepaired& kernel : error.left) {
            left.append(nb::make_tuple(text_of(kernel.name),
                                       kernel.cubin.empty() ? nb::none() : text_of(kernel.cubin),
                                       text_of(kernel.reason)));
        }
        raised.attr("left") = nb::tuple(left);
        raised.attr("changed") = error.changed;
        raised.attr("written") = error.written;
        raised.attr("text") = error.text.empty() ? nb::none() : text_of(error.text);
        PyErr_SetObject(cannot_fix_type, raised.ptr());
    } catch (const sass::Error& error) {
        PyErr_SetObject(error_type, text_of(error.what()).ptr());
    }
}

// Runs `work(options)` without the GIL. Ctrl-C is seen between one cubin and the next.
// `given` is (strict, architecture, progress, kernel, tighten).
template <class Work>
auto run(const nb::tuple& given, Work work) {
    const nb::object progress = given[2];
    const sass::Options options{nb::cast<bool>(given[0]), nb::cast<const char*>(given[1]),
                                [&progress](size_t done, size_t total) {
                                    const nb::gil_scoped_acquire locked;
                                    if (PyErr_CheckSignals() != 0) throw nb::python_error();
                                    if (!progress.is_none()) progress(done, total);
                                },
                                nb::cast<const char*>(given[3]), nb::cast<bool>(given[4])};
    const nb::gil_scoped_release unlocked;
    return work(options);
}

// `input` is the text itself, or a file's name.
nb::tuple check(const nb::bytes& input, bool is_text, const nb::tuple& given) {
    const sass::Report report =
        run(given, [source = view(input), is_text](const sass::Options& options) {
            return is_text ? sass::check_text(source, options) : sass::check(source, options);
        });
    return nb::make_tuple(bytes_of(report.text()), bytes_of(report.json()));
}

nb::bytes show(const nb::bytes& input, bool is_text, const nb::tuple& given, bool json) {
    const sass::Format format = json ? sass::Format::Json : sass::Format::Text;
    return bytes_of(
        run(given, [source = view(input), is_text, format](const sass::Options& options) {
            return is_text ? sass::show_text(source, options, format)
                           : sass::show(source, options, format);
        }));
}

size_t fix(const nb::bytes& file, const nb::bytes& output, const nb::tuple& given) {
    return run(given, [from = view(file), to = view(output)](const sass::Options& options) {
        return sass::fix(from, to, options);
    });
}

nb::bytes fix_text(const nb::bytes& text, const nb::tuple& given) {
    return bytes_of(run(given, [source = view(text)](const sass::Options& options) {
        return sass::fix_text(source, options);
    }));
}

const Registration registration([](nb::module_& parent) {
    error_type = PyErr_NewExceptionWithDoc(
        "lanefold.sass.Error",
        "The input cannot be read, a tool is missing, or the output cannot be written.", nullptr,
        nullptr);
    cannot_fix_type = PyErr_NewExceptionWithDoc(
        "lanefold.sass.CannotFix",
        "Control bits alone cannot make some kernels safe. `left` has the name, cubin and reason "
        "of each. The others were repaired: see `changed`, and `written` or `text`.",
        error_type, nullptr);
    nb::register_exception_translator(translate);

    nb::module_ module = parent.def_submodule("sass");
    module.attr("Error") = nb::handle(error_type);
    module.attr("CannotFix") = nb::handle(cannot_fix_type);
    module.def("check", check);
    module.def("show", show);
    module.def("fix", fix);
    module.def("fix_text", fix_text);
});

}  // namespace
}  // namespace lanefold::python
