idf_component_register(SRC_DIRS src src/kernels INCLUDE_DIRS include)
# A fused multiply-add would change the logits, and errno would need the maths library.
target_compile_options(${COMPONENT_LIB} PRIVATE -O2 -ffp-contract=off -fno-math-errno)
