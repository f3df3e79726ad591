/* Calls into C++'s standard library. */
#include "tests/libc-hooks/cxx_library.h"

#include <chrono>
#include <fstream>
#include <iostream>
#include <random>
#include <thread>

int64_t chrono_steady() {
    return std::chrono::steady_clock::now().time_since_epoch().count();
}

int64_t chrono_system() {
    return std::chrono::system_clock::now().time_since_epoch().count();
}

void chrono_sleep(int64_t nanoseconds) {
    std::this_thread::sleep_for(std::chrono::nanoseconds(nanoseconds));
}

uint64_t ifstream_word(const char *path) {
    uint64_t word = 0;
    std::ifstream(path, std::ios::binary).read(reinterpret_cast<char *>(&word), sizeof word);
    return word;
}

void ofstream_append(const char *path, const char *text) {
    std::ofstream(path, std::ios::app) << text;
}

void print_through_iostream() {
    std::cout << "to cout " << 1 << std::endl;
    std::cerr << "to cerr " << 2 << '\n';
}

unsigned from_random_device() {
    return std::random_device()();
}

void start_std_thread() {
    std::thread([] {}).join();
}

unsigned hardware_concurrency() {
    return std::thread::hardware_concurrency();
}
