/* The C++ half of cxx_threads.c. */
#include "tests/sim/posix/cxx_threads.h"

#include <future>
#include <memory>
#include <thread>
#include <vector>

namespace {

struct ExitReporter {
    ExitReporter(std::promise<int> *promise, int number) : promise(promise), number(number) {}
    ~ExitReporter() {
        promise->set_value(number);
    }

  private:
    std::promise<int> *promise;
    int number;
};

void hand_over_late(std::promise<int> *promise, int number) {
    thread_local ExitReporter reporter(promise, number);
    std::this_thread::sleep_for(std::chrono::seconds(number));
}

int rethrow_late(int number) {
    try {
        try {
            throw int{number};
        } catch (int) {
            std::this_thread::sleep_for(std::chrono::seconds(number));
            throw;
        }
    } catch (int caught) {
        return caught;
    }
}

} // namespace

int sum_on_threads(int count) {
    std::vector<std::promise<int>> promises(count);
    std::vector<std::thread> threads(count);
    for (int i = 0; i < count; i++) threads[i] = std::thread(hand_over_late, &promises[i], i + 1);
    int sum = 0;
    for (auto &promise : promises) sum += promise.get_future().get();
    for (auto &thread : threads) thread.join();
    return sum;
}

bool rethrow_on_threads() {
    int first = 0;
    std::thread thread([&first] { first = rethrow_late(1); });
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    int second = rethrow_late(2);
    thread.join();
    return first == 1 && second == 2;
}

int call_once_until_it_returns() {
    std::once_flag once;
    int calls = 0;
    for (int i = 0; i < 3; i++) {
        try {
            std::call_once(once, [&calls] {
                if (++calls == 1) throw 1;
            });
        } catch (int) {
        }
    }
    return calls;
}

void call_once_with(int index, int *calls) {
    static std::once_flag flags[2];
    std::call_once(flags[index], [calls] { ++*calls; });
}

int static_from(int (*initialiser)()) {
    static const int value = initialiser();
    return value;
}

long copy_shared_pointer(void (*between)()) {
    static const auto shared = std::make_shared<int>();
    {
        const std::shared_ptr<int> copies[] = {shared, shared};
        between();
    }
    return shared.use_count();
}
