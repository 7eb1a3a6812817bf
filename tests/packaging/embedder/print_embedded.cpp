#include "image.h"

#include <cstdio>
#include <cudrv.h>

int main() {
    std::fwrite(image, 1, image_size, stdout);
    bool links_from_cpp = cudrv_version() == CUDRV_VERSION;
    return links_from_cpp && image[image_size] == '\0' ? 0 : 1;
}
