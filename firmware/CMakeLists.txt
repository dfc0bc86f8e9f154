cmake_minimum_required(VERSION 3.16)
project(piq LANGUAGES C)

# `piq-hw firmware` writes this beside the model's image.
include(${CMAKE_CURRENT_SOURCE_DIR}/settings.cmake OPTIONAL)

string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" alone)
option(PIQ_POSIX "Build the threads and files of Linux and macOS" ${UNIX})
option(PIQ_PROGRAMS "Build piq-run and the example" ${alone})
option(PIQ_SCALAR_ONLY "Leave the vector kernels out" OFF)

if(alone AND NOT CMAKE_BUILD_TYPE)
    add_compile_options(-O2)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
# A fused multiply-add would change the logits, and errno would need the maths library.
add_compile_options(-Wall -Wextra -ffp-contract=off -fno-math-errno)

# A glob would read brackets in the folder's own name as a pattern.
string(REGEX REPLACE "([][*?])" "[\\1]" here "${CMAKE_CURRENT_SOURCE_DIR}")
file(GLOB_RECURSE sources RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" "${here}/src/*.c")
add_library(piq STATIC ${sources})
target_include_directories(piq PUBLIC include)
target_compile_options(piq PRIVATE -ffreestanding)
if(PIQ_SCALAR_ONLY)
    target_compile_definitions(piq PRIVATE PIQ_SCALAR_ONLY)
endif()

if(PIQ_POSIX)
    find_package(Threads REQUIRED)
    add_library(piq_posix STATIC ports/posix/files.c ports/posix/threads.c)
    target_include_directories(piq_posix PUBLIC ports/posix)
    # Unoptimized, GCC calls sqrtf.
    target_link_libraries(piq_posix PUBLIC piq Threads::Threads m)
endif()

if(PIQ_POSIX AND PIQ_PROGRAMS)
    add_executable(piq-run programs/run.c programs/arguments.c programs/sha256.c
                   programs/terminal.c)
    target_link_libraries(piq-run PRIVATE piq_posix)
    if(PIQ_CONTEXT)
        target_compile_definitions(piq-run PRIVATE PIQ_CONTEXT=${PIQ_CONTEXT})
    endif()

    add_executable(piq-example examples/generate.c)
    target_link_libraries(piq-example PRIVATE piq_posix)
endif()
