#include "analysis/integer_set.h"

#include <isl/ctx.h>
#include <isl/ilp.h>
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

// A failed step gives null, which isl passes along.
isl_basic_set* for_isl(const IntegerSet& points) {
    // isl computes with GMP, which ends the process if it gets no memory. This throws first.
    ::operator delete(::operator new(memory_of_a_query));
    isl_ctx* isl = context();
    return isl_basic_set_from_constraint_matrices(
        isl_space_set_alloc(isl, 0, points.unknowns), matrix_of(isl, points.zero, points.unknowns),
        matrix_of(isl, points.nonnegative, points.unknowns), isl_dim_set, isl_dim_div,
        isl_dim_param, isl_dim_cst);
}

bool is_surely_empty(const IntegerSet& points) {
    isl_basic_set* set = for_isl(points);
    const isl_bool is_empty = isl_basic_set_is_empty(set);
    isl_basic_set_free(set);
    return is_empty == isl_bool_true;
}

std::vector<int64_t> as_numbers(const IntegerSet& points) {
    std::vector<int64_t> numbers{points.unknowns, std::ssize(points.zero)};
    for (const auto* forms : {&points.zero, &points.nonnegative}) {
        for (const LinearForm& form : *forms) {
            numbers.insert(numbers.end(), {std::ssize(form.coefficients), form.constant});
            for (const auto& [unknown, coefficient] : form.coefficients)
                numbers.insert(numbers.end(), {unknown, coefficient});
        }
    }
    return numbers;
}

}  // namespace

// Passes ask the same of a nest again and again, and of each copy of it.
bool IntegerSet::may_have_a_point() const {
    constexpr size_t most_answers = 1024;
    thread_local std::map<std::vector<int64_t>, bool> answers;
    std::vector<int64_t> question = as_numbers(*this);
    if (const auto known = answers.find(question); known != answers.end()) return known->second;
    if (answers.size() == most_answers) answers.clear();
    return answers.emplace(std::move(question), !is_surely_empty(*this)).first->second;
}

std::optional<int64_t> IntegerSet::largest(const LinearForm& form) const {
    IntegerSet with_form = *this;
    with_form.zero.emplace_back(form).coefficients[with_form.unknowns++] = -1;
    const std::unique_ptr<isl_val, isl_val* (*)(isl_val*)> most(
        isl_basic_set_dim_max_val(for_isl(with_form), unknowns), isl_val_free);
    if (isl_val_is_int(most.get()) != isl_bool_true || isl_val_cmp_si(most.get(), INT32_MAX) > 0 ||
        isl_val_cmp_si(most.get(), -INT32_MAX) < 0)
        return std::nullopt;
    return isl_val_get_num_si(most.get());
}

}  // namespace lanefold::analysis
