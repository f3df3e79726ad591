// A plug-in that brings the C++ runtime with it.
#include <stdexcept>
#include <string>
#include <thread>

extern "C" void part_note(const char *text);
extern "C" int throw_and_catch();

namespace {
class noted {
    const char *text;

  public:
    explicit noted(const char *note) : text(note) {}
    ~noted() {
        part_note(text);
    }
};
} // namespace

int throw_and_catch() {
    static const noted global{"static;"};
    thread_local const noted local{"thread_local;"};
    int caught = 0;
    std::thread([&] {
        try {
            caught = std::stoi("no number");
        } catch (const std::invalid_argument &) {
            caught = 1;
        }
    }).join();
    return caught;
}
