/* Records where an object's code lies, so that the simulator can tell edo's code from that of the
 * program which it is linked into.
 *
 * The build puts this in front of each of the libraries' source files, and turns off the options
 * that would place code elsewhere. The assembler lays a section's subsection 1 out behind all that
 * the compiler emits, which is in subsection 0. */
#ifndef EDO_RUNTIME_UTIL_CODE_RANGES_H
#define EDO_RUNTIME_UTIL_CODE_RANGES_H

/* clang-format off */
#define EDO__RECORD(name)                          \
    .pushsection name, "ax", %progbits;            \
    1: .subsection 1;                              \
    2: .popsection;                                \
    .pushsection edo_code_ranges, "aR", %progbits; \
    .p2align 2;                                    \
    .long 1b - ., 2b - .;                          \
    .popsection;

/* The names that end in a dot are clang's. */
#define EDO__RECORD_CODE_RANGES                                                \
    EDO__RECORD(.text) EDO__RECORD(.text.startup) EDO__RECORD(.text.exit)      \
    EDO__RECORD(.text.unlikely) EDO__RECORD(.text.unlikely.)                   \
    EDO__RECORD(.text.hot) EDO__RECORD(.text.hot.)
/* clang-format on */

#ifdef __ASSEMBLER__
EDO__RECORD_CODE_RANGES
#else
#define EDO__ASSEMBLE_TEXT(...) __asm__(#__VA_ARGS__)
#define EDO__ASSEMBLE(...) EDO__ASSEMBLE_TEXT(__VA_ARGS__)
EDO__ASSEMBLE(EDO__RECORD_CODE_RANGES);

/* One record. Each field is an offset from its own address. */
struct edo__code_range {
    int start, end;
};
#endif

#endif
