// lanefold._native.sass: the C++ API on bytes. lanefold/sass.py gives it Python's types.
#include "lanefold/sass.h"

#include <cstring>

#include "bindings.h"

namespace lanefold::python {
namespace {

PyObject* error_type = nullptr;
PyObject* cannot_fix_type = nullptr;

std::string_view view(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }
nb::bytes bytes_of(const std::string& text) { return nb::bytes(text.data(), text.size()); }

// A message may quote a file that is not UTF-8.
void raise(PyObject* type, const char* message) {
    PyErr_SetObject(
        type, nb::steal(PyUnicode_DecodeUTF8(message, std::strlen(message), "replace")).ptr());
}

void translate(const std::exception_ptr& exception, void*) {
    try {
        std::rethrow_exception(exception);
    } catch (const sass::CannotFix& error) {
        raise(cannot_fix_type, error.what());
    } catch (const sass::Error& error) {
        raise(error_type, error.what());
    }
}

// Runs `work(options)` without the GIL. Ctrl-C is seen between one cubin and the next.
template <class Work>
auto run(bool strict, const char* architecture, nb::handle progress, Work work) {
    const sass::Options options{strict, architecture, [progress](size_t done, size_t total) {
                                    const nb::gil_scoped_acquire locked;
                                    if (PyErr_CheckSignals() != 0) throw nb::python_error();
                                    if (!progress.is_none()) progress(done, total);
                                }};
    const nb::gil_scoped_release unlocked;
    return work(options);
}

// `input` is the text itself, or a file's name.
nb::tuple check(const nb::bytes& input, bool is_text, bool strict, const char* architecture,
                nb::handle progress) {
    const sass::Report report =
        run(strict, architecture, progress,
            [source = view(input), is_text](const sass::Options& options) {
                return is_text ? sass::check_text(source, options) : sass::check(source, options);
            });
    return nb::make_tuple(bytes_of(report.text()), bytes_of(report.json()));
}

nb::bytes show(const nb::bytes& input, bool is_text, bool strict, const char* architecture,
               nb::handle progress, bool json) {
    const sass::Format format = json ? sass::Format::Json : sass::Format::Text;
    return bytes_of(run(strict, architecture, progress,
                        [source = view(input), is_text, format](const sass::Options& options) {
                            return is_text ? sass::show_text(source, options, format)
                                           : sass::show(source, options, format);
                        }));
}

size_t fix(const nb::bytes& file, const nb::bytes& output, bool strict, const char* architecture) {
    return run(strict, architecture, nb::none(),
               [from = view(file), to = view(output)](const sass::Options& options) {
                   return sass::fix(from, to, options);
               });
}

nb::bytes fix_text(const nb::bytes& text, bool strict, const char* architecture) {
    return bytes_of(
        run(strict, architecture, nb::none(), [source = view(text)](const sass::Options& options) {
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
        "Control bits alone cannot make the code safe. Nothing was written.", error_type, nullptr);
    nb::register_exception_translator(translate);

    nb::module_ module = parent.def_submodule("sass");
    module.attr("Error") = nb::handle(error_type);
    module.attr("CannotFix") = nb::handle(cannot_fix_type);
    module.def("check", check, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
    module.def("show", show, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
               nb::arg());
    module.def("fix", fix);
    module.def("fix_text", fix_text);
});

}  // namespace
}  // namespace lanefold::python
