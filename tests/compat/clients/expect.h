/* A check for the programs in this folder. A failed one ends the program and names its line. */

#include <stdio.h>
#include <stdlib.h>

#define EXPECT(actual, expected) expect(actual, expected, #actual, __LINE__)

static inline void expect(long long actual, long long expected, const char *text, int line) {
    if (actual != expected) {
        fprintf(stderr, "line %d: %s is %lld, not %lld\n", line, text, actual, expected);
        exit(EXIT_FAILURE);
    }
}
