// What a call does to the objects of a module that is read and not run.
#pragma once

#include "front/known_calls.h"
#include "front/module_objects.h"

namespace lanefold::front {

class ModuleCalls : protected ModuleObjects {
protected:
    explicit ModuleCalls(const Module& module);

    struct Arguments {
        std::vector<Sites> positional;  // up to the first `*`
        Sites others;
        Sites all;
        Sites outputs;
        bool may_write_any = false;
    };

    Sites call(const Sites& callees, const Arguments& arguments, const Node& node);
    // All the receivers are of this kind.
    Sites call_method(Site::Kind kind, const Sites& selves, Arguments arguments, const Node& node);
    // The module that an expression names, as a key of `sys.modules` or the like.
    Sites module_named(const Node& name);

private:
    Sites call_imported(const std::string& path, const Arguments& arguments, const Node& node);
    Sites call_known(CallEffects effects, const Arguments& arguments, const Node& node);
    Sites wrap(const std::string& path, const Arguments& arguments);
    Sites call_back(const Sites& given, const Node& node);

    bool may_name_itself_;
};

}  // namespace lanefold::front
