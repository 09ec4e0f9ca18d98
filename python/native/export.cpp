#include "export.h"

#include "dispatch/compilation.h"
#include "driver/aot/output_files.h"
#include "driver/signature.h"
#include "driver/source_kernel.h"

namespace lanefold::python {

nb::dict exported_files(nb::handle function, nb::handle request) {
    const auto text = [&](const char* field) -> std::string {
        return nb::str(request.attr(field)).c_str();
    };
    const auto flag = [&](const char* field) { return nb::cast<bool>(request.attr(field)); };
    const target::Settings settings{.machine = target::host_machine(),
                                    .math = driver::math_mode_named(text("math")).value(),
                                    .bounds = flag("bounds"),
                                    .may_overlap = flag("overlap"),
                                    .small_code = flag("small")};
    Sharing sharing{abi::Policy(false)};
    Versions::Lessons lessons{{sharing.policy, 0}};
    const auto attempt = [&] {
        Call call;
        call.sharing = &sharing;
        Version version;
        Compilation compilation(call, version, lessons, sharing);
        compilation.freezes = true;
        const front::Datum kernel = compilation.read(function.ptr(), true, "");
        if (kernel.kind != front::Datum::Kind::Function)
            support("refuse_function")(function, nb::str(kernel.text.c_str()));
        front::Invocation invocation = driver::invocation_of(kernel, text("signature"));
        for (const nb::handle keyword : request.attr("keywords"))
            invocation.keywords.emplace_back(nb::str(keyword).c_str());
        return driver::output_files(text("name"), std::move(invocation), text("target"), settings);
    };
    for (;;) {
        try {
            nb::dict files;
            for (const auto& [name, contents] : compiling(attempt))
                files[name.c_str()] = nb::bytes(contents.data(), contents.size());
            return files;
        } catch (const Unfollowed&) {
            continue;
        }
    }
}

}  // namespace lanefold::python
