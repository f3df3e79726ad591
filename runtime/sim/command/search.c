/* Goes through lists of folders, and ld.so's cache. */
#include "runtime/sim/command/search.h"

#include "runtime/sim/core/memory.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Takes the list's first folder, in which $ORIGIN is that of `owner`. False at the list's end. */
static bool next_path(const char **list, const struct edo__object *owner, const char *name,
                      char path[PATH_MAX]) {
    static const char *const origins[] = {"$ORIGIN", "${ORIGIN}"};
    const char *folder = *list, *origin = "";
    if (!folder) return false;
    const char *end = strchrnul(folder, ':');
    *list = *end ? end + 1 : NULL;
    int origin_length = 0;
    if (folder == end) origin = ".", origin_length = 1;
    for (size_t i = 0; owner && i < EDO__COUNT(origins); i++) {
        if (strncmp(folder, origins[i], strlen(origins[i])) != 0) continue;
        folder += strlen(origins[i]);
        origin = owner->path;
        origin_length = (int)(basename(origin) - 1 - origin);
        assert(origin_length >= 0); /* an object's path has a slash */
    }
    if (snprintf(path, PATH_MAX, "%.*s%.*s/%s", origin_length, origin, (int)(end - folder), folder,
                 name) >= PATH_MAX)
        *path = '\0';
    return true;
}

bool edo__find_program(const char *name, const char *folders, char path[PATH_MAX]) {
    if (strchr(name, '/')) return snprintf(path, PATH_MAX, "%s", name) < PATH_MAX;
    for (struct stat status; next_path(&folders, NULL, name, path);) {
        if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0)
            return true;
    }
    return false;
}

/* One for another processor is passed over. */
static int try_path(const char *path) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0 || edo__is_loadable(descriptor)) return descriptor;
    close(descriptor);
    return -1;
}

static int try_folders(const char *list, const struct edo__object *owner, const char *name,
                       char path[PATH_MAX]) {
    int descriptor = -1;
    if (list && !*list) return -1;
    while (descriptor < 0 && next_path(&list, owner, name, path)) descriptor = try_path(path);
    return descriptor;
}

/* As ldconfig has written it since glibc 2.32. The offsets of texts count from the file's start. */
struct cache {
    char magic[20];
    uint32_t count, unused[6];
    struct {
        uint32_t flags, name, path, unused;
        uint64_t needed_features;
    } entries[];
};

static int try_entries(const struct cache *cache, size_t size, const char *name,
                       char path[PATH_MAX]) {
    const char *texts = (const char *)cache;
    if (size < sizeof *cache || memcmp(cache->magic, "glibc-ld.so.cache1.1", 20) != 0 ||
        cache->count > (size - sizeof *cache) / sizeof *cache->entries)
        return -1;
    int descriptor = -1;
    for (size_t i = 0; descriptor < 0 && i < cache->count; i++) {
        size_t key = cache->entries[i].name, value = cache->entries[i].path;
        if (cache->entries[i].needed_features || key >= size || value >= size ||
            strncmp(texts + key, name, size - key) != 0)
            continue;
        (void)snprintf(path, PATH_MAX, "%.*s", (int)(size - value), texts + value);
        descriptor = try_path(path);
    }
    return descriptor;
}

static int try_cache(const char *name, char path[PATH_MAX]) {
    int file = open("/etc/ld.so.cache", O_RDONLY | O_CLOEXEC);
    if (file < 0) return -1;
    size_t size = (size_t)lseek(file, 0, SEEK_END);
    void *cache = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    if (cache == MAP_FAILED) return -1;
    int descriptor = try_entries(cache, size, name, path);
    munmap(cache, size);
    return descriptor;
}

/* Those that ld.so would search for the test itself, which end with the system's. */
static int try_own_folders(const char *name, char path[PATH_MAX]) {
    void *program = dlopen(NULL, RTLD_NOW);
    Dl_serinfo size;
    if (dlinfo(program, RTLD_DI_SERINFOSIZE, &size) < 0) return -1;
    Dl_serinfo *list = memcpy(edo__sim_new(size.dls_size + sizeof size), &size, sizeof size);
    int descriptor = -1;
    const Dl_serpath *folders = list->dls_serpath;
    size_t count = dlinfo(program, RTLD_DI_SERINFO, list) < 0 ? 0 : list->dls_cnt;
    for (size_t i = 0; descriptor < 0 && i < count; i++)
        descriptor = try_folders(folders[i].dls_name, NULL, name, path);
    edo__sim_free(list);
    return descriptor;
}

int edo__open_library(const char *name, const struct edo__library_search *search,
                      char path[PATH_MAX]) {
    if (strchr(name, '/')) return edo__find_program(name, NULL, path) ? try_path(path) : -1;
    const char *run_path = edo__object_text(search->needer, DT_RUNPATH);
    const struct {
        const char *folders;
        const struct edo__object *owner;
    } lists[] = {
        {run_path ? NULL : edo__object_text(search->needer, DT_RPATH), search->needer},
        {run_path ? NULL : edo__object_text(search->binary, DT_RPATH), search->binary},
        {search->folders, search->binary},
        {run_path, search->needer},
    };
    int descriptor = -1;
    for (size_t i = 0; descriptor < 0 && i < EDO__COUNT(lists); i++)
        descriptor = try_folders(lists[i].folders, lists[i].owner, name, path);
    if (descriptor < 0) descriptor = try_cache(name, path);
    return descriptor < 0 ? try_own_folders(name, path) : descriptor;
}
