#include "tests/support/harness.h"
TEST(x) {
    CHECK_OK(edo_yield());
}
