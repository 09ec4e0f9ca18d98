if(LANEFOLD_TSAN)
    # These have their own copy of the runtime, so they need no build of the compiler. And
    # ThreadSanitizer cannot share a process with ASan.
    set(runtime ${PROJECT_SOURCE_DIR}/src/runtime)
    foreach(name race memory)
        add_executable(${name}_tests ${sources} ${system_sources}
            ${runtime}/call.cpp ${runtime}/heap.cpp ${runtime}/interrupt.cpp ${runtime}/stack.cpp
            ${runtime}/thread_pool.cpp ${runtime}/library/dividing.cpp
            ${runtime}/library/gufuncs.cpp ${runtime}/library/routines.cpp
            ${runtime}/library/short_rows.cpp)
        target_link_libraries(${name}_tests PRIVATE lanefold_internal GTest::gmock GTest::gtest_main)
    endforeach()
    target_compile_options(race_tests PRIVATE -fno-sanitize=all -fsanitize=thread)
    target_link_options(race_tests PRIVATE -fno-sanitize=all -fsanitize=thread)
    add_test(NAME alone_races COMMAND race_tests)
    add_test(NAME alone_memory COMMAND memory_tests)
    add_test(NAME alone_stressed_heap COMMAND memory_tests --gtest_filter=Heap.*)
    set_tests_properties(alone_stressed_heap PROPERTIES ENVIRONMENT LANEFOLD_STRESS_HEAP=1)
endif()
