/* Holds cudrv.h to released.h as it compiles, and the shared library as it links and runs. */
#include "support/support.h"

#include <cudrv_driver.h>

#define SAME_TYPE(a, b) __builtin_types_compatible_p(a, b)

#define FUNCTION(name, result, parameters)                                                         \
    _Static_assert(SAME_TYPE(__typeof__(name), result parameters), #name " has a new prototype");
#define ALIAS(name, type) _Static_assert(SAME_TYPE(name, type), #name " is another type");
#define STRUCT(name, size) _Static_assert(sizeof(name) == (size), #name " has a new size");
#define FIELD(name, field, type, offset)                                                           \
    _Static_assert(SAME_TYPE(__typeof__(((name *)0)->field), type), #field " has a new type");     \
    _Static_assert(offsetof(name, field) == (offset), #field " has moved in " #name);
#define CONSTANT(name, value) _Static_assert((name) == (value), #name " has a new value");
#define DRIVER_SLOT(name, index)                                                                   \
    _Static_assert(offsetof(cudrv_driver_table, name) == 8 + (index) * sizeof(void *),             \
                   #name " has moved");

#include "released.h"

TEST(library_header_and_package_have_one_version) {
    assert_int_equal(cudrv_version(), CUDRV_VERSION);
    assert_int_equal(cudrv_version(), PACKAGE_MAJOR * 10000 + PACKAGE_MINOR * 100 + PACKAGE_PATCH);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(library_header_and_package_have_one_version),
    };
    return RUN_TESTS(tests, argc, argv);
}
