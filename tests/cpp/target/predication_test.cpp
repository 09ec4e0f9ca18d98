// Loops that LLVM would predicate into wrong code on Helium. Each is marked as if it were safe.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "ir/text.h"
#include "target/llvm/freestanding.h"

namespace lanefold::target {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

// The body sets %next from %sum, under the mask %on of the elements below `masked_count`.
std::string helium_assembly(std::string_view body, std::string_view masked_count = "%n") {
    const ir::Kernel kernel = ir::parse(fmt::format(R"(lanefold ir 1
        kernel k(%p: ptr, %n: i32, %m: i32) {{
          %x = array<i32>(%p, 1000000, 4)
          %r: i32x4 = for %i: i32 in range(0:i32, %n, 4:i32) with (%sum: i32x4 = 0:i32x4)
              @hardware @tail(predicated) {{
            %on = active_lanes<boolx4>(%i, {})
            %at = ramp<i64x4>(cast<i64>(%i), 1)
            {}
            yield %next
          }}
          yield reduce<add>(%r)
        }})",
                                                    masked_count, body));
    const CFunction function{{ir::Scalar::Pointer, ir::Scalar::I32, ir::Scalar::I32},
                             {ir::Scalar::I32}};
    const std::lock_guard lock(compiler_mutex());
    return freestanding_code(kernel, function, *find_cpu_target("cortex-m55"), false).assembly();
}

constexpr std::string_view masked_sum = R"(
    %v: i32x4 = load %x[%at] when %on
    %next = select(%on, xor(%sum, %v), %sum))";

const auto is_not_predicated = testing::AllOf(Not(HasSubstr("dlstp")), Not(HasSubstr("vctp")));

TEST(Helium, PredicatesAMaskedLoop) { EXPECT_THAT(helium_assembly(masked_sum), HasSubstr("letp")); }

TEST(Helium, NeverLetsAMaskOverruleTheLoopsOwnCount) {
    EXPECT_THAT(helium_assembly(masked_sum, "%m"), is_not_predicated);
    EXPECT_THAT(helium_assembly(masked_sum, "add(%n, 12:i32)"), is_not_predicated);
}

TEST(Helium, NeverPredicatesALoopThatCanSeeItsSpareLanes) {
    for (const std::string_view body : {
             R"(%v: i32x4 = load %x[%at]
                %next = select(%on, add(%sum, shuffle<3,2,1,0>(%v, %v)), %sum))",
             R"(%v: i32x4 = load %x[ramp<i64x4>(add(cast<i64>(%i), 3), -1)]
                %next = select(%on, add(%sum, %v), %sum))",
             R"(%v: i32x4 = load %x[%at] when %on else 1:i32x4
                %next = select(%on, splat<i32x4>(extract<3>(%v)), %sum))",
             R"(%v: i32x4 = load %x[%at] when %on else 1:i32x4
                %next = select(%on, splat<i32x4>(reduce<add>(%v)), %sum))",
             R"(%v: i32x4 = load %x[%at] when %on else 1:i32x4
                %next = add(%sum, %v))",
             R"(store %x[%at] = %sum
                %next = select(%on, 5:i32x4, %sum))",
         }) {
        EXPECT_THAT(helium_assembly(body), is_not_predicated) << body;
    }
}

TEST(Helium, SkipsALoopWhoseCountIsNegative) {
    const std::string assembly = helium_assembly(masked_sum);
    const std::string before_loop = assembly.substr(0, assembly.find("dlstp"));
    EXPECT_THAT(before_loop, ContainsRegex("cmp\tr1, #1"));
    EXPECT_THAT(before_loop, ContainsRegex("\t(blt|it\tlt)"));
}

}  // namespace
}  // namespace lanefold::target
