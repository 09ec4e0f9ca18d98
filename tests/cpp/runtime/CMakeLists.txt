if(LANEFOLD_TSAN)
    # ThreadSanitizer cannot share a process with ASan, so this program has its own runtime.
    set(runtime ${PROJECT_SOURCE_DIR}/src/runtime)
    add_executable(race_tests ${sources} ${system_sources}
        ${runtime}/call.cpp ${runtime}/heap.cpp ${runtime}/interrupt.cpp ${runtime}/stack.cpp
        ${runtime}/thread_pool.cpp ${runtime}/library/dividing.cpp
        ${runtime}/library/gufuncs.cpp ${runtime}/library/routines.cpp
        ${runtime}/library/short_rows.cpp)
    target_compile_options(race_tests PRIVATE -fno-sanitize=all -fsanitize=thread)
    target_link_options(race_tests PRIVATE -fno-sanitize=all -fsanitize=thread)
    target_link_libraries(race_tests PRIVATE lanefold_internal GTest::gmock GTest::gtest_main)
    add_test(NAME races COMMAND race_tests)
endif()
