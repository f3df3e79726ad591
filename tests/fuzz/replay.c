/* Runs a target on each file of a directory, so that what the fuzzer once found is a plain test. */
#include "tests/fuzz/fuzz.h"

#include <glob.h>
#include <unistd.h>

int drive(int argc, char **argv, fuzz_target target) {
    glob_t found;
    REQUIRE(argc == 2 && chdir(argv[1]) == 0 && glob("*", 0, NULL, &found) == 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        static char data[64 << 10];
        fprintf(stderr, "%s\n", found.gl_pathv[i]);
        FILE *file = fopen(found.gl_pathv[i], "re");
        REQUIRE(file);
        size_t size = fread(data, 1, sizeof data, file);
        REQUIRE(feof(file) && fclose(file) == 0);
        feed(target, data, size);
    }
    globfree(&found);
    return 0;
}
