/* Addresses as values, and name lookup. */
#include "tests/net/support.h"

#include <arpa/inet.h>

PLAIN_TEST(addresses_are_read_as_typed_and_written_in_one_form) {
    static const char *const forms[][2] = {
        {"192.0.2.1:80", "192.0.2.1:80"},
        {" 192.0.2.1:080\r\n", "192.0.2.1:80"},
        {"192.0.2.1", "192.0.2.1:0"},
        {"[2001:DB8:0:0::1]:65535", "[2001:db8::1]:65535"},
        {"[::1]", "[::1]:0"},
        {"::1", "[::1]:0"},
        {"[::ffff:192.0.2.1]:1", "[::ffff:192.0.2.1]:1"},
        {"[fe80::1%lo]:80", "[fe80::1%lo]:80"},
        {"[fe80::1%1]:80", "[fe80::1%lo]:80"},
        {"fe80::1%4000000000", "[fe80::1%4000000000]:0"},
        {"/run/a.sock\n", "unix:/run/a.sock"},
        {"./a b%41", "unix:./a%20b%2541"},
        {"unix:a%41%4%zz", "unix:aA%254%25zz"},
        {"unix:%40a@", "unix:%40a@"},
        {"@name", "unix:@name"},
        {"unix:@a%00b%00", "unix:@a%00b%00"},
        {"@", "unix:@"},
        {"unix:", "unix:"},
    };
    for (size_t i = 0; i < COUNT(forms); i++) {
        CHECK_ADDRESS(PARSED(forms[i][0]), forms[i][1]);
        CHECK_OK(edo_address_compare(PARSED(forms[i][0]), PARSED(forms[i][1])));
    }
    CHECK_ADDRESS(NULL, "");
    CHECK_ADDRESS(&(edo_address){0}, "");
}

PLAIN_TEST(what_is_no_address_is_refused_and_leaves_the_result_alone) {
    static const char *const bad[] = {NULL,
                                      "",
                                      " ",
                                      ":",
                                      ":80",
                                      "localhost:80",
                                      "1.2.3:80",
                                      "1.2.3.4:",
                                      "[",
                                      "[]",
                                      "[]:1",
                                      "[::1",
                                      "::1]",
                                      "[::1]80",
                                      "[1.2.3.4]:80",
                                      "1.2.3.4:65536",
                                      "[:80",
                                      "]:80",
                                      "[::1%]:1",
                                      ":::80",
                                      "[::1]:",
                                      "1.2.3.4 :1",
                                      "1.2.3.4: 1",
                                      "unix:a%00b"};
    edo_address address = parsed("192.0.2.1:1");
    for (size_t i = 0; i < COUNT(bad); i++) CHECK_EQ(edo_address_parse(&address, bad[i]), -EINVAL);
    CHECK_EQ(edo_address_parse(&address, "[fe80::1%nowhere]:80"), -ENXIO);
    CHECK_EQ(edo_address_parse(NULL, "::1"), -EINVAL);
    CHECK_ADDRESS(&address, "192.0.2.1:1");
}

PLAIN_TEST(the_longest_names_fit_and_one_byte_more_does_not) {
    for (const char *lead = "/@"; *lead; lead++) {
        char text[110] = {*lead};
        size_t longest = *lead == '@' ? 108 : 107;
        memset(text + 1, 1, longest - 1); /* each needs an escape */
        edo_address address = parsed(text);
        CHECK_OK(edo_address_compare(&address, PARSED(EDO_ADDRESS_TEXT(&address))));
        text[longest] = 'x';
        CHECK_EQ(edo_address_parse(&address, text), -ENAMETOOLONG);
    }
}

PLAIN_TEST(every_pattern_of_zeros_is_written_as_libc_writes_it) {
    static const uint16_t groups[] = {0, 0xffff, 0x1, 0xa0b};
    for (unsigned pattern = 0; pattern < 1 << 16; pattern++) {
        edo_address address = {sizeof address.v6,
                               .v6 = {AF_INET6, .sin6_port = htons((uint16_t)pattern)}};
        for (unsigned i = 0; i < 8; i++)
            address.v6.sin6_addr.s6_addr16[i] = htons(groups[pattern >> 2 * i & 3]);
        char host[INET6_ADDRSTRLEN], text[EDO_ADDRESS_TEXT_SIZE];
        snprintf(text, sizeof text, "[%s]:%u",
                 inet_ntop(AF_INET6, &address.v6.sin6_addr, host, sizeof host), pattern);
        CHECK_ADDRESS(&address, text);
    }
}

PLAIN_TEST(addresses_have_a_total_order) {
    static const char *const rising[] = {"unix:", "@a",          "@ab",         "/a",
                                         "/b",    "9.0.0.1:256", "10.0.0.1:1",  "10.0.0.1:256",
                                         "::1",   "[::1]:1",     "[fe80::1]:9", "[fe80::1%1]:1"};
    for (int i = 0; i < (int)COUNT(rising); i++) {
        CHECK_EQ(edo_address_compare(NULL, PARSED(rising[i])), -1);
        for (int j = 0; j < (int)COUNT(rising); j++)
            CHECK_EQ(edo_address_compare(PARSED(rising[i]), PARSED(rising[j])), (i > j) - (i < j));
    }
}

PLAIN_TEST(an_address_goes_to_a_sockaddr_and_back) {
    static const char *const texts[] = {"192.0.2.1:80", "[fe80::1%lo]:80", "unix:/a", "unix:@a%00"};
    struct sockaddr_storage storage;
    const struct sockaddr *any = (const struct sockaddr *)&storage;
    edo_address back;
    for (size_t i = 0; i < COUNT(texts); i++) {
        int size = edo_address_to_sockaddr(PARSED(texts[i]), &storage);
        /* Only an abstract name needs its exact size. */
        CHECK_OK(edo_address_from_sockaddr(&back, any, i < 3 ? sizeof storage : (socklen_t)size));
        CHECK_ADDRESS(&back, texts[i]);
        CHECK_EQ(back.size, size);
        CHECK_EQ(edo_address_port(&back), i < 2 ? 80 : 0);
        CHECK_EQ(edo_address_set_port(&back, 1), i < 2 ? 0 : -EINVAL);
        CHECK_EQ(edo_address_from_sockaddr(&back, any, i < 2 ? (socklen_t)size - 1 : 1), -EINVAL);
    }
    storage.ss_family = AF_NETLINK;
    CHECK_EQ(edo_address_from_sockaddr(&back, any, sizeof storage), -EAFNOSUPPORT);
    back.size = 1000;
    CHECK_EQ(edo_address_to_sockaddr(&back, &storage), -EINVAL);
}

TEST(a_name_resolves_with_its_port_or_without, .seeds = 2) {
    edo_address found[40];
    int count = edo_resolve(found, COUNT(found), "localhost:80");
    bool has_v4 = false;
    for (int i = 0; i < count; i++) {
        CHECK_EQ(edo_address_port(&found[i]), 80);
        has_v4 |= edo_address_compare(&found[i], PARSED("127.0.0.1:80")) == 0;
    }
    CHECK(has_v4);
    CHECK_EQ(edo_resolve(found, 1, "localhost"), 1);
    CHECK_EQ(edo_address_port(found), 0);
    CHECK_EQ(edo_resolve(found, SIZE_MAX, "[fe80::1%lo]:80"), 1);
    CHECK_ADDRESS(found, "[fe80::1%lo]:80");

    CHECK_EQ(edo_resolve(found, 0, "localhost"), -EINVAL);
    CHECK_EQ(edo_resolve(NULL, 1, "localhost"), -EINVAL);
    CHECK_EQ(edo_resolve(found, 1, "http://localhost/"), -EINVAL);
}
