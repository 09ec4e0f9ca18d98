#include "marshal/exchange.h"

#include "dispatch/versions.h"
#include "marshal/adapters.h"
#include "marshal/failures.h"
#include "marshal/keeper.h"
#include "marshal/object_reader.h"

namespace lanefold::python {

bool Exchange::changes(PyObject* object) const {
    const auto found = copy_of.find(object);
    return found != copy_of.end() && found->second->layout->is_changed;
}

void Exchange::begin_loans() const {
    for (const Loan& loan : loans) {
        if (loan.layout->is_changed) loan.keeper->begin_changes();
    }
}

void Exchange::end_loans(const ir::Outcome& outcome) const {
    const bool is_sound = !outcome.failure || outcome.failure->error == ir::Error::Raised ||
                          outcome.failure->error == ir::Error::Assertion;
    for (const Loan& loan : loans) loan.keeper->take_back(*this, loan, is_sound);
}

uint64_t Exchange::answer(int number, uint64_t arguments) {
    const nb::gil_scoped_acquire locked;
    const Exclusive exclusive;
    const StackNotice notice;
    const Locking unlocking(call, false);
    const front::Request& request = version.code->lowered().requests.at(number);
    ir::Outcome running;
    ArrayMaker arrays_so_far(call, this, running);
    const nb::object given = ObjectReader(*this, arrays_so_far)
                                 .read_parcel(version.layouts.of(*request.arguments), arguments);
    nb::object result;
    if (request.raisers.empty()) {
        result = support(("do_" + request.name).c_str(), "lanefold._requests")(*given);
    } else {
        std::vector<int64_t> words;
        for (const nb::handle word : given) words.push_back(nb::cast<int64_t>(word));
        const ir::Statement& raiser = request.raisers.at(words[0]);
        result = exception_of(
            version,
            ir::failure_of(raiser, std::span(words).subspan(1, raiser.operands.size() - 1)), call,
            this, running, false);
    }
    const char* parcel = make_parcel(*this, version.layouts.of(*request.answer), result.ptr());
    if (parcel == nullptr)
        throw std::logic_error("Python's answer to `" + request.name +
                               "` has a type that the kernel lacks");
    return reinterpret_cast<uint64_t>(parcel);
}

}  // namespace lanefold::python
