find_library(Z3_LIBRARY z3 REQUIRED)
target_link_libraries(simplify_tests PRIVATE ${Z3_LIBRARY})
