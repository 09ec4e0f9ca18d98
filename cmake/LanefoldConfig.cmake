# find_package(Lanefold) gives lanefold_add_kernels(), and for this machine Lanefold::lanefold.

if(NOT CMAKE_CROSSCOMPILING)
    include(${CMAKE_CURRENT_LIST_DIR}/LanefoldTargets.cmake OPTIONAL)
endif()
find_program(LANEFOLD_PROGRAM lanefold HINTS ${CMAKE_CURRENT_LIST_DIR}/../../../bin
    NO_CMAKE_FIND_ROOT_PATH REQUIRED)

# Compiles Python functions into a CMake target, whose sources may then include KERNEL.h.
#
#   lanefold_add_kernels(<target> FILE <file.py> KERNELS <name>... [CPU <lanefold target>]
#                        [SIGNATURE <types>] [MATH <mode>] [NO_BOUNDS] [NO_OVERLAP])
function(lanefold_add_kernels target)
    cmake_parse_arguments(PARSE_ARGV 1 the "NO_BOUNDS;NO_OVERLAP" "FILE;CPU;SIGNATURE;MATH" KERNELS)
    if(the_UNPARSED_ARGUMENTS OR the_KEYWORDS_MISSING_VALUES OR NOT the_FILE OR NOT the_KERNELS)
        message(FATAL_ERROR "lanefold_add_kernels needs FILE and KERNELS, and a value after each "
            "keyword. Not understood: ${the_UNPARSED_ARGUMENTS} ${the_KEYWORDS_MISSING_VALUES}")
    endif()
    if(CMAKE_CROSSCOMPILING AND NOT the_CPU)
        message(FATAL_ERROR "lanefold_add_kernels needs CPU in a cross build; see `lanefold targets`")
    endif()
    get_filename_component(file "${the_FILE}" ABSOLUTE)
    set(folder "${CMAKE_CURRENT_BINARY_DIR}/lanefold/${target}")

    set(options)
    if(the_CPU)
        list(APPEND options --target "${the_CPU}")
    endif()
    if(the_SIGNATURE)
        list(APPEND options --signature "${the_SIGNATURE}")
    endif()
    if(the_MATH)
        list(APPEND options --math "${the_MATH}")
    endif()
    if(the_NO_BOUNDS)
        list(APPEND options --no-bounds)
    endif()
    if(the_NO_OVERLAP)
        list(APPEND options --no-overlap)
    endif()

    set(outputs)
    foreach(kernel IN LISTS the_KERNELS)
        list(APPEND outputs "${folder}/${kernel}.o" "${folder}/${kernel}.h")
    endforeach()
    add_custom_command(OUTPUT ${outputs}
        COMMAND "${LANEFOLD_PROGRAM}" compile "${file}" ${the_KERNELS} ${options} -o "${folder}"
        DEPENDS "${file}" "${LANEFOLD_PROGRAM}"
        VERBATIM)
    target_sources(${target} PRIVATE ${outputs})
    target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${folder}>")
endfunction()
