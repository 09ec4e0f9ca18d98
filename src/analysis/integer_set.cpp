#include "analysis/integer_set.h"

#include <isl/ctx.h>
#include <isl/mat.h>
#include <isl/options.h>
#include <isl/set.h>
#include <isl/space.h>
#include <isl/val.h>

#include <memory>

namespace lanefold::analysis {
namespace {

constexpr unsigned long operation_budget = 50000;
constexpr size_t memory_of_a_query = 120 << 10;  // and too little for malloc to ask the system

isl_ctx* context() {
    thread_local const std::unique_ptr<isl_ctx, void (*)(isl_ctx*)> owner(isl_ctx_alloc(),
                                                                          isl_ctx_free);
    isl_options_set_on_error(owner.get(), ISL_ON_ERROR_CONTINUE);
    isl_ctx_reset_error(owner.get());
    isl_ctx_set_max_operations(owner.get(), operation_budget);
    isl_ctx_reset_operations(owner.get());
    return owner.get();
}

// A row for each form: its coefficients, then its constant.
isl_mat* matrix_of(isl_ctx* isl, const std::vector<LinearForm>& forms, int unknowns) {
    isl_mat* matrix = isl_mat_add_zero_rows(isl_mat_alloc(isl, 0, unknowns + 1), forms.size());
    for (int row = 0; row < static_cast<int>(forms.size()); ++row) {
        const auto set = [&](int column, int64_t number) {
            matrix = isl_mat_set_element_val(matrix, row, column, isl_val_int_from_si(isl, number));
        };
        for (const auto& [unknown, coefficient] : forms[row].coefficients)
            set(unknown, coefficient);
        set(unknowns, forms[row].constant);
    }
    return matrix;
}

}  // namespace

bool IntegerSet::may_have_a_point() const {
    // isl computes with GMP, which ends the process if it gets no memory. This throws first.
    ::operator delete(::operator new(memory_of_a_query));
    isl_ctx* isl = context();
    // A failed step gives null, which isl passes along.
    isl_basic_set* set = isl_basic_set_from_constraint_matrices(
        isl_space_set_alloc(isl, 0, unknowns), matrix_of(isl, zero, unknowns),
        matrix_of(isl, nonnegative, unknowns), isl_dim_set, isl_dim_div, isl_dim_param,
        isl_dim_cst);
    const isl_bool is_empty = isl_basic_set_is_empty(set);
    isl_basic_set_free(set);
    return is_empty != isl_bool_true;
}

}  // namespace lanefold::analysis
