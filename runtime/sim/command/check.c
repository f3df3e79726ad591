/* Reads an ELF file that may be damaged, so every offset in it is checked before its use. */
#include "runtime/sim/command/check.h"

#include "libc-hooks/hooks.h"
#include "runtime/sim/command/instructions.h"

#include <elf.h>
#include <fcntl.h>
#include <gnu/lib-names.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef __x86_64__
#define OWN_MACHINE EM_X86_64
#define OWN_CPU "x86-64"
#else
#define OWN_MACHINE EM_AARCH64
#define OWN_CPU "aarch64"
#endif

#define DAMAGED "is cut short or damaged: copy or build it again"

struct file {
    const uint8_t *bytes;
    size_t size;
    const Elf64_Ehdr *header;
    const Elf64_Phdr *segments;
    const Elf64_Dyn *dynamic;
    size_t dynamic_count;
    const char *strings;
    size_t strings_size;
    char text[256]; /* for a problem that is no constant */
};

/* ---- Reading ---- */

/* NULL unless all of it is in the file. */
static const void *at_offset(const struct file *file, uint64_t offset, uint64_t size,
                             size_t alignment) {
    bool fits = offset <= file->size && size <= file->size - offset && offset % alignment == 0;
    return fits ? file->bytes + offset : NULL;
}

static const Elf64_Phdr *load_at(const struct file *file, uint64_t address) {
    for (size_t i = 0; i < file->header->e_phnum; i++) {
        const Elf64_Phdr *segment = &file->segments[i];
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            return segment;
    }
    return NULL;
}

static const void *at_address(const struct file *file, uint64_t address, uint64_t size,
                              size_t alignment) {
    const Elf64_Phdr *segment = load_at(file, address);
    if (!segment || size > segment->p_filesz - (address - segment->p_vaddr)) return NULL;
    return at_offset(file, address - segment->p_vaddr + segment->p_offset, size, alignment);
}

static const Elf64_Phdr *segment_of(const struct file *file, uint32_t type) {
    for (size_t i = 0; i < file->header->e_phnum; i++) {
        if (file->segments[i].p_type == type) return &file->segments[i];
    }
    return NULL;
}

static uint64_t dynamic_value(const struct file *file, int64_t tag) {
    for (size_t i = 0; i < file->dynamic_count; i++) {
        if (file->dynamic[i].d_tag == tag) return file->dynamic[i].d_un.d_val;
    }
    return 0;
}

/* ---- Its structure ---- */

static const char *header_problem(struct file *file) {
    if (file->size >= 2 && memcmp(file->bytes, "#!", 2) == 0)
        return "is a script: give the command that it runs in the end, or its interpreter";
    if (file->size < SELFMAG || memcmp(file->bytes, ELFMAG, SELFMAG) != 0)
        return "is not a Linux program: give the path of an ELF executable";
    const Elf64_Ehdr *header = file->header = at_offset(file, 0, sizeof *header, 1);
    if (!header) return DAMAGED;
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB ||
        header->e_machine != OWN_MACHINE)
        return "is for another CPU: use its build for " OWN_CPU;
    if (header->e_type != ET_DYN && header->e_type != ET_EXEC)
        return "is an object file or a core dump: give the path of a linked executable";
    file->segments = at_offset(file, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr), 8);
    return file->segments && header->e_phentsize == sizeof(Elf64_Phdr) ? NULL : DAMAGED;
}

static bool has_whole_segments(const struct file *file) {
    uint64_t end = 0;
    for (size_t i = 0; i < file->header->e_phnum; i++) {
        const Elf64_Phdr *segment = &file->segments[i];
        if (segment->p_filesz > 0 && !at_offset(file, segment->p_offset, segment->p_filesz, 1))
            return false;
        if (segment->p_type != PT_LOAD) continue;
        if (segment->p_filesz > segment->p_memsz || segment->p_vaddr < end ||
            (segment->p_vaddr - segment->p_offset) % 4096 ||
            __builtin_add_overflow(segment->p_vaddr, segment->p_memsz, &end))
            return false;
    }
    return end > 0;
}

/* The loader trusts these. */
static bool has_whole_tables(struct file *file) {
    static const int tables[][2] = {{DT_RELA, DT_RELASZ},
                                    {DT_JMPREL, DT_PLTRELSZ},
                                    {DT_INIT_ARRAY, DT_INIT_ARRAYSZ},
                                    {DT_FINI_ARRAY, DT_FINI_ARRAYSZ},
                                    {DT_SYMTAB, DT_SYMENT},
                                    {DT_GNU_HASH, DT_NULL}};
    const Elf64_Phdr *segment = segment_of(file, PT_DYNAMIC);
    if (!segment) return true;
    const Elf64_Dyn *all = file->dynamic = at_address(file, segment->p_vaddr, segment->p_filesz, 8);
    if (!all) return false;
    size_t room = segment->p_filesz / sizeof *all;
    while (file->dynamic_count < room && all[file->dynamic_count].d_tag) file->dynamic_count++;
    file->strings_size = dynamic_value(file, DT_STRSZ);
    file->strings = at_address(file, dynamic_value(file, DT_STRTAB), file->strings_size, 1);
    if (file->dynamic_count == room || !file->strings || file->strings_size == 0 ||
        file->strings[file->strings_size - 1])
        return false;
    for (size_t i = 0; i < EDO__COUNT(tables); i++) {
        uint64_t address = dynamic_value(file, tables[i][0]);
        uint64_t size = dynamic_value(file, tables[i][1]);
        if (address && (size || !tables[i][1]) && !at_address(file, address, size, 4)) return false;
    }
    for (size_t i = 0; i < file->dynamic_count; i++) {
        int64_t tag = all[i].d_tag;
        bool is_text = tag == DT_NEEDED || tag == DT_SONAME || tag == DT_RPATH || tag == DT_RUNPATH;
        if (is_text && all[i].d_un.d_val >= file->strings_size) return false;
    }
    return true;
}

/* ---- How it was built ---- */

/* Go's linker leaves this note. Its programs have other faults, whose advice would not help. */
static bool is_go(const struct file *file) {
    static const char note[] = "\4\0\0\0Go\0"; /* the type, and then the owner */
    for (size_t i = 0; i < file->header->e_phnum; i++) {
        const Elf64_Phdr *segment = &file->segments[i];
        if (segment->p_type == PT_NOTE && segment->p_filesz > 0 &&
            memmem(file->bytes + segment->p_offset, segment->p_filesz, note, sizeof note))
            return true;
    }
    return false;
}

static bool has_sanitizer(const struct file *file) {
    static const char *const marks[] = {"__asan_init", "__hwasan_init",  "__lsan_init",
                                        "__msan_init", "__tsan_init",    "libubsan.so",
                                        "liblsan.so",  "__ubsan_handle_"};
    for (size_t i = 0; i < EDO__COUNT(marks); i++) {
        if (memmem(file->strings, file->strings_size, marks[i], strlen(marks[i]))) return true;
    }
    return false;
}

static const char *build_problem(struct file *file) {
    const Elf64_Phdr *interpreter = segment_of(file, PT_INTERP);
    bool is_fixed = file->header->e_type == ET_EXEC;
    if (is_go(file))
        return "is written in Go, which makes system calls inline, so they would reach the host: "
               "only a program that calls libc can be simulated";
    if (!interpreter && !is_fixed && !(dynamic_value(file, DT_FLAGS_1) & DF_1_PIE))
        return "is a shared library: link it into the test, or give a program that uses it";
    if (!interpreter)
        return "is linked statically, so its calls would reach the host: use a build that is "
               "linked dynamically with glibc";
    const char *loader = at_offset(file, interpreter->p_offset, interpreter->p_filesz, 1);
    const Elf64_Phdr *code = load_at(file, file->header->e_entry);
    if (!loader || interpreter->p_filesz == 0 || loader[interpreter->p_filesz - 1] ||
        !file->dynamic || !code || !(code->p_flags & PF_X))
        return DAMAGED;
    if (strcmp(basename(loader), LD_SO) != 0) {
        (void)snprintf(file->text, sizeof file->text,
                       "is for another libc, since its loader is %.100s: use its build for glibc",
                       loader);
        return file->text;
    }
    if (is_fixed)
        return "is not position-independent, so it cannot be loaded beside the test: build it with "
               "-fPIE -pie";
    if (has_sanitizer(file))
        return "was built with a sanitizer, which cannot start in a running process: build it "
               "without -fsanitize, or link its code into the test";
    return NULL;
}

/* ---- Its code ---- */

struct function {
    uint64_t start, size;
};

/* The last one that begins by this address, from the sorted table of .eh_frame_hdr. It knows only
 * the encodings that linkers and compilers use for ordinary code. False if there is no such table.
 */
static bool find_function(const struct file *file, uint64_t address, struct function *out) {
    static const uint8_t encodings[] = {1, 0x1b, 0x03, 0x3b};
    const Elf64_Phdr *segment = segment_of(file, PT_GNU_EH_FRAME);
    uint64_t base = segment ? segment->p_vaddr : 0;
    const uint32_t *header = segment ? at_address(file, base, 12, 4) : NULL;
    if (!header || memcmp(header, encodings, sizeof encodings) != 0) return false;
    const struct {
        int32_t start, description;
    } *rows = at_address(file, base + 12, header[2] * sizeof *rows, 4);
    size_t low = 0, high = rows ? header[2] : 0;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (base + (uint64_t)rows[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == 0) return rows != NULL;
    out->start = base + (uint64_t)rows[low - 1].start;
    uint64_t place = base + (uint64_t)rows[low - 1].description + 8;
    const int32_t *extent = at_address(file, place, 8, 4);
    if (extent && place + (uint64_t)extent[0] == out->start) out->size = (uint32_t)extent[1];
    return true;
}

/* Assembly may lie between the functions of the table. Far from them all are only constants, which
 * some linkers put in the same segment. */
static long system_call_at(const struct file *file, const Elf64_Phdr *segment, uint64_t offset) {
    enum { RUN_UP = 96, FAR = 64 << 10 };
    const uint8_t *bytes = file->bytes + segment->p_offset + offset;
    struct function function = {0};
    bool has_table = find_function(file, segment->p_vaddr + offset, &function);
    uint64_t distance = segment->p_vaddr + offset - function.start;
    if (distance < function.size && distance <= offset)
        return edo__system_call_at(bytes, bytes - distance, true);
    if (has_table && distance > function.size + FAR) return EDO__NO_SYSTEM_CALL;
    /* In padding of zeros, x86's decoding does not fall into step. */
    long number = edo__system_call_at(bytes, bytes - EDO__MIN(offset, RUN_UP), false);
    return number >= 0 ? number
                       : edo__system_call_at(bytes, bytes - EDO__MIN(offset, RUN_UP + 1), false);
}

static const char *code_problem(struct file *file, const Elf64_Phdr *segment) {
    const uint8_t *code = file->bytes + segment->p_offset, *end = code + segment->p_filesz;
    for (const uint8_t *at = code; (at = edo__system_call_bytes(at, end)); at++) {
        long number = system_call_at(file, segment, (uint64_t)(at - code));
        /* Unwinders and handlers' trampolines have the second, which reaches nothing. */
        if (number == EDO__NO_SYSTEM_CALL || number == SYS_rt_sigreturn) continue;
        const char *name = edo__syscall_name(number);
        (void)snprintf(file->text, sizeof file->text,
                       "makes system calls inline (%s at +%#" PRIx64 "), so they would reach the "
                       "host: use a build that makes them through libc",
                       name ? name : "one is", segment->p_vaddr + (uint64_t)(at - code));
        return file->text;
    }
    return NULL;
}

/* ---- The whole ---- */

static const char *find_problem(struct file *file, bool is_command) {
    const char *problem = header_problem(file);
    if (problem) return problem;
    if (!has_whole_segments(file) || !has_whole_tables(file)) return DAMAGED;
    if (is_command) problem = build_problem(file);
    for (size_t i = 0; !problem && i < file->header->e_phnum; i++) {
        const Elf64_Phdr *segment = &file->segments[i];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X && segment->p_filesz > 0)
            problem = code_problem(file, segment);
    }
    return problem;
}

/* It does not wait for the writer of a named pipe. */
static int map_file(const char *path, struct file *file) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0) return -errno;
    struct stat status;
    int rc = fstat(descriptor, &status) < 0 ? -errno : S_ISDIR(status.st_mode) ? -EISDIR : 0;
    if (rc == 0 && S_ISREG(status.st_mode) && status.st_size > 0) {
        void *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
        if (bytes == MAP_FAILED)
            rc = -errno;
        else
            *file = (struct file){.bytes = bytes, .size = (size_t)status.st_size};
    }
    close(descriptor);
    return rc;
}

static int check(const char *path, bool is_command, char *reason, size_t size) {
    assert(size > 0);
    const struct edo__hooks *hooks = EDO_STEAL(edo__hooks);
    struct file file = {0};
    int rc = map_file(path, &file);
    const char *problem = rc == 0 ? find_problem(&file, is_command) : NULL;
    if (rc < 0)
        (void)snprintf(reason, size, "%s cannot be read (%s): give the path of a file on the host",
                       path, strerrordesc_np(-rc));
    if (problem) (void)snprintf(reason, size, "%s %s", path, problem);
    if (file.bytes) munmap((void *)file.bytes, file.size);
    edo__hooks = hooks;
    return problem ? -ENOEXEC : rc;
}

int edo__command_check(const char *path, char *reason, size_t size) {
    return check(path, true, reason, size);
}

int edo__library_check(const char *path, char *reason, size_t size) {
    return check(path, false, reason, size);
}
