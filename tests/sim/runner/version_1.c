/* Stories and a tape that the first release wrote open whole. Which run they give may change, so
 * they are loaded and saved, not replayed. Never write the files in version-1/ anew. */
#include "runtime/sim/core/memfile.h"
#include "runtime/sim/runner/entry.h"
#include "runtime/sim/runner/story.h"
#include "runtime/sim/runner/tape.h"
#include "tests/support/fixtures.h"

/* A file without the line "workers" has one, and is saved with that line. */
static void check_same_but_for_comments(const char *original, const char *saved) {
    const char *paths[] = {original, saved};
    char *texts[2] = {0};
    for (int i = 0; i < 2; i++) {
        FILE *file = fopen(paths[i], "re");
        size_t size = 0;
        FILE *kept = open_memstream(&texts[i], &size);
        CHECK(file && kept);
        for (char line[1024]; fgets(line, sizeof line, file);) {
            if (*line != '#' && strcmp(line, "workers 1\n") != 0) fputs(line, kept);
        }
        CHECK(fclose(file) == 0 && fclose(kept) == 0);
    }
    CHECK_OK(strcmp(texts[0], texts[1]));
    free(texts[0]);
    free(texts[1]);
}

static const struct edo__story *load_story(const char *path) {
    static struct edo__story story;
    story = (struct edo__story){0};
    struct edo__plan plan = {0};
    CHECK_OK(edo__story_load(&story, &plan, path));
    CHECK_EQ(plan.workers, 1);
    CHECK_OK(edo__story_save(&story, &plan, "saved"));
    check_same_but_for_comments(path, "saved");
    return &story;
}

PLAIN_TEST(stories_of_version_1_open_whole) {
    CHECK_OK(edo__runner_enter(true));
    const struct edo__story *story = load_story(VERSION_1 "shrunk.story");
    CHECK(story->count == 1 && story->events[0].fault.kind == EDO_INJECT_POWER_CUT);

    story = load_story(VERSION_1 "every-kind.story");
    CHECK(story->seed == 4 && story->recipe.length == 1 && story->forces_schedule);
    const edo_fault *fault = &story->events[0].fault;
    CHECK(fault->kind == EDO_INJECT_DISK_ERROR && fault->moment == EDO_AT_WRITE);
    CHECK(fault->at == EDO_SIM_BOOT + 405902314 && fault->duration == EDO_MS(20));
    CHECK(fault->size == 5 && fault->skip == 2);
    CHECK(strcmp(fault->node, "café") == 0 && strcmp(fault->path, "a b%") == 0);
    const struct edo__story_event *event = &story->events[1];
    CHECK(event->task_switch.after == 2 && event->task_switch.step == 21 &&
          event->task_switch.to == 3);
    edo__runner_leave();
}

PLAIN_TEST(a_tape_of_version_1_opens_whole) {
    CHECK_OK(edo__runner_enter(true));
    struct edo__recipe recipe;
    struct edo__plan plan = {.recipe = &recipe, .expected = edo__memfile_new()};
    CHECK_OK(edo__tape_load(VERSION_1 "run.tape", &plan, &recipe));
    CHECK(plan.seed == 7 && recipe.length == 1 &&
          plan.faults == (EDO_FAULT_ALL & ~EDO_FAULT_RESOURCE));
    CHECK_EQ(plan.workers, 1);
    plan.record_to = plan.expected;
    CHECK_OK(edo__tape_save("saved", &plan));
    check_same_but_for_comments(VERSION_1 "run.tape", "saved");
    edo__runner_leave();
}
